"""Pooling and its gradients."""

from libc.math cimport floorf
from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, is_unknown, known, size, value
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.windows cimport (
    channel_axis, declares, first_spatial_axis, format_of, formatted, pad_amounts, padding_of, per_axis,
    window_count,
)
from graphcore._core.wire.attrs cimport FLOAT_KIND, Ints
from graphcore._core.wire.reader cimport float_from_bits


cdef int pool(
    Context c, int rank, const int64_t* window, const int64_t* strides, bint across_channels,
) except -1 nogil:
    cdef const Ints* amounts = c.attr_ints("explicit_paddings") if declares(c, "explicit_paddings") else NULL
    format, padding = format_of(c), padding_of(c)
    pads = pad_amounts(amounts, padding, format, rank)
    result = c.copy(formatted(c, c.input(0), format, rank))
    for axis in range(1, rank):
        if across_channels or axis != channel_axis(format, rank):
            if window[axis] < 0:
                fail("a window has the size {}", window[axis])
            stride = strides[axis]
            if axis == channel_axis(format, rank) and window[axis] == 1:
                stride = min(stride, 1)  # channels that are not pooled are not skipped either
            c.set_dim(result, axis, window_count(
                c, c.at(result, axis), size(window[axis]), stride, 1, padding,
                pads[2 * axis], pads[2 * axis + 1],
            ))
    return c.set_output(0, result)


cdef int max_pool(Context c) except -1 nogil:
    return pool(c, 4, per_axis(c, "ksize", 4), per_axis(c, "strides", 4), True)


cdef int average_pool(Context c) except -1 nogil:
    return pool(c, 4, per_axis(c, "ksize", 4), per_axis(c, "strides", 4), False)


cdef int pool_3d(Context c) except -1 nogil:
    return pool(c, 5, per_axis(c, "ksize", 5), per_axis(c, "strides", 5), False)


cdef int max_pool_by_inputs(Context c) except -1 nogil:
    """The window and the strides are its last two inputs."""
    format = format_of(c)
    image = formatted(c, c.input(0), format, 4)
    for index in range(c.num_inputs - 2, c.num_inputs):
        c.with_value(c.at(c.ranked_input(index, 1), 0), 4)
    window, strides = c.constant(c.num_inputs - 2), c.constant(c.num_inputs - 1)
    if window.count == 4 and strides.count == 4:
        return pool(c, 4, window.items, strides.items, True)
    return c.set_output(0, c.replace_dim(c.new_shape(c.rank(image)), 0, c.at(image, 0))) if c.symbolic else 0


cdef int max_pool_with_argmax(Context c) except -1 nogil:
    max_pool(c)
    return c.set_output(1, c.output(0))


cdef int second_gradient(Context c) except -1 nogil:
    """It pools input 0. Of the next two inputs, one is like that input and one like the result."""
    cdef bint has_argmax = c.op_is("MaxPoolGradGradWithArgmax")
    if c.op_is("MaxPoolGradGradV2"):
        max_pool_by_inputs(c)
    elif c.op_is("MaxPool3DGradGrad"):
        pool_3d(c)
    else:
        max_pool(c)
    c.merge(c.input(0), c.input(1 if has_argmax else 2))
    c.merge(c.input(2 if has_argmax else 1), c.output(0))
    return 0


cdef int max_gradient(Context c) except -1 nogil:
    return c.set_output(0, c.ranked_input(0, 4))


cdef int max_gradient_3d(Context c) except -1 nogil:
    return c.set_output(0, c.ranked_input(0, 5))


cdef int spread_gradient(Context c, int rank) except -1 nogil:
    """Input 0 spells the shape out; the gradient in input 1 has the same batch and channels."""
    result, gradient = c.with_rank(c.shape_from(0), rank), c.input(1)
    if c.symbolic and c.rank(gradient) == rank:
        first = first_spatial_axis(format_of(c))
        for axis in range(rank):
            if is_unknown(c.at(result, axis)) and not first <= axis < first + rank - 2:
                result = c.replace_dim(result, axis, c.at(gradient, axis))
    return c.set_output(0, result)


cdef int average_gradient(Context c) except -1 nogil:
    return spread_gradient(c, 4)


cdef int average_gradient_3d(Context c) except -1 nogil:
    c.ranked_input(1, 5)
    return spread_gradient(c, 5)


cdef int fractional_average_gradient(Context c) except -1 nogil:
    if c.symbolic or c.constant(0).known:
        return spread_gradient(c, 4)
    return c.set_output(0, c.new_shape(4))


cdef int fractional_pool(Context c) except -1 nogil:
    """Outputs 1 and 2 hold the borders of the pools, so each has one more than there are pools."""
    cdef float ratio, count  # the op computes in single precision
    image, result = c.ranked_input(0, 4), c.new_shape(4)
    ratios = &c.list_attr("pooling_ratio", FLOAT_KIND).numbers
    if ratios.count != 4:
        fail("it needs 4 pooling ratios, but has {}", ratios.count)
    for axis in range(4):
        ratio = <float>float_from_bits(ratios.items[axis])
        if known(c.at(image, axis)):
            count = floorf(<float>value(c.at(image, axis)) / ratio)
            if not 0 <= count < 9e18:
                fail("the pooling ratio of axis {} does not give a size", axis)
            c.set_dim(result, axis, size(<int64_t>count))
        elif c.symbolic and ratio == 1:
            c.set_dim(result, axis, c.at(image, axis))
    for axis in range(1, 3):
        c.set_output(axis, c.vector(c.add(c.at(result, axis), Dim.ONE)))
    return c.set_output(0, result)


register(max_pool, "MaxPool _MklMaxPool _MklNativeMaxPool _MklQuantizedMaxPool")
register(average_pool, "AvgPool _MklAvgPool _MklNativeAvgPool")
register(pool_3d, """
    MaxPool3D _MklMaxPool3D _MklNativeMaxPool3D _QuantizedMaxPool3D AvgPool3D _MklAvgPool3D
    _MklNativeAvgPool3D
""")
register(max_pool_by_inputs, "MaxPoolV2")
register(max_pool_with_argmax, "MaxPoolWithArgmax")
define("? [] [] -> ? [] []", "QuantizedMaxPool", then=max_pool)
define("? [] [] -> ? [] []", "QuantizedAvgPool _MklQuantizedAvgPool", then=average_pool)
register(fractional_pool, "FractionalAvgPool FractionalMaxPool")

register(max_gradient, """
    MaxPoolGrad MaxPoolGradV2 MaxPoolGradWithArgmax FractionalMaxPoolGrad _MklMaxPoolGrad
    _MklNativeMaxPoolGrad
""")
register(max_gradient_3d, "MaxPool3DGrad _MklMaxPool3DGrad _MklNativeMaxPool3DGrad")
register(average_gradient, "AvgPoolGrad _MklAvgPoolGrad _MklNativeAvgPoolGrad")
register(average_gradient_3d, "AvgPool3DGrad _MklAvgPool3DGrad _MklNativeAvgPool3DGrad")
register(fractional_average_gradient, "FractionalAvgPoolGrad")
register(second_gradient, "MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradGradWithArgmax MaxPool3DGradGrad")
