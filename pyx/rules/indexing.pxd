from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


# Variables are read and updated by these too.
cdef Shape gathered_nd(Context c, Shape params) except Shape.ERROR nogil  # at the indices in input 1
cdef int check_scatter(Context c, Shape tensor, Shape indices, Shape updates) except -1 nogil
