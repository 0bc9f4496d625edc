"""Bounds of expressions.

Intervals alone forget that two atoms move together, as in `h - h//2`. So a bound is sought by replacing
one atom at a time with something that bounds it, until the parts that move together cancel.
"""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t

from graphcore._core.base.bits cimport floor_divide
from graphcore._core.dims.dim cimport is_expression, is_unknown, known
from graphcore._core.dims.intervals cimport bounds_negated, bounds_product, bounds_sum, is_limit, unbounded
from graphcore._core.dims.polynomials cimport constant, factor_out, linear, multiply, stride
from graphcore._core.dims.terms cimport BROADCAST, GREATEST, LEAST, NAME, PRODUCT, QUOTIENT, REMAINDER, SUM


cdef struct Split:  # a polynomial as atom*scale + rest
    Dim atom
    Dim scale
    Dim rest


cdef inline Bounds tight(Terms t, Dim dim) noexcept nogil:
    return t.row(dim).tight if is_expression(dim) else t.rough(dim)


cdef int urgency(Terms t, Dim atom, int64_t coefficient) noexcept nogil:
    """Replacements that lose least go first: splitting into cases, then choosing one, then rounding."""
    kind = t.kind(atom)
    if kind == BROADCAST or kind == (LEAST if coefficient > 0 else GREATEST):
        return 3
    return 2 if kind == LEAST or kind == GREATEST else <int>(kind != NAME)


cdef Dim next_atom(Terms t, Dim dim) noexcept nogil:
    """The atom to replace, or ONE. One that lies inside another waits, since it may yet cancel."""
    chosen = Dim.ONE
    cdef int highest = 0
    for index in range(t.part_count(dim)):
        part = t.part(dim, index)
        for position in range(t.degree(part.product)):
            atom = t.factor(part.product, position)
            rank = urgency(t, atom, part.coefficient)
            if rank > highest and not is_nested(t, dim, atom):
                chosen, highest = atom, rank
    return chosen


cdef bint is_nested(Terms t, Dim dim, Dim atom) noexcept nogil:
    for index in range(t.part_count(dim)):
        product = t.part(dim, index).product
        for position in range(t.degree(product)):
            if t.factor(product, position) != atom and t.contains(t.factor(product, position), atom):
                return True
    return False


cdef Dim replaced(Terms t, Split split, Dim stand_in, int64_t rest_times=1) except Dim.ERROR nogil:
    return linear(t, 1, multiply(t, stand_in, split.scale), rest_times, split.rest)


cdef int find_low(Terms t, Dim dim, int* steps, int64_t* low) except -1 nogil:
    cdef Split split
    cdef int64_t found = INT64_MIN
    low[0] = INT64_MIN if is_unknown(dim) else t.rough(dim).low
    if not is_expression(dim) or steps[0] == 0:
        return 0
    split.atom = next_atom(t, dim)
    if split.atom == Dim.ONE:
        return 0
    steps[0] -= 1
    split.scale = factor_out(t, dim, split.atom, &split.rest)
    if is_unknown(split.scale):
        return 0
    if t.kind(split.atom) == QUOTIENT or t.kind(split.atom) == REMAINDER:
        find_low_past_division(t, split, steps, &found)
    else:
        find_low_by_cases(t, split, steps, &found)
    low[0] = max(low[0], found)
    return 0


cdef int find_low_by_cases(Terms t, Split split, int* steps, int64_t* low) except -1 nogil:
    """The atom equals one of its operands; where it pushes the whole upwards, each gives a bound."""
    cdef int64_t found = 0
    kind, scale = t.kind(split.atom), t.rough(split.scale)
    cdef bint any_serves = (kind == GREATEST and scale.low >= 0) or (kind == LEAST and scale.high <= 0)
    low[0] = INT64_MIN if any_serves else INT64_MAX
    for index in range(t.operand_count(split.atom)):
        find_low(t, replaced(t, split, t.operand(split.atom, index)), steps, &found)
        low[0] = max(low[0], found) if any_serves else min(low[0], found)
    return 0


cdef int find_low_past_division(Terms t, Split split, int* steps, int64_t* low) except -1 nogil:
    dividend, divisor = t.operand(split.atom, 0), t.operand(split.atom, 1)
    scale = t.rough(split.scale)
    if known(divisor) and (scale.low >= 0 or scale.high <= 0):
        # divisor * quotient lies between dividend - (divisor - 1) and dividend.
        slack = <int64_t>divisor - 1 if scale.low >= 0 else 0
        stand_in = linear(t, 1, dividend, -slack, Dim.ONE)
        find_low(t, replaced(t, split, stand_in, <int64_t>divisor), steps, low)
        if low[0] != INT64_MIN:
            low[0] = -floor_divide(-low[0], <int64_t>divisor)
    elif scale.high <= 0 and tight(t, divisor).low >= 0:
        if t.kind(split.atom) == REMAINDER:
            find_low(t, replaced(t, split, linear(t, 1, divisor, -1, Dim.ONE)), steps, low)
        elif tight(t, dividend).low >= 0:
            find_low(t, replaced(t, split, dividend), steps, low)
    return 0


