"""Kernels of the ops that measure a variable, a tensor list or a tensor array."""

from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport Dim, is_unknown
from graphcore._core.dims.handles cimport VACANT
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.containers cimport (
    LIST_DECLARED, LIST_EXTENT, LIST_OPEN_AXES, LIST_VALUES, array_length, extent, list_length, tracks_list,
)
from graphcore._core.infer.folder cimport NOTHING, Folder, register_kernel


cdef inline int64_t size_item(Folder f, Dim dim) noexcept nogil:
    # One unknown in handle data may stand for several sizes, so it is never handed out.
    return <int64_t>(f.unknown() if is_unknown(dim) else dim)


cdef int give_scalar(Folder f, Dim dim) except -1 nogil:
    f.result(0, Shape.SCALAR).items[0] = size_item(f, dim)
    return 0


cdef int give_shape(Folder f, Shape shape, Shape open_axes) except -1 nogil:
    if f.has_rank(shape):
        sizes = f.result(0, f.vector(<Dim>f.rank(shape)))
        for axis in range(f.rank(shape)):
            sizes.items[axis] = -1 if f.dim(open_axes, axis) == Dim.ZERO else size_item(f, f.at(shape, axis))
    return 0


cdef int variable_shape(Folder f) except -1 nogil:
    return give_shape(f, f.handle_shape(f.input_handle(0), 0), Shape.UNKNOWN)


cdef int length_of_list(Folder f) except -1 nogil:
    return give_scalar(f, list_length(f, f.input_handle(0)))


cdef int element_shape_of_list(Folder f) except -1 nogil:
    handle = f.input_handle(0)
    if not tracks_list(f, handle):
        return 0
    if f.handle_dtype(handle, LIST_OPEN_AXES) == VACANT:
        return give_scalar(f, <Dim>-1)
    return give_shape(f, f.handle_shape(handle, LIST_DECLARED), f.handle_shape(handle, LIST_OPEN_AXES))


cdef int popped_element(Folder f) except -1 nogil:
    handle, shape = f.input_handle(0), f.results[1].shape
    values = f.handle_shape(handle, LIST_VALUES)
    if not tracks_list(f, handle) or f.handle_dtype(handle, LIST_VALUES) != f.output_dtype(1):
        return 0
    if extent(f, handle, LIST_EXTENT, 1) == Dim.ZERO and f.count_elements(shape) == f.rank(values) >= 0:
        element = f.result(1, shape)
        for i in range(element.count):
            element.items[i] = size_item(f, f.at(values, i))
    return 0


cdef int size_of_array(Folder f) except -1 nogil:
    return give_scalar(f, array_length(f, f.input_handle(0), f.input_handle(1)))


register_kernel(variable_shape, "VariableShape", NOTHING, True)
register_kernel(length_of_list, "TensorListLength", NOTHING, True)
register_kernel(element_shape_of_list, "TensorListElementShape", NOTHING, True)
register_kernel(popped_element, "TensorListPopBack", NOTHING, True)
register_kernel(size_of_array, "TensorArraySizeV3", NOTHING, True)
