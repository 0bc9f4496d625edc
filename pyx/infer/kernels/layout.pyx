"""Kernels that reshape, slice, join and repeat."""

from graphcore._core.base.bits cimport floor_modulo
from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport MAX_RANK
from graphcore._core.dims.dim cimport Dim, known, size, value
from graphcore._core.dims.slicing cimport AxisSlice, SliceSpec, plan_slice
from graphcore._core.infer.folder cimport PARTIAL_OPERANDS, register_kernel


cdef int64_t extent(Folder f, Shape shape, int start, int stop) noexcept nogil:
    cdef int64_t product = 1
    for axis in range(start, min(stop, f.rank(shape))):
        product *= value(f.at(shape, axis))
    return product


cdef void view_whole(Folder f, const Value* source, View* view) noexcept nogil:
    cdef int64_t stride = 1
    view.source, view.rank = source, f.rank(source.shape)
    view.padding = NULL
    for axis in range(view.rank - 1, -1, -1):
        length = value(f.at(source.shape, axis))
        view.runs[axis] = Run(length, 0, 1, length, stride)
        stride *= length


cdef int64_t item_in_view(const View* view, int64_t position) except? -0x7000000000000000 nogil:
    cdef int64_t offset = 0
    cdef const Run* run
    for axis in range(view.rank - 1, -1, -1):
        run = view.runs + axis
        index = run.start + position % run.count * run.step
        position //= run.count
        if not 0 <= index < run.size:
            if view.padding != NULL:
                return view.padding[0]
            if run.size == 0:
                fail("an empty axis has no index {}", index)
            index = floor_modulo(index, run.size)
        offset += index * run.stride
    return view.source.items[offset]


cdef Value* copy_view(Folder f, const View* view) except NULL nogil:
    cdef Dim[MAX_RANK] dims
    for axis in range(view.rank):
        dims[axis] = size(view.runs[axis].count)
    copy = f.new_value(view.source.dtype, f.from_dims(dims, view.rank))
    for i in range(copy.count):
        copy.items[i] = item_in_view(view, i)
    return copy


cdef const Value* reshaped(Folder f, const Value* source, Shape shape) except NULL nogil:
    if f.count_elements(shape) != source.count:
        fail("{} elements do not fit a shape", source.count)
    twin = <Value*>f.scratch(sizeof(Value))
    twin[0] = source[0]
    twin.shape = shape
    return twin


cdef const Value* broadcast_to(Folder f, const Value* source, Shape shape) except NULL nogil:
    cdef View view
    if f.identical(source.shape, shape):
        return source
    if not f.identical(f.broadcast(source.shape, shape), shape):
        fail("a value does not broadcast to a shape")
    view_whole(f, source, &view)
    lead = f.rank(shape) - view.rank
    view.rank += lead
    for axis in range(view.rank - 1, -1, -1):
        view.runs[axis] = view.runs[axis - lead] if axis >= lead else Run(1, 0, 1, 1, 0)
        view.runs[axis].count = value(f.at(shape, axis))
    return copy_view(f, &view)


cdef int narrow(Run* run, int64_t start, int64_t count) except -1 nogil:
    if not 0 <= start <= run.size or not 0 <= count <= run.size - start:
        fail("{} items from index {} are out of range for size {}", count, start, run.size)
    run.start, run.count = start, count
    return 0


cdef int reshape(Folder f) except -1 nogil:
    cdef int open_axis = -1
    source, sizes = f.operand(0), f.numbers(1)
    shape = f.new_shape(sizes.count)
    for axis in range(sizes.count):
        if sizes.items[axis] == -1 and open_axis < 0:
            open_axis = axis
        f.set_dim(shape, axis, Dim.ONE if axis == open_axis else <Dim>sizes.items[axis])
    if open_axis >= 0:
        f.set_dim(shape, open_axis, f.divide(size(source.count), f.num_elements(shape)))
    return f.forward(0, reshaped(f, source, shape))


cdef int expand_dims(Folder f) except -1 nogil:
    source = f.operand(0)
    return f.forward(0, reshaped(f, source, f.insert_dim(source.shape, f.number(1), Dim.ONE)))


cdef int squeeze(Folder f) except -1 nogil:
    cdef bint listed
    source, axes = f.operand(0), f.attr_ints("squeeze_dims")
    shape, rank = source.shape, f.rank(source.shape)
    for axis in range(rank - 1, -1, -1):
        listed = False
        for i in range(axes.count):
            listed |= f.axis(axes.items[i], rank) == axis
        if listed or (axes.count == 0 and f.at(shape, axis) == Dim.ONE):
            f.with_value(f.at(shape, axis), 1)
            shape = f.remove_dim(shape, axis)
    return f.forward(0, reshaped(f, source, shape))


