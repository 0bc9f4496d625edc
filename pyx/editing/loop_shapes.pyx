"""Finds the variables of Switch/Merge loops whose recorded shapes an edit has outdated.

Inference does not follow a back edge, so it cannot see that a variable no longer keeps its shape.
"""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.infer.updating cimport hint_of, knows_more
from graphcore._core.ir.rows cimport OUTDATED
from graphcore._core.ops.traits cimport MERGE, NEXT_ITERATION


cdef bint outdate_loop_variables(ShapeUpdater updater, int32_t first_change) except -1:
    cdef bint is_found = False
    graph = updater.graph
    for index in range(first_change, updater.changes.count):
        change = updater.changes[index]
        node = graph.outputs[change.tensor].node
        use = graph.first_use(node) if graph.has_trait(node, NEXT_ITERATION) else <int32_t>ABSENT
        while use != ABSENT:
            merge = graph.uses[use].reader
            if graph.has_trait(merge, MERGE):
                recorded = hint_of(updater, graph.nodes[merge].first_output)
                after = updater.refiner.facts[change.tensor].shape
                if breaks_invariant(updater.context, recorded, change.before.shape, after):
                    graph.change(merge).flags |= OUTDATED
                    is_found = True
            use = graph.uses[use].next
    return is_found


cdef bint breaks_invariant(Shapes pool, Shape recorded, Shape before, Shape after) noexcept:
    """`recorded` is the Merge's hint. The other two are what the loop fed back before and after the edit."""
    if recorded == Shape.ERROR or not pool.has_rank(recorded):
        return not covers(pool, before, after)
    if pool.conflict(recorded, after):
        return True
    return not covers(pool, recorded, after) and not covers(pool, before, after)


cdef bint covers(Shapes pool, Shape wide, Shape narrow) noexcept:
    """Tells whether every tensor of the shape `narrow` also has the shape `wide`."""
    return not pool.conflict(wide, narrow) and not knows_more(pool, wide, narrow)
