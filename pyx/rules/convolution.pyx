"""Convolutions and their gradients."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, is_unknown, known, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.blocks cimport padded
from graphcore._core.rules.common cimport known_dim, unchanged
from graphcore._core.rules.images cimport resized
from graphcore._core.rules.windows cimport (
    Format, Padding, channel_axis, declares, first_spatial_axis, format_of, formatted, lenient_count,
    pad_amounts, padding_of, per_axis, window_count,
)
from graphcore._core.wire.attrs cimport Ints


cdef int64_t[5] UNDILATED = [1, 1, 1, 1, 1]


cdef struct Slide:  # how a filter moves; the lists cover the batch and the channels too
    int rank
    Format format
    Padding padding
    const int64_t* strides
    const int64_t* dilations
    const int64_t* pads


cdef int read_slide(Context c, Slide* slide, int rank, Format format) except -1 nogil:
    cdef const Ints* amounts = NULL
    slide.rank, slide.format, slide.padding = rank, format, padding_of(c)
    slide.strides = per_axis(c, "strides", rank)
    slide.dilations = UNDILATED
    if declares(c, "dilations") and not (c.op_is("Conv") and c.attr_length("dilations") == 0):
        slide.dilations = per_axis(c, "dilations", rank)
    if declares(c, "explicit_paddings"):
        amounts = c.attr_ints("explicit_paddings")
    elif declares(c, "padding_list") and c.attr_length("padding_list"):
        amounts, slide.padding = c.attr_ints("padding_list"), Padding.EXPLICIT
    slide.pads = pad_amounts(amounts, slide.padding, format, rank)
    return 0


cdef Shape convolved(
    Context c, const Slide* slide, Shape image, Shape filter, Dim channels,
) except Shape.ERROR nogil:
    """The image has the slide's rank or one more, and the filter starts with its spatial sizes."""
    result = c.copy(image)
    first = first_spatial_axis(slide.format)
    for axis in range(first, first + slide.rank - 2):
        c.set_dim(result, axis, window_count(
            c, c.at(image, axis), c.at(filter, axis - first), slide.strides[axis], slide.dilations[axis],
            slide.padding, slide.pads[2 * axis], slide.pads[2 * axis + 1],
        ))
    c.set_dim(result, channel_axis(slide.format, slide.rank), channels)
    return result


cdef int64_t count_groups(Dim channels, Dim per_group, Dim filters) except -1 nogil:
    """0 if that is not known."""
    if not known(channels) or not known(per_group):
        return 0
    if channels == Dim.ZERO or per_group == Dim.ZERO or value(channels) % value(per_group):
        fail("{} channels do not divide into the filter's groups of {}", value(channels), value(per_group))
    groups = value(channels) // value(per_group)
    if known(filters) and value(filters) % groups:
        fail("{} filters do not divide among {} groups", value(filters), groups)
    return groups


cdef Shape spatial_first(Context c, Shape filter) except Shape.ERROR nogil:
    """A 2-D filter as [height, width, in, out], whatever its op's filter format."""
    if not declares(c, "filter_format") or c.attr_is("filter_format", "HWIO"):
        return c.with_rank(filter, 4)
    vectorised = c.attr_is("filter_format", "OIHW_VECT_I")
    filter = c.with_rank(filter, 5 if vectorised else 4)
    channels = c.multiply(c.at(filter, 1), c.at(filter, 4)) if vectorised else c.at(filter, 1)
    return c.shape4(c.at(filter, 2), c.at(filter, 3), channels, c.at(filter, 0))


cdef int convolve(Context c, Shape image, Shape filter, int rank) except -1 nogil:
    cdef Slide slide
    read_slide(c, &slide, rank, format_of(c))
    image = formatted(c, image, slide.format, rank)
    channels, filters = c.at(image, channel_axis(slide.format, rank)), c.at(filter, rank - 1)
    if slide.format != Format.VECTORISED:
        count_groups(channels, c.at(filter, rank - 2), filters)
        return c.set_output(0, convolved(c, &slide, image, filter, filters))
    width = c.at(image, rank)
    count_groups(c.multiply(channels, width), c.at(filter, rank - 2), filters)
    return c.set_output(0, convolved(c, &slide, image, filter, c.divide_exactly(filters, width)))


cdef int conv2d(Context c) except -1 nogil:
    return convolve(c, c.input(0), spatial_first(c, c.input(1)), 4)


cdef int conv3d(Context c) except -1 nogil:
    return convolve(c, c.input(0), c.ranked_input(1, 5), 5)


