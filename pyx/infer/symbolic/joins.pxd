"""Facts about a tensor that may come from either of two places."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.terms cimport Terms
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.frame cimport Facts


cdef enum:
    MAX_PASSES = 64  # over one loop, or over a graph whose variables change shape; then they are unknown


@cython.final
cdef class Joins:
    # Facts that leave their node or frame cannot be evaluated later. So they carry their value if it is
    # a few integers, and NULL otherwise.
    cdef Context context
    cdef Terms terms

    cdef int take(self, int32_t tensor, Facts* facts) except -1 nogil  # of the context's frame
    # `facts` stays as it is where the condition holds, and becomes `other` elsewhere.
    cdef int choose(self, Dim condition, Facts* facts, const Facts* other) except -1 nogil
    # For what goes round a loop, whose unknowns may stand for other sizes in each iteration.
    cdef int renew_unknowns(self, Facts* facts) except -1 nogil
    cdef bint widen(self, Facts* facts, const Facts* other) except -1 nogil  # True if it now says less
