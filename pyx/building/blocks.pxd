from libc.stdint cimport int32_t

from graphcore._core.views.scopes cimport ScopedGraph


cpdef list control_inputs_for(ScopedGraph graph, list inputs)
cpdef int apply_blocks(ScopedGraph graph, int32_t first, bint imported) except -1
