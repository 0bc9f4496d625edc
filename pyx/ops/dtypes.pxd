from graphcore._core.wire.tensors cimport Encoding


cdef enum:  # The traits of a dtype.
    BOOL = 1
    FLOATING = 2
    INTEGER = 4
    UNSIGNED = 8
    COMPLEX = 16
    QUANTIZED = 32
    NARROW = 64  # It is a float of 8 bits or fewer, or an integer of fewer than 8.
    OPAQUE = 128  # It has no numpy form.


cdef struct DTypeRow:
    int bits  # The bits of one element; 0 where that varies.
    int traits
    Encoding encoding


# A reference has the row of its base dtype. A number that is no dtype has a row of zeros.
cdef const DTypeRow* dtype_row(int dtype) noexcept nogil
cdef int element_size(int dtype) noexcept nogil  # In bytes; 0 where that varies.
cpdef str dtype_name(int dtype)
