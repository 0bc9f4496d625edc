"""Answers what freezing and exporting ask about a graph's state."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.ir.attrs cimport list_attr
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport Edge, data_edge
from graphcore._core.ir.walks cimport ALL_EDGES, DATA_EDGES, is_read, needed_by, readers_by_port, with_traits
from graphcore._core.ops.definition cimport FUNCTION
from graphcore._core.ops.traits cimport ANY_SWITCH, ASSIGNMENT, MERGE, PLACEHOLDER, VARIABLE
from graphcore._core.passes.conditions cimport conditions_of
from graphcore._core.passes.effects cimport holds_state
from graphcore._core.passes.resources cimport resource_key
from graphcore._core.wire.attrs cimport TENSOR_KIND
from graphcore._core.wire.fields cimport DT_RESOURCE, DT_VARIANT


def state_holders(Workspace graph not None, int32_t start=0):
    """Lists the index, name, op and key of each node from `start` on that holds a variable or the like.

    From the start 0 it goes in the graph's order, and lists those in functions too, with the index -1.
    """
    with graph.lock:  # Making tuples can start the collector, and so let another thread in.
        holders = holders_in(graph.ir, start)
        for function in () if start else graph.module.function_ids():
            holders += [(ABSENT, *holder[1:]) for holder in holders_in(graph.module.body_of(function), 0)]
        return holders


def variable_names(Workspace graph not None):
    with graph.lock:
        ir = graph.ir
        variables = [
            node for node in range(ir.nodes.count) if ir.has_trait(node, VARIABLE) and ir.is_operation(node)
        ]
        return [ir.node_name(node) for node in in_order(ir, variables)]


def state_key(Workspace graph not None, int32_t node):
    """Gives the key of one such node."""
    graph.wait()
    if not 0 <= node < graph.ir.nodes.count or graph.ir.is_removed(node):
        raise ValueError("The node is not in the graph.")
    return resource_key(graph.ir, node)


def ops_from(Workspace graph not None, int32_t start):
    """Gives the set of the ops that the nodes from `start` on have."""
    with graph.lock:
        ir = graph.ir
        ids = {ir.op(node).id for node in range(start, ir.nodes.count) if ir.is_operation(node)}
        return {text_of(ir.catalog.ops[<int32_t>id].name) for id in ids}


def lost_names(Workspace original not None, Workspace edited not None):
    """Lists the names of the nodes that a copy has removed, unless other nodes have taken them."""
    with original.lock:
        old, new = original.ir, edited.ir
        return [
            old.node_name(node)
            for node in range(min(old.nodes.count, new.nodes.count))
            if new.is_removed(node) and not old.is_removed(node) and new.find(old.names.name(node)) == ABSENT
        ]


cdef list holders_in(IrGraph graph, int32_t start):
    holders = [
        node
        for node in range(start, graph.nodes.count)
        if holds_state(graph.op(node)) and graph.op(node).origin != FUNCTION and graph.is_operation(node)
    ]
    return [
        (node, graph.node_name(node), text_of(graph.op(node).name), resource_key(graph, node))
        for node in (holders if start else in_order(graph, holders))
    ]


cdef list in_order(IrGraph graph, list nodes):
    """Puts operations in the order in which a file would have them."""
    if len(nodes) < 2:
        return nodes
    ordered(graph)
    return [node for _, node in sorted([(graph.position(node), node) for node in nodes])]


def keep_upstream(Module module not None, names):
    """Removes all that these nodes do not need. Colocation does not count as a need."""
    needed_by(module.graph, names, ALL_EDGES).remove_others()


def assigned_tensors(Module module not None, list nodes):
    """Names the tensor that each node assigns, or gives None unless it is an assignment that always runs."""
    cdef int32_t node
    graph, conditions, names = module.graph, conditions_of(module.graph), []
    for node in nodes:
        assigns = graph.has_trait(node, ASSIGNMENT) and conditions.places[node].depth == 0
        names.append(graph.edge_name(origin_of(graph, graph.input(node, 1))) if assigns else None)
    return names


def constant_of(Module module not None, str name not None):
    """Gives a constant's serialised TensorProto, or None if the node is no constant."""
    graph = module.graph
    node = graph.node_named(name)
    values = list_attr(graph, node, "value", TENSOR_KIND)
    return values[0] if values and graph.is_op(node, "Const") else None


cdef Edge origin_of(IrGraph graph, Edge edge) noexcept:
    while graph.is_op(edge.node, "Identity") or graph.is_op(edge.node, "IdentityN"):
        if edge.port >= graph.nodes[edge.node].num_data:
            break
        edge = graph.input(edge.node, edge.port)
    return edge


def tensors_read_from(Module module not None, nodes):
    """Names the outputs of these nodes that some node reads."""
    graph = module.graph
    ports = [(node, port) for node in nodes for port in sorted(readers_by_port(graph, node))]
    return [graph.edge_name(data_edge(node, port)) for node, port in ports]


def upstream(Module module not None, names, bint by_data=False):
    """Maps the index of each node that these nodes need, themselves included, to its op."""
    graph = module.graph
    nodes = needed_by(graph, names, DATA_EDGES if by_data else ALL_EDGES)
    return {node: text_of(graph.op(node).name) for node in nodes.members}


def final_tensors(Workspace graph not None):
    """Names the outputs of the nodes that compute something, and that no node reads."""
    graph.wait()
    ir, found = graph.ir, []
    for position in range(ordered(ir)):
        node = ir.node_at(position)
        if ir.nodes[node].num_data and not is_read(ir, node):
            found += tensors_of(ir, node)
    return found


cdef list tensors_of(IrGraph graph, int32_t node):
    """Names the outputs of a node that a caller can be given."""
    first = graph.nodes[node].first_output
    return [
        graph.edge_name(data_edge(node, port))
        for port in range(graph.nodes[node].num_outputs)
        if graph.outputs[first + port].dtype not in (DT_RESOURCE, DT_VARIANT)
    ]


def ends_after_placeholders(Workspace graph not None):
    """Names the ends of the graph that a placeholder leads to, unlike savers and initialisers."""
    graph.wait()
    ir, found = graph.ir, []
    reached, conditions = with_traits(ir, PLACEHOLDER), conditions_of(ir)
    reached.spread_downstream(ALL_EDGES)
    for position in range(ordered(ir)):
        node = ir.node_at(position)
        if not reached.has(node) or ir.nodes[node].num_inputs == 0 or is_read(ir, node):
            continue
        # The loose ends of branches and loops cannot be fetched.
        if conditions.places[node].depth == 0 and not ir.has_trait(node, ANY_SWITCH):
            # TensorFlow adds a read after each write, whether anybody wants its value or not.
            tensors = [] if ir.is_op(node, "ReadVariableOp") else tensors_of(ir, node)
            tensors = tensors or [f"^{ir.node_name(node)}"]
            found += tensors[:1] if ir.has_trait(node, MERGE) else tensors
    return found
