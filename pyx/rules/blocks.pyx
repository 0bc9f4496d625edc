"""Ops that pad a tensor, or move blocks of it between its spatial axes and its batch or channels."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.span cimport starts_with
from graphcore._core.dims.dim cimport MULTIPLY, Dim, known, size, value
from graphcore._core.infer.rulebook cimport register
from graphcore._core.rules.common cimport attr_size, known_dim, same_rank
from graphcore._core.rules.windows cimport (
    Format, channel_axis, first_spatial_axis, format_of, lenient_count, padding_of, per_axis,
)


cdef enum:
    CHANNEL_GROUP = 4  # the last size in the vectorised format


cdef Dim margins(Context c, int32_t index, int64_t row) except Dim.ERROR nogil:
    """The sum of one row of a matrix of paddings or crops."""
    before, after = c.element(index, 2 * row), c.element(index, 2 * row + 1)
    if c.bounds(before).high < 0 or c.bounds(after).high < 0:
        fail("row {} of input {} holds a negative amount", row, index)
    return c.add(before, after)


cdef Shape with_axis_per_row(Context c, Shape shape, int32_t index) except Shape.ERROR nogil:
    """A copy of a shape, which must have an axis for each row of a matrix of paddings."""
    paddings = c.ranked_input(index, 2)
    c.with_value(c.at(paddings, 1), 2)
    rank = value(c.at(paddings, 0))
    return c.copy(c.with_rank(shape, rank) if rank >= 0 else shape)


cdef Shape padded(Context c, Shape shape, int32_t index) except Shape.ERROR nogil:
    shape = with_axis_per_row(c, shape, index)
    for axis in range(c.rank(shape)):
        c.set_dim(shape, axis, c.add(c.at(shape, axis), margins(c, index, axis)))
    return shape


cdef int pad(Context c) except -1 nogil:
    return c.set_output(0, padded(c, c.input(0), 1))


cdef int unpad(Context c) except -1 nogil:
    if not known(c.at(c.ranked_input(1, 2), 0)) and not c.symbolic:
        return 0
    shape = with_axis_per_row(c, c.input(0), 1)
    for axis in range(c.rank(shape)):
        c.set_dim(shape, axis, c.subtract(c.at(shape, axis), margins(c, 1, axis)))
    return c.set_output(0, shape)


cdef int move_blocks(Context c) except -1 nogil:
    """The ND ops take a block size for each spatial axis as input 1; the others have one, for two axes."""
    cdef int32_t amounts = c.num_inputs - 1
    cdef bint is_nd = c.num_inputs == 3, to_batch = starts_with(c.signature.op.name, "SpaceTo")
    shape = c.input(0) if is_nd else c.ranked_input(0, 4)
    if is_nd:
        c.ranked_input(1, 1)
    rows = known_dim(c, 1, 0) if is_nd else size(2)
    count = value(c.at(c.merge(c.input(amounts), c.matrix(rows, size(2))), 0))
    if count < 0:
        return c.set_output(0, same_rank(c, shape))
    if c.has_rank(shape) and c.rank(shape) <= count:
        fail("it has {} block sizes for a tensor of rank {}", count, c.rank(shape))
    shape = c.copy(shape)
    for row in range(count if c.has_rank(shape) else 0):
        move_block(c, shape, row, c.element(1, row) if is_nd else attr_size(c, "block_size"), to_batch)
    if not c.has_rank(shape):
        c.spend(count)
        for row in range(c.input_value(1).count if is_nd else 0):
            require_block(c.element(1, row))
        for row in range(c.input_value(amounts).count // 2):
            margins(c, amounts, row)
    return c.set_output(0, shape)


cdef int require_block(Dim block) except -1 nogil:
    if known(block) and value(block) < 1:
        fail("a block has the size {}, which is not positive", value(block))
    return 0


cdef int move_block(Context c, Shape shape, int64_t row, Dim block, bint to_batch) except -1 nogil:
    require_block(block)
    batch, length, margin = c.at(shape, 0), c.at(shape, row + 1), margins(c, c.num_inputs - 1, row)
    if to_batch:
        c.set_dim(shape, 0, c.combine(MULTIPLY, batch, block))
        return c.set_dim(shape, row + 1, c.divide_exactly(c.add(length, margin), block))
    c.set_dim(shape, 0, c.divide_exactly(batch, block))
    return c.set_dim(shape, row + 1, c.subtract(c.combine(MULTIPLY, length, block), margin))


cdef int move_depth(Context c) except -1 nogil:
    format, block, to_depth = format_of(c), attr_size(c, "block_size"), c.op_is("SpaceToDepth")
    shape = c.copy(c.ranked_input(0, 5 if format == Format.VECTORISED else 4))
    for axis in range(first_spatial_axis(format), first_spatial_axis(format) + 2):
        length = c.at(shape, axis)
        c.set_dim(shape, axis, c.divide_exactly(length, block) if to_depth else c.multiply(length, block))
    depth, area = c.at(shape, channel_axis(format, 4)), c.multiply(block, block)
    depth = c.multiply(depth, area) if to_depth else c.divide_exactly(depth, area)
    if format == Format.VECTORISED:
        c.set_dim(shape, 4, size(CHANNEL_GROUP))
    c.set_dim(shape, channel_axis(format, 4), depth)
    return c.set_output(0, shape)


cdef int extract_patches(Context c, int rank, const int64_t* rates) except -1 nogil:
    shape = c.copy(c.ranked_input(0, rank))
    windows, strides = per_axis(c, "ksizes", rank), per_axis(c, "strides", rank)
    cdef bint counted = True  # TensorFlow counts along no axis unless it can along all
    for axis in range(1, rank - 1):
        counted = counted and (c.symbolic or known(c.at(shape, axis)))
    for axis in range(1, rank - 1):
        window, rate = size(windows[axis]), rates[axis] if rates != NULL else 1
        length = c.at(shape, axis) if counted else c.unknown()
        count = lenient_count(c, length, window, strides[axis], rate, padding_of(c))
        c.set_dim(shape, axis, c.max(count, Dim.ZERO))
        c.set_dim(shape, -1, c.multiply(c.dim(shape, -1), window))
    return c.set_output(0, shape)


cdef int extract_image_patches(Context c) except -1 nogil:
    return extract_patches(c, 4, per_axis(c, "rates", 4))


cdef int extract_volume_patches(Context c) except -1 nogil:
    return extract_patches(c, 5, NULL)


register(pad, "Pad PadV2 MirrorPad")
register(unpad, "MirrorPadGrad")
register(move_blocks, "SpaceToBatch SpaceToBatchND BatchToSpace BatchToSpaceND")
register(move_depth, "SpaceToDepth DepthToSpace")
register(extract_image_patches, "ExtractImagePatches")
register(extract_volume_patches, "ExtractVolumePatches")
