"""Ops that fill a shape with a value, with copies of a tensor, or with evenly spaced numbers."""

from libc.math cimport ceil, fabs
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport FLOOR_DIVIDE, SUBTRACT, Dim, known, size, value
from graphcore._core.dims.shapes cimport Shape, require_size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport unknown_shapes
from graphcore._core.wire.fields cimport DT_FLOAT, is_integer


cdef Shape sizes_from(Context c, int index) except Shape.ERROR nogil:
    """Like `shape_from`, but a constant may not leave a size open with -1."""
    shape = c.shape_from(index)
    if not c.fully_known(shape):
        sizes = c.constant(index)
        for axis in range(sizes.count):
            require_size(size(sizes.items[axis]))
    return shape


cdef int fill(Context c) except -1 nogil:
    c.ranked_input(1, 0)
    c.set_handle(0, c.input_handle(1))
    return c.set_output(0, sizes_from(c, 0))


cdef int tile(Context c) except -1 nogil:
    tensor, multiples = c.input(0), c.shape_from(1)
    if c.has_rank(tensor):
        multiples = c.with_rank(multiples, c.rank(tensor))
    result = c.copy(multiples)
    for axis in range(c.rank(multiples)):
        c.set_dim(result, axis, c.multiply(c.dim(tensor, axis), c.at(multiples, axis)))
    return c.set_output(0, result)


cdef int broadcast_to(Context c) except -1 nogil:
    tensor, shape = c.input(0), c.copy(sizes_from(c, 1))
    if c.has_rank(shape):
        for axis in range(-c.rank(c.with_rank_at_most(tensor, c.rank(shape))), 0):
            if c.bounds(c.dim(tensor, axis)).low > 1:
                c.set_dim(shape, axis, c.merge_dims(c.dim(shape, axis), c.dim(tensor, axis)))
    return c.set_output(0, shape)


cdef int broadcast_args(Context c) except -1 nogil:
    return c.set_output(0, c.vector(c.max(c.at(c.ranked_input(0, 1), 0), c.at(c.ranked_input(1, 1), 0))))


cdef Dim differ(Context c, Dim a, Dim b) except Dim.ERROR nogil:
    """1 if they do, else 0."""
    return Dim.ZERO if a == b else c.combine(SUBTRACT, Dim.ONE, c.equal(a, b))


cdef int broadcast_gradient_args(Context c) except -1 nogil:
    """Each output lists the axes on which its shape has size 1, or none if the shapes are equal."""
    apply(c, "[?] [?] -> [?] [?]")
    if not c.symbolic:
        return 0
    cdef Shape[2] operands = [c.shape_from(0), c.shape_from(1)]
    if not c.has_rank(operands[0]) or not c.has_rank(operands[1]):
        return 0
    rank = max(c.rank(operands[0]), c.rank(operands[1]))
    unequal = Dim.ONE
    if c.rank(operands[0]) == c.rank(operands[1]):
        unequal = Dim.ZERO
        for axis in range(rank):
            unequal = c.max(unequal, differ(c, c.at(operands[0], axis), c.at(operands[1], axis)))
    for index in range(2):
        ones = size(rank)
        for axis in range(c.rank(operands[index])):
            ones = c.subtract(ones, differ(c, c.at(operands[index], axis), Dim.ONE))
        c.set_output(index, c.vector(c.multiply(ones, unequal)))
    return 0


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


register(fill, "Fill")
define("-> $0", "Empty")
register(tile, "Tile")
register(unknown_shapes, "TileGrad")
register(broadcast_to, "BroadcastTo")
register(broadcast_args, "BroadcastArgs")
register(broadcast_gradient_args, "BroadcastGradientArgs")

register(range_, "Range")
register(linspace, "LinSpace")
