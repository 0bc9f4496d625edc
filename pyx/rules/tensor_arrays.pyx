"""Tensor arrays. values/containers.pxd has the layout of their handle data."""

from graphcore._core.dims.dim cimport Dim, is_unknown, size
from graphcore._core.dims.handles cimport VACANT, Handle
from graphcore._core.dims.shapes cimport END, Shape
from graphcore._core.infer.containers cimport (
    ARRAY_ELEMENTS, ARRAY_EXTENT, ARRAY_ITEMS, array_length, extent, tracks_array,
)
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport unknown_shapes
from graphcore._core.rules.lists cimport length_for_indices, length_from
from graphcore._core.wire.fields cimport DT_INT32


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
