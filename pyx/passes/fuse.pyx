"""Replaces a block of nodes by one."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.order cimport set_order
from graphcore._core.ir.rows cimport control_edge, data_edge
from graphcore._core.ir.walks cimport ALL_EDGES, COLOCATION, NodeSet, needed_by, require_no_missing
from graphcore._core.ops.traits cimport PLACEHOLDER
from graphcore._core.passes.edits cimport put_node
from graphcore._core.wire.scan cimport CONTROL


def fuse(Module module not None, list input_names, list output_names, str name, bytes node_def):
    """Replaces the nodes between the inputs and outputs by `node_def`, which has this name and no inputs."""
    cdef int32_t node
    graph = module.graph
    inputs, outputs = needed_by(graph, input_names, 0), needed_by(graph, output_names, 0)
    before = needed_by(graph, input_names, ALL_EDGES | COLOCATION)
    needed = needed_by(graph, output_names, ALL_EDGES)
    require_no_missing(before)
    block = NodeSet(graph)
    for node in needed.members:
        if not before.has(node) and not outputs.has(node):
            block.add(node)
    require_no_missing(block)
    ports = {node: set() for node in inputs.members}
    note_reads(block, before, ports)
    check_outputs(outputs, before, len(output_names))
    note_reads(outputs, before, ports)
    require_no_outside_reader(block, outputs)
    if name in graph and not block.has(graph.node_named(name)):
        raise ValueError(f"op_name is {name!r}, which a node outside the block is named already.")

    sources = [graph.node_named(input_name) for input_name in input_names]
    for node in block.members:
        graph.remove(node)
    fused = put_node(graph, node_def)
    for node in sources:
        for port in sorted(ports[node] - {CONTROL}) or ports[node] or [0]:
            graph.add_input(fused, control_edge(node) if port == CONTROL else data_edge(node, port))
    for i in range(outputs.members.count):
        graph.set_input(outputs.members[i], 0, data_edge(fused, i))
    arrange(before, fused, outputs)


cdef int note_reads(NodeSet readers, NodeSet before, dict ports) except -1:
    """Records which ports of the input nodes the readers use. Any other read from outside is refused."""
    graph = readers.graph
    for node in readers.members:
        if graph.has_trait(node, PLACEHOLDER):
            name = graph.node_name(node)
            raise TypeError(f"The block needs placeholder {name!r}, which input_nodes lacks.")
        for edge in graph.inputs(node):
            if not before.has(edge.node):
                continue
            if edge.node not in ports:
                raise TypeError(
                    f"Node {graph.node_name(node)!r} reads {graph.node_name(edge.node)!r}, which comes "
                    "before the block but is not in input_nodes."
                )
            ports[edge.node].add(edge.port)
    return 0


cdef int check_outputs(NodeSet outputs, NodeSet before, Py_ssize_t listed) except -1:
    graph = outputs.graph
    for node in outputs.members:
        if not graph.nodes[node].num_inputs == graph.nodes[node].num_data == 1:
            raise AssertionError(
                f"Output node {graph.node_name(node)!r} stays, to read the fused node, so it must have one "
                "data input and no other. Put an Identity after it, and name that."
            )
        if before.has(node):
            raise ValueError(f"Output node {graph.node_name(node)!r} is one of input_nodes, or feeds one.")
    if outputs.members.count < listed:
        raise ValueError("output_nodes names a node twice.")
    return 0


cdef int require_no_outside_reader(NodeSet block, NodeSet outputs) except -1:
    graph = block.graph
    for node in range(graph.nodes.count):
        if block.has(node) or outputs.has(node):
            continue
        for edge in graph.inputs(node):
            if block.has(edge.node):
                raise ValueError(
                    f"Node {graph.node_name(node)!r} is outside the block, but reads "
                    f"{graph.node_name(edge.node)!r}, which is inside. Add {graph.node_name(edge.node)!r} to "
                    "input_nodes, or have it read through one of output_nodes."
                )
    return 0


cdef int arrange(NodeSet before, int32_t fused, NodeSet outputs) except -1:
    cdef Rows[int32_t] order
    graph = before.graph
    for node in range(graph.nodes.count):
        if before.has(node):
            order.push(node)
    order.push(fused)
    for node in outputs.members:
        order.push(node)
    for node in range(graph.nodes.count):
        if not before.has(node) and not outputs.has(node) and node != fused and not graph.is_removed(node):
            order.push(node)
    return set_order(graph, &order)
