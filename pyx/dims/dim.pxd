"""A dimension, or an element of an integer tensor: a number, a distinct unknown, or an expression."""

from libc.stdint cimport int64_t, uint64_t


# A number stands for itself, except in one far band of negative numbers, which is lent to ids:
# ERROR, then expressions, then unknowns. So -1 is just -1, and never means "unknown".
# It is written in C++ because Cython's own scoped enums have only 32 bits.
cdef extern from *:
    """
    enum class Dim : int64_t {
      ERROR = -0x7000000000000000,
      FIRST_EXPRESSION = -0x6FFFFFFFFFFFFFFF,
      FIRST_UNKNOWN = -0x6FFFFFFF00000000,
      PAST_IDS = -0x6F00000000000000,
      ZERO = 0,
      ONE = 1,
    };
    """
    cdef enum class Dim(int64_t):
        ERROR
        FIRST_EXPRESSION
        FIRST_UNKNOWN
        PAST_IDS
        ZERO
        ONE


cdef enum Arithmetic:
    ADD
    SUBTRACT
    MULTIPLY
    FLOOR_DIVIDE
    FLOOR_MODULO
    MINIMUM
    MAXIMUM


cdef inline bint within(Dim dim, Dim first, Dim past) noexcept nogil:
    return <uint64_t>dim - <uint64_t>first < <uint64_t>past - <uint64_t>first


cdef inline bint known(Dim dim) noexcept nogil:
    """Is it a number?"""
    return not within(dim, Dim.ERROR, Dim.PAST_IDS)


cdef inline bint is_expression(Dim dim) noexcept nogil:
    return within(dim, Dim.FIRST_EXPRESSION, Dim.FIRST_UNKNOWN)


cdef inline bint is_unknown(Dim dim) noexcept nogil:
    """Is it neither a number nor an expression?"""
    return within(dim, Dim.FIRST_UNKNOWN, Dim.PAST_IDS)


cdef inline Dim size(int64_t number) noexcept nogil:
    """A number as a Dim. The rare one in the band of ids becomes the nearest that is outside it."""
    return <Dim>number if known(<Dim>number) else Dim.PAST_IDS


cdef inline int64_t value(Dim dim) noexcept nogil:
    """The number, or -1. Use it to check sizes, never to compute one."""
    return <int64_t>dim if known(dim) else -1
