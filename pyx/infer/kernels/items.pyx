"""Arithmetic on single items: numbers, expressions, and floats that are made from expressions."""

from libc.math cimport INFINITY, ceil, exp, fabs, floor, fmod, isnan, log, pow, rint, sqrt, trunc
from libc.stdint cimport (
    INT64_MAX, INT64_MIN, int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from graphcore._core.base.bits cimport floor_divide, floor_modulo
from graphcore._core.base.limits cimport LARGEST_NAMED_SIZE
from graphcore._core.base.span cimport Span, same
from graphcore._core.dims.dim cimport (
    FLOOR_DIVIDE, FLOOR_MODULO, MAXIMUM, MINIMUM, MULTIPLY, SUBTRACT, Dim, is_expression, is_unknown, known,
    size, value,
)
from graphcore._core.dims.intervals cimport is_limit
from graphcore._core.infer.folder cimport Ratio, bits_of, holds_dims, holds_reals, holds_sizes, real_of
from graphcore._core.ops.dtypes cimport element_size
from graphcore._core.wire.fields cimport (
    DT_BOOL, DT_FLOAT, DT_INT16, DT_INT32, DT_INT8, DT_STRING, DT_UINT16, DT_UINT32, DT_UINT64, DT_UINT8,
)
from graphcore._core.wire.reader cimport float_from_bits


cdef int64_t item_from_bits(int dtype, int64_t bits) noexcept nogil:
    return (
        <int64_t><int32_t>bits if dtype == DT_INT32
        else bits_of(float_from_bits(bits)) if dtype == DT_FLOAT
        else <int64_t><int16_t>bits if dtype == DT_INT16
        else <int64_t><int8_t>bits if dtype == DT_INT8
        else <int64_t><uint32_t>bits if dtype == DT_UINT32
        else <int64_t><uint16_t>bits if dtype == DT_UINT16
        else <int64_t><uint8_t>bits if dtype == DT_UINT8
        else <int64_t>(bits != 0) if dtype == DT_BOOL
        else bits
    )


cdef int64_t number_item(int dtype, int64_t number) noexcept nogil:
    return bits_of(<double>number) if holds_reals(dtype) else number


cdef int64_t extreme_item(int dtype, bint highest) noexcept nogil:
    if holds_reals(dtype):
        return bits_of(INFINITY if highest else -INFINITY)
    if dtype == DT_UINT64:  # the upper half of its range is never folded
        return INT64_MAX if highest else 0
    sign_bit = <int64_t>(<uint64_t>1 << 8 * element_size(dtype) - 1)
    if item_from_bits(dtype, -1) > 0:
        return item_from_bits(dtype, -1) if highest else 0
    return sign_bit - 1 if highest else -sign_bit


cdef int64_t stored_item(Folder f, int dtype, int64_t bits) noexcept nogil:
    item = item_from_bits(dtype, bits)
    return item if known(<Dim>item) and (item >= 0 or dtype != DT_UINT64) else <int64_t>f.unknown()


cdef double rounded(int dtype, double real) noexcept nogil:
    return <double><float>real if dtype == DT_FLOAT else real


cdef int64_t real_item(Folder f, int dtype, double real) noexcept nogil:
    bits = bits_of(rounded(dtype, real))
    return bits if known(<Dim>bits) else <int64_t>f.unknown()


cdef int64_t expression_item(Folder f, int dtype, Dim dim) noexcept nogil:
    """The expression, if the dtype can hold it."""
    if known(dim):
        return stored_item(f, dtype, <int64_t>dim)
    bounds = f.bounds(dim)
    lowest, highest = extreme_item(dtype, False), extreme_item(dtype, True)
    if dtype == DT_BOOL or not is_expression(dim):
        return <int64_t>dim
    if holds_sizes(dtype):
        if bounds.low < lowest or bounds.high > highest or is_limit(bounds.low) or is_limit(bounds.high):
            bounds = f.algebra.modest_bounds(dim)
        if is_limit(bounds.low) or is_limit(bounds.high):
            return <int64_t>f.unknown()
    return <int64_t>(dim if bounds.low >= lowest and bounds.high <= highest else f.unknown())


cdef bint holds(Operation comparison, bint less, bint equal, bint greater) noexcept nogil:
    return (
        less if comparison == Operation.LESS
        else less or equal if comparison == Operation.LESS_EQUAL
        else greater if comparison == Operation.GREATER
        else greater or equal if comparison == Operation.GREATER_EQUAL
        else equal == (comparison == Operation.EQUAL)
    )


cdef int64_t integer_power(int64_t base, int64_t exponent) noexcept nogil:
    cdef int64_t result = 1
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


cdef int64_t apply_to_integers(Folder f, Operation op, int dtype, int64_t a, int64_t b) noexcept nogil:
    cdef int64_t n, shift = max(min(b, 8 * element_size(dtype) - 1), 0)
    if Operation.LESS <= op <= Operation.NOT_EQUAL:
        return holds(op, a < b, a == b, a > b)
    if Operation.DIVIDE <= op <= Operation.TRUNCATE_MODULO and (b == 0 or (b == -1 and a == INT64_MIN)):
        return <int64_t>f.unknown()
    if op == Operation.ADD:
        n = a + b
    elif op == Operation.SUBTRACT:
        n = a - b
    elif op == Operation.MULTIPLY:
        n = a * b
    elif op == Operation.DIVIDE or op == Operation.TRUNCATE_DIVIDE:
        n = a // b
    elif op == Operation.FLOOR_DIVIDE:
        n = floor_divide(a, b)
    elif op == Operation.FLOOR_MODULO:
        n = floor_modulo(a, b)
    elif op == Operation.TRUNCATE_MODULO:
        n = a % b
    elif op == Operation.MINIMUM:
        n = min(a, b)
    elif op == Operation.MAXIMUM:
        n = max(a, b)
    elif op == Operation.POWER and b >= 0:
        n = integer_power(a, b)
    elif op == Operation.SQUARED_DIFFERENCE:
        n = (a - b) * (a - b)
    elif op == Operation.BITWISE_AND:
        n = a & b
    elif op == Operation.BITWISE_OR:
        n = a | b
    elif op == Operation.BITWISE_XOR:
        n = a ^ b
    elif op == Operation.LEFT_SHIFT:
        n = <int64_t>(<uint64_t>a << shift)
    elif op == Operation.RIGHT_SHIFT:
        n = a >> shift
    elif op == Operation.NOT:
        n = a == 0
    elif op == Operation.NEGATE:
        n = -a
    elif op == Operation.ABSOLUTE:
        n = max(a, -a)
    elif op == Operation.SIGN:
        n = max(min(a, 1), -1)
    elif op == Operation.SQUARE:
        n = a * a
    elif op == Operation.RELU:
        n = max(a, 0)
    elif op == Operation.INVERT:
        n = ~a
    elif op == Operation.ROUND and element_size(dtype) >= 4:
        n = a
    else:
        return <int64_t>f.unknown()
    return stored_item(f, dtype, n)


cdef int64_t apply_to_reals(Folder f, Operation op, int dtype, double x, double y) noexcept nogil:
    cdef double r
    if Operation.LESS <= op <= Operation.NOT_EQUAL:
        return holds(op, x < y, x == y, x > y)
    if op == Operation.IS_NAN:
        return x != x
    if op == Operation.IS_INFINITE or op == Operation.IS_FINITE:
        return fabs(x) == INFINITY if op == Operation.IS_INFINITE else fabs(x) < INFINITY
    if op == Operation.ADD:
        r = x + y
    elif op == Operation.SUBTRACT:
        r = x - y
    elif op == Operation.MULTIPLY:
        r = x * y
    elif op == Operation.DIVIDE or op == Operation.REAL_DIVIDE:
        r = x / y
    elif op == Operation.DIVIDE_OR_ZERO:
        r = x / y if y != 0 else 0
    elif op == Operation.FLOOR_DIVIDE:
        r = floor(rounded(dtype, x / y))
    elif op == Operation.TRUNCATE_DIVIDE:
        r = trunc(rounded(dtype, x / y))
    elif op == Operation.FLOOR_MODULO:
        r = fmod(x, y)
        if r != 0 and (r < 0) != (y < 0):
            r += y
    elif op == Operation.TRUNCATE_MODULO:
        r = fmod(x, y)
    elif op == Operation.MINIMUM:
        r = y if y < x or isnan(y) else x
    elif op == Operation.MAXIMUM:
        r = y if y > x or isnan(y) else x
    elif op == Operation.POWER:
        r = pow(x, y)
    elif op == Operation.SQUARED_DIFFERENCE:
        r = rounded(dtype, x - y) * rounded(dtype, x - y)
    elif op == Operation.NEGATE:
        r = -x
    elif op == Operation.ABSOLUTE:
        r = fabs(x)
    elif op == Operation.SIGN:
        r = 1 if x > 0 else -1 if x < 0 else x
    elif op == Operation.SQUARE:
        r = x * x
    elif op == Operation.RELU:
        r = 0 if x < 0 else x
    elif op == Operation.FLOOR:
        r = floor(x)
    elif op == Operation.CEILING:
        r = ceil(x)
    elif op == Operation.ROUND:
        r = rint(x)
    elif op == Operation.RECIPROCAL:
        r = 1 / x
    elif op == Operation.ROOT:
        r = sqrt(x)
    elif op == Operation.RECIPROCAL_ROOT:
        r = 1 / rounded(dtype, sqrt(x))
    elif op == Operation.EXPONENTIAL:
        r = exp(x)
    elif op == Operation.LOGARITHM:
        r = log(x)
    else:
        return <int64_t>f.unknown()
    return real_item(f, dtype, r)


cdef int64_t apply(
    Folder f, Operation operation, int dtype, int64_t a, int64_t b
) except? -0x7000000000000000 nogil:
    cdef bint numbers = known(<Dim>a) and known(<Dim>b)
    if holds_dims(dtype):
        if numbers:
            return apply_to_integers(f, operation, dtype, a, b)
        return expression_item(f, dtype, apply_to_expressions(f, operation, dtype, <Dim>a, <Dim>b))
    if holds_reals(dtype):
        if numbers:
            return apply_to_reals(f, operation, dtype, real_of(a), real_of(b))
        return <int64_t>apply_to_ratios(f, operation, dtype, a, b)
    if dtype == DT_STRING and numbers and Operation.EQUAL <= operation <= Operation.NOT_EQUAL:
        f.spend((<const Span*>a).size)
        return holds(operation, False, same((<const Span*>a)[0], (<const Span*>b)[0]), False)
    return <int64_t>f.unknown()


cdef int64_t convert(Folder f, int64_t item, int source, int target) except? -0x7000000000000000 nogil:
    if source == target:
        return item
    if not (holds_dims(source) or holds_reals(source)) or not (holds_dims(target) or holds_reals(target)):
        return <int64_t>f.unknown()
    if target == DT_BOOL:
        return apply(f, Operation.NOT_EQUAL, source, item, 0)
    if holds_dims(source):
        if holds_dims(target):
            return expression_item(f, target, <Dim>item)
        if known(<Dim>item):
            return bits_of(<double><float>item if target == DT_FLOAT else <double>item)
        return <int64_t>ratio_item(f, target, <Dim>item, Dim.ONE)
    if not known(<Dim>item):
        if holds_dims(target):
            return expression_item(f, target, integer_of_ratio(f, item))
        return <int64_t>apply_to_ratios(f, Operation.MULTIPLY, DT_FLOAT, item, bits_of(1))
    if holds_reals(target):
        return real_item(f, target, real_of(item))
    # What a float out of range becomes depends on the processor.
    whole = trunc(real_of(item))
    if <double>extreme_item(target, False) <= whole < <double>extreme_item(target, True) + 1:
        return stored_item(f, target, <int64_t>whole)
    return <int64_t>f.unknown()


cdef enum:
    MAX_EXPONENT = 8  # of a power that is multiplied out
    MAX_SHIFT = 30  # less than any dtype that holds a size would clip it to
    MAX_TERM = 1 << 24  # of the fraction that a constant float is read as, and of any denominator
    SMALL_FACTOR = 256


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


# A float made from an expression is a Ratio. It is followed only through steps that round nothing, and
# through one last division that is then rounded to an integer, which the division's error cannot move.
# That holds while numerators fit the significand: for float32, below 2**24.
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
    cdef int64_t exact = <int64_t>1 << (24 if dtype == DT_FLOAT else 53)
    bounds = f.bounds(term)
    if is_unknown(term) or bounds.low > exact or bounds.high < -exact:
        return False
    return dtype != DT_FLOAT or stays_within(f, term, <int64_t>SMALL_FACTOR * LARGEST_NAMED_SIZE)


cdef inline bint stays_within(Folder f, Dim term, int64_t limit) noexcept nogil:
    return -limit <= f.bounds(term).low and f.bounds(term).high <= limit


cdef Dim unrounded_product(Folder f, int dtype, Dim a, Dim b) except Dim.ERROR nogil:
    """Gives an unknown if float32 would soon round the product. Its 0.7 is 11744051 / 2**24, for example."""
    product = f.multiply(a, b)
    if dtype != DT_FLOAT or stays_within(f, product, MAX_TERM):
        return product
    if is_expression(a) and stays_within(f, b, SMALL_FACTOR):
        return product
    return product if is_expression(b) and stays_within(f, a, SMALL_FACTOR) else f.unknown()


cdef Dim ratio_item(Folder f, int dtype, Dim numerator, Dim denominator) except Dim.ERROR nogil:
    if not fits(f, dtype, numerator) or not fits(f, dtype, denominator) or value(denominator) > MAX_TERM:
        return f.unknown()
    if known(numerator) and is_exact(Ratio(numerator, denominator)):
        return <Dim>bits_of(<double>value(numerator) / value(denominator))
    return f.new_ratio(Ratio(numerator, denominator))


cdef Dim integer_of_ratio(Folder f, int64_t item) except Dim.ERROR nogil:
    """Truncates a ratio."""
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
        numerator = unrounded_product(f, dtype, x.numerator, y.numerator)
        return ratio_item(f, dtype, numerator, f.multiply(x.denominator, y.denominator))
    common = f.combine(MAXIMUM, x.denominator, y.denominator)
    x_scale, y_scale = f.divide(common, x.denominator), f.divide(common, y.denominator)
    if Operation.LESS <= op <= Operation.NOT_EQUAL:
        return compared(f, op, f.multiply(x.numerator, x_scale), f.multiply(y.numerator, y_scale))
    left = unrounded_product(f, dtype, x.numerator, x_scale)
    right = unrounded_product(f, dtype, y.numerator, y_scale)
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
