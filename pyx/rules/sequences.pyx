"""Audio, recurrent cells and connectionist temporal classification."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport literal
from graphcore._core.dims.dim cimport ADD, FLOOR_DIVIDE, SUBTRACT, Dim, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register


cdef Dim frame_count(Context c, Dim samples, Dim window, Dim step) except Dim.ERROR nogil:
    """A signal shorter than the window has no frames."""
    if value(step) < 1:
        fail("its window moves by {} samples, but must move by at least 1", value(step))
    steps = c.combine(FLOOR_DIVIDE, c.combine(SUBTRACT, samples, window), step)
    return c.max(c.combine(ADD, steps, Dim.ONE), Dim.ZERO)


cdef int spectrogram(Context c) except -1 nogil:
    cdef int64_t transform_length = 2
    audio, window = c.ranked_input(0, 2), c.attr_int("window_size")
    if not 2 <= window <= 0x7FFFFFFF:
        fail("its window has {} samples, but must have from 2 to {}", window, 0x7FFFFFFF)
    while transform_length < window:
        transform_length *= 2
    frames = frame_count(c, c.at(audio, 0), size(window), size(c.attr_int("stride")))
    return c.set_output(0, c.shape3(c.at(audio, 1), frames, size(transform_length // 2 + 1)))


cdef Dim samples_in(Context c, const char* milliseconds) except Dim.ERROR nogil:
    return c.divide(c.multiply(size(c.attr_int(milliseconds)), size(c.attr_int("sample_rate"))), size(1000))


cdef int microfrontend(Context c) except -1 nogil:
    samples = c.at(c.ranked_input(0, 1), 0)
    frames = frame_count(c, samples, samples_in(c, "window_size"), samples_in(c, "window_step"))
    stacked = c.add(c.add(size(c.attr_int("left_context")), size(c.attr_int("right_context"))), Dim.ONE)
    return c.set_output(0, c.matrix(
        c.divide_up(frames, size(c.attr_int("frame_stride"))),
        c.multiply(size(c.attr_int("num_channels")), stacked),
    ))


cdef Dim desired(Context c, const char* name) except Dim.ERROR nogil:
    """-1 leaves it to the file."""
    count = c.attr_int(name)
    if count < -1:
        fail_on(literal(name), "attr {name} cannot be {}", count)
    return c.unknown() if count == -1 else size(count)


cdef int decode_wav(Context c) except -1 nogil:
    apply(c, "[] -> ? []")
    return c.set_output(0, c.matrix(desired(c, "desired_samples"), desired(c, "desired_channels")))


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


register(spectrogram, "AudioSpectrogram")
register(microfrontend, "AudioMicrofrontend")
define("[c,t,?] [] -> [c,t,@dct_coefficient_count]", "Mfcc")
register(decode_wav, "DecodeWav")
define("[?,?] [] -> []", "EncodeWav")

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
