from graphcore._core.views.dtype cimport DType
from graphcore._core.wire.writer cimport Writer


cpdef tuple tensor_bytes(values, dtype=*, shape=*, bint verify_shape=*, bint allow_broadcast=*)
# Writes the fields of a TensorProto that come before its values.
cdef int write_dtype_and_shape(Writer out, DType dtype, tuple sizes) except -1
