cimport cython


@cython.final
@cython.no_gc
cdef class TensorShape:
    cdef readonly tuple _sizes  # None for an unknown rank; else non-negative ints, and None for unknown sizes


# Wraps `sizes` without checking them.
cdef TensorShape shape_of(tuple sizes)
cpdef TensorShape as_shape(shape)