cdef int depthwise(Context c) except -1 nogil:
    cdef Slide slide
    image, filter = c.ranked_input(0, 4), c.ranked_input(1, 4)
    read_slide(c, &slide, 4, format_of(c))
    channels = c.merge_dims(c.at(image, channel_axis(slide.format, 4)), c.at(filter, 2))
    return c.set_output(0, convolved(c, &slide, image, filter, c.multiply(channels, c.at(filter, 3))))


cdef int conv(Context c) except -1 nogil:
    """Two or three spatial axes, after any number of batch axes."""
    cdef Slide slide
    image, filter = c.input(0), c.input(1)
    if not c.has_rank(image) or not c.has_rank(filter):
        return 0
    batch_axes, rank = c.attr_int("batch_dims"), c.rank(filter)
    if rank != 4 and rank != 5:
        fail("the filter must have rank 4 or 5, but has {}", rank)
    if batch_axes < 0 or c.rank(image) - batch_axes != rank - 1:
        fail("rank {} with {} batch axes does not suit a filter of rank {}", c.rank(image), batch_axes, rank)
    channels_first = c.attr_is("data_format", "CHANNELS_FIRST")
    read_slide(c, &slide, rank, Format.CHANNELS_FIRST if channels_first else Format.CHANNELS_LAST)
    if rank == 5 and slide.padding == Padding.EXPLICIT:
        fail("three spatial axes cannot be padded explicitly")
    example = c.prepend(Dim.ONE, c.subshape(image, batch_axes, c.rank(image)))
    filters, groups = c.at(filter, rank - 1), c.attr_int("groups")
    if groups < 1:
        fail("it has {} groups, but needs at least 1", groups)
    c.divide_exactly(filters, size(groups))
    found = count_groups(c.at(example, channel_axis(slide.format, rank)), c.at(filter, rank - 2), filters)
    if found and found != groups:
        fail("its shapes make {} groups, but its attr says {}", found, groups)
    example = convolved(c, &slide, example, filter, filters)
    return c.set_output(0, c.concatenate(c.subshape(image, 0, batch_axes), c.remove_dim(example, 0)))


cdef int mirror_and_convolve(Context c, Shape image, int64_t paddings) except -1 nogil:
    known_dim(c, paddings, 0)
    image, filter = padded(c, image, paddings), c.ranked_input(paddings + 1, 4)
    c.merge_dims(c.at(image, 3), c.at(filter, 2))
    cdef Slide slide
    read_slide(c, &slide, 4, Format.CHANNELS_LAST)
    return c.set_output(0, convolved(c, &slide, image, filter, c.at(filter, 3)))


cdef int fused_pad_conv(Context c) except -1 nogil:
    return mirror_and_convolve(c, c.ranked_input(0, 4), 1)


cdef int fused_resize_conv(Context c) except -1 nogil:
    return mirror_and_convolve(c, resized(c, c.input(0), 1), 2)


cdef int pad_with_conv(Context c) except -1 nogil:
    image = padded(c, c.ranked_input(0, 4), c.input_start("paddings"))
    return convolve(c, image, c.ranked_input(1, 4), 4)


cdef int dilation(Context c) except -1 nogil:
    image, filter = c.ranked_input(0, 4), c.ranked_input(1, 3)
    strides, rates, padding = per_axis(c, "strides", 4), per_axis(c, "rates", 4), padding_of(c)
    result = c.shape4(c.at(image, 0), c.unknown(), c.unknown(), c.at(filter, 2))
    if c.symbolic or (c.fully_known(c.subshape(image, 1, 3)) and c.fully_known(c.subshape(filter, 0, 2))):
        c.merge_dims(c.at(image, 3), c.at(filter, 2))
        for axis in range(1, 3):
            length, window = c.at(image, axis), c.at(filter, axis - 1)
            c.set_dim(result, axis, lenient_count(c, length, window, strides[axis], rates[axis], padding))
    return c.set_output(0, result)


cdef int conv2d_input_gradient(Context c) except -1 nogil:
    """Its first input holds all the sizes, or just height and width."""
    format, sizes = format_of(c), c.shape_from(0)
    filter, gradient = c.ranked_input(1, 4), c.ranked_input(2, 4)
    if c.rank(sizes) == 2:
        sizes = c.insert_dim(c.prepend(c.unknown(), sizes), channel_axis(format, 4), c.at(filter, 2))
    sizes = c.with_rank(sizes, 4)
    c.merge_dims(c.at(gradient, channel_axis(format, 4)), c.at(filter, 3))
    batch = c.merge_dims(c.at(sizes, 0), c.at(gradient, 0))
    return c.set_output(0, c.replace_dim(sizes, 0, batch if c.symbolic else c.at(gradient, 0)))


