from graphcore._core.base.span cimport Span
from graphcore._core.views.dtype cimport DType

# Returns the module, which is imported on first use because that is slow.
cdef object numpy()
# Raises TypeError for a dtype that numpy cannot hold.
cpdef object numpy_dtype(DType dtype)
# Returns the bytes of a contiguous array or of a bytes object. They are valid while that lives unchanged.
cdef Span memory_of(array) except *
# Returns an array of objects with these strings.
cdef object string_array(list strings)
