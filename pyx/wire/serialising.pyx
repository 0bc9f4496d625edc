"""Gets the bytes of a GraphDef message, ours or TensorFlow's."""

from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.span cimport bytes_span
from graphcore._core.wire.fields cimport GRAPH_DEBUG_INFO, GRAPH_LIBRARY, GRAPH_NODE, GRAPH_VERSIONS
from graphcore._core.wire.writer cimport Writer


cdef enum:
    MANY_NODES = 1 << 15
    SAMPLED_NODES = 100
    # Serialising this many bytes takes about as long as a step in Python for one node. From this mean size on
    # it pays to take such steps: to serialise node by node, or to copy only the edges.
    HEAVY_NODE = 4096


cpdef bint is_mostly_weights(graph_def) except -1:
    """Guesses from a sample of nodes, since protobuf tells a message's size only by serialising it."""
    cdef Py_ssize_t size = 0
    nodes = graph_def.node
    sample = nodes[::len(nodes) // SAMPLED_NODES | 1]
    for node in sample:
        if node.op == "Const" and "value" in node.attr:
            tensor = node.attr["value"].tensor
            size += len(tensor.tensor_content) + 4 * len(tensor.float_val)
            if size > HEAVY_NODE * len(sample):
                return True
    return False


def graph_def_bytes(graph_def, bint is_light=False):
    """Gives a buffer with the nodes, library, versions and debug info.

    protobuf doubles its buffer again and again and then copies it. That touches over three times the memory
    of the result, so a graph with many nodes or large weights is two or three times faster node by node.
    `is_light` says that the caller has found the graph not to be mostly weights.
    """
    nodes = graph_def.node
    if len(nodes) < MANY_NODES and (is_light or not is_mostly_weights(graph_def)):
        return graph_def.SerializeToString()
    out, serialise = Writer(), type(nodes[0]).SerializePartialToString
    for index in range(len(nodes)):
        poll_signals(index)
        content = serialise(nodes[index])
        out.bytes_field(GRAPH_NODE, bytes_span(content))
    for field, part in graph_def.ListFields():
        if field.number in (GRAPH_LIBRARY, GRAPH_VERSIONS, GRAPH_DEBUG_INFO):
            content = part.SerializeToString()
            out.bytes_field(field.number, bytes_span(content))
    return borrowed_view(out.written(), out)
