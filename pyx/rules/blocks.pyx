"""Ops that pad a tensor, or move blocks of it between its spatial axes and its batch or channels."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport literal
from graphcore._core.dims.dim cimport MULTIPLY, Dim, known, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport register
from graphcore._core.rules.windows cimport (
    Format, Padding, channel_axis, first_spatial_axis, format_of, padding_of, window_count,
)
from graphcore._core.wire.attrs cimport Ints


cdef enum:
    CHANNEL_GROUP = 4  # the last size in the vectorised format


cdef Dim margins(Context c, int32_t index, int64_t row) except Dim.ERROR nogil:
    """The sum of one row of a matrix of paddings or crops."""
    before, after = c.element(index, 2 * row), c.element(index, 2 * row + 1)
    if c.bounds(before).high < 0 or c.bounds(after).high < 0:
        fail("row {} of input {} holds a negative amount", row, index)
    return c.add(before, after)


cdef Shape padded_input(Context c) except Shape.ERROR nogil:
    """A copy of the shape of input 0, which has an axis for each row of input 1."""
    paddings = c.ranked_input(1, 2)
    c.with_value(c.at(paddings, 1), 2)
    rank = value(c.at(paddings, 0))
    return c.copy(c.ranked_input(0, rank) if rank >= 0 else c.input(0))


cdef int pad(Context c) except -1 nogil:
    shape = padded_input(c)
    for axis in range(c.rank(shape)):
        c.set_dim(shape, axis, c.add(c.at(shape, axis), margins(c, 1, axis)))
    return c.set_output(0, shape)


cdef int unpad(Context c) except -1 nogil:
    if not known(c.at(c.ranked_input(1, 2), 0)) and not c.symbolic:
        return 0
    shape = padded_input(c)
    for axis in range(c.rank(shape)):
        c.set_dim(shape, axis, c.subtract(c.at(shape, axis), margins(c, 1, axis)))
    return c.set_output(0, shape)


cdef int move_blocks(Context c, bint to_batch) except -1 nogil:
    """The ND ops take a block size for each spatial axis as input 1; the others have one, for two axes."""
    cdef int32_t amounts = c.num_inputs - 1
    cdef bint is_nd = c.num_inputs == 3
    shape = c.input(0) if is_nd else c.ranked_input(0, 4)
    rows = c.at(c.ranked_input(1, 1), 0) if is_nd else size(2)
    count = value(c.at(c.merge(c.input(amounts), c.matrix(rows, size(2))), 0))
    if count < 0:
        return c.set_output(0, c.new_shape(c.rank(shape)) if c.has_rank(shape) else shape)
    if c.has_rank(shape) and c.rank(shape) <= count:
        fail("it has {} block sizes for a tensor of rank {}", count, c.rank(shape))
    shape = c.copy(shape)
    for row in range(count if c.has_rank(shape) else 0):
        move_block(c, shape, row, c.element(1, row) if is_nd else size(c.attr_int("block_size")), to_batch)
    if not c.has_rank(shape):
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


cdef int space_to_batch(Context c) except -1 nogil:
    return move_blocks(c, True)


cdef int batch_to_space(Context c) except -1 nogil:
    return move_blocks(c, False)


cdef int move_depth(Context c, bint to_depth) except -1 nogil:
    format, block = format_of(c), size(c.attr_int("block_size"))
    shape = c.copy(c.ranked_input(0, 5 if format == Format.VECTORISED else 4))
    for axis in range(first_spatial_axis(format), first_spatial_axis(format) + 2):
        length = c.at(shape, axis)
        c.set_dim(shape, axis, c.divide_exactly(length, block) if to_depth else c.multiply(length, block))
    depth, area = c.at(shape, channel_axis(format, 4)), c.multiply(block, block)
    if format == Format.VECTORISED:
        depth = c.multiply(depth, c.at(shape, 4))
    depth = c.multiply(depth, area) if to_depth else c.divide_exactly(depth, area)
    if format == Format.VECTORISED:
        depth = c.divide_exactly(depth, size(CHANNEL_GROUP))
        c.set_dim(shape, 4, size(CHANNEL_GROUP))
    c.set_dim(shape, channel_axis(format, 4), depth)
    return c.set_output(0, shape)


cdef int space_to_depth(Context c) except -1 nogil:
    return move_depth(c, True)


cdef int depth_to_space(Context c) except -1 nogil:
    return move_depth(c, False)


cdef const Ints* per_axis(Context c, const char* name, int rank) except NULL nogil:
    numbers = c.attr_ints(name)
    if numbers.count != rank:
        fail_on(literal(name), "attr {name} has {} entries for {} axes", numbers.count, rank)
    return numbers


cdef Dim patch_count(Context c, Dim length, Dim window, int64_t stride, int64_t rate) except Dim.ERROR nogil:
    """Unlike a convolution, a window may overhang by less than two strides, and then has no place."""
    padding = padding_of(c)
    if padding == Padding.VALID and known(length) and stride > 0 and rate > 0:
        overhang = value(c.multiply(c.subtract(window, Dim.ONE), size(rate))) - value(length) + 1
        if overhang > 0 and overhang // 2 < stride:
            return Dim.ZERO
    return c.max(window_count(c, length, window, stride, rate, padding), Dim.ZERO)


cdef int extract_patches(Context c, int rank, const Ints* rates) except -1 nogil:
    shape = c.copy(c.ranked_input(0, rank))
    windows, strides = per_axis(c, "ksizes", rank), per_axis(c, "strides", rank)
    cdef bint counted = True  # TensorFlow counts along no axis unless it can along all
    for axis in range(1, rank - 1):
        counted = counted and (c.symbolic or known(c.at(shape, axis)))
    for axis in range(1, rank - 1):
        window, rate = size(windows.items[axis]), rates.items[axis] if rates != NULL else 1
        length = c.at(shape, axis) if counted else c.unknown()
        c.set_dim(shape, axis, patch_count(c, length, window, strides.items[axis], rate))
        c.set_dim(shape, -1, c.multiply(c.dim(shape, -1), window))
    return c.set_output(0, shape)


cdef int extract_image_patches(Context c) except -1 nogil:
    return extract_patches(c, 4, per_axis(c, "rates", 4))


cdef int extract_volume_patches(Context c) except -1 nogil:
    return extract_patches(c, 5, NULL)


register(pad, "Pad PadV2 MirrorPad")
register(unpad, "MirrorPadGrad")
register(space_to_batch, "SpaceToBatch SpaceToBatchND")
register(batch_to_space, "BatchToSpace BatchToSpaceND")
register(space_to_depth, "SpaceToDepth")
register(depth_to_space, "DepthToSpace")
register(extract_image_patches, "ExtractImagePatches")
register(extract_volume_patches, "ExtractVolumePatches")
