"""Evenly spaced numbers."""

from libc.math cimport ceil, fabs
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport FLOOR_DIVIDE, SUBTRACT, Dim, known, value
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport register
from graphcore._core.wire.fields cimport DT_FLOAT, is_integer


cdef int check_direction(bint rises, bint falls, bint steps_up, bint steps_down) except -1 nogil:
    if not steps_up and not steps_down:
        fail("a range cannot have a delta of 0")
    if (rises and steps_down) or (falls and steps_up):
        fail("the delta of a range leads away from its limit")
    return 0


cdef Dim count_steps(int64_t start, int64_t limit, int64_t delta) except Dim.ERROR nogil:
    check_direction(start < limit, start > limit, delta > 0, delta < 0)
    # Unsigned, since the distance between two int64 may not fit in one.
    cdef uint64_t distance = <uint64_t>max(start, limit) - <uint64_t>min(start, limit)
    cdef uint64_t stride = <uint64_t>delta if delta > 0 else <uint64_t>0 - <uint64_t>delta
    cdef uint64_t count = distance // stride + (distance % stride != 0)
    if count > <uint64_t>INT64_MAX:
        fail("the length of the range does not fit in 64 bits")
    return <Dim><int64_t>count


cdef Dim integer_range_length(Context c) except Dim.ERROR nogil:
    start, limit, delta = c.scalar(0), c.scalar(1), c.scalar(2)
    if known(start) and known(limit) and known(delta):
        return count_steps(value(start), value(limit), value(delta))
    if not c.symbolic or delta == Dim.ZERO:
        return c.unknown()
    # The op does not run if delta leads away from the limit, so the length needs no clamp at 0.
    if c.bounds(delta).low >= 0:
        return c.divide_up(c.combine(SUBTRACT, limit, start), delta)
    backwards = c.combine(SUBTRACT, start, limit)
    if c.bounds(delta).high <= 0:
        return c.divide_up(backwards, c.combine(SUBTRACT, Dim.ZERO, delta))
    return c.combine(SUBTRACT, Dim.ZERO, c.combine(FLOOR_DIVIDE, backwards, delta))


cdef Dim real_range_length(Context c) except Dim.ERROR nogil:
    cdef double start = 0, limit = 0, delta = 0, steps
    cdef float distance
    if not (c.real(0, 0, &start) and c.real(1, 0, &limit) and c.real(2, 0, &delta)):
        return c.unknown()
    check_direction(start < limit, start > limit, delta > 0, delta < 0)
    if c.output_dtype(0) == DT_FLOAT:  # rounding in the op's own precision decides the last element
        distance = <float>limit - <float>start
        steps = <float>(distance / <float>delta)
    else:
        steps = (limit - start) / delta
    steps = ceil(fabs(steps))
    if not steps < <double>INT64_MAX:
        fail("the length of the range is not a number that fits in 64 bits")
    return <Dim><int64_t>steps


cdef int range_(Context c) except -1 nogil:
    for index in range(3):
        c.ranked_input(index, 0)
    length = integer_range_length(c) if is_integer(c.output_dtype(0)) else real_range_length(c)
    return c.set_output(0, c.vector(length))


cdef int linspace(Context c) except -1 nogil:
    apply(c, "[] [] [] -> [#2]")
    if c.at(c.output(0), 0) == Dim.ZERO:
        fail("it needs at least one point")
    return 0


register(range_, "Range")
register(linspace, "LinSpace")
