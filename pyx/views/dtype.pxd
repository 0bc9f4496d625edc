cimport cython


@cython.final
cdef class DType:
    cdef readonly int as_datatype_enum  # the number in a GraphDef; a reference dtype's is its base's plus 100
    cdef readonly str name
    cdef readonly int size              # bytes for each element; 0 where that varies
    cdef int traits


# The one object for a number. Raises TypeError if the number is no dtype.
cdef DType dtype_of(int number)
cpdef DType as_dtype(type_value)
