from graphcore._core.infer.context cimport Context


cdef int give_handle(Context c) except -1 nogil  # as output 0, of either kind
