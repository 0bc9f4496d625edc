"""Tensor lists. infer/containers.pxd has the layout of their handle data."""

from libc.stdint cimport int64_t

from graphcore._core.base.limits cimport FOLDING_BUDGET, MAX_RANK, SMALL_VALUE
from graphcore._core.dims.dim cimport known, size, value
from graphcore._core.dims.handles cimport VACANT
from graphcore._core.dims.shapes cimport END, Shape
from graphcore._core.infer.containers cimport (
    LIST_DECLARED, LIST_EXTENT, LIST_ITEMS, LIST_OPEN_AXES, LIST_VALUES, LIST_WRITTEN, extent, list_length,
    tracks_list,
)
from graphcore._core.infer.folder cimport holds_sizes
from graphcore._core.infer.rulebook cimport register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.rules.common cimport require_dtype, scalars
from graphcore._core.wire.fields cimport DT_INT32


cdef struct Declaration:  # an element shape, as the running op is given it
    Shape shape
    Shape open_axes  # 0 where the size is certainly -1, and not merely unknown to us
    bint rankless  # certainly the scalar -1


cdef struct List:  # plain precision keeps only the dtype and the declared shape
    int dtype
    Declaration declared
    Dim length
    bint has_gaps  # some element may never have been written
    bint is_blank  # none has been written
    Shape written
    Shape values


cdef int read_declaration(Context c, int index, Declaration* declared) except -1 nogil:
    declared[0] = Declaration(c.optional_shape_from(index), Shape.UNKNOWN, c.input(index) == Shape.SCALAR)
    if c.symbolic and c.has_rank(declared.shape):
        declared.open_axes = c.new_shape(c.rank(declared.shape))
        for axis in range(c.rank(declared.shape)):
            if c.element(index, axis) == size(-1):
                c.set_dim(declared.open_axes, axis, Dim.ZERO)
    return 0


cdef int combine_declarations(Context c, Declaration* declared, const Declaration* other) except -1 nogil:
    declared.shape = c.merge(declared.shape, other.shape)
    if declared.rankless:
        declared.open_axes, declared.rankless = other.open_axes, other.rankless
    elif not other.rankless:
        declared.open_axes = c.relax(declared.open_axes, other.open_axes)
    return 0


cdef bint is_incomplete(Context c, const Declaration* declared, int first_axis) noexcept nogil:
    """If so, the op cannot make up elements: it takes its shape from the written ones, or fails."""
    for axis in range(first_axis, c.rank(declared.open_axes)):
        if c.at(declared.open_axes, axis) == Dim.ZERO:
            return True
    return declared.rankless


cdef int new_list(Context c, int declaration, Dim length, List* items) except -1 nogil:
    items.dtype, items.length, items.has_gaps = c.attr_dtype("element_dtype"), length, length != Dim.ZERO
    items.is_blank, items.written, items.values = True, Shape.UNKNOWN, Shape.UNKNOWN
    return read_declaration(c, declaration, &items.declared)


cdef int read_list(Context c, int index, List* items) except -1 nogil:
    handle = c.input_handle(index)
    items.dtype = c.handle_dtype(handle, LIST_DECLARED)
    if handle == Handle.NONE or items.dtype == VACANT:
        items.dtype = c.attr_dtype("element_dtype") if c.has_attr("element_dtype") else 0
    items.declared = Declaration(c.handle_shape(handle, LIST_DECLARED), Shape.UNKNOWN, False)
    items.length, items.has_gaps = list_length(c, handle), True
    items.is_blank, items.written, items.values = False, Shape.UNKNOWN, Shape.UNKNOWN
    if tracks_list(c, handle):
        items.declared.open_axes = c.handle_shape(handle, LIST_OPEN_AXES)
        items.declared.rankless = c.handle_dtype(handle, LIST_OPEN_AXES) == VACANT
        items.has_gaps = extent(c, handle, LIST_EXTENT, 1) != Dim.ZERO
        items.is_blank = c.handle_dtype(handle, LIST_WRITTEN) == VACANT
        items.written = c.with_fresh_unknowns(c.handle_shape(handle, LIST_WRITTEN))
        items.values = c.handle_shape(handle, LIST_VALUES)
    return 0


