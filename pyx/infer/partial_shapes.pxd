from libc.stdint cimport int32_t

from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.folder cimport Folder
from graphcore._core.infer.frame cimport Value


cdef Shape partial_shape(Folder f, int32_t tensor) except Shape.ERROR nogil
# The value's shape if it is known, else as many unknown sizes as the vector has elements.
cdef Shape shape_spelled_by(Folder f, const Value* seen, Shape vector) except Shape.ERROR nogil
