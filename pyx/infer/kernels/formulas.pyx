"""Arithmetic on expressions, and on floats that are made from them."""

from libc.math cimport fabs, floor

from graphcore._core.dims.dim cimport (
    FLOOR_DIVIDE, FLOOR_MODULO, MAXIMUM, MINIMUM, MULTIPLY, SUBTRACT, is_unknown, known, size, value,
)
from graphcore._core.infer.folder cimport Ratio, bits_of, holds_sizes, real_of
from graphcore._core.wire.fields cimport DT_BOOL, DT_FLOAT


cdef enum:
    MAX_EXPONENT = 8  # of a power that is multiplied out
    MAX_SHIFT = 30  # less than any dtype that holds a size would clip it to
    MAX_TERM = 1 << 24  # of the fraction that a constant float is read as, and of any denominator


cdef Dim negated(Folder f, Dim a) except Dim.ERROR nogil:
    return f.combine(SUBTRACT, Dim.ZERO, a)


cdef Dim opposite(Folder f, Dim condition) except Dim.ERROR nogil:
    return f.combine(SUBTRACT, Dim.ONE, condition)


cdef Dim truncated_quotient(Folder f, Dim a, Dim b) except Dim.ERROR nogil:
    if f.bounds(b).low < 0:
        return truncated_quotient(f, negated(f, a), negated(f, b)) if value(b) < -1 else f.unknown()
    if b == Dim.ONE:
        return a
    above = f.combine(FLOOR_DIVIDE, f.combine(MAXIMUM, a, Dim.ZERO), b)
    if f.bounds(a).low >= 0:
        return above
    return f.combine(SUBTRACT, above, f.combine(FLOOR_DIVIDE, f.combine(MAXIMUM, negated(f, a), Dim.ZERO), b))


cdef Dim power(Folder f, Dim base, int64_t exponent) except Dim.ERROR nogil:
    result = Dim.ONE
    for _ in range(exponent):
        result = f.multiply(result, base)
    return result


cdef Dim compared(Folder f, Operation op, Dim a, Dim b) except Dim.ERROR nogil:
    if op == Operation.EQUAL or op == Operation.NOT_EQUAL:
        return f.equal(a, b) if op == Operation.EQUAL else opposite(f, f.equal(a, b))
    if op == Operation.LESS or op == Operation.GREATER:
        return f.less(a, b) if op == Operation.LESS else f.less(b, a)
    return opposite(f, f.less(b, a) if op == Operation.LESS_EQUAL else f.less(a, b))


cdef Dim apply_to_expressions(Folder f, Operation op, int dtype, Dim a, Dim b) except Dim.ERROR nogil:
    if Operation.LESS <= op <= Operation.NOT_EQUAL:
        return compared(f, op, a, b)
    if op == Operation.ADD:
        return f.add(a, b)
    if op == Operation.SUBTRACT:
        return a if b == Dim.ZERO else f.combine(SUBTRACT, a, b)
    if op == Operation.MULTIPLY:
        return f.multiply(a, b)
    if op == Operation.DIVIDE or op == Operation.TRUNCATE_DIVIDE:
        return truncated_quotient(f, a, b)
    if op == Operation.FLOOR_DIVIDE:
        return a if b == Dim.ONE else f.combine(FLOOR_DIVIDE, a, b)
    if op == Operation.FLOOR_MODULO:
        return f.combine(FLOOR_MODULO, a, b)
    if op == Operation.TRUNCATE_MODULO:
        if f.bounds(a).low >= 0 and f.bounds(b).low >= 0:
            return f.combine(FLOOR_MODULO, a, b)
        return f.combine(SUBTRACT, a, f.multiply(truncated_quotient(f, a, b), b))
    if op == Operation.MINIMUM or op == Operation.MAXIMUM:
        deciding = Dim.ZERO if op == Operation.MINIMUM else Dim.ONE
        if dtype == DT_BOOL and (a == deciding or b == deciding):
            return deciding
        return a if a == b else f.combine(MINIMUM if op == Operation.MINIMUM else MAXIMUM, a, b)
    if op == Operation.POWER and 0 <= value(b) <= MAX_EXPONENT:
        return power(f, a, value(b))
    if op == Operation.SQUARED_DIFFERENCE:
        return power(f, f.combine(SUBTRACT, a, b), 2)
    if op == Operation.BITWISE_AND and 0 <= value(b) < 1 << MAX_SHIFT and value(b) & (value(b) + 1) == 0:
        return f.combine(FLOOR_MODULO, a, size(value(b) + 1))
    if op in (Operation.LEFT_SHIFT, Operation.RIGHT_SHIFT) and holds_sizes(dtype):
        if not 0 <= value(b) <= MAX_SHIFT:
            return f.unknown()
        return f.combine(MULTIPLY if op == Operation.LEFT_SHIFT else FLOOR_DIVIDE, a, size(1 << value(b)))
    if op == Operation.NOT:
        return opposite(f, a)
    if op == Operation.NEGATE:
        return negated(f, a)
    if op == Operation.ABSOLUTE:
        return f.combine(MAXIMUM, a, negated(f, a))
    if op == Operation.SIGN:
        return f.combine(MAXIMUM, f.combine(MINIMUM, a, Dim.ONE), size(-1))
    if op == Operation.SQUARE:
        return power(f, a, 2)
    if op == Operation.RELU:
        return f.combine(MAXIMUM, a, Dim.ZERO)
    return f.unknown()


