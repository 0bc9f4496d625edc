"""Stacks, queues, optionals and the other containers that a handle stands for."""

from graphcore._core.dims.dim cimport size
from graphcore._core.dims.handles cimport VACANT
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport scalars, unchanged, unknown_shapes
from graphcore._core.wire.fields cimport DT_INT64


cdef int new_queue(Context c) except -1 nogil:
    """Only symbolic precision passes the declared shapes on, as TensorFlow's importer does not."""
    dtypes = c.attr_dtypes("component_types")
    cdef int first = c.op_is("PriorityQueue") or c.op_is("PriorityQueueV2")
    if c.symbolic and c.attr_length("shapes") == dtypes.count:
        handle = c.new_handle(first + dtypes.count)
        if first:
            c.set_handle_item(handle, 0, DT_INT64, Shape.SCALAR)
        for i in range(dtypes.count):
            c.set_handle_item(handle, first + i, dtypes.items[i], c.attr_shape_at("shapes", i))
        c.set_handle(0, handle)
    return give_handle(c)


cdef int give_handle(Context c) except -1 nogil:
    """A resource is a scalar; the older kind of handle is a pair of strings."""
    return c.set_output(0, c.vector(size(2)) if c.signature.op.outputs[0].is_ref else Shape.SCALAR)


cdef int give_components(Context c, Shape leading) except -1 nogil:
    handle = c.input_handle(0)
    if c.handle_length(handle) == c.num_outputs:
        for index in range(c.num_outputs):
            c.set_output(index, c.concatenate(leading, c.with_fresh_unknowns(c.handle_shape(handle, index))))
    return 0


cdef int dequeue(Context c) except -1 nogil:
    return give_components(c, Shape.SCALAR)


cdef int dequeue_many(Context c) except -1 nogil:
    if not c.symbolic and c.op_is("QueueDequeueMany"):
        return 0
    return give_components(c, c.vector(c.scalar(1)))


cdef int dequeue_up_to(Context c) except -1 nogil:
    return give_components(c, c.vector(c.unknown()))


cdef int optional_from_value(Context c) except -1 nogil:
    handle = c.new_handle(c.num_inputs)
    for index in range(c.num_inputs):
        c.set_handle_item(handle, index, c.input_dtype(index), c.input(index))
    c.set_handle(0, handle)
    return scalars(c)


cdef int optional_none(Context c) except -1 nogil:
    if c.symbolic:
        c.set_handle(0, c.handle(VACANT, Shape.UNKNOWN))
    return scalars(c)


cdef int optional_value(Context c) except -1 nogil:
    apply(c, "[] -> @output_shapes")
    handle = c.input_handle(0)
    if c.symbolic and c.handle_length(handle) == c.num_outputs:
        for index in range(c.num_outputs):
            held = c.with_fresh_unknowns(c.handle_shape(handle, index))
            c.set_output(index, c.merge(c.output(index), held))
    return 0


define("-> [2]", "Stack StackV2")
define("? S -> S", "StackPush StackPushV2")
register(unknown_shapes, "StackPop StackPopV2")
define("[2]", "StackClose StackCloseV2")
register(new_queue, """
    FIFOQueue FIFOQueueV2 PaddingFIFOQueue PaddingFIFOQueueV2 PriorityQueue PriorityQueueV2
    RandomShuffleQueue RandomShuffleQueueV2
""")
register(dequeue, "QueueDequeue QueueDequeueV2")
register(dequeue_many, "QueueDequeueMany QueueDequeueManyV2")
register(dequeue_up_to, "QueueDequeueUpTo QueueDequeueUpToV2")
register(unchanged, "QueueSizeV2")
register(scalars, "QueueIsClosed QueueIsClosedV2")
register(unknown_shapes, "QueueEnqueue QueueEnqueueV2 QueueEnqueueMany QueueEnqueueManyV2 QueueCloseV2")
define("-> [2]", "FakeQueue Barrier")
define("[2] -> []", "QueueSize BarrierIncompleteSize BarrierReadySize")
define("[2]", "QueueClose BarrierClose")
define("[2] [n] [n,...]", "BarrierInsertMany")
register(unknown_shapes, "BarrierTakeMany")
register(scalars, "StageSize MapSize MapIncompleteSize OrderedMapSize OrderedMapIncompleteSize")
register(unknown_shapes, """
    Stage StageClear StagePeek Unstage MapClear MapPeek MapStage MapUnstage MapUnstageNoKey
    OrderedMapClear OrderedMapPeek OrderedMapStage OrderedMapUnstage OrderedMapUnstageNoKey
""")
define("-> [2]", "ConditionalAccumulator ResourceConditionalAccumulator SparseConditionalAccumulator")
register(scalars, "AccumulatorNumAccumulated ResourceAccumulatorNumAccumulated")
define("? []", """
    AccumulatorApplyGradient AccumulatorSetGlobalStep AccumulatorTakeGradient
    ResourceAccumulatorApplyGradient ResourceAccumulatorSetGlobalStep ResourceAccumulatorTakeGradient
    SparseAccumulatorApplyGradient SparseAccumulatorTakeGradient
""")
register(scalars, "EmptyTensorMap TensorMapErase TensorMapHasKey TensorMapInsert TensorMapSize")
register(unknown_shapes, "TensorMapLookup TensorMapStackKeys CompositeTensorVariantToComponents")
register(scalars, "CompositeTensorVariantFromComponents GetSessionHandle GetSessionHandleV2 OptionalHasValue")
define("[]", "GetSessionTensor DeleteSessionTensor")
register(optional_from_value, "OptionalFromValue")
register(optional_none, "OptionalNone")
register(optional_value, "OptionalGetValue")
