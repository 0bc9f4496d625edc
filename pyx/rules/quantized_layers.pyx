"""Layers on quantised tensors, which come with their ranges."""

from libc.stdint cimport int64_t

from graphcore._core.base.span cimport spells
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport broadcasting, scalars
from graphcore._core.rules.convolution cimport conv2d, depthwise
from graphcore._core.rules.layers cimport bias_add
from graphcore._core.rules.products cimport matmul
from graphcore._core.wire.attrs cimport STRING_KIND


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


cdef int conv_with_one_range(Context c) except -1 nogil:
    apply(c, "? ? []* -> ? [] []")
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


cdef int bias(Context c) except -1 nogil:
    apply(c, "? ? []* -> ? [] []")
    return bias_add(c)


cdef int quantized_matmul(Context c) except -1 nogil:
    apply(c, "? ? []* -> ? [] []")
    return matmul(c)


cdef int biased_matmul(Context c) except -1 nogil:
    apply(c, "? ? [?] []*")
    scalars(c)
    return matmul(c)


cdef int quantized_multiply(Context c) except -1 nogil:
    scalars(c)
    return broadcasting(c)


cdef int quantized_add(Context c) except -1 nogil:
    apply(c, "? ? []*")
    return quantized_multiply(c)


register(conv_with_one_range, "QuantizedConv2D QuantizedConv2DAndRequantize _MklQuantizedConv2D")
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
register(bias, "QuantizedBiasAdd")
define("S []* -> S [] []", "QuantizedRelu QuantizedRelu6 QuantizedReluX")
define(
    "[n,h,w,c] ? ? [c] ? ? [c] ? ? [c] ? ? [c] -> [n,h,w,c] [] []",
    "QuantizedBatchNormWithGlobalNormalization",
)
register(quantized_matmul, "QuantizedMatMul")
register(biased_matmul, """
    QuantizedMatMulWithBias QuantizedMatMulWithBiasAndDequantize QuantizedMatMulWithBiasAndRelu
    QuantizedMatMulWithBiasAndReluAndRequantize QuantizedMatMulWithBiasAndRequantize
    _MklQuantizedMatMulWithBias _MklQuantizedMatMulWithBiasAndDequantize _MklQuantizedMatMulWithBiasAndRelu
    _MklQuantizedMatMulWithBiasAndReluAndRequantize _MklQuantizedMatMulWithBiasAndRequantize
""")
register(matmul, "_QuantizedMatMul")
register(quantized_add, "QuantizedAdd")
register(quantized_multiply, "QuantizedMul")
