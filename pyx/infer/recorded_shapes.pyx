"""Merges recorded shapes into inferred ones."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.dims.dim cimport known
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.wire.attrs cimport HINTS_KEY, NO_KIND, SHAPE_KIND


cdef int32_t recorded_attr(IrGraph graph, int32_t node) noexcept nogil:
    """An unknown op keeps the attr as it is, since other runtimes have nothing else to go by."""
    row = &graph.nodes[node]
    id = graph.attrs.find(row.first_attr, row.num_attrs, HINTS_KEY)
    if id == ABSENT or row.signature.op.origin == OPAQUE:
        return ABSENT
    attr = &graph.attrs.rows[id]
    return id if attr.kind == NO_KIND or (attr.is_list and attr.kind == SHAPE_KIND) else <int32_t>ABSENT


cdef bint knows_more(Shapes pool, Shape first, Shape second) noexcept nogil:
    if pool.rank(first) != pool.rank(second):
        return pool.has_rank(first) and not pool.has_rank(second)
    for axis in range(pool.rank(first)):
        if known(pool.at(first, axis)) and not known(pool.at(second, axis)):
            return True
    return False


cdef bint narrow(Shapes pool, Facts* facts, Shape hint) except -1 nogil:
    if hint == Shape.ERROR or not knows_more(pool, hint, facts.shape):
        return False
    # Tensors share a recorded shape, but must not share its unknowns.
    facts.shape = pool.merge(facts.shape, pool.with_fresh_unknowns(hint))
    return True
