"""Ops on tensors that are quantised with scales and zero points."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport Dim, size
from graphcore._core.dims.shapes cimport MAX_RANK
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport register
from graphcore._core.rules.common cimport broadcasting, unchanged
from graphcore._core.rules.windows cimport Padding, lenient_count, padding_of
from graphcore._core.wire.attrs cimport Ints
from graphcore._core.wire.reader cimport VARINT, next_number, number_field, repeated


cdef enum:  # fields of a convolution's dimension numbers; each operand has three in a row
    IMAGE_FIELDS = 1  # batch, features, spatial axes
    FILTER_FIELDS = 4  # input features, output features, spatial axes
    RESULT_FIELDS = 7  # batch, features, spatial axes


cdef int check_scales(Context c, int64_t index, Dim channels, int max_rank) except -1 nogil:
    """Scales and zero points are both scalars, or both have a number for each channel."""
    scales = c.with_rank_at_most(c.input(index), max_rank)
    zero_points = c.with_rank_at_most(c.input(index + 1), max_rank)
    if c.has_rank(scales) and c.has_rank(zero_points):
        c.with_rank(zero_points, c.rank(scales))
        if c.rank(scales) == 1:
            c.merge_dims(c.at(scales, 0), channels)
            c.merge_dims(c.at(zero_points, 0), channels)
    return 0


cdef int check_all_scales(Context c, Dim channels) except -1 nogil:
    """A hybrid op has scales only for its right operand."""
    if c.num_inputs == 4:
        return check_scales(c, 2, channels, 1)
    check_scales(c, 2, channels, 0)
    check_scales(c, 4, channels, 1)
    return check_scales(c, 6, channels, 1)


cdef int uniform_dot(Context c) except -1 nogil:
    apply(c, "[m,k] [k,n] -> [m,n]")
    return check_all_scales(c, c.at(c.output(0), 1))


cdef int read_axes(Span numbers, int first_field, int rank, int* axes) except -1 nogil:
    """An operand's axes, in the order of its fields."""
    cdef int count = 2
    cdef bint[MAX_RANK] taken
    cdef int64_t[MAX_RANK] given
    if numbers.size == 0:
        for index in range(rank):
            axes[index] = 1 - index if first_field == FILTER_FIELDS and index < 2 else index
        return 0
    given[0], given[1] = number_field(numbers, first_field), number_field(numbers, first_field + 1)
    spatial = repeated(numbers, first_field + 2, VARINT)
    while next_number(&spatial):
        if count < rank:
            given[count] = <int64_t>spatial.number
        count += 1
    if count != rank:
        fail("its dimension numbers name {} axes for rank {}", count, rank)
    for index in range(rank):
        taken[index] = False
    for index in range(rank):
        if not 0 <= given[index] < rank or taken[given[index]]:
            fail("its dimension numbers name axis {} twice, or it is out of range", given[index])
        taken[given[index]], axes[index] = True, given[index]
    return 0


cdef int64_t step_at(Context c, const char* name, int index, int count) except -1 nogil:
    """A stride or a dilation; an empty list means all ones."""
    cdef const Ints* steps = c.attr_ints(name)
    if steps.count == 0:
        return 1
    if steps.count != count or steps.items[index] < 1:
        fail("its strides and dilations must each be {} positive numbers", count)
    return steps.items[index]


cdef Dim uniform_window_count(Context c, Dim length, Dim window, int index, int count) except Dim.ERROR nogil:
    cdef int64_t before = 0, after = 0
    padding, amounts = padding_of(c), c.attr_ints("explicit_padding")
    if amounts.count != (2 * count if padding == Padding.EXPLICIT else 0):
        fail("it lists {} amounts of padding, which does not suit its kind of padding", amounts.count)
    if amounts.count:
        before, after = amounts.items[2 * index], amounts.items[2 * index + 1]
    if before < 0 or after < 0:
        fail("it pads by a negative amount")
    spread = step_at(c, "lhs_dilation", index, count)
    if length != Dim.ZERO and spread > 1:
        length = c.max(c.add(c.multiply(c.subtract(length, Dim.ONE), size(spread)), Dim.ONE), Dim.ZERO)
    stride, dilation = step_at(c, "window_strides", index, count), step_at(c, "rhs_dilation", index, count)
    if padding == Padding.EXPLICIT:
        length, padding = c.add(length, c.add(size(before), size(after))), Padding.VALID
    return lenient_count(c, length, window, stride, dilation, padding)


cdef int uniform_conv(Context c) except -1 nogil:
    cdef int[MAX_RANK] image_axes, filter_axes, result_axes
    image, filter = c.with_rank_at_least(c.input(0), 2), c.with_rank_at_least(c.input(1), 2)
    apply(c, "? ? <2 <2" if c.num_inputs == 4 else "? ? [] [] <2*")
    rank = max(c.rank(image), c.rank(filter))
    if rank < 0:
        return 0
    image, filter, result = c.with_rank(image, rank), c.with_rank(filter, rank), c.new_shape(rank)
    if not c.symbolic and not (c.fully_known(image) and c.fully_known(filter)):
        return c.set_output(0, result)
    c.with_rank_at_least(image, 3)
    numbers = c.attr_text("dimension_numbers")[0]
    read_axes(numbers, IMAGE_FIELDS, rank, image_axes)
    read_axes(numbers, FILTER_FIELDS, rank, filter_axes)
    read_axes(numbers, RESULT_FIELDS, rank, result_axes)
    groups, batch_groups = c.attr_int("feature_group_count"), c.attr_int("batch_group_count")
    if groups < 1 or batch_groups < 1:
        fail("it has {} feature groups and {} batch groups; both must be positive", groups, batch_groups)
    filters = c.at(filter, filter_axes[1])
    c.merge_dims(c.divide_exactly(c.at(image, image_axes[1]), size(groups)), c.at(filter, filter_axes[0]))
    c.divide_exactly(filters, size(groups))
    c.divide_exactly(filters, size(batch_groups))
    check_all_scales(c, filters)
    c.set_dim(result, result_axes[0], c.divide_exactly(c.at(image, image_axes[0]), size(batch_groups)))
    c.set_dim(result, result_axes[1], filters)
    for index in range(2, rank):
        length, window = c.at(image, image_axes[index]), c.at(filter, filter_axes[index])
        c.set_dim(result, result_axes[index], uniform_window_count(c, length, window, index - 2, rank - 2))
    return c.set_output(0, result)


register(unchanged, "UniformQuantize UniformDequantize UniformRequantize UniformQuantizedClipByValue")
register(broadcasting, "UniformQuantizedAdd")
register(uniform_dot, "UniformQuantizedDot UniformQuantizedDotHybrid")
register(uniform_conv, "UniformQuantizedConvolution UniformQuantizedConvolutionHybrid")
