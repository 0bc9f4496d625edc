"""Ops that quantise a tensor to a range, restore it, or imitate doing both."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport input_with_known_rank, unchanged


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


cdef int fake_quantize_channels(Context c) except -1 nogil:
    apply(c, "[...,d] [d] [d]")
    return c.set_output(0, c.input(0))


cdef int fake_quantize_channels_gradient(Context c) except -1 nogil:
    shape = c.merge(c.with_rank_at_most(c.with_rank_at_least(c.input(0), 1), 4), c.input(1))
    c.set_outputs(c.merge(c.merge(c.vector(c.dim(shape, -1)), c.input(2)), c.input(3)))
    return c.set_output(0, shape)


cdef int instance_norm(Context c) except -1 nogil:
    apply(c, "[?,?,?,?] [] [] -> ? [] []")
    return c.set_output(0, c.input(0))


register(quantize, "QuantizeV2 _MklQuantizeV2")
register(dequantize, "Dequantize")
register(round_trip, "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4")
register(round_trip_gradient, "QuantizeAndDequantizeV4Grad")
register(unchanged, "QuantizeAndDequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient")
define("S [] [] -> S", "FakeQuantWithMinMaxVars _MklDequantize")
define("S S [] [] -> S [] []", "FakeQuantWithMinMaxVarsGradient")
register(fake_quantize_channels, "FakeQuantWithMinMaxVarsPerChannel")
register(fake_quantize_channels_gradient, "FakeQuantWithMinMaxVarsPerChannelGradient")
register(instance_norm, "QuantizedInstanceNorm")
define("S []* -> S [] []", "QuantizeDownAndShrinkRange Requantize")
define("S [?] [?] [] [] -> S [] []", "RequantizePerChannel")
define("? [] [] -> [] []", "RequantizationRange")
define("? [?] [?] -> [] []", "RequantizationRangePerChannel")
