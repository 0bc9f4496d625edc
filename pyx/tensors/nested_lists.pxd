cimport cython

from graphcore._core.views.dtype cimport DType


cdef enum Kind:  # Each kind of number can stand for the kinds after it.
    NO_KIND
    BOOLS
    INTEGERS
    REALS
    COMPLEXES
    TEXTS


@cython.final
@cython.no_gc
cdef class Flattened:
    # The scalars of nested sequences, in row-major order.
    cdef list items
    cdef list sizes
    cdef int rank  # It is -1 until a scalar or an empty sequence has been met.
    cdef Kind kind  # The widest kind among the items.
    cdef object example  # The first item of that kind.
    cdef bint has_own_dtypes  # Whether some item is no plain Python scalar, so that numpy chooses the dtype.
    cdef object numpy_type  # The type of the last numpy scalar, and its kind.
    cdef Kind numpy_kind

    cdef int add(self, value, int depth) except -1
    cdef int add_other(self, value, int depth) except -1
    cdef int add_scalar(self, item, Kind kind, int depth) except -1
    cdef int expect_size(self, Py_ssize_t size, int depth) except -1
    cdef int expect_rank(self, int rank) except -1


# Raises ValueError if the values are ragged, and TypeError if they cannot share a tensor.
cdef Flattened flatten(values)
cdef Kind kind_of_dtype(DType dtype) noexcept
