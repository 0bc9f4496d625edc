"""Keeps the part of a model's init ops that sets up the tables and variables which some nodes use."""

from libc.stdint cimport int32_t

from graphcore._core.ir.attrs cimport number_attr
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.walks cimport ALL_EDGES, DATA_EDGES, NodeSet, needed_by
from graphcore._core.passes.effects cimport draws_at_random, touches_state
from graphcore._core.passes.resources cimport Resource, Tracer, Use


def keep_with_initialisers(Module module not None, list names, list init_ops):
    """Removes all that these nodes do not need, but for the steps of `init_ops` that set up what they use."""
    graph = module.graph
    needed, setup = needed_by(graph, names, ALL_EDGES), needed_by(graph, init_ops, ALL_EDGES)
    groups, steps = NodeSet(graph), NodeSet(graph)
    for name in init_ops:
        sort_into(groups, steps, graph.node_named(name))
    for group in groups.members:  # The loop also reaches the groups that it finds.
        for edge in graph.inputs(group):
            sort_into(groups, steps, edge.node)
    if steps.members.count:
        needed_by(graph, names + init_ops, ALL_EDGES).remove_others()
        add_needed_steps(Tracer(module), needed, setup, steps, groups)
    needed.remove_others()


cdef int sort_into(NodeSet groups, NodeSet steps, int32_t node) except -1:
    """An init op is a tree of NoOps, whose leaves are its steps."""
    return groups.add(node) if groups.graph.is_op(node, "NoOp") else steps.add(node)


cdef int add_needed_steps(
    Tracer tracer, NodeSet needed, NodeSet setup, NodeSet steps, NodeSet groups
) except -1:
    cdef Resource resource
    cdef Use use
    cdef int32_t seen = 0
    affected, held_by = NodeSet(needed.graph), {}
    for resource in tracer.resources.values():
        for holder in resource.holders:
            held_by.setdefault(holder, []).append(resource)
    unseen = set(tracer.resources.values())
    for node in needed.members:  # The loop also reaches what new steps need, such as the path of an asset.
        for resource in held_by.get(node, ()):
            for use in resource.uses if resource in unseen else ():
                if setup.has(use.top):
                    affected.add(use.top)
            unseen.discard(resource)
        affected.spread_downstream(ALL_EDGES)
        while seen < affected.members.count:
            if steps.has(affected.members[seen]):
                needed.add(affected.members[seen])
            seen += 1
        needed.spread_upstream(ALL_EDGES)
    for node in groups.members:
        if affected.has(node):
            needed.add(node)
    return 0


def describe_values(Module module not None, list names, list holders, list assets):
    """Says what the values of some nodes depend on. `holders` has the ids of nodes, and `assets` their names.

    For each name it gives four flags: whether the value depends on a random op without a seed, on any
    stateful op but a read of a variable, on one of the holders, and on one of the assets.
    """
    cdef NodeSet nodes
    graph = module.graph
    drawn, stateful, held = NodeSet(graph), NodeSet(graph), NodeSet(graph)
    for node in range(graph.nodes.count):
        if touches_state(graph.op(node)) and not graph.is_op(node, "ReadVariableOp"):
            stateful.add(node)
        if draws_at_random(graph.op(node)):
            if number_attr(graph, node, "seed") == number_attr(graph, node, "seed2") == 0:
                drawn.add(node)
    for holder in holders:
        held.add(holder)
    kinds = drawn, stateful, held, needed_by(graph, assets, 0)
    for nodes in kinds:
        nodes.spread_downstream(DATA_EDGES)
    return [[nodes.has(graph.node_named(name)) for nodes in kinds] for name in names]
