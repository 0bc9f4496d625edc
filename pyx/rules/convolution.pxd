from graphcore._core.infer.context cimport Context


# Each sets output 0 from an image in input 0 and a filter in input 1.
cdef int conv2d(Context c) except -1 nogil
cdef int depthwise(Context c) except -1 nogil
