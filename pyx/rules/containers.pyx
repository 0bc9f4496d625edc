"""Stacks, queues, optionals, look-up tables, tensor arrays and other containers that a handle stands for.

infer/containers.pxd has the layout of an array's handle data.
"""

from graphcore._core.dims.dim cimport Dim, is_unknown, size
from graphcore._core.dims.handles cimport VACANT, Handle
from graphcore._core.dims.shapes cimport END, Shape
from graphcore._core.infer.containers cimport (
    ARRAY_ELEMENTS, ARRAY_EXTENT, ARRAY_ITEMS, array_length, extent, tracks_array,
)
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport require_dtype, scalars, unchanged, unknown_shapes
from graphcore._core.rules.lists cimport length_for_indices, length_from
from graphcore._core.wire.fields cimport DT_INT32, DT_INT64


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


cdef enum:  # the items of a table's handle data
    KEYS
    VALUES


cdef int new_table(Context c, Shape key, Shape entry) except -1 nogil:
    if c.symbolic or not c.signature.op.outputs[0].is_ref:
        handle = c.new_handle(2)
        c.set_handle_item(handle, KEYS, c.attr_dtype("key_dtype"), c.with_rank_at_most(key, 1))
        c.set_handle_item(handle, VALUES, c.attr_dtype("value_dtype"), entry)
        c.set_handle(0, handle)
    return give_handle(c)


cdef int fixed_table(Context c) except -1 nogil:
    return new_table(c, Shape.SCALAR, Shape.SCALAR) if c.symbolic else give_handle(c)


cdef int table_of_scalars(Context c) except -1 nogil:
    return new_table(c, Shape.SCALAR, Shape.SCALAR)


cdef int table_of_tensors(Context c) except -1 nogil:
    return new_table(c, c.input(0) if c.num_inputs else Shape.SCALAR, c.attr_shape("value_shape"))


cdef bint describes_table(Context c, const char* key_attr, const char* value_attr) except -1 nogil:
    handle = c.input_handle(0)
    if c.handle_length(handle) != 2:
        return False
    require_dtype("the table's keys", c.handle_dtype(handle, KEYS), c.attr_dtype(key_attr))
    require_dtype("the table's values", c.handle_dtype(handle, VALUES), c.attr_dtype(value_attr))
    return True


cdef int find(Context c) except -1 nogil:
    apply(c, "[2] ? <2" if c.op_is("LookupTableFind") else "[]")
    if not describes_table(c, "Tin", "Tout"):
        return 0
    key, keys = c.handle_shape(c.input_handle(0), KEYS), c.input(1)
    if not c.has_rank(key) or not c.has_rank(keys):
        return 0
    leading = c.rank(c.with_rank_at_least(keys, c.rank(key))) - c.rank(key)
    entry = c.handle_shape(c.input_handle(0), VALUES)
    return c.set_output(0, c.concatenate(c.subshape(keys, 0, leading), entry))


cdef int export(Context c) except -1 nogil:
    c.ranked_input(0, 0)
    describes_table(c, "Tkeys", "Tvalues")
    return 0


cdef Handle array_data(
    Context c, int dtype, Shape elements, Dim origin, Dim length,
) except Handle.ERROR nogil:
    handle = c.new_handle(ARRAY_ITEMS)
    c.set_handle_item(handle, ARRAY_ELEMENTS, dtype, elements)
    c.set_handle_item(handle, ARRAY_EXTENT, DT_INT32, c.matrix(origin, length))
    return handle


cdef inline Handle flow_data(Context c) except Handle.ERROR nogil:
    return c.input_handle(c.num_inputs - 1)


cdef Shape declared_elements(Context c) except Shape.ERROR nogil:
    shape = c.handle_shape(c.input_handle(0), ARRAY_ELEMENTS)
    return c.with_fresh_unknowns(shape) if c.symbolic else shape


cdef Shape array_elements(Context c, Shape declared) except Shape.ERROR nogil:
    """Unless its declared shape is complete, an array can give only what was written to it."""
    if c.fully_known(declared) or not tracks_array(c, c.input_handle(0), flow_data(c)):
        return declared
    return c.merge(declared, c.with_fresh_unknowns(c.handle_shape(flow_data(c), ARRAY_ELEMENTS)))


cdef int note_write(Context c, Shape element, int indices) except -1 nogil:
    """`indices` is the input that holds the positions, or 0 if the write fills the array."""
    handle = c.input_handle(0)
    if not tracks_array(c, handle, flow_data(c)):
        return 0
    if c.handle_dtype(flow_data(c), ARRAY_ELEMENTS) != VACANT:
        element = c.relax(c.handle_shape(flow_data(c), ARRAY_ELEMENTS), element)
    length = extent(c, handle, ARRAY_EXTENT, 1)
    if is_unknown(length) and indices:
        length = c.max(array_length(c, handle, flow_data(c)), length_for_indices(c, indices))
    elif is_unknown(length):
        length = c.dim(c.input(2), 0)
    origin = extent(c, handle, ARRAY_EXTENT, 0)
    return c.set_handle(0, array_data(c, c.attr_dtype("T"), element, origin, length))


cdef int new_array(Context c) except -1 nogil:
    apply(c, "[] -> [2] []")
    dtype, declared = c.attr_dtype("dtype"), c.attr_shape("element_shape")
    if c.symbolic:
        length = length_from(c, 0)
        fixed_length = c.unknown() if c.attr_bool("dynamic_size") else length
        c.set_handle(0, array_data(c, dtype, declared, size(c.node), fixed_length))
        c.set_handle(1, array_data(c, VACANT, Shape.UNKNOWN, size(c.node), length))
    elif c.fully_known(declared) or c.attr_bool("identical_element_shapes"):
        c.set_handle(0, c.handle(dtype, declared))
    return 0


