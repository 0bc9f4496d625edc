from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


cdef Shape contents(Context c, int index) except Shape.ERROR nogil  # of the variable in an input
cdef int updated(Context c, Shape variable) except -1 nogil  # sets the output, if the op has one