cdef int read_typed_list(Context c, int index, List* items) except -1 nogil:
    read_list(c, index, items)
    return require_dtype("the list's elements", items.dtype, c.attr_dtype("element_dtype"))


cdef int give_list(Context c, const List* items) except -1 nogil:
    handle = c.new_handle(LIST_ITEMS if c.symbolic else 1)
    c.set_handle_item(handle, LIST_DECLARED, items.dtype, items.declared.shape)
    if c.symbolic:
        gaps = c.unknown() if items.has_gaps else Dim.ZERO
        open_axes_dtype = <int>VACANT if items.declared.rankless else <int>DT_INT32
        c.set_handle_item(handle, LIST_OPEN_AXES, open_axes_dtype, items.declared.open_axes)
        c.set_handle_item(handle, LIST_EXTENT, DT_INT32, c.matrix(items.length, gaps))
        c.set_handle_item(handle, LIST_WRITTEN, <int>VACANT if items.is_blank else items.dtype, items.written)
        c.set_handle_item(handle, LIST_VALUES, <int>VACANT if items.is_blank else items.dtype, items.values)
    c.set_handle(0, handle)
    return c.set_output(0, Shape.SCALAR)


cdef int write(Context c, List* items, Shape element) except -1 nogil:
    items.written = element if items.is_blank else c.relax(items.written, element)
    items.is_blank, items.values = False, Shape.UNKNOWN
    return 0


cdef int write_checked(Context c, List* items, Shape element) except -1 nogil:
    return write(c, items, c.merge(element, items.declared.shape))


cdef Shape rows_of(Context c, int index) except Shape.ERROR nogil:
    return c.subshape(c.with_rank_at_least(c.input(index), 1), 1, END)


cdef Dim length_from(Context c, int index) except Dim.ERROR nogil:
    """A negative length stops the op when it runs, but not the import."""
    length = c.scalar(index) if c.symbolic else c.unknown()
    return c.unknown() if known(length) and value(length) < 0 else length


cdef bint counts_from_zero(Context c, int index) except -1 nogil:
    """Is the input 0, 1, 2 and so on?"""
    if not c.produced_by(c.source(index), "Range"):
        return False
    node = (<IrGraph>c.frame.ir).outputs[c.source(index)].node
    start = &c.evaluate((<IrGraph>c.frame.ir).input_tensor(node, 0)).ints
    step = &c.evaluate((<IrGraph>c.frame.ir).input_tensor(node, 2)).ints
    return start.count == 1 and step.count == 1 and start.items[0] == 0 and step.items[0] == 1


cdef Dim length_for_indices(Context c, int index) except Dim.ERROR nogil:
    if c.symbolic and counts_from_zero(c, index):
        return c.dim(c.input(index), 0)
    indices = c.input_value(index)
    if not indices.known or indices.count > max(FOLDING_BUDGET - c.spent, <int64_t>SMALL_VALUE):
        return c.unknown()
    c.spend(indices.count)
    length = Dim.ZERO
    for position in range(indices.count):
        length = c.max(length, c.add(<Dim>indices.items[position], Dim.ONE))
    return length


cdef int empty(Context c) except -1 nogil:
    cdef List items
    new_list(c, 0, Dim.ZERO, &items)
    return give_list(c, &items)


cdef int reserve(Context c) except -1 nogil:
    cdef List items
    new_list(c, 0, length_from(c, 1), &items)
    return give_list(c, &items)


cdef int from_tensor(Context c) except -1 nogil:
    cdef List items
    rows = c.subshape(c.input(0), 1, END)
    new_list(c, 1, c.dim(c.input(0), 0) if c.symbolic else c.unknown(), &items)
    write_checked(c, &items, rows)
    items.has_gaps = False
    return give_list(c, &items)


cdef int split(Context c) except -1 nogil:
    cdef List items
    piece = c.prepend(c.unknown(), rows_of(c, 0))
    new_list(c, 1, c.dim(c.ranked_input(2, 1), 0), &items)
    c.merge(piece, items.declared.shape)
    write(c, &items, piece)  # the pieces may be longer or shorter than declared
    items.has_gaps = False
    return give_list(c, &items)


