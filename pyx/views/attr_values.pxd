from libc.stdint cimport int32_t

from graphcore._core.wire.attrs cimport AttrTable


cdef object message_class(str name)  # It imports protobuf on first need, since that is slow.
cdef bint is_message(value, str name) except -1  # It may be of our class or of TensorFlow's.
# Gives bytes, a number, a bool, a DType, a message or a list of one of those. An attr without a value is [].
cdef object attr_value(AttrTable attrs, int32_t id)
