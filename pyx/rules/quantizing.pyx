"""Ops that quantise or restore a tensor, and layers on tensors that come with ranges or with scales."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport MAX_RANK
from graphcore._core.base.span cimport Span, spells
from graphcore._core.dims.dim cimport Dim, size
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport broadcasting, input_with_known_rank, like_inputs, unchanged
from graphcore._core.rules.convolution cimport conv2d, depthwise
from graphcore._core.rules.layers cimport bias_add
from graphcore._core.rules.products cimport matmul
from graphcore._core.rules.windows cimport Padding, lenient_count, padding_of
from graphcore._core.wire.attrs cimport STRING_KIND, Ints
from graphcore._core.wire.reader cimport VARINT, next_number, number_field, repeated


cdef Shape range_shape(Context c, Shape limits) except Shape.ERROR nogil:
    """A range has scalar limits, or a pair for each slice of input 0 along attr "axis"."""
    axis = c.attr_int("axis")
    if axis < -1:
        fail("its axis is {}, but the only negative one allowed is -1", axis)
    limits = c.with_rank(limits, 0 if axis == -1 else 1)
    if axis != -1:
        c.merge_dims(c.at(limits, 0), c.dim(c.input(0), axis))
    return limits


cdef int quantize(Context c) except -1 nogil:
    limits = range_shape(c, c.input(2))
    c.ranked_input(1, c.rank(limits))
    c.set_outputs(limits)
    return unchanged(c)


cdef int dequantize(Context c) except -1 nogil:
    if c.attr_int("axis") != -1:
        input_with_known_rank(c, 0)
    return quantize(c)


cdef int round_trip(Context c) except -1 nogil:
    range_shape(c, c.merge(c.input(1), c.input(2)))
    if c.num_inputs == 4:
        c.ranked_input(3, 0)
    return c.set_output(0, c.input(0))


cdef int round_trip_gradient(Context c) except -1 nogil:
    c.set_outputs(range_shape(c, c.merge(c.input(2), c.input(3))))
    return c.set_output(0, c.merge(c.input(0), c.input(1)))


cdef int fake_quantize_channels_gradient(Context c) except -1 nogil:
    shape = c.merge(c.with_rank_at_most(c.with_rank_at_least(c.input(0), 1), 4), c.input(1))
    c.set_outputs(c.merge(c.merge(c.vector(c.dim(shape, -1)), c.input(2)), c.input(3)))
    return c.set_output(0, shape)


cdef int check_ranges(Context c, int64_t first, bint requantizes) except -1 nogil:
    """The image's range, then the filter's, which may be per channel and then carries over to the result."""
    for index in range(first, first + 2):
        c.ranked_input(index, 0)
        c.with_rank_at_most(c.input(index + 2), 1)
        if requantizes:
            c.ranked_input(index + 4, 0)
    for index in range(1, min(c.num_outputs, 3)):
        c.set_output(index, Shape.SCALAR if requantizes else c.input(first + 3))
    return 0


cdef int check_bias_and_ranges(Context c) except -1 nogil:
    first = c.input_start("min_input")
    if first == 3:
        c.ranked_input(2, 1)
    return check_ranges(c, first, c.num_inputs >= first + 6)


cdef int conv(Context c) except -1 nogil:
    check_bias_and_ranges(c)
    return conv2d(c)


cdef int depthwise_conv(Context c) except -1 nogil:
    check_bias_and_ranges(c)
    return depthwise(c)


cdef bint fuses(Context c, const char* name) except -1 nogil:
    fused = c.list_attr("fused_ops", STRING_KIND)
    for index in range(fused.numbers.count):
        if spells(fused.spans[index], name):
            return True
    return False


cdef int check_fused_ranges(Context c) except -1 nogil:
    """A fused bias, and then a summand, come before the ranges."""
    if fuses(c, "BiasAdd"):
        c.ranked_input(2, 1)
    return check_ranges(c, 2 + fuses(c, "BiasAdd") + fuses(c, "Sum"), fuses(c, "Requantize"))


cdef int fused_conv(Context c) except -1 nogil:
    check_fused_ranges(c)
    return conv2d(c)


cdef int fused_depthwise_conv(Context c) except -1 nogil:
    check_fused_ranges(c)
    return depthwise(c)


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


register(quantize, "QuantizeV2 _MklQuantizeV2")
register(dequantize, "Dequantize")
register(round_trip, "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4")
register(round_trip_gradient, "QuantizeAndDequantizeV4Grad")
register(unchanged, "QuantizeAndDequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient")
define("S [] [] -> S", "FakeQuantWithMinMaxVars _MklDequantize")
define("S S [] [] -> S [] []", "FakeQuantWithMinMaxVarsGradient")
define("[...,d] [d] [d]", "FakeQuantWithMinMaxVarsPerChannel", then=like_inputs)
register(fake_quantize_channels_gradient, "FakeQuantWithMinMaxVarsPerChannelGradient")
define("[?,?,?,?] [] [] -> ? [] []", "QuantizedInstanceNorm", then=unchanged)
define("S []* -> S [] []", "QuantizeDownAndShrinkRange Requantize")
define("S [?] [?] [] [] -> S [] []", "RequantizePerChannel")
define("? [] [] -> [] []", "RequantizationRange")
define("? [?] [?] -> [] []", "RequantizationRangePerChannel")

define("? ? []* -> ? [] []", "QuantizedConv2D QuantizedConv2DAndRequantize _MklQuantizedConv2D", then=conv2d)
register(conv, """
    QuantizedConv2DAndReluAndRequantize QuantizedConv2DPerChannel QuantizedConv2DWithBias
    QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasAndReluAndRequantize
    QuantizedConv2DWithBiasAndRequantize QuantizedConv2DWithBiasSignedSumAndReluAndRequantize
    QuantizedConv2DWithBiasSumAndRelu QuantizedConv2DWithBiasSumAndReluAndRequantize
    _MklQuantizedConv2DAndRelu _MklQuantizedConv2DAndReluAndRequantize _MklQuantizedConv2DAndRequantize
    _MklQuantizedConv2DPerChannel _MklQuantizedConv2DWithBias _MklQuantizedConv2DWithBiasAndRelu
    _MklQuantizedConv2DWithBiasAndReluAndRequantize _MklQuantizedConv2DWithBiasAndRequantize
    _MklQuantizedConv2DWithBiasSignedSumAndReluAndRequantize _MklQuantizedConv2DWithBiasSumAndRelu
    _MklQuantizedConv2DWithBiasSumAndReluAndRequantize QuantizedConv2DAndRelu
