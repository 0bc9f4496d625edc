from libc.stdint cimport int32_t

from graphcore._core.wire.attrs cimport AttrTable


# Of a run of attrs.
cdef int add_functions_named(AttrTable attrs, int32_t first, int32_t count, set names) except -1
# Unless `is_training` is false.
cdef bint leaves_training_on(AttrTable attrs, int32_t first, int32_t count) noexcept
