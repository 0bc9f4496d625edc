"""Finds the variables that a graph writes, but whose values reach none of its outputs.

Call counters are such variables, and so is the seed that Keras 3 steps on each call of some layers.
"""

from graphcore._core.ir.walks cimport ALL_EDGES, DATA_EDGES, NodeSet, needed_by
from graphcore._core.ops.traits cimport ANY_SWITCH, WHILE
from graphcore._core.passes.effects cimport touches_state
from graphcore._core.passes.resources cimport READS, WRITES, Resource, Scope, Step, Tracer, Use


def observed_reads(Tracer tracer not None, list outputs, list actions):
    """Maps each written variable to the nodes through which its value can be observed.

    `outputs` names the nodes whose values are wanted, and `actions` those that are wanted for their effects.
    """
    cdef Resource variable
    cdef Step step
    cdef Use use
    graph, scope = tracer.module.graph, <Scope>tracer.scopes[-1]
    written = [variable for variable in tracer.resources.values() if variable.is_frozen and variable.uses]
    if not written:
        return {}
    accesses = NodeSet(graph)
    for step in scope.steps:
        if (step.action == READS or step.action == WRITES) and (<Resource>step.inputs[0]).is_frozen:
            accesses.add(step.node)
    observed, performed = needed_by(graph, outputs, DATA_EDGES), needed_by(graph, actions, ALL_EDGES)
    fetched = {}  # It maps each variable to the outputs that are its handle, or a reference to it.
    for name in outputs:
        node = graph.node_named(name)
        # A loop hands back each handle that it takes, whether that is wanted or not.
        for variable in () if graph.has_trait(node, WHILE) else scope.held.get(node, ()):
            fetched.setdefault(variable, []).append(node)
    for node in range(graph.nodes.count):
        if graph.is_operation(node) and not accesses.has(node):
            if touches_state(graph.op(node)) or graph.has_trait(node, ANY_SWITCH):
                observed.add(node)
    observed.spread_upstream(DATA_EDGES)
    found = {}
    for variable in written:
        nodes = [top for top in variable.reads if observed.has(top)] + fetched.get(variable, [])
        for use in variable.uses:
            is_idle = use.written is not None and (use.is_in_function or not observed.has(use.top))
            if not is_idle or performed.has(use.top):
                nodes.append(use.top)
        found[variable] = nodes
    return found
