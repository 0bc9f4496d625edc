from graphcore._core.views.dtype cimport DType


# Returns the elements of a numeric array as `dtype`, in a flat buffer.
cdef object cast_array(array, DType source, DType dtype)
# Rounds a buffer of doubles to a float dtype, or pairs of them to a complex one. An error quotes `originals`.
cdef object round_floats(doubles, DType dtype, originals)
# Raises ValueError unless an integer or quantized dtype holds both of these Python integers.
cdef int check_range(lowest, highest, DType dtype) except -1
cdef object does_not_fit(value, DType dtype)
