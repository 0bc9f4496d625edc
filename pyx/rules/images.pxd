from libc.stdint cimport int64_t

from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


# A batch of images, with the height and width that an input holds.
cdef Shape resized(Context c, Shape images, int64_t index) except Shape.ERROR nogil
