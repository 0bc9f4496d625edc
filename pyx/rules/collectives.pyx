"""Ops that combine, share out or replicate a tensor among several devices."""

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport literal
from graphcore._core.dims.dim cimport MULTIPLY, is_unknown, known, size, value
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport attr_size, input_with_known_rank, scalars, unchanged, unknown_shapes


cdef Shape times(Context c, Shape shape, int64_t axis, Dim factor) except Shape.ERROR nogil:
    return c.replace_dim(shape, axis, c.multiply(c.dim(shape, axis), factor))


cdef Shape shared_out(Context c, Shape shape, int64_t axis, Dim parts) except Shape.ERROR nogil:
    if known(parts) and value(parts) <= 0:
        fail("axis {} cannot be cut into {} parts", axis, value(parts))
    return c.replace_dim(shape, axis, c.divide_exactly(c.dim(shape, axis), parts))


cdef int64_t forward_axis(Context c, const char* name, Shape shape) except -1 nogil:
    """An attr that is an axis, and may not count from the end."""
    axis = c.attr_int(name)
    if axis < 0 or (c.has_rank(shape) and axis >= c.rank(shape)):
        fail_on(literal(name), "attr {name} is {}, which is no axis of the input", axis)
    return axis


cdef int gather(Context c) except -1 nogil:
    piece = c.with_rank_at_least(c.input(0), 1)
    group_size = attr_size(c, "group_size")
    return c.set_output(0, c.replace_dim(piece, 0, c.combine(MULTIPLY, c.dim(piece, 0), group_size)))


cdef int resize_first_axis(Context c) except -1 nogil:
    return c.set_output(0, c.replace_dim(c.with_rank_at_least(c.input(0), 1), 0, c.unknown()))


cdef int all_to_all(Context c) except -1 nogil:
    shape = c.input(0)
    if not c.has_rank(shape):
        return 0
    count = c.attr_int("split_count")
    if count < 1:
        fail("attr split_count is {}, but must be positive", count)
    c.with_value(c.dim(c.ranked_input(1, 2), 1), count)
    joined, cut = forward_axis(c, "concat_dimension", shape), forward_axis(c, "split_dimension", shape)
    if not c.symbolic and (is_unknown(c.at(shape, joined)) or is_unknown(c.at(shape, cut))):
        return 0
    return c.set_output(0, shared_out(c, times(c, shape, joined, size(count)), cut, size(count)))


cdef int reduce_scatter(Context c) except -1 nogil:
    shape = c.input(0)
    if not c.has_rank(shape):
        return 0
    c.with_rank(input_with_known_rank(c, 1), 2)
    if not c.constant(2).known:
        return 0
    c.ranked_input(2, 0)
    axis = c.item(c.constant(2), 0)
    if 0 <= axis < c.rank(shape):
        shape = shared_out(c, shape, axis, c.dim(c.input(1), 1))
    return c.set_output(0, shape)


register(gather, "CollectiveGather")
register(resize_first_axis, "CollectiveGatherV2 CollectiveReduceScatterV2")
register(all_to_all, "AllToAll")
register(reduce_scatter, "XlaReduceScatter DTensorReduceScatter")
register(scalars, "CollectiveAssignGroupV2 CollectiveInitializeCommunicator")
register(unknown_shapes, "_NcclBroadcastSend _NcclReduceSend")
register(unchanged, """
    CollectiveAllToAllV2 CollectiveAllToAllV3 CollectiveBcastSendV2 CollectivePermute CollectiveReduce
    CollectiveReduceV2 CollectiveReduceV3 CrossReplicaSum NcclAllReduce NcclBroadcast NcclReduce
    _NcclReduceRecv XlaAllReduce
""")
define("-> @shape", "CollectiveBcastRecv CollectiveBcastSend")
define("-> $3", "CollectiveBcastRecvV2")
define("-> $0", "_NcclBroadcastRecv")
