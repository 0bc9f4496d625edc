"""Checks what the mutators promise. Tests and fuzzing run it after each pass."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.order cimport is_back_edge, ordered
from graphcore._core.ir.rows cimport CHANGED, RETURN
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.traits cimport MERGE, NEXT_ITERATION
from graphcore._core.wire.scan cimport CONTROL


def verify(Module module not None):
    """Raises AssertionError if a use list, order, name or output of the graph or of a body is wrong."""
    cdef Body body
    verify_graph(module.graph)
    for body in module.bodies:
        if body.is_checked:
            verify_graph(body)


cdef int require(bint holds, IrGraph graph, int32_t node, str promise) except -1:
    if not holds:
        raise AssertionError(f"It is not true of node {graph.node_name(node)!r} that {promise}.")
    return 0


cdef int verify_graph(IrGraph graph) except -1:
    cdef int32_t count = ordered(graph), uses = 0, edges = 0
    graph.link_uses()
    for node in range(graph.nodes.count):
        row, previous, edge = &graph.nodes[node], ABSENT, graph.first_uses[node]
        while edge != ABSENT:
            reader = &graph.nodes[graph.uses[edge].reader]
            is_readers = 0 <= edge - reader.first_edge < reader.num_inputs
            require(is_readers and graph.edges[edge].node == node, graph, node, "each of its uses reads it")
            require(graph.uses[edge].previous == previous, graph, node, "its uses are linked both ways")
            previous, edge, uses = edge, graph.uses[edge].next, uses + 1
        is_found = graph.names.find(graph.names.name(node)) == node
        if graph.is_removed(node):
            require(previous == ABSENT and not is_found, graph, node, "it is gone")
            continue
        require(is_found or row.flags & RETURN, graph, node, "its name finds it")
        position = graph.position(node)
        require(0 <= position < count and graph.node_at(position) == node, graph, node, "the order lists it")
        verify_node(graph, node)
        edges += row.num_inputs
    if uses != edges:
        raise AssertionError(f"The graph has {edges} edges, but its use lists have {uses}.")
    return 0


cdef int verify_node(IrGraph graph, int32_t node) except -1:
    row = &graph.nodes[node]
    require(not row.flags & CHANGED, graph, node, "it has been checked")
    if graph.op(node).origin != OPAQUE:
        fresh = graph.catalog.signature(graph.op(node), row.first_attr, row.num_attrs, row.num_data)
        require(fresh.num_outputs == row.num_outputs, graph, node, "its outputs fit its attrs")
        for port in range(row.num_outputs):
            output = graph.outputs[row.first_output + port]
            is_right = output.node == node and output.dtype == fresh.output_dtypes[port]
            require(is_right, graph, node, "its dtypes hold")
    for i in range(row.num_inputs):
        edge = graph.input(node, i)
        require((edge.port == CONTROL) == (i >= row.num_data), graph, node, "its data edges come first")
        require(edge.port < graph.nodes[edge.node].num_outputs, graph, node, "its inputs exist")
        closes_loop = graph.has_trait(node, MERGE) and graph.has_trait(edge.node, NEXT_ITERATION)
        require(closes_loop or not is_back_edge(graph, node, i), graph, node, "it comes after its inputs")
    return 0
