"""Floor division and its remainder."""

from libc.stdint cimport int64_t

from graphcore._core.base.bits cimport floor_divide, floor_modulo
from graphcore._core.dims.bounds cimport at_most, bounded_atom, settle
from graphcore._core.dims.dim cimport is_unknown, known
from graphcore._core.dims.extrema cimport absorb, extremum_of, is_clamp, scaled_kind
from graphcore._core.dims.polynomials cimport (
    Sum, add_part, common_factor, constant, factor_out, finish, linear, long_divide, multiply, start, stride,
)
from graphcore._core.dims.terms cimport QUOTIENT, REMAINDER, Kind, Part


cdef inline Dim negate(Terms t, Dim a) except Dim.ERROR nogil:
    return linear(t, -1, a, 0, Dim.ZERO)


cdef Dim division_atom(Terms t, Kind kind, Dim a, Dim b) except Dim.ERROR nogil:
    cdef Dim[2] operands = [a, b]
    return settle(t, bounded_atom(t, kind, operands, 2))


cdef Dim divide_by_number(Terms t, Dim a, Dim divisor) except Dim.ERROR nogil:
    """Takes the whole multiples of a positive divisor out of the division."""
    cdef Sum wholes, leftovers
    if is_unknown(a) or is_unknown(divisor):
        return Dim.FIRST_UNKNOWN
    number = <int64_t>divisor
    start(&wholes)
    start(&leftovers)
    for index in range(t.part_count(a)):
        part = t.part(a, index)
        coefficient = part.coefficient
        whole = floor_divide(coefficient, number) if part.product == Dim.ONE else coefficient // number
        add_part(t, &wholes, part.product, whole)
        add_part(t, &leftovers, part.product, coefficient - whole * number)
    return linear(t, 1, finish(t, &wholes), 1, divide_leftover(t, finish(t, &leftovers), number))


cdef Dim divide_leftover(Terms t, Dim a, int64_t divisor) except Dim.ERROR nogil:
    """Every coefficient of a is smaller than the divisor, and its constant is not negative."""
    cdef Dim nothing
    if is_unknown(a):
        return a
    if known(a):
        return Dim.ZERO
    common = stride(t, a, divisor)
    if common > 1:
        multiple = linear(t, 1, a, -floor_modulo(constant(t, a), common), Dim.ONE)
        return divide_leftover(t, factor_out(t, multiple, <Dim>common, &nothing), divisor // common)
    if t.part(a, 0).coefficient < 0:
        return negate(t, divide_leftover(t, mirrored(t, a, divisor), divisor))
    for index in range(t.part_count(a)):
        part = t.part(a, index)
        rest = linear(t, 1, a, -part.coefficient, part.product)
        simpler = Dim.FIRST_UNKNOWN
        if is_clamp(t, part.product) and known(rest):
            simpler = divide_clamp(t, part, rest, divisor)
        elif t.kind(part.product) == QUOTIENT and known(t.operand(part.product, 1)):
            simpler = divide_quotient(t, part, rest, divisor)
        if not is_unknown(simpler):
            return simpler
    return division_atom(t, QUOTIENT, a, <Dim>divisor)


cdef Dim mirrored(Terms t, Dim a, int64_t divisor) except Dim.ERROR nogil:
    """The dividend whose quotient is minus that of a."""
    return linear(t, -1, a, divisor - 1, Dim.ONE)


cdef Dim divide_quotient(Terms t, Part part, Dim rest, int64_t divisor) except Dim.ERROR nogil:
    """(x//m + rest)//n is (x + m*rest)//(m*n)."""
    if part.coefficient != 1 and part.coefficient != -1:
        return Dim.FIRST_UNKNOWN
    inner, first_divisor = t.operand(part.product, 0), t.operand(part.product, 1)
    if part.coefficient == -1:
        inner = mirrored(t, inner, <int64_t>first_divisor)
    dividend = linear(t, 1, inner, <int64_t>first_divisor, rest)
    return divide_by_number(t, dividend, multiply(t, first_divisor, <Dim>divisor))


cdef Dim divide_clamp(Terms t, Part part, Dim rest, int64_t divisor) except Dim.ERROR nogil:
    """Division keeps order, so it moves inside, where it can meet other divisions."""
    cdef Dim[2] quotients
    for index in range(2):
        dividend = linear(t, part.coefficient, t.operand(part.product, index), 1, rest)
        quotients[index] = settle(t, absorb(t, divide_by_number(t, dividend, <Dim>divisor)))
    return extremum_of(t, scaled_kind(t, part.product, part.coefficient < 0), quotients[0], quotients[1])


cdef int cancel(Terms t, Dim* a, Dim* b) except -1 nogil:
    """Divides both by what they share, and makes the first coefficient of b positive."""
    cdef Dim left
    # A factor such as (m + 1) shows only once the factors of b's own parts are set aside.
    own = common_factor(t, b[0], b[0])
    core = factor_out(t, b[0], own, &left)
    cofactor = long_divide(t, a[0], core, &left)
    if left == Dim.ZERO:
        a[0], b[0] = cofactor, own
    common = common_factor(t, a[0], b[0])
    if t.part(b[0], 0).coefficient < 0:
        common = negate(t, common)
    a[0] = factor_out(t, a[0], common, &left)
    b[0] = factor_out(t, b[0], common, &left)
    return 0


cdef bint is_remainder(Terms t, Dim a, Dim b) except -1 nogil:
    return at_most(t, Dim.ZERO, a) and at_most(t, linear(t, 1, a, 1, Dim.ONE), b)


cdef Dim take_multiples(Terms t, Dim a, Dim b, Dim* left) except Dim.ERROR nogil:
    """Long division, where it leaves something shorter."""
    whole = long_divide(t, a, b, left)
    if t.weight(left[0]) < t.weight(a):
        return whole
    left[0] = a
    return Dim.ZERO


cdef Dim quotient_of(Terms t, Dim a, Dim b) except Dim.ERROR nogil:
    cdef Dim left
    if b == Dim.ZERO:
        return Dim.FIRST_UNKNOWN
    if not known(b):
        cancel(t, &a, &b)
    if is_unknown(a) or is_unknown(b):
        return Dim.FIRST_UNKNOWN
    if known(b):
        if <int64_t>b < 0:
            a, b = negate(t, a), negate(t, b)
        return divide_by_number(t, a, b)
    whole = take_multiples(t, a, b, &left)
    if left == Dim.ZERO or is_remainder(t, left, b):
        return whole
    return linear(t, 1, whole, 1, division_atom(t, QUOTIENT, left, b))


cdef Dim remainder_of(Terms t, Dim a, Dim b) except Dim.ERROR nogil:
    cdef Dim left
    # In this form a remainder cancels against its dividend, as when padding up to a multiple.
    difference = linear(t, 1, a, -1, multiply(t, b, quotient_of(t, a, b)))
    if known(b) or difference == Dim.ZERO:
        return difference
    take_multiples(t, a, b, &left)
    return left if is_remainder(t, left, b) else division_atom(t, REMAINDER, left, b)