""")
register(depthwise, """
    QuantizedDepthwiseConv2D QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu
    QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize
""")
register(depthwise_conv, """
    _MklQuantizedDepthwiseConv2D _MklQuantizedDepthwiseConv2DWithBias
    _MklQuantizedDepthwiseConv2DWithBiasAndRelu _MklQuantizedDepthwiseConv2DWithBiasAndReluAndRequantize
""")
register(fused_conv, "_FusedQuantizedConv2D")
register(fused_depthwise_conv, "_FusedQuantizedDepthwiseConv2D")
define("? ? []* -> ? [] []", "QuantizedBiasAdd", then=bias_add)
define("S []* -> S [] []", "QuantizedRelu QuantizedRelu6 QuantizedReluX")
define(
    "[n,h,w,c] ? ? [c] ? ? [c] ? ? [c] ? ? [c] -> [n,h,w,c] [] []",
    "QuantizedBatchNormWithGlobalNormalization",
)
define("? ? []* -> ? [] []", "QuantizedMatMul", then=matmul)
define("? ? [?] []* -> ? []*", """
    QuantizedMatMulWithBias QuantizedMatMulWithBiasAndDequantize QuantizedMatMulWithBiasAndRelu
    QuantizedMatMulWithBiasAndReluAndRequantize QuantizedMatMulWithBiasAndRequantize
    _MklQuantizedMatMulWithBias _MklQuantizedMatMulWithBiasAndDequantize _MklQuantizedMatMulWithBiasAndRelu
    _MklQuantizedMatMulWithBiasAndReluAndRequantize _MklQuantizedMatMulWithBiasAndRequantize
""", then=matmul)
register(matmul, "_QuantizedMatMul")
define("? ? []* -> ? [] []", "QuantizedAdd", then=broadcasting)
define("-> ? [] []", "QuantizedMul", then=broadcasting)

register(unchanged, "UniformQuantize UniformDequantize UniformRequantize UniformQuantizedClipByValue")
register(broadcasting, "UniformQuantizedAdd")
register(uniform_dot, "UniformQuantizedDot UniformQuantizedDotHybrid")
register(uniform_conv, "UniformQuantizedConvolution UniformQuantizedConvolutionHybrid")
