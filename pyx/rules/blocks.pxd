from libc.stdint cimport int32_t

from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


# A shape with the margins that an input holds: a matrix with a row for each axis.
cdef Shape padded(Context c, Shape shape, int32_t index) except Shape.ERROR nogil
