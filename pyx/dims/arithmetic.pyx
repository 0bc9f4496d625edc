"""Dimension arithmetic."""

from libc.stdint cimport INT64_MIN

from graphcore._core.base.bits cimport add_overflows, floor_divide, floor_modulo, multiply_overflows
from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport (
    ADD, FLOOR_DIVIDE, FLOOR_MODULO, MAXIMUM, MINIMUM, MULTIPLY, SUBTRACT, is_expression, is_unknown, known,
    size, value,
)
from graphcore._core.dims.intervals cimport bounds_difference, unbounded


cdef class Algebra:
    """The interface. As it stands, it knows nothing about any expression."""

    cdef Dim combine(self, Arithmetic operation, Dim a, Dim b) except Dim.ERROR nogil:
        return Dim.FIRST_UNKNOWN

    cdef Dim broadcast(self, Dim a, Dim b) except Dim.ERROR nogil:
        return Dim.FIRST_UNKNOWN

    cdef bint never_equal(self, Dim a, Dim b) except -1 nogil:
        return False

    cdef int note_equal(self, Dim a, Dim b) except -1 nogil:
        if self.never_equal(a, b):
            with gil:
                raise ValueError(f"sizes {self.describe(a)} and {self.describe(b)} must be equal")
        return 0

    cdef Bounds bounds(self, Dim dim) noexcept nogil:
        return unbounded()

    cdef Bounds modest_bounds(self, Dim dim) noexcept nogil:
        return unbounded()

    cdef int64_t complexity(self, Dim dim) noexcept nogil:
        return 0

    cdef str describe(self, Dim dim):
        return "?"


cdef Dim combine_numbers(Arithmetic operation, int64_t a, int64_t b) except Dim.ERROR nogil:
    cdef int64_t result = 0
    cdef bint overflows = False
    if operation == ADD:
        overflows = add_overflows(a, b, &result)
    elif operation == SUBTRACT:
        overflows = b == INT64_MIN or add_overflows(a, -b, &result)
    elif operation == MULTIPLY:
        overflows = multiply_overflows(a, b, &result)
    elif operation == FLOOR_DIVIDE:
        result = floor_divide(a, b)
    elif operation == FLOOR_MODULO:
        result = floor_modulo(a, b)
    else:
        result = min(a, b) if operation == MINIMUM else max(a, b)
    if overflows or not known(<Dim>result):
        fail("a size computed from {} and {} does not fit in 64 bits", a, b)
    return <Dim>result


cdef bint is_order(Dims dims, Dim condition, Dim a, Dim b) except -1 nogil:
    """Is the condition `a < b` or `a <= b`?"""
    return (
        condition == dims.less(a, b)
        or condition == dims.combine(SUBTRACT, Dim.ONE, dims.less(b, a))
        or condition == dims.less(a, dims.algebra.combine(ADD, b, Dim.ONE))
    )


