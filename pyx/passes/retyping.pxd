"""Small changes to one node of a draft."""

from libc.stdint cimport int32_t

from graphcore._core.base.span cimport Span
from graphcore._core.passes.draft cimport Draft, Wire


cdef int change_op(Draft draft, int32_t node, const char* op) except -1  # it keeps its recorded shapes
cdef int set_types(Draft draft, int32_t node, const char* key, dtypes) except -1
cdef int set_text(Draft draft, int32_t node, const char* key, Span text) except -1
cdef bytes text_attr(Draft draft, int32_t node, const char* key)  # empty if it has none
cdef long long number_attr(Draft draft, int32_t node, const char* key) noexcept  # 0 if it has none
# Each adds a node on the device of `owner`, and named in its scope.
cdef int32_t add_helper(Draft draft, int32_t owner, bytes name, const char* op) except -1
cdef int32_t add_identity(Draft draft, int32_t owner, bytes name, Wire source, int dtype) except -1
