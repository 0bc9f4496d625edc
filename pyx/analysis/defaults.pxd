from libc.stdint cimport int32_t

from graphcore._core.base.span cimport Span
from graphcore._core.ops.catalog cimport Catalog


# Returns the id of the attr that holds the op's default for this key, or ABSENT.
cdef int32_t default_of(Catalog catalog, Span op_name, int32_t key) except -2 nogil
