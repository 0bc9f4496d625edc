"""Ops that pick, replace or reorder elements by position."""

from libc.stdint cimport int64_t, uint32_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport SUBTRACT, Dim, known, size, value
from graphcore._core.dims.shapes cimport END
from graphcore._core.dims.slicing cimport MAX_SLICE_ENTRIES, SliceSpec, add_if_negative, plan_slice
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport unchanged, unknown_shapes


cdef enum:
    MAX_REVERSED_RANK = 8


cdef Dim slice_length(Context c, Dim extent, Dim begin, Dim length) except Dim.ERROR nogil:
    """A length of -1 takes all that is left."""
    if length == size(-1):
        return c.subtract(extent, begin)
    if known(length) or c.bounds(length).low >= 0 or length == extent:
        return length
    left = c.subtract(extent, begin)
    spare = c.combine(SUBTRACT, left, length)
    if spare == Dim.ZERO:
        return length
    if c.bounds(spare).high <= 1:  # so nothing is left when the length is -1
        return c.max(length, Dim.ZERO)
    return add_if_negative(c, length, c.add(left, Dim.ONE))


cdef int slice_block(Context c) except -1 nogil:
    tensor = c.input(0)
    rank = value(c.at(c.merge(c.ranked_input(1, 1), c.ranked_input(2, 1)), 0))
    if rank >= 0:
        tensor = c.with_rank(tensor, rank)
    begin, lengths = c.shape_from(1), c.input_value(2)
    if not lengths.known:
        shape = c.shape_from(2)
        return c.set_output(0, c.with_rank(shape, c.rank(tensor)) if c.has_rank(tensor) else shape)
    result = c.new_shape(lengths.count)
    for axis in range(lengths.count):
        c.set_dim(result, axis, slice_length(c, c.dim(tensor, axis), c.dim(begin, axis), c.element(2, axis)))
    return c.set_output(0, result)


cdef int strided_slice(Context c) except -1 nogil:
    cdef Dim[MAX_SLICE_ENTRIES] begin, end, strides
    tensor = c.input(0)
    count = value(c.at(c.merge(c.merge(c.ranked_input(1, 1), c.input(2)), c.input(3)), 0))
    if not c.has_rank(tensor) or count < 0 or not (c.symbolic or c.constant(3).known):
        return 0
    # TensorFlow uses neither bound unless it sees both.
    cdef bint use_bounds = c.symbolic or (c.constant(1).known and c.constant(2).known)
    for entry in range(min(count, <int64_t>MAX_SLICE_ENTRIES)):
        begin[entry] = c.element(1, entry) if use_bounds else c.unknown()
        end[entry] = c.element(2, entry) if use_bounds else c.unknown()
        strides[entry] = c.element(3, entry)
    cdef SliceSpec spec = SliceSpec(
        &begin[0], &end[0], &strides[0], count, c.attr_int("begin_mask"), c.attr_int("end_mask"),
        c.attr_int("ellipsis_mask"), c.attr_int("new_axis_mask"), c.attr_int("shrink_axis_mask"),
    )
    c.set_handle(0, c.input_handle(0))
    return c.set_output(0, plan_slice(c, tensor, &spec, NULL))


cdef int gather(Context c) except -1 nogil:
    params = c.with_rank_at_least(c.input(0), 1)
    return c.set_output(0, c.concatenate(c.input(1), c.subshape(params, 1, END)))


cdef int gather_v2(Context c) except -1 nogil:
    """The indices' own axes, less the batch axes that they share, take the place of the gathered axis."""
    params, indices = c.with_rank_at_least(c.input(0), 1), c.input(1)
    c.ranked_input(2, 0)
    given, batch_dims = c.scalar(2), c.attr_int("batch_dims")
    if c.has_rank(indices):
        if not -c.rank(indices) <= batch_dims <= c.rank(indices):
            fail("batch_dims is {}, but the indices have rank {}", batch_dims, c.rank(indices))
        batch_dims += c.rank(indices) if batch_dims < 0 else 0
    if not c.has_rank(params):
        return 0
    if not known(given):
        if c.has_rank(indices):
            c.set_output(0, c.new_shape(c.rank(params) - 1 + c.rank(indices) - batch_dims))
        return 0
    axis = c.axis(value(given), c.rank(params))
    if batch_dims >= c.rank(params):
        fail("batch_dims is {}, but the params have rank {}", batch_dims, c.rank(params))
    picked = c.concatenate(c.subshape(params, 0, axis), c.subshape(indices, batch_dims, END))
    return c.set_output(0, c.concatenate(picked, c.subshape(params, axis + 1, END)))


cdef Shape gathered_nd(Context c, Shape params) except Shape.ERROR nogil:
    indices = c.with_rank_at_least(c.input(1), 1)
    depth = value(c.dim(indices, -1))
    if depth < 0:
        return Shape.UNKNOWN
    item = c.subshape(c.with_rank_at_least(params, depth), depth, END)
    return c.concatenate(c.subshape(indices, 0, -1), item)


