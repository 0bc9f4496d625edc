"""Simplifies minima, maxima and broadcasts."""

from graphcore._core.dims.dim cimport Dim, known
from graphcore._core.dims.terms cimport GREATEST, LEAST, Kind, Terms


cdef inline bint is_extremum(Terms t, Dim dim) noexcept nogil:
    return t.kind(dim) == LEAST or t.kind(dim) == GREATEST


cdef inline bint is_clamp(Terms t, Dim dim) noexcept nogil:
    """Is it the minimum or maximum of one expression and a number?"""
    return is_extremum(t, dim) and t.operand_count(dim) == 2 and known(t.operand(dim, 1))


cdef Kind scaled_kind(Terms t, Dim extremum, bint negated) noexcept nogil
cdef Dim extremum_of(Terms t, Kind kind, Dim a, Dim b) except Dim.ERROR nogil
cdef Dim broadcast_of(Terms t, Dim a, Dim b) except Dim.ERROR nogil

# Moves the rest of a sum into one of its minima or maxima, where that is shorter: n - min(n, 1)
# becomes max(n - 1, 0).
cdef Dim absorb(Terms t, Dim dim) except Dim.ERROR nogil
