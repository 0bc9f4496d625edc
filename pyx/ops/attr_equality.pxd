from graphcore._core.wire.attrs cimport Attr


# It takes the GIL only for tensors and functions whose bytes differ.
cdef bint same_value(const Attr* a, const Attr* b) except -1 nogil