cdef int gather_nd(Context c) except -1 nogil:
    return c.set_output(0, gathered_nd(c, c.input(0)))


cdef int check_scatter(Context c, Shape tensor, Shape indices, Shape updates) except -1 nogil:
    """The updates have a slice of the tensor for each index."""
    c.with_rank_at_least(indices, 1)
    if c.num_elements(tensor) == Dim.ZERO:
        if value(c.num_elements(indices)) > 0 or value(c.num_elements(updates)) > 0:
            fail("an empty tensor has nothing to update")
    depth = value(c.dim(indices, -1))
    if depth >= 0 and c.rank(updates) > 0:
        batch_rank = c.rank(indices) - 1
        c.merge(c.subshape(updates, 0, batch_rank), c.subshape(indices, 0, batch_rank))
        c.merge(c.subshape(updates, batch_rank, END), c.subshape(tensor, depth, END))
    return 0


cdef int scatter_nd(Context c) except -1 nogil:
    tensor = c.shape_from(2)
    check_scatter(c, tensor, c.input(0), c.with_rank_at_least(c.input(1), 1))
    return c.set_output(0, tensor)


cdef int scatter_into_tensor(Context c) except -1 nogil:
    check_scatter(c, c.with_rank_at_least(c.input(0), 1), c.input(1), c.input(2))
    return c.set_output(0, c.input(0))


cdef int one_hot(Context c) except -1 nogil:
    indices, depth, axis = c.input(0), c.size_from(1), c.attr_int("axis")
    if axis < -1:
        fail("its axis is {}, but the only negative one allowed is -1", axis)
    if axis > 0 and c.has_rank(indices):
        axis %= c.rank(indices) + 1  # TensorFlow refuses one that is too large only when it runs
    return c.set_output(0, c.insert_dim(indices, axis, depth))


cdef int reverse(Context c) except -1 nogil:
    rank = value(c.at(c.ranked_input(1, 1), 0))
    tensor = c.ranked_input(0, rank) if rank >= 0 else c.input(0)
    return c.set_output(0, c.with_rank_at_most(tensor, MAX_REVERSED_RANK))


cdef int reverse_v2(Context c) except -1 nogil:
    cdef uint32_t seen = 0
    tensor = c.with_rank_at_most(c.input(0), MAX_REVERSED_RANK)
    c.ranked_input(1, 1)
    axes = c.constant(1)
    for index in range(axes.count if c.has_rank(tensor) else 0):
        axis = c.axis(axes.items[index], c.rank(tensor))
        if seen >> axis & 1:
            fail("axis {} is listed twice", axis)
        seen |= 1 << axis
    return c.set_output(0, tensor)


cdef int reverse_sequence(Context c) except -1 nogil:
    tensor, lengths = c.input(0), c.ranked_input(1, 1)
    batch_axis, sequence_axis = c.attr_int("batch_dim"), c.attr_int("seq_dim")
    if c.has_rank(tensor) and batch_axis < 0:
        fail("batch_dim is {}, but may not count from the end", batch_axis)
    if c.has_rank(tensor) and sequence_axis >= c.rank(tensor):
        fail("seq_dim {} is out of range for rank {}", sequence_axis, c.rank(tensor))
    batch = c.merge_dims(c.dim(tensor, batch_axis), c.at(lengths, 0))
    return c.set_output(0, c.replace_dim(tensor, batch_axis, batch))


cdef int roll(Context c) except -1 nogil:
    apply(c, "[?,...] <2 <2")
    c.merge(c.input(1), c.input(2))
    return unchanged(c)


cdef int unravel_index(Context c) except -1 nogil:
    indices, coordinates = c.input(0), c.ranked_input(1, 1)
    if c.has_rank(indices):
        c.set_output(0, c.append(coordinates, c.num_elements(indices)) if c.rank(indices) else coordinates)
    return 0


register(slice_block, "Slice RiscSlice")
register(strided_slice, "StridedSlice")
define("-> $0", "StridedSliceGrad")
register(unchanged, "StridedSliceAssign TensorStridedSliceUpdate InplaceAdd InplaceSub InplaceUpdate")
register(unknown_shapes, "ResourceStridedSliceAssign")
register(gather, "Gather")
register(gather_v2, "GatherV2")
register(gather_nd, "GatherNd")
register(scatter_nd, "ScatterNd")
register(scatter_into_tensor, """
    ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub
    TensorScatterUpdate
""")
register(one_hot, "OneHot")
register(reverse, "Reverse")
register(reverse_v2, "ReverseV2")
register(reverse_sequence, "ReverseSequence")
register(roll, "Roll")
define("[n] -> [n]", "InvertPermutation")
register(unravel_index, "UnravelIndex")
