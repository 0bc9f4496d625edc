cimport cython

from graphcore._core.views.dtype cimport DType


@cython.final
@cython.no_gc
cdef class Elements:
    # Values that have been checked against their dtype.
    cdef DType dtype
    cdef tuple shape
    cdef Py_ssize_t count
    cdef object data  # A list of strings, or a buffer that starts with the bytes of an array.


# Converts the values to `dtype`. If that is None, it is the dtype that TensorFlow would choose.
cdef Elements to_elements(values, DType dtype)
cdef Elements elements_of(DType dtype, tuple shape, Py_ssize_t count, data)
cdef bint has_own_dtype(values) except -1
