from graphcore._core.dims.dim cimport Dim
from graphcore._core.infer.context cimport Context


cdef int set_sparse_result(Context c, Dim count, Dim rank) except -1 nogil  # indices, values and shape