cdef int tighten(Terms t, Dim dim) except -1 nogil:
    cdef int64_t low = 0, negated_low = 0
    if not is_expression(dim) or t.row(dim).tightened:
        return 0
    if next_atom(t, dim) != Dim.ONE:
        steps = <int>MAX_PROOF_STEPS
        find_low(t, dim, &steps, &low)
        steps = MAX_PROOF_STEPS
        find_low(t, linear(t, -1, dim, 0, Dim.ZERO), &steps, &negated_low)
        high = bounds_negated(Bounds(negated_low, INT64_MAX)).high
        t.row(dim).tight = Bounds(low, min(high, t.rough(dim).high))
    t.row(dim).tightened = True
    return 0


cdef Dim settle(Terms t, Dim dim) except Dim.ERROR nogil:
    if not is_expression(dim):
        return dim
    tighten(t, dim)
    bounds = tight(t, dim)
    if bounds.low == bounds.high and not is_limit(bounds.low) and known(<Dim>bounds.low):
        return <Dim>bounds.low
    return dim


cdef inline int64_t end_quotient(int64_t end, int64_t divisor) noexcept nogil:
    return end if is_limit(end) else floor_divide(end, divisor)


cdef Bounds quotient_bounds(Bounds a, Bounds b) noexcept nogil:
    if b.low < 0:
        negated = bounds_negated(a)
        return Bounds(min(a.low, negated.low), max(a.high, negated.high))
    smallest, largest = max(b.low, 1), max(b.high, 1)  # a divisor is not 0
    low = end_quotient(min(a.low, INT64_MAX - 1), smallest if a.low < 0 else largest)
    high = end_quotient(max(a.high, INT64_MIN + 1), largest if a.high < 0 else smallest)
    if largest == INT64_MAX:
        return Bounds(min(low, 0), max(high, -1))
    return Bounds(low, high)


cdef Bounds remainder_bounds(Bounds a, Bounds b) noexcept nogil:
    cdef Bounds bounds = Bounds(0, 0)
    if b.low < 0:
        bounds.low = b.low + (b.low != INT64_MIN)
    if b.high > 0:
        bounds.high = b.high - (b.high != INT64_MAX)
    if a.low >= 0:
        bounds.high = min(bounds.high, a.high)
    return bounds


cdef Bounds atom_bounds(Kind kind, Bounds a, Bounds b) noexcept nogil:
    if kind == QUOTIENT:
        return quotient_bounds(a, b)
    if kind == REMAINDER:
        return remainder_bounds(a, b)
    if kind == LEAST:
        return Bounds(min(a.low, b.low), min(a.high, b.high))
    if kind == BROADCAST and min(a.low, b.low) <= 0:
        return Bounds(0, max(a.high, b.high))
    return Bounds(max(a.low, b.low), max(a.high, b.high))


cdef Dim bounded_atom(Terms t, Kind kind, const Dim* operands, int count) except Dim.ERROR nogil:
    bounds = unbounded()
    for index in range(count):
        if is_unknown(operands[index]):
            return Dim.FIRST_UNKNOWN
        tighten(t, operands[index])
        own = tight(t, operands[index])
        bounds = atom_bounds(kind, bounds, own) if index else own
    if count == 2 and (kind == LEAST or kind == GREATEST):
        # The mean lies between the two, which is why max(x, -x) is not negative.
        total = linear(t, 1, operands[0], 1, operands[1])
        if known(total) and kind == LEAST:
            bounds.high = min(bounds.high, floor_divide(<int64_t>total, 2))
        elif known(total):
            bounds.low = max(bounds.low, -floor_divide(-<int64_t>total, 2))
    return t.atom(kind, operands, count, bounds)


cdef Bounds bounds_if_modest(Terms t, Dim dim) noexcept nogil:
    cdef Bounds bounds = Bounds(0, 0)
    kind = t.kind(dim)
    if known(dim):
        return t.rough(dim)
    if kind == NAME:
        return Bounds(0, MODEST_SIZE)
    for index in range(t.row(dim).count):
        if kind == SUM:
            part = t.part(dim, index)
            own = bounds_if_modest(t, part.product)
            bounds = bounds_sum(bounds, bounds_product(own, Bounds(part.coefficient, part.coefficient)))
        else:
            own = bounds_if_modest(t, t.operand(dim, index))
            if index == 0:
                bounds = own
            else:
                bounds = bounds_product(bounds, own) if kind == PRODUCT else atom_bounds(kind, bounds, own)
    return bounds


cdef bint at_most(Terms t, Dim a, Dim b) except -1 nogil:
    if is_unknown(a) or is_unknown(b):
        return False
    tighten(t, a)
    tighten(t, b)
    if a == b or tight(t, a).high < tight(t, b).low:
        return True
    if tight(t, a).high == tight(t, b).low and not is_limit(tight(t, a).high):
        return True
    if tight(t, a).low > tight(t, b).high:
        return False
    sign = <int64_t>(1 if t.order(a, b) < 0 else -1)  # so that both questions about a pair share a proof
    difference = linear(t, sign, a, -sign, b)
    if is_unknown(difference):
        return False
    tighten(t, difference)
    return tight(t, difference).high <= 0 if sign == 1 else tight(t, difference).low >= 0


cdef bint always_differ(Terms t, Dim a, Dim b) except -1 nogil:
    tighten(t, a)
    tighten(t, b)
    if tight(t, a).high < tight(t, b).low or tight(t, b).high < tight(t, a).low:
        return True
    difference = linear(t, 1, a, -1, b)
    if not is_expression(difference):
        return known(difference) and difference != Dim.ZERO
    tighten(t, difference)
    bounds = tight(t, difference)
    return bounds.low > 0 or bounds.high < 0 or constant(t, difference) % stride(t, difference, 0) != 0
