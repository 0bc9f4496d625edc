from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


cdef Shape times(Context c, Shape shape, int64_t axis, Dim factor) except Shape.ERROR nogil
cdef Shape shared_out(Context c, Shape shape, int64_t axis, Dim parts) except Shape.ERROR nogil
cdef int64_t forward_axis(Context c, const char* name, Shape shape) except -1 nogil