cdef int gradient_array(Context c) except -1 nogil:
    """Its elements are shaped like those of the array itself."""
    apply(c, "[2] -> [2] []")
    if c.symbolic:
        c.set_handle(1, flow_data(c))
    return c.set_handle(0, c.input_handle(0))


cdef int stacked_gradient_array(Context c) except -1 nogil:
    apply(c, "[2] -> [2] []")
    if c.input_handle(0) == Handle.NONE:
        return 0
    leading = c.shape_from(2)
    if not c.symbolic and c.has_rank(leading):
        leading = c.new_shape(c.rank(leading))
    dtype = c.handle_dtype(c.input_handle(0), ARRAY_ELEMENTS)
    return c.set_handle(0, c.handle(dtype, c.concatenate(leading, declared_elements(c))))


cdef int write_array(Context c) except -1 nogil:
    apply(c, "[2] [] ? [] -> []")
    return note_write(c, c.merge(c.input(2), declared_elements(c)), 1)


cdef int scatter_array(Context c) except -1 nogil:
    apply(c, "[2] [n] [n,...] [] -> []")
    return note_write(c, c.merge(c.subshape(c.input(2), 1, END), declared_elements(c)), 1)


cdef int split_array(Context c) except -1 nogil:
    apply(c, "[2] ? [?] [] -> []")
    return note_write(c, c.prepend(c.unknown(), c.subshape(c.input(1), 1, END)), 0)


cdef int read_array(Context c) except -1 nogil:
    apply(c, "[2] [] []")
    return c.set_output(0, array_elements(c, declared_elements(c)))


cdef int gather_array(Context c) except -1 nogil:
    apply(c, "[2] [?] []")
    declared = declared_elements(c)
    if c.symbolic or c.input_handle(0) == Handle.NONE:
        declared = c.merge(declared, c.attr_shape("element_shape"))
    return c.set_output(0, c.prepend(c.dim(c.input(1), 0), array_elements(c, declared)))


cdef int concatenate_array(Context c) except -1 nogil:
    apply(c, "[2] [] -> ? [?]")
    if not c.symbolic:
        return 0
    length = array_length(c, c.input_handle(0), flow_data(c))
    rest, rows = c.attr_shape("element_shape_except0"), c.unknown()
    element = array_elements(c, declared_elements(c))
    if c.rank(element) > 0:
        rows = c.multiply(length, c.at(element, 0))
        rest = rest if c.fully_known(rest) else c.merge(rest, c.subshape(element, 1, END))
    c.set_output(0, c.prepend(rows, rest))
    return c.set_output(1, c.vector(length))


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

register(fixed_table, "HashTable HashTableV2 AnonymousHashTable")
register(table_of_scalars, "MutableHashTable MutableHashTableV2 AnonymousMutableHashTable")
register(table_of_tensors, """
    MutableHashTableOfTensors MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors
    MutableDenseHashTable MutableDenseHashTableV2 AnonymousMutableDenseHashTable
""")
register(find, "LookupTableFind LookupTableFindV2")
define("[2] -> [?] ?", "LookupTableExport")
register(export, "LookupTableExportV2")
define("[2] -> []", "LookupTableSize")
define("[] -> []", "LookupTableSizeV2")
define("[2]", "LookupTableImport LookupTableInsert")
define("[]", "LookupTableInsertV2")
define("[] [n] [n,...]", "LookupTableImportV2")
define("[] [?,...]", "LookupTableRemoveV2")
define("[2] [n] [n]", "InitializeTable")
define("[] [n] [n]", "InitializeTableV2")
define("[2] []", "InitializeTableFromTextFile")
define("[] []", "InitializeTableFromTextFileV2 InitializeTableFromDataset")

register(new_array, "TensorArrayV3")
register(gradient_array, "TensorArrayGradV3")
register(stacked_gradient_array, "TensorArrayGradWithShape")
register(write_array, "TensorArrayWriteV3")
register(scatter_array, "TensorArrayScatterV3")
register(split_array, "TensorArraySplitV3")
register(read_array, "TensorArrayReadV3")
register(gather_array, "TensorArrayGatherV3")
register(concatenate_array, "TensorArrayConcatV3")
define("[] -> [2]", "TensorArrayV2")
define("[2] -> [2]", "TensorArrayGradV2")
define("[2] [] ? [] -> []", "TensorArrayWriteV2")
define("[2] [?] ? [] -> []", "TensorArrayScatterV2")
define("[2] ? [?] [] -> []", "TensorArraySplitV2")
define("[2] [] [] -> ?", "TensorArrayReadV2")
define("[2] [?] [] -> ?", "TensorArrayGatherV2")
define("[2] [] -> ? [?]", "TensorArrayConcatV2")
define("[2] -> []", "TensorArraySizeV2 TensorArraySizeV3")
define("[2]", "TensorArrayCloseV2 TensorArrayCloseV3")
register(unknown_shapes, """
    TensorArray TensorArrayClose TensorArrayConcat TensorArrayGather TensorArrayGrad TensorArrayPack
    TensorArrayRead TensorArrayScatter TensorArraySize TensorArraySplit TensorArrayUnpack TensorArrayWrite
""")
