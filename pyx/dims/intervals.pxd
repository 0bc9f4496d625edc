"""Interval arithmetic that widens rather than overflows."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t

from graphcore._core.base.bits cimport add_overflows, multiply_overflows


cdef struct Bounds:  # inclusive; the limits of int64 stand for no bound
    int64_t low
    int64_t high


cdef inline Bounds unbounded() noexcept nogil:
    return Bounds(INT64_MIN, INT64_MAX)


cdef inline bint is_limit(int64_t end) noexcept nogil:
    return end == INT64_MIN or end == INT64_MAX


cdef inline int64_t end_product(int64_t a, int64_t b) noexcept nogil:
    cdef int64_t product = 0
    if a != 0 and b != 0 and (is_limit(a) or is_limit(b) or multiply_overflows(a, b, &product)):
        return INT64_MIN if (a < 0) != (b < 0) else INT64_MAX
    return product


cdef inline int64_t end_sum(int64_t a, int64_t b, int64_t no_bound) noexcept nogil:
    cdef int64_t total = 0
    if a == no_bound or b == no_bound:
        return no_bound
    if add_overflows(a, b, &total):
        return INT64_MIN if a < 0 else INT64_MAX
    return total


cdef inline Bounds saturated(int64_t low, int64_t high) noexcept nogil:
    """Ends that overflowed the same way must not pass for a single number."""
    return Bounds(min(low, INT64_MAX - 1), max(high, INT64_MIN + 1))


cdef inline Bounds bounds_sum(Bounds a, Bounds b) noexcept nogil:
    return saturated(end_sum(a.low, b.low, INT64_MIN), end_sum(a.high, b.high, INT64_MAX))


cdef inline Bounds bounds_product(Bounds a, Bounds b) noexcept nogil:
    cdef int64_t w = end_product(a.low, b.low), x = end_product(a.low, b.high)
    cdef int64_t y = end_product(a.high, b.low), z = end_product(a.high, b.high)
    return saturated(min(w, x, y, z), max(w, x, y, z))


cdef inline Bounds bounds_negated(Bounds a) noexcept nogil:
    return bounds_product(a, Bounds(-1, -1))


cdef inline Bounds bounds_difference(Bounds a, Bounds b) noexcept nogil:
    """Its sign is exact even for numbers at the limits of int64."""
    cdef Bounds difference = bounds_sum(a, bounds_negated(b))
    if a.low >= b.high:
        difference.low = max(difference.low, <int64_t>(a.low > b.high))
    if a.high <= b.low:
        difference.high = min(difference.high, -<int64_t>(a.high < b.low))
    return difference
