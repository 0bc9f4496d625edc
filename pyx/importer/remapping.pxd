from libc.stdint cimport int32_t

from graphcore._core.base.span cimport Span
from graphcore._core.importer.job cimport Job


cdef int32_t add_mapping(Job job, Span key, Span value) except -1 nogil  # the key must outlive the job
cdef int32_t find_mapping(Job job, Span node_name, int32_t port) noexcept nogil  # or ABSENT
cdef int push_mapped_edge(Job job, int32_t mapping) except -1 nogil
cdef int resolve_inputs(Job job, int32_t node) except -1 nogil  # sets the `source` of each
