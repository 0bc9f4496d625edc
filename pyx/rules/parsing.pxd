from graphcore._core.infer.context cimport Context


cdef int check_defaults(Context c) except -1 nogil  # each of `record_defaults` has at most one element