cdef Shape completed(Context c, Shape sizes, int axis, Dim dim) except Shape.ERROR nogil:
    """Symbolic precision fills a gap in a gradient's sizes with what its other inputs tell."""
    return c.replace_dim(sizes, axis, dim) if c.symbolic and is_unknown(c.at(sizes, axis)) else sizes


cdef Shape gradient_sizes(Context c, int rank) except Shape.ERROR nogil:
    """Input 0 spells them out, and the gradient in input 2 has the same batch."""
    batch = c.at(c.input(2), 0) if c.rank(c.input(2)) == rank else c.unknown()
    return completed(c, c.with_rank(c.shape_from(0), rank), 0, batch)


cdef int input_gradient_2d(Context c) except -1 nogil:
    return c.set_output(0, gradient_sizes(c, 4))


cdef int input_gradient_3d(Context c) except -1 nogil:
    return c.set_output(0, gradient_sizes(c, 5))


cdef int depthwise_input_gradient(Context c) except -1 nogil:
    sizes = gradient_sizes(c, 4)
    if c.rank(c.input(1)) == 4:
        sizes = completed(c, sizes, channel_axis(format_of(c), 4), c.at(c.input(1), 2))
    return c.set_output(0, sizes)


cdef int filter_gradient_2d(Context c) except -1 nogil:
    return c.set_output(0, c.with_rank(c.shape_from(1), 4))


cdef int filter_gradient_3d(Context c) except -1 nogil:
    return c.set_output(0, c.with_rank(c.shape_from(1), 5))


cdef int filter_and_bias_gradient(Context c) except -1 nogil:
    c.ranked_input(0, 4)
    filter_gradient_2d(c)
    return c.set_output(1, c.vector(c.at(c.ranked_input(2, 4), channel_axis(format_of(c), 4))))


register(conv, "Conv")
register(conv2d, """
    Conv2D _FusedConv2D _MklConv2D _MklConv2DWithBias _MklFusedConv2D _MklNativeConv2D
    _MklNativeConv2DWithBias _MklNativeFusedConv2D __MklDummyConv2DWithBias
""")
register(conv3d, "Conv3D _FusedConv3D _MklConv3D _MklNativeConv3D _MklNativeFusedConv3D")
register(depthwise, """
    DepthwiseConv2dNative _FusedDepthwiseConv2dNative _MklDepthwiseConv2dNative _MklFusedDepthwiseConv2dNative
    _MklNativeDepthwiseConv2dNative _MklNativeFusedDepthwiseConv2dNative
""")
register(fused_pad_conv, "FusedPadConv2D")
register(fused_resize_conv, "FusedResizeAndPadConv2D")
register(pad_with_conv, """
    _MklPadWithConv2D _MklPadWithFusedConv2D _MklNativePadWithConv2D _MklNativePadWithFusedConv2D
    __MklDummyPadWithConv2D __MklDummyPadWithFusedConv2D
""")
register(dilation, "Dilation2D")
register(conv2d_input_gradient, "Conv2DBackpropInput")
register(input_gradient_2d, "_MklConv2DBackpropInput _MklNativeConv2DBackpropInput")
register(input_gradient_3d, "Conv3DBackpropInputV2 _MklConv3DBackpropInputV2 _MklNativeConv3DBackpropInputV2")
register(depthwise_input_gradient, """
    DepthwiseConv2dNativeBackpropInput _MklDepthwiseConv2dNativeBackpropInput
    _MklNativeDepthwiseConv2dNativeBackpropInput
""")
register(filter_gradient_2d, """
    Conv2DBackpropFilter _MklConv2DBackpropFilter _MklNativeConv2DBackpropFilter
    DepthwiseConv2dNativeBackpropFilter _MklDepthwiseConv2dNativeBackpropFilter
    _MklNativeDepthwiseConv2dNativeBackpropFilter
""")
register(filter_gradient_3d, """
    Conv3DBackpropFilterV2 _MklConv3DBackpropFilterV2 _MklNativeConv3DBackpropFilterV2
""")
register(filter_and_bias_gradient, """
    _MklConv2DBackpropFilterWithBias _MklNativeConv2DBackpropFilterWithBias
    __MklDummyConv2DBackpropFilterWithBias
""")
define("[a,b,c,d] -> [a,b,c,d]", "Conv2DBackpropInputV2")
define("? [a,b,c,d] -> [a,b,c,d]", "Conv2DBackpropFilterV2")
define("[a,b,c,d,e] -> [a,b,c,d,e]", "Conv3DBackpropInput")
define("? [a,b,c,d,e] -> [a,b,c,d,e]", "Conv3DBackpropFilter")
register(unchanged, "Dilation2DBackpropInput")
define("? S -> S", "Dilation2DBackpropFilter")