cdef int scatter(Context c) except -1 nogil:
    cdef List items
    new_list(c, 2, c.unknown(), &items)
    if c.symbolic:
        asked = c.scalar(3) if c.num_inputs > 3 else size(-1)
        items.length = c.max(asked, length_for_indices(c, 1)) if c.bounds(asked).low < 0 else asked
        items.has_gaps = not counts_from_zero(c, 1) or items.length != c.dim(c.input(1), 0)
        write_checked(c, &items, rows_of(c, 0))
    return give_list(c, &items)


cdef int scatter_into(Context c) except -1 nogil:
    cdef List items
    apply(c, "? [?,...] [?]")
    read_typed_list(c, 0, &items)
    if c.symbolic:
        items.length, items.has_gaps = c.max(items.length, length_for_indices(c, 2)), True
        write(c, &items, rows_of(c, 1))
        if c.conflict(rows_of(c, 1), items.declared.shape):  # which the op does not check
            items.declared = Declaration(Shape.UNKNOWN, Shape.UNKNOWN, False)
    return give_list(c, &items)


cdef int set_item(Context c) except -1 nogil:
    cdef List items
    read_list(c, 0, &items)
    write_checked(c, &items, c.input(2))
    if c.symbolic and c.attr_bool("resize_if_index_out_of_bounds"):
        items.length, items.has_gaps = c.max(items.length, length_for_indices(c, 1)), True
    return give_list(c, &items)


cdef Shape pushed_values(Context c) except Shape.ERROR nogil:
    """A loop hands its gradient the shapes of its tensors in lists."""
    count = c.count_elements(c.input(1))
    if not holds_sizes(c.input_dtype(1)) or not 0 <= count <= MAX_RANK:
        return Shape.UNKNOWN
    values = c.new_shape(count)
    for position in range(count):
        item = c.element(1, position)
        if not known(item) or value(item) >= 0:
            c.set_dim(values, position, item)
    return values


cdef int push_back(Context c) except -1 nogil:
    cdef List items
    read_typed_list(c, 0, &items)
    if c.symbolic:
        items.length = c.add(items.length, Dim.ONE)
        values = pushed_values(c) if items.is_blank else c.relax(items.values, pushed_values(c))
        write_checked(c, &items, c.input(1))
        items.values = values
    return give_list(c, &items)


cdef int push_back_batch(Context c) except -1 nogil:
    cdef List items
    read_typed_list(c, 0, &items)
    c.set_handle(0, c.handle(items.dtype, items.declared.shape))
    return apply(c, "[n] [n,...] -> [n]")


cdef int resize(Context c) except -1 nogil:
    cdef List items
    c.ranked_input(1, 0)
    if c.input_handle(0) == Handle.NONE:
        return scalars(c)
    read_list(c, 0, &items)
    items.length, items.has_gaps = length_from(c, 1), True
    return give_list(c, &items)


cdef int concatenate_lists(Context c) except -1 nogil:
    cdef List items, more
    read_typed_list(c, 0, &items)
    read_typed_list(c, 1, &more)
    combine_declarations(c, &items.declared, &more.declared)
    items.length = c.add(items.length, more.length)
    items.has_gaps |= more.has_gaps
    if not more.is_blank:
        write(c, &items, more.written)
    give_list(c, &items)
    return c.set_output(0, c.merge(c.input(0), c.input(1)))


cdef Shape single_element(Context c, const List* items, int declaration) except Shape.ERROR nogil:
    """A written element comes back as it is, and a gap as zeros of the declared shape."""
    cdef Declaration asked
    read_declaration(c, declaration, &asked)
    combine_declarations(c, &asked, &items.declared)
    if not c.symbolic or items.is_blank:
        return asked.shape
    if not items.has_gaps or is_incomplete(c, &asked, 0):
        return items.written
    return c.merge(c.relax(items.written, asked.shape), items.declared.shape)


cdef Shape common_element(Context c, const List* items, int declaration) except Shape.ERROR nogil:
    cdef Declaration asked
    read_declaration(c, declaration, &asked)
    combine_declarations(c, &asked, &items.declared)
    return c.merge(asked.shape, items.written) if is_incomplete(c, &asked, 0) else asked.shape


