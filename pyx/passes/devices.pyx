"""Removes what says where nodes run."""

from graphcore._core.base.span cimport literal
from graphcore._core.passes.draft cimport Draft
from graphcore._core.passes.functions cimport open_function, open_library, store_function


cdef bint clear_nodes(Draft draft) noexcept nogil:
    cdef bint found = False
    for node in range(draft.nodes.count):
        if draft.nodes[node].device.size:
            draft.set_device(node, literal(""))
            found = True
    return found


def clear_devices(Draft graph not None):
    """Of every node, in functions too."""
    clear_nodes(graph)
    open_library(graph)
    for function in range(graph.library.functions.count):
        body = open_function(graph, function)
        if clear_nodes(body):
            store_function(body)
