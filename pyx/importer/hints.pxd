from libc.stdint cimport int32_t

from graphcore._core.importer.job cimport Job


# Both take a scanned node that has been placed.
cdef int propagate_stale_hints(Job job, int32_t node) except -1 nogil
cdef int apply_hints(Job job, int32_t node) except -1 nogil
