"""Removes the devices that nodes are assigned to."""

from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module


cdef bint clear_nodes(IrGraph graph) except -1:
    cdef bint found = False
    for node in range(graph.nodes.count):
        if graph.nodes[node].device:
            graph.edit(node).device, found = 0, True
    return found


def clear_devices(Module module not None):
    """Clears the device of every node, in functions too."""
    clear_nodes(module.graph)
    for function in module.function_ids():
        body = module.body_of(function)
        if clear_nodes(body):
            module.store(body)
