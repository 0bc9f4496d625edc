"""Products and sums of sizes, as costs need them. Each takes a context in symbolic precision."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.bits cimport add_overflows
from graphcore._core.base.faults cimport fail
from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.dim cimport Dim, is_unknown
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


cdef struct Amount:  # It stands for `scale * size`. Keeping the number apart saves most of the algebra.
    int64_t scale
    Dim size  # This is ONE, an expression or an unknown.


cdef inline Amount number(int64_t scale) noexcept:
    return Amount(scale, Dim.ONE)


cdef inline bint is_vague(Amount amount) noexcept:
    return amount.scale != 0 and is_unknown(amount.size)


cdef inline int32_t slot_of(Amount amount) noexcept:
    """Numbers the sizes densely."""
    return 0 if amount.size == Dim.ONE else <int64_t>amount.size - <int64_t>Dim.FIRST_EXPRESSION + 1


cdef inline Dim size_in(int32_t slot) noexcept:
    return <Dim>(<int64_t>Dim.FIRST_EXPRESSION + slot - 1) if slot else Dim.ONE


# These raise ValueError for a number that does not fit in 64 bits.
cdef int multiply_by(Context c, Amount* amount, Dim dim) except -1
cdef int multiply(Context c, Amount* amount, Amount factor) except -1
cdef int multiply_by_axes(Context c, Amount* amount, Shape shape, int start=*, int stop=*) except -1


cdef inline int add_to(int64_t* total, int64_t more) except -1:
    return fail("a count does not fit in 64 bits") if add_overflows(total[0], more, total) else 0


@cython.final
cdef class Tally:
    # It sums amounts that are not vague.
    cdef Rows[int64_t] scales  # Each slot has one.

    cdef inline int add(self, Amount amount) except -1:
        if amount.scale == 0:
            return 0
        self.scales.pad(slot_of(amount) + 1, 0)
        return add_to(&self.scales[slot_of(amount)], amount.scale)

    cdef dict terms(self)  # Maps each size to its scale.
