from libc.stdint cimport int32_t

from graphcore._core.importer.job cimport Job, Step
from graphcore._core.ir.rows cimport Node


cdef int settle_prefix(Job job, int32_t unused) except -1 nogil
cdef int check_name(Job job, int32_t node) except -1 nogil
cdef int choose_name(Job job, int32_t node) except -1 nogil  # for each node in turn, if any name may change
cdef int find_colocated(Job job) except -1 nogil  # It comes before any `follow_colocation`.
# Returns true if it names another node.
cdef int follow_colocation(Job job, Node* row, int32_t node, Step is_skipped) except -1 nogil
cdef int separate_shared_names(Job job, Node* row) except -1 nogil
cdef int take_colocated_devices(Job job) except -1 nogil