cdef Ratio ratio_in(Folder f, int64_t item) noexcept nogil:
    """Its numerator is unknown if the item is no ratio of moderate terms."""
    cdef int64_t denominator = 1
    if not known(<Dim>item):
        return f.ratio_at(item)
    real = real_of(item)
    while real != floor(real) and denominator < MAX_TERM:
        real *= 2
        denominator *= 2
    if real != floor(real) or fabs(real) > MAX_TERM:
        return Ratio(f.unknown(), Dim.ONE)
    return Ratio(size(<int64_t>real), size(denominator))


cdef bint is_exact(Ratio ratio) noexcept nogil:
    return value(ratio.denominator) > 0 and value(ratio.denominator) & (value(ratio.denominator) - 1) == 0


cdef bint fits(Folder f, int dtype, Dim term) noexcept nogil:
    """A float32 term may be a small multiple of a named size; a product of sizes would soon be rounded."""
    cdef int64_t exact = <int64_t>1 << (24 if dtype == DT_FLOAT else 53), small_multiple = <int64_t>1 << 39
    bounds = f.bounds(term)
    if is_unknown(term) or bounds.low > exact or bounds.high < -exact:
        return False
    return dtype != DT_FLOAT or (-small_multiple <= bounds.low and bounds.high <= small_multiple)


cdef Dim ratio_item(Folder f, int dtype, Dim numerator, Dim denominator) except Dim.ERROR nogil:
    if not fits(f, dtype, numerator) or not fits(f, dtype, denominator) or value(denominator) > MAX_TERM:
        return f.unknown()
    if known(numerator) and is_exact(Ratio(numerator, denominator)):
        return <Dim>bits_of(<double>value(numerator) / value(denominator))
    return f.new_ratio(Ratio(numerator, denominator))


cdef Dim ratio_of_integer(Folder f, int dtype, Dim integer) except Dim.ERROR nogil:
    return ratio_item(f, dtype, integer, Dim.ONE)


cdef Dim integer_of_ratio(Folder f, int64_t item) except Dim.ERROR nogil:
    ratio = ratio_in(f, item)
    return truncated_quotient(f, ratio.numerator, ratio.denominator)


cdef Dim rounded_to_even(Folder f, Ratio x) except Dim.ERROR nogil:
    """Rounds halves up, then takes one off the halves that landed on an odd number."""
    step = f.multiply(x.denominator, size(2))
    raised = f.add(f.multiply(x.numerator, size(2)), x.denominator)
    odd_half = f.equal(f.combine(FLOOR_MODULO, raised, f.multiply(step, size(2))), step)
    return f.combine(SUBTRACT, f.combine(FLOOR_DIVIDE, raised, step), odd_half)


cdef Dim apply_to_ratios(Folder f, Operation op, int dtype, int64_t a, int64_t b) except Dim.ERROR nogil:
    x, y = ratio_in(f, a), ratio_in(f, b)
    if is_unknown(x.numerator) or is_unknown(y.numerator):
        return f.unknown()
    if op == Operation.FLOOR:
        return ratio_item(f, dtype, f.combine(FLOOR_DIVIDE, x.numerator, x.denominator), Dim.ONE)
    if op == Operation.CEILING:
        return ratio_item(f, dtype, f.divide_up(x.numerator, x.denominator), Dim.ONE)
    if not is_exact(x) or not is_exact(y):
        return f.unknown()
    if op == Operation.ROUND:
        return <Dim>a if x.denominator == Dim.ONE else ratio_item(f, dtype, rounded_to_even(f, x), Dim.ONE)
    if op == Operation.MULTIPLY:
        numerator = f.multiply(x.numerator, y.numerator)
        return ratio_item(f, dtype, numerator, f.multiply(x.denominator, y.denominator))
    common = f.combine(MAXIMUM, x.denominator, y.denominator)
    left = f.multiply(x.numerator, f.divide(common, x.denominator))
    right = f.multiply(y.numerator, f.divide(common, y.denominator))
    if Operation.LESS <= op <= Operation.NOT_EQUAL:
        return compared(f, op, left, right)
    if Operation.DIVIDE <= op <= Operation.FLOOR_DIVIDE and f.bounds(right).low > 0:
        quotient = <int64_t>ratio_item(f, dtype, left, right)
        if op == Operation.FLOOR_DIVIDE:
            return apply_to_ratios(f, Operation.FLOOR, dtype, quotient, quotient)
        return <Dim>quotient
    if op in (
        Operation.ADD, Operation.SUBTRACT, Operation.MINIMUM, Operation.MAXIMUM, Operation.NEGATE,
        Operation.ABSOLUTE, Operation.RELU,
    ):
        return ratio_item(f, dtype, apply_to_expressions(f, op, dtype, left, right), common)
    return f.unknown()
