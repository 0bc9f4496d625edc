from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport Arithmetic, Dim
from graphcore._core.dims.intervals cimport Bounds


cdef class Algebra:
    # Arithmetic on expressions, for symbolic precision. Each operand is a number or an
    # expression. FIRST_UNKNOWN is the answer "no idea".
    cdef Dim combine(self, Arithmetic operation, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim broadcast(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef bint never_equal(self, Dim a, Dim b) except -1 nogil
    cdef int note_equal(self, Dim a, Dim b) except -1 nogil  # refuses `never_equal`, and learns nothing
    cdef Bounds bounds(self, Dim dim) noexcept nogil
    cdef Bounds modest_bounds(self, Dim dim) noexcept nogil  # while every named size is small
    cdef int64_t complexity(self, Dim dim) noexcept nogil
    cdef str describe(self, Dim dim)


cdef class Dims:
    # Arithmetic on sizes. The same calls serve both precisions: without an algebra,
    # anything computed from an unknown is a new unknown.
    cdef Algebra algebra
    cdef bint symbolic
    cdef int64_t unknowns  # how many have been made

    cdef inline Dim unknown(self) noexcept nogil:
        self.unknowns += 1
        return <Dim>(<int64_t>Dim.FIRST_UNKNOWN + self.unknowns)

    # On signed operands, and an unknown stays unknown even times 0. Overflow raises.
    cdef Dim combine(self, Arithmetic operation, Dim a, Dim b) except Dim.ERROR nogil

    # On sizes. An unknown keeps its identity through + 0, - 0, * 1 and / 1; times 0 it is 0.
    cdef Dim add(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim subtract(self, Dim a, Dim b) except Dim.ERROR nogil  # refuses a negative result
    cdef Dim multiply(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim divide(self, Dim a, Dim b) except Dim.ERROR nogil  # rounds down; b must be positive
    cdef Dim divide_up(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim divide_exactly(self, Dim a, Dim b) except Dim.ERROR nogil  # refuses a remainder
    cdef Dim min(self, Dim a, Dim b) except Dim.ERROR nogil  # 0 if either is
    cdef Dim max(self, Dim a, Dim b) except Dim.ERROR nogil

    # Comparisons, on signed operands. A condition is 0, 1, an expression that is one of those,
    # or unknown. `a <= b` is `combine(SUBTRACT, ONE, less(b, a))`.
    cdef Dim less(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim equal(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim select(self, Dim condition, Dim a, Dim b) except Dim.ERROR nogil  # a if it holds, else b

    # Two sizes that must be equal: refuses a conflict, and returns the more informative.
    cdef Dim merge_dims(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim with_value(self, Dim dim, int64_t number) except Dim.ERROR nogil
    cdef Dim broadcast_dims(self, Dim a, Dim b) except Dim.ERROR nogil
    cdef Dim relax_dims(self, Dim a, Dim b) noexcept nogil  # a size that may be either
    cdef bint dims_conflict(self, Dim a, Dim b) except -1 nogil  # would `merge_dims` refuse them?
    cdef Bounds bounds(self, Dim dim) noexcept nogil  # none for an unknown, which may be negative
    cdef str describe_dim(self, Dim dim)
