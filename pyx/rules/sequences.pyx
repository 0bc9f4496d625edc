"""Recurrent cells, and connectionist temporal classification."""

from graphcore._core.dims.dim cimport size
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register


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
