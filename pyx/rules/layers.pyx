"""Biases, normalisation, activations, recurrent cells and losses."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport input_with_known_rank, scalars, unchanged
from graphcore._core.rules.windows cimport Format, channel_axis, format_of


cdef inline Shape with_channels(Context c, Shape shape, int axis, Dim channels) except Shape.ERROR nogil:
    return shape if c.at(shape, axis) == channels else c.replace_dim(shape, axis, channels)


cdef inline Shape biased_input(Context c, Format format) except Shape.ERROR nogil:
    """Channels-first matrices run, but TensorFlow loads them only while their rank is unknown."""
    return c.with_rank_at_least(c.input(0), 2 if format == Format.CHANNELS_LAST or c.symbolic else 3)


cdef int bias_add(Context c) except -1 nogil:
    format = format_of(c)
    features, bias = biased_input(c, format), c.ranked_input(1, 1)
    if not c.has_rank(features):
        return 0
    axis = channel_axis(format, c.rank(features))
    channels = c.merge_dims(c.at(features, axis), c.at(bias, 0))
    return c.set_output(0, with_channels(c, features, axis, channels))


cdef int bias_gradient(Context c) except -1 nogil:
    format = format_of(c)
    gradient = biased_input(c, format)
    return c.set_output(0, c.vector(c.dim(gradient, channel_axis(format, c.rank(gradient)))))


cdef inline int normalised_rank(Context c) except -1 nogil:
    return 5 if c.attr_text("data_format").size == 5 else 4  # a letter for each axis


cdef Shape per_channel(Context c, Dim channels, int64_t first, int64_t past) except Shape.ERROR nogil:
    """The shape of some inputs that each hold a number for every channel."""
    vector = Shape.UNKNOWN
    for index in range(first, past):
        vector = c.ranked_input(index, 1)
        channels = c.merge_dims(channels, c.at(vector, 0))
    return with_channels(c, vector, 0, channels)


cdef int batch_norm(Context c) except -1 nogil:
    rank = normalised_rank(c)
    features, axis = c.ranked_input(0, rank), channel_axis(format_of(c), rank)
    cdef bint ignores_moments = c.attr_bool("is_training") and c.attr_float("exponential_avg_factor") == 1
    vector = per_channel(c, c.at(features, axis), 1, 3 if ignores_moments else 5)
    for index in range(1, 5):
        c.set_output(index, vector)
    return c.set_output(0, with_channels(c, features, axis, c.at(vector, 0)))


cdef int batch_norm_with_activation(Context c) except -1 nogil:
    batch_norm(c)
    channels = value(c.dim(c.input(0), channel_axis(format_of(c), normalised_rank(c))))
    if channels > 0 and channels % 4:
        fail("it has {} channels, but needs a multiple of 4", channels)
    return 0


cdef int batch_norm_gradient(Context c) except -1 nogil:
    rank = normalised_rank(c)
    gradient, features = c.ranked_input(0, rank), c.ranked_input(1, rank)
    axis = channel_axis(format_of(c), rank)
    vector = per_channel(c, c.merge_dims(c.at(gradient, axis), c.at(features, axis)), 2, 5)
    if c.symbolic:
        gradient = c.merge(gradient, features)
    empty = c.vector(Dim.ZERO)
    for index in range(1, 5):
        c.set_output(index, vector if index < 3 else empty)
    return c.set_output(0, with_channels(c, gradient, axis, c.at(vector, 0)))


cdef int batch_norm_gradient_with_sides(Context c) except -1 nogil:
    batch_norm_gradient(c)
    if c.num_outputs > 5:
        c.set_output(5, c.output(0))
    return 0


cdef int activation_gradient(Context c) except -1 nogil:
    return c.set_output(0, c.merge(c.input(0), c.input(1)))


cdef int softmax(Context c) except -1 nogil:
    return c.set_output(0, c.with_rank_at_least(c.input(0), 1))


cdef int cross_entropy(Context c) except -1 nogil:
    """Logits and labels broadcast to a matrix. TensorFlow overlooks that a size of 1 may stretch."""
    logits, labels = c.input(0), c.input(1)
    if 0 <= max(c.rank(logits), c.rank(labels)) < 2:
        logits, labels = input_with_known_rank(c, 0), input_with_known_rank(c, 1)
    logits = logits if c.has_rank(logits) else c.new_shape(2)
    labels = labels if c.has_rank(labels) else c.new_shape(2)
    both = c.with_rank(c.broadcast(logits, labels), 2)
    if not c.conflict(logits, labels):
        for axis in range(2):
            if c.dim(logits, axis) == Dim.ZERO or c.dim(labels, axis) == Dim.ZERO:  # it cannot stretch
                both = c.replace_dim(both, axis, Dim.ZERO)
    c.set_output(0, c.vector(c.at(both, 0)))
    return c.set_output(1, both)


cdef int lstm_cell_gradient(Context c) except -1 nogil:
    apply(c, "[n,?] [?,u] -> [n,u] ? [u] [u] [u]")
    state = c.output(0)
    return c.set_output(1, c.matrix(c.at(state, 0), c.multiply(c.at(state, 1), size(4))))


cdef int block_lstm(Context c) except -1 nogil:
    units = c.divide_exactly(c.at(c.ranked_input(8, 1), 0), size(4))
    return c.set_outputs(c.replace_dim(c.ranked_input(1, 3), 2, units))


cdef int gru_cell_gradient(Context c) except -1 nogil:
    apply(c, "[n,x] [?,u] [?,?] -> [n,x] [n,u] [n,u] ?")
    return c.set_output(3, c.matrix(c.at(c.output(0), 0), c.dim(c.input(2), 1)))


cdef int cudnn_rnn(Context c) except -1 nogil:
    inputs, state = c.ranked_input(0, 3), c.input(1)
    units = c.at(c.with_rank(state, 3), 2)
    c.ranked_input(3, 1)
    has_cell = c.attr_is("rnn_mode", "lstm")
    if c.op_is("CudnnRNNV3"):
        c.ranked_input(4, 1)
        cell = c.input(2)
        if has_cell:
            c.with_rank(cell, 3)
    else:
        cell = state
    if c.attr_is("direction", "bidirectional"):
        units = c.multiply(units, size(2))
    c.set_output(0, c.replace_dim(inputs, 2, units))
    c.set_output(1, state)
    return c.set_output(2, cell if has_cell else Shape.SCALAR)


register(bias_add, "BiasAdd BiasAddV1")
register(bias_gradient, "BiasAddGrad")
register(batch_norm, """
    FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _MklFusedBatchNorm _MklFusedBatchNormV2
    _MklFusedBatchNormV3 _MklFusedBatchNormEx _MklNativeFusedBatchNorm _MklNativeFusedBatchNormV2
    _MklNativeFusedBatchNormV3 _MklNativeFusedBatchNormEx