cdef int get_item(Context c) except -1 nogil:
    cdef List items
    read_typed_list(c, 0, &items)
    return c.set_output(0, single_element(c, &items, 2))


cdef int pop_back(Context c) except -1 nogil:
    cdef List items
    read_typed_list(c, 0, &items)
    c.set_output(1, single_element(c, &items, 1) if c.symbolic else items.declared.shape)
    items.length = c.unknown() if items.length == Dim.ZERO else c.subtract(items.length, Dim.ONE)
    return give_list(c, &items)


cdef int stack(Context c) except -1 nogil:
    cdef List items
    read_typed_list(c, 0, &items)
    count = c.attr_int("num_elements")
    length = items.length if count == -1 else size(count)
    return c.set_output(0, c.prepend(length, common_element(c, &items, 1)))


cdef int gather(Context c) except -1 nogil:
    cdef List items
    read_typed_list(c, 0, &items)
    shape = c.prepend(c.num_elements(c.input(1)), common_element(c, &items, 2))
    return c.set_output(0, shape) if c.symbolic or c.has_rank(c.input(1)) else 0


cdef int concatenate_elements(Context c) except -1 nogil:
    cdef List items
    cdef Declaration asked
    if c.num_inputs > 1:
        read_declaration(c, 1, &asked)
    else:
        shape = c.attr_shape("element_shape")
        asked = Declaration(shape, c.copy(shape), not c.has_rank(shape))
        for axis in range(c.rank(shape)):
            c.set_dim(asked.open_axes, axis, c.unknown() if known(c.at(shape, axis)) else Dim.ZERO)
    read_typed_list(c, 0, &items)
    combine_declarations(c, &asked, &items.declared)
    rest = c.subshape(asked.shape, 1, END)
    if is_incomplete(c, &asked, 1):
        rest = c.merge(rest, c.subshape(items.written, 1, END))
    rows = c.unknown()
    if not items.has_gaps and c.rank(items.written) > 0:
        rows = c.multiply(items.length, c.at(items.written, 0))
    c.set_output(0, c.prepend(rows, rest))
    return c.set_output(1, c.vector(items.length))


cdef int element_shape(Context c) except -1 nogil:
    cdef List items
    read_list(c, 0, &items)
    if items.declared.rankless:
        return scalars(c)
    rank = c.rank(items.declared.shape)
    return c.set_output(0, c.vector(size(rank))) if rank >= 0 else 0


cdef Handle with_other_values(Context c, Handle handle) except Handle.ERROR nogil:
    if not tracks_list(c, handle) or c.handle_dtype(handle, LIST_VALUES) == VACANT:
        return handle
    result = c.new_handle(LIST_ITEMS)
    for item in range(LIST_ITEMS):
        shape = Shape.UNKNOWN if item == LIST_VALUES else c.handle_shape(handle, item)
        c.set_handle_item(result, item, c.handle_dtype(handle, item), shape)
    return result


cdef int constant_like(Context c) except -1 nogil:
    c.pass_through(0, 0)
    return c.set_handle(0, with_other_values(c, c.input_handle(0)))


register(constant_like, "OnesLike ZerosLike")
register(empty, "EmptyTensorList")
register(reserve, "TensorListReserve")
register(from_tensor, "TensorListFromTensor")
register(split, "TensorListSplit")
register(scatter, "TensorListScatter TensorListScatterV2")
register(scatter_into, "TensorListScatterIntoExistingList")
register(set_item, "TensorListSetItem")
register(push_back, "TensorListPushBack")
register(push_back_batch, "TensorListPushBackBatch")
register(resize, "TensorListResize")
register(concatenate_lists, "TensorListConcatLists")
register(get_item, "TensorListGetItem")
register(pop_back, "TensorListPopBack")
register(stack, "TensorListStack")
register(gather, "TensorListGather")
register(concatenate_elements, "TensorListConcat TensorListConcatV2")
register(element_shape, "TensorListElementShape")
register(scalars, "TensorListLength")
