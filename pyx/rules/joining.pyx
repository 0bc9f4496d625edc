"""Ops that join tensors along an axis, or split one."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, is_unknown, known, size, value
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport END, Shape, require_size
from graphcore._core.dims.slicing cimport add_if_negative
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport like_inputs_from, merged_inputs, same_rank
from graphcore._core.rules.lists cimport length_for_indices


cdef int join(Context c, int32_t axis_input, int32_t first, int32_t count) except -1 nogil:
    c.ranked_input(axis_input, 0)
    model = Shape.UNKNOWN
    for index in range(first, first + count):
        model = c.input(index)
        if c.has_rank(model):
            break
    rank = c.rank(model)
    if rank < 0:
        return 0
    if rank == 0:
        fail("scalars have no axis to be joined along")
    given = c.scalar(axis_input)
    if not known(given):
        for index in range(first, first + count):
            c.ranked_input(index, rank)
        return c.set_output(0, c.new_shape(rank))
    joined = c.axis(value(given), rank)
    result = c.replace_dim(model, joined, Dim.ZERO)
    for index in range(first, first + count):
        part = c.ranked_input(index, rank)
        for axis in range(rank):
            if axis == joined:
                c.set_dim(result, axis, c.add(c.at(result, axis), c.at(part, axis)))
            elif c.at(result, axis) != c.at(part, axis):
                c.set_dim(result, axis, c.merge_dims(c.at(result, axis), c.at(part, axis)))
    return c.set_output(0, result)


cdef int concat(Context c) except -1 nogil:
    return join(c, 0, 1, c.attr_int("N"))


cdef int concat_v2(Context c) except -1 nogil:
    count = c.attr_int("N")
    return join(c, count, 0, count)


cdef int concat_offset(Context c) except -1 nogil:
    return like_inputs_from(c, 1, 0)


cdef int parallel_concat(Context c) except -1 nogil:
    shape = c.attr_shape("shape")
    if not c.fully_known(shape):
        fail("attr shape must be fully known")
    row = c.replace_dim(shape, 0, Dim.ONE)
    for index in range(c.num_inputs):
        if not c.fully_known(c.input(index)) and not c.symbolic:
            fail("the shape of input {} must be fully known", index)
        c.merge(c.input(index), row)
    return c.set_output(0, shape)


cdef Handle packed_handle(Context c) except Handle.ERROR nogil:
    """TensorFlow takes an input without handle data to be like the others, which is a guess."""
    handle = Handle.NONE
    for index in range(c.num_inputs):
        own = c.input_handle(index)
        if own != Handle.NONE or c.symbolic:
            handle = own if handle == Handle.NONE else c.relax_handles(handle, own)
            if handle == Handle.NONE:
                break
    return handle


cdef int pack(Context c) except -1 nogil:
    shape = merged_inputs(c, c.num_inputs)
    c.set_handle(0, packed_handle(c))
    return c.set_output(0, c.insert_dim(shape, c.attr_int("axis"), size(c.num_inputs)))


cdef int unpack(Context c) except -1 nogil:
    tensor, axis = c.input(0), c.attr_int("axis")
    c.with_value(c.dim(tensor, axis), c.num_outputs)
    return c.set_outputs(c.remove_dim(tensor, axis))


cdef Dim split_axis(Context c, int32_t index) except Dim.ERROR nogil:
    if c.constant(index).known:
        c.ranked_input(index, 0)
    return c.scalar(index)


cdef int only_rank(Context c, Shape tensor) except -1 nogil:
    for index in range(c.num_outputs):
        c.set_output(index, same_rank(c, tensor))
    return 0


cdef int split(Context c) except -1 nogil:
    tensor, axis = c.input(1), split_axis(c, 0)
    if not known(axis):
        return only_rank(c, tensor)
    length = c.divide_exactly(c.dim(tensor, value(axis)), size(c.num_outputs))
    return c.set_outputs(c.replace_dim(tensor, value(axis), length))


cdef int split_sizes(Context c, Shape tensor, int64_t axis) except -1 nogil:
    """One size may be -1, and takes what the others leave."""
    cdef int32_t free_part = -1
    whole, total = c.dim(tensor, axis), Dim.ZERO
    for index in range(c.num_outputs):
        length = c.element(1, index)
        if length != size(-1):
            require_size(length)
            total = c.add(total, length)
        elif free_part < 0:
            free_part = index
        else:
            fail("sizes {} and {} of the parts are both -1", free_part, index)
    if free_part < 0 and c.dims_conflict(whole, total):
        fail("parts that add up to {} cannot split a size of {}", value(total), value(whole))
    for index in range(c.num_outputs):
        length = c.element(1, index)
        if index == free_part:
            length = c.subtract(whole, total)
        elif is_unknown(length):
            length = c.unknown()
        elif free_part < 0 and total != whole and c.bounds(length).low < 0:
            length = add_if_negative(c, length, c.subtract(whole, total))
        c.set_output(index, c.replace_dim(tensor, axis, length))
    return 0


cdef int split_v(Context c) except -1 nogil:
    tensor, axis = c.with_rank_at_least(c.input(0), 1), split_axis(c, 2)
    if not c.has_rank(tensor):
        return 0
    sizes = c.input_value(1)
    if sizes.known and sizes.count != c.num_outputs:
        fail("it has {} sizes for {} parts", sizes.count, c.num_outputs)
    if known(axis) or c.rank(tensor) == 1:
        return split_sizes(c, tensor, value(axis) if known(axis) else 0)
    return only_rank(c, tensor) if c.num_outputs > 1 else c.set_output(0, tensor)


cdef int partition(Context c) except -1 nogil:
    data, partitions = c.input(0), c.input(1)
    if not c.has_rank(partitions):
        return 0
    rest = c.subshape(c.merge_prefix(data, partitions), c.rank(partitions), END)
    for index in range(c.num_outputs):
        c.set_output(index, c.prepend(c.unknown(), rest))
    return 0


cdef int stitch(Context c) except -1 nogil:
    count = c.num_inputs // 2
    rest, length = Shape.UNKNOWN, Dim.ZERO
    for index in range(count):
        indices = c.input(index)
        length = c.max(length, length_for_indices(c, index))
        if c.has_rank(indices):
            data = c.merge_prefix(c.input(count + index), indices)
            rest = c.merge(rest, c.subshape(data, c.rank(indices), END))
    return c.set_output(0, c.prepend(length, rest))


register(concat, "Concat _MklConcat")
register(concat_v2, "ConcatV2 RiscConcat _MklConcatV2")
define("? ? [] [] -> ? [] []", "QuantizedConcat", then=concat)
define("? ? [] [] -> ? [] []", "QuantizedConcatV2 _MklQuantizedConcatV2", then=concat_v2)
register(concat_offset, "ConcatOffset")
register(parallel_concat, "ParallelConcat")
register(pack, "Pack")
register(unpack, "Unpack")
register(split, "Split")
register(split_v, "SplitV")
register(partition, "DynamicPartition")
register(stitch, "DynamicStitch ParallelDynamicStitch")
