from graphcore._core.infer.context cimport Context


cdef int bias_add(Context c) except -1 nogil  # sets output 0 from inputs 0 and 1
