from libc.stdint cimport int32_t

from graphcore._core.base.span cimport Span


# The process-wide table of ops: TensorFlow's own first, then those that users add.
cdef int32_t find_registered(Span name, Span* definition) noexcept nogil  # an index, or ABSENT
cdef int32_t builtin_count() noexcept nogil
cdef list builtin_indices(str names)
cdef int32_t add_registered(bytes definition) except -1