cdef int ensure_shape(Folder f) except -1 nogil:
    return 0 if f.conflict(f.operand(0).shape, f.attr_shape("shape")) else f.forward(0, f.operand(0))


cdef int fill(Folder f) except -1 nogil:
    f.with_rank(f.operand(1).shape, 0)
    return f.forward(0, broadcast_to(f, f.operand(1), f.spelled_shape(0)))


cdef int broadcast(Folder f) except -1 nogil:
    return f.forward(0, broadcast_to(f, f.operand(0), f.spelled_shape(1)))


cdef int interleave(Folder f, int first, int count, int axis, Value* joined) except -1 nogil:
    """Joins operands that agree on the sizes before an axis."""
    cdef int64_t offset = 0
    row = extent(f, joined.shape, axis, MAX_RANK)
    for index in range(first, first + count):
        part = f.operand(index)
        chunk = extent(f, part.shape, axis, MAX_RANK)
        for i in range(part.count):
            joined.items[i // chunk * row + offset + i % chunk] = part.items[i]
        offset += chunk
    return 0


cdef int pack(Folder f) except -1 nogil:
    shape = f.operand(0).shape
    for index in range(1, f.num_inputs):
        f.merge(shape, f.operand(index).shape)
    axis = f.axis(f.attr_int("axis"), f.rank(shape) + 1)
    return interleave(f, 0, f.num_inputs, axis, f.result(0, f.insert_dim(shape, axis, size(f.num_inputs))))


cdef int concatenate(Folder f) except -1 nogil:
    cdef int first = f.op_is("Concat"), count = f.num_inputs - 1
    shape = f.operand(first).shape
    axis = f.axis(f.number(0 if first else count), f.rank(shape))
    total = Dim.ZERO
    for index in range(first, first + count):
        part = f.with_rank(f.operand(index).shape, f.rank(shape))
        for other in range(f.rank(shape)):
            if other != axis:
                f.merge_dims(f.at(shape, other), f.at(part, other))
        total = f.add(total, f.at(part, axis))
    return interleave(f, first, count, axis, f.result(0, f.replace_dim(shape, axis, total)))


cdef int unpack(Folder f) except -1 nogil:
    cdef View view
    source = f.operand(0)
    if not f.sees(source) and not (f.produced_by(f.source(0), "Shape") and f.attr_int("axis") == 0):
        return 0
    axis = f.axis(f.attr_int("axis"), f.rank(source.shape))
    f.with_value(f.at(source.shape, axis), f.num_outputs)
    shape = f.remove_dim(source.shape, axis)
    view_whole(f, source, &view)
    for port in range(f.num_outputs):
        narrow(&view.runs[axis], port, 1)
        f.forward(port, reshaped(f, copy_view(f, &view), shape))
    return 0


cdef int split(Folder f) except -1 nogil:
    cdef View view
    view_whole(f, f.operand(1), &view)
    run = &view.runs[f.axis(f.number(0), view.rank)]
    length = value(f.divide_exactly(size(run.size), size(f.num_outputs)))
    for port in range(f.num_outputs):
        narrow(run, port * length, length)
        f.forward(port, copy_view(f, &view))
    return 0


cdef int split_unevenly(Folder f) except -1 nogil:
    cdef View view
    cdef int64_t start = 0
    view_whole(f, f.operand(0), &view)
    run, lengths = &view.runs[f.axis(f.number(2), view.rank)], f.numbers(1, f.num_outputs)
    rest = run.size
    for port in range(f.num_outputs):
        rest -= max(lengths.items[port], 0)
    for port in range(f.num_outputs):
        narrow(run, start, rest if lengths.items[port] == -1 else lengths.items[port])
        f.forward(port, copy_view(f, &view))
        start += run.count
    return 0 if start == run.size else fail("parts of {} items in all do not make up {}", start, run.size)


cdef int cut(Folder f) except -1 nogil:
    cdef View view
    view_whole(f, f.operand(0), &view)
    starts, lengths = f.numbers(1, view.rank).items, f.numbers(2, view.rank).items
    for axis in range(view.rank):
        run = &view.runs[axis]
        narrow(run, starts[axis], run.size - starts[axis] if lengths[axis] == -1 else lengths[axis])
    return f.forward(0, copy_view(f, &view))


cdef int pick_size(Folder f, const SliceSpec* spec) except -1 nogil:
    """All that TensorFlow takes from an open shape: one size, at a constant index."""
    sizes = f.operand(0)
    if not f.produced_by(f.source(0), "Shape") or not f.produced_by(f.source(1), "Const"):
        return 0
    other_masks = spec.begin_mask | spec.end_mask | spec.ellipsis_mask | spec.new_axis_mask
    if spec.shrink_axis_mask != 1 or other_masks:
        return 0
    item = sizes.items[f.axis(f.number(1), sizes.count)]
    f.result(0, Shape.SCALAR).items[0] = item
    return 0


cdef int strided_slice(Folder f) except -1 nogil:
    cdef View view
    cdef AxisSlice[MAX_RANK] taken
    source, begin, end, strides = f.operand(0), f.operand(1), f.operand(2), f.operand(3)
    cdef SliceSpec spec = SliceSpec(
        <const Dim*>begin.items, <const Dim*>end.items, <const Dim*>strides.items, strides.count,
        f.attr_int("begin_mask"), f.attr_int("end_mask"), f.attr_int("ellipsis_mask"),
        f.attr_int("new_axis_mask"), f.attr_int("shrink_axis_mask"),
    )
    if not (f.sees(source) and f.sees(begin) and f.sees(end) and f.sees(strides)):
        return pick_size(f, &spec)
    f.merge(f.merge(begin.shape, end.shape), f.with_rank(strides.shape, 1))
    shape = plan_slice(f, source.shape, &spec, taken)
    view_whole(f, source, &view)
    for axis in range(view.rank):
        if not (known(taken[axis].begin) and known(taken[axis].stride) and known(taken[axis].length)):
            return 0
        run = &view.runs[axis]
        run.start, run.step = value(taken[axis].begin), value(taken[axis].stride)
        run.count = value(taken[axis].length)
    return f.forward(0, reshaped(f, copy_view(f, &view), shape))


cdef int transpose(Folder f) except -1 nogil:
    cdef View whole, view
    view_whole(f, f.operand(0), &whole)
    view_whole(f, f.operand(0), &view)
    order = f.numbers(1, view.rank).items
    for axis in range(view.rank):
        run = &whole.runs[f.axis(order[axis], view.rank)]
        view.runs[axis] = run[0]
        run.count = -1  # so that an axis listed twice is refused
    return f.forward(0, copy_view(f, &view))


cdef int reverse(Folder f) except -1 nogil:
    cdef View view
    view_whole(f, f.operand(0), &view)
    axes = f.numbers(1)
    for i in range(axes.count):
        run = &view.runs[f.axis(axes.items[i], view.rank)]
        if run.step < 0:
            fail("axis {} is listed twice", axes.items[i])
        run.start, run.step = run.size - 1, -1
    return f.forward(0, copy_view(f, &view))


cdef int roll(Folder f) except -1 nogil:
    cdef View view
    view_whole(f, f.operand(0), &view)
    axes = f.numbers(2)
    shifts = f.numbers(1, axes.count).items
    f.spend(axes.count)
    for i in range(axes.count):
        run = &view.runs[f.axis(axes.items[i], view.rank)]
        run.start -= floor_modulo(shifts[i], max(run.size, 1))
    return f.forward(0, copy_view(f, &view))


cdef int tile(Folder f) except -1 nogil:
    cdef View view
    view_whole(f, f.operand(0), &view)
    multiples = f.with_rank(f.spelled_shape(1), view.rank)
    for axis in range(view.rank):
        view.runs[axis].count = value(f.multiply(size(view.runs[axis].size), f.at(multiples, axis)))
    return f.forward(0, copy_view(f, &view))


cdef int pad(Folder f) except -1 nogil:
    cdef View view
    cdef int64_t padding = f.only_item(2) if f.num_inputs > 2 else f.zero(f.output_dtype(0))
    view_whole(f, f.operand(0), &view)
    view.padding = &padding
    margins = f.numbers(1, 2 * view.rank).items
    for axis in range(view.rank):
        before, after = margins[2 * axis], margins[2 * axis + 1]
        if before < 0 or after < 0:
            fail("a padding is negative")
        view.runs[axis].start = -before
        view.runs[axis].count = value(f.add(f.add(size(view.runs[axis].size), size(before)), size(after)))
    return f.forward(0, copy_view(f, &view))


register_kernel(reshape, "Reshape")
register_kernel(expand_dims, "ExpandDims")
register_kernel(squeeze, "Squeeze")
register_kernel(ensure_shape, "EnsureShape")
register_kernel(fill, "Fill")
register_kernel(broadcast, "BroadcastTo")
register_kernel(pack, "Pack")
register_kernel(concatenate, "Concat ConcatV2")
register_kernel(unpack, "Unpack", PARTIAL_OPERANDS)
register_kernel(split, "Split")
register_kernel(split_unevenly, "SplitV")
register_kernel(cut, "Slice")
register_kernel(strided_slice, "StridedSlice", PARTIAL_OPERANDS)
register_kernel(transpose, "Transpose ConjugateTranspose")
register_kernel(reverse, "ReverseV2")
register_kernel(roll, "Roll")
register_kernel(tile, "Tile")
register_kernel(pad, "Pad PadV2")
