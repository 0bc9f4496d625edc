from libc.stdint cimport int32_t

from graphcore._core.importer.job cimport Job


cdef int place_nodes(Job job) except -1 nogil
cdef int32_t declared_outputs(Job job, int32_t node) except -1 nogil  # of a scanned node