cdef class Dims:
    cdef Dim combine(self, Arithmetic operation, Dim a, Dim b) except Dim.ERROR nogil:
        if b == Dim.ZERO and (operation == FLOOR_DIVIDE or operation == FLOOR_MODULO):
            fail("a size is divided by 0")
        if known(a) and known(b):
            return combine_numbers(operation, <int64_t>a, <int64_t>b)
        if is_unknown(a) or is_unknown(b):
            return self.unknown()
        result = self.algebra.combine(operation, a, b)
        return self.unknown() if result == Dim.FIRST_UNKNOWN else result

    cdef Dim add(self, Dim a, Dim b) except Dim.ERROR nogil:
        if a == Dim.ZERO or b == Dim.ZERO:
            return b if a == Dim.ZERO else a
        return self.combine(ADD, a, b)

    cdef Dim subtract(self, Dim a, Dim b) except Dim.ERROR nogil:
        if known(a) and known(b) and value(a) < value(b):
            fail("a size would be negative: {} less {}", value(a), value(b))
        return a if b == Dim.ZERO else self.combine(SUBTRACT, a, b)

    cdef Dim multiply(self, Dim a, Dim b) except Dim.ERROR nogil:
        if a == Dim.ZERO or b == Dim.ONE:
            return a
        if b == Dim.ZERO or a == Dim.ONE:
            return b
        return self.combine(MULTIPLY, a, b)

    cdef Dim divide(self, Dim a, Dim b) except Dim.ERROR nogil:
        if known(a) and known(b) and value(b) <= 0:
            fail("a size is divided by {}, which is not positive", value(b))
        if known(b) and value(b) <= 0:
            return self.unknown()
        return a if b == Dim.ONE else self.combine(FLOOR_DIVIDE, a, b)

    cdef Dim divide_up(self, Dim a, Dim b) except Dim.ERROR nogil:
        return self.divide(self.add(a, self.combine(SUBTRACT, b, Dim.ONE)), b)

    cdef Dim divide_exactly(self, Dim a, Dim b) except Dim.ERROR nogil:
        if known(a) and value(b) > 0 and value(a) % value(b):
            fail("size {} is not a multiple of {}", value(a), value(b))
        return self.divide(a, b)

    cdef Dim min(self, Dim a, Dim b) except Dim.ERROR nogil:
        if (a == Dim.ZERO and is_unknown(b)) or (b == Dim.ZERO and is_unknown(a)):
            return Dim.ZERO
        return self.combine(MINIMUM, a, b)

    cdef Dim max(self, Dim a, Dim b) except Dim.ERROR nogil:
        return self.combine(MAXIMUM, a, b)

    cdef Dim less(self, Dim a, Dim b) except Dim.ERROR nogil:
        cdef Bounds difference
        compare(self, a, b, &difference)
        if difference.high < 0 or difference.low >= 0:
            return Dim.ONE if difference.high < 0 else Dim.ZERO
        excess = self.combine(MAXIMUM, self.combine(SUBTRACT, b, a), Dim.ZERO)
        return self.combine(MINIMUM, excess, Dim.ONE)

    cdef Dim equal(self, Dim a, Dim b) except Dim.ERROR nogil:
        if self.dims_conflict(a, b):
            return Dim.ZERO
        if a == b and not is_unknown(a):
            return Dim.ONE
        distance = self.combine(MAXIMUM, self.combine(SUBTRACT, a, b), self.combine(SUBTRACT, b, a))
        return self.combine(SUBTRACT, Dim.ONE, self.combine(MINIMUM, distance, Dim.ONE))

    cdef Dim select(self, Dim condition, Dim a, Dim b) except Dim.ERROR nogil:
        if known(condition) or a == b:
            return b if condition == Dim.ZERO else a
        if is_unknown(condition) or is_unknown(a) or is_unknown(b):
            return self.unknown()
        if is_order(self, condition, a, b):
            return self.combine(MINIMUM, a, b)
        if is_order(self, condition, b, a):
            return self.combine(MAXIMUM, a, b)
        if condition == self.equal(a, b):
            return b
        if condition == self.combine(SUBTRACT, Dim.ONE, self.equal(a, b)):
            return a
        step = self.algebra.combine(SUBTRACT, a, b)  # two numbers too far apart are no error here
        return self.combine(ADD, b, self.combine(MULTIPLY, condition, step))

    cdef bint dims_conflict(self, Dim a, Dim b) except -1 nogil:
        if a == b or is_unknown(a) or is_unknown(b):
            return False
        return (known(a) and known(b)) or self.algebra.never_equal(a, b)

    cdef Dim merge_dims(self, Dim a, Dim b) except Dim.ERROR nogil:
        if a == b or is_unknown(b):
            return a
        if is_unknown(a):
            return b
        if known(a) and known(b):
            fail("sizes {} and {} must be equal", value(a), value(b))
        self.algebra.note_equal(a, b)
        return b if self.algebra.complexity(b) < self.algebra.complexity(a) else a

    cdef Dim with_value(self, Dim dim, int64_t number) except Dim.ERROR nogil:
        if known(dim) and value(dim) != number:
            fail("a size must be {}, but is {}", number, value(dim))
        return self.merge_dims(dim, size(number))

    cdef Dim broadcast_dims(self, Dim a, Dim b) except Dim.ERROR nogil:
        if a == b or b == Dim.ONE:
            return a
        if a == Dim.ONE:
            return b
        if known(a) and known(b):
            fail("sizes {} and {} cannot be broadcast together", value(a), value(b))
        if is_unknown(a) or is_unknown(b):
            # The unknown one is 1 or equal to the other, which decides unless it may be 1 too.
            other = b if is_unknown(a) else a
            return other if self.bounds(other).low > 1 else self.unknown()
        result = self.algebra.broadcast(a, b)
        return self.unknown() if result == Dim.FIRST_UNKNOWN else result

    cdef Dim relax_dims(self, Dim a, Dim b) noexcept nogil:
        return a if a == b else self.unknown()

    cdef Bounds bounds(self, Dim dim) noexcept nogil:
        if known(dim):
            return Bounds(value(dim), value(dim))
        return self.algebra.bounds(dim) if is_expression(dim) else unbounded()

    cdef str describe_dim(self, Dim dim):
        if known(dim):
            return str(value(dim))
        return self.algebra.describe(dim) if is_expression(dim) else "?"


cdef int compare(Dims dims, Dim a, Dim b, Bounds* difference) except -1 nogil:
    """Sets the bounds of a - b."""
    if is_unknown(a) or is_unknown(b):
        difference[0] = unbounded()
        return 0
    difference[0] = bounds_difference(dims.bounds(a), dims.bounds(b))
    if is_expression(a) or is_expression(b):
        exact = dims.bounds(dims.combine(SUBTRACT, a, b))
        difference[0] = Bounds(max(difference.low, exact.low), min(difference.high, exact.high))
    return 0
