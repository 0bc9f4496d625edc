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
    cdef int32_t count = -1
    affected = NodeSet(needed.graph)
    while count < needed.members.count:  # A step may use further state, such as the path of an asset.
        count = needed.members.count
        for resource in tracer.resources.values():
            if any([needed.has(holder) for holder in resource.holders]):
                for use in resource.uses:
                    if setup.has(use.top):
                        affected.add(use.top)
        affected.spread_downstream(ALL_EDGES)
        for node in steps.members:
            if affected.has(node):
                needed.add(node)
        needed.spread_upstream(ALL_EDGES)
    for node in groups.members:
        if affected.has(node):
            needed.add(node)
    return 0


def describe_value(Module module not None, str name not None):
    """Says what a node's value rests on, beside constants and the variables that it reads.

    Gives the nodes that it needs, whether one of them draws without a seed, and whether all of them are pure.
    """
    graph = module.graph
    cdef bint is_drawn = False, is_pure = True
    nodes = needed_by(graph, [name], DATA_EDGES)
    for node in nodes.members:
        is_seeded = number_attr(graph, node, "seed") != 0 or number_attr(graph, node, "seed2") != 0
        is_drawn |= draws_at_random(graph.op(node)) and not is_seeded
        is_pure &= graph.is_op(node, "ReadVariableOp") or not touches_state(graph.op(node))
    return {node for node in nodes.members}, is_drawn, is_pure
