"""Arithmetic on single items."""

from libc.math cimport INFINITY, ceil, exp, fabs, floor, fmod, isnan, log, pow, rint, sqrt, trunc
from libc.stdint cimport (
    INT64_MAX, INT64_MIN, int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from graphcore._core.base.bits cimport floor_divide, floor_modulo
from graphcore._core.base.span cimport Span, same
from graphcore._core.dims.dim cimport Dim, is_expression, known
from graphcore._core.dims.intervals cimport is_limit
from graphcore._core.infer.folder cimport bits_of, holds_dims, holds_reals, holds_sizes, real_of
from graphcore._core.infer.kernels.formulas cimport (
    apply_to_expressions, apply_to_ratios, integer_of_ratio, ratio_of_integer,
)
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
        return <int64_t>(ratio_of_integer(f, target, <Dim>item) if is_expression(<Dim>item) else f.unknown())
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
