from graphcore._core.base.span cimport Span
from graphcore._core.views.dtype cimport DType


# Accepts the message of either library.
cdef bint is_tensor_proto(value) except -1
cpdef tuple array_shape(shape)
# Decodes a serialised TensorProto of this dtype. With `copies` the array is new and writable. Without, it is
# read-only, and numbers that are stored whole are a view of `tensor` that keeps `owner` alive.
cdef object read_tensor(Span tensor, DType dtype, owner, bint copies)