""")
register(batch_norm_with_activation, "_FusedBatchNormEx")
register(batch_norm_gradient, """
    FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 _MklFusedBatchNormGrad
    _MklFusedBatchNormGradV2 _MklFusedBatchNormGradV3 _MklNativeFusedBatchNormGrad
    _MklNativeFusedBatchNormGradV2 _MklNativeFusedBatchNormGradV3
""")
register(batch_norm_gradient_with_sides, "_FusedBatchNormGradEx")
define("[n,h,w,c] [c] [c] [c] [c] -> [n,h,w,c]", "BatchNormWithGlobalNormalization")
define("[n,h,w,c] [c] [c] [c] [n,h,w,c] -> [n,h,w,c] [c]*", "BatchNormWithGlobalNormalizationGrad")
define("[n,h,w,c] -> [n,h,w,c]", "LRN")
define("[n,h,w,c] [n,h,w,c] [n,h,w,c] -> [n,h,w,c]", "LRNGrad")
register(unchanged, "_MklLayerNorm _MklFusedInstanceNorm")
register(unchanged, """
    Relu Relu6 LeakyRelu Elu Selu Softplus Softsign _MklRelu _MklRelu6 _MklLeakyRelu _MklElu _MklTanh
    _MklSwish _MklFusedMish
""")
register(activation_gradient, """
    ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad _MklReluGrad _MklRelu6Grad
    _MklLeakyReluGrad _MklEluGrad _MklTanhGrad
""")
register(softmax, "Softmax LogSoftmax _MklSoftmax")
register(cross_entropy, "SoftmaxCrossEntropyWithLogits")
define("[n,c] [n] -> [n] [n,c]", "SparseSoftmaxCrossEntropyWithLogits")
register(scalars, "L2Loss")
register(unchanged, "DataFormatDimMap DataFormatVecPermute")

define("[n,?] [?,u] -> [n,u]*", "LSTMBlockCell GRUBlockCell")
register(lstm_cell_gradient, "LSTMBlockCellGrad")
register(gru_cell_gradient, "GRUBlockCellGrad")
register(block_lstm, "BlockLSTM BlockLSTMV2")
define(
    "? [a,b,c] [d,e] [f,g] [h,i] [j] [k] [l] [m] -> [a,b,c] [d,e] [f,g] [h,i] [j] [k] [l] [m]",
    "BlockLSTMGrad BlockLSTMGradV2",
)
register(cudnn_rnn, "CudnnRNN CudnnRNNV2 CudnnRNNV3")
define("X H C P -> X H C P", "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3")
define("[] [] [] -> [1]", "CudnnRNNParamsSize")
define("-> [?]", "CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2")
define("? ? ? [?] -> [?,?] [?]", "CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2")
define("[t,n,c] [l,?] [l] [n] -> [n] [t,n,c]", "CTCLoss CTCLossV2")
define("[?,n,?] [n] -> [?,2] [?] [2] [n,1]", "CTCGreedyDecoder")
define("[?,n,?] [n] -> [?,2] [?] [2] [n,@top_paths]", "CTCBeamSearchDecoder")
