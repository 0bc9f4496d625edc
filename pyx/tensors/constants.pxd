from graphcore._core.views.elements cimport Operation


# Returns the value of a Const. With `copies` the array is new and writable.
cdef object constant_value(Operation op, bint copies)
