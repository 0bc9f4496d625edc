"""Keras 3 steps a layer's random seed on each call, even where inference draws on it for nothing."""

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport literal
from graphcore._core.edit.draft cimport Wire, control_wire
from graphcore._core.edit.effects cimport may_skip_outputs, touches_state
from graphcore._core.edit.reach cimport DATA_EDGES, NodeSet, needed_by
from graphcore._core.edit.resources cimport HOLDS, Resource, Scope, Step, Tracer, Use


def stop_idle_seeds(Tracer tracer not None, list outputs):
    """Makes a NoOp of each write to a seed that neither these nodes nor any side effect depend on.

    Says whether there was one, in which case the tracer is out of date.
    """
    cdef Resource seed
    cdef Step step
    cdef Use use
    draft = tracer.instances.graph
    seeds = {resource for resource in tracer.resources.values() if is_stepped_seed(tracer, resource)}
    if not seeds:
        return False
    writes = NodeSet(draft)
    for seed in seeds:
        for use in seed.uses:
            writes.add(use.top)
    observed = needed_by(draft, outputs, DATA_EDGES)
    for node in range(draft.nodes.count):
        if draft.is_written(node) and not writes.has(node) and not draft.is_op(node, "ReadVariableOp"):
            if touches_state(tracer.instances.op(draft, node)) or may_skip_outputs(draft, node):
                observed.add(node)
    observed.spread_upstream(DATA_EDGES)
    for step in (<Scope>tracer.scopes[-1]).steps:
        if step.action == HOLDS and observed.has(step.node):
            seeds.discard(step.outputs[0])
    for seed in seeds:
        for use in seed.uses:
            only_wait(tracer, use)
    return bool(seeds)


cdef bint is_stepped_seed(Tracer tracer, Resource resource) except -1:
    cdef Use use
    if not resource.is_variable or "seed_generator_state" not in resource.name:
        return False
    for use in resource.uses:
        if not tracer.instances.graph.is_op(use.top, "AssignVariableOp"):
            return False
    return bool(resource.uses)


cdef int only_wait(Tracer tracer, Use write) except -1:
    cdef Rows[Wire] waits
    draft = tracer.instances.graph
    for i in range(draft.nodes[write.top].num_inputs):
        waits.push(control_wire(draft.input(write.top, i).node))
    draft.reset(write.top, literal("NoOp"))
    for i in range(waits.count):
        draft.add_input(write.top, waits[i])
    return 0
