"""Reads and sets the attrs of one node. A pointer to an attr lasts until the next one is set."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.span cimport Span
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.wire.attrs cimport Attr

cdef int32_t find_attr(IrGraph graph, int32_t node, int32_t key) noexcept nogil  # given or default, or ABSENT
cdef const Attr* given_attr(IrGraph graph, int32_t node, const char* key, int kind) noexcept nogil  # or NULL
cdef int64_t number_attr(IrGraph graph, int32_t node, const char* key) noexcept nogil  # 0 if it has none
cdef bytes text_attr(IrGraph graph, int32_t node, const char* key)  # empty if it has none
cdef list list_attr(IrGraph graph, int32_t node, const char* key, int kind)  # of numbers, or of bytes
cdef const Attr* colocation(IrGraph graph, int32_t node) noexcept nogil  # its `_class` list, or NULL
cdef bint colocated_name(Span group, Span* name) noexcept nogil  # of "loc:@name"; False for any other group

# These copy what they are given.
cdef int set_value(IrGraph graph, int32_t node, const char* key, Span attr_value) except -1 nogil
cdef int set_number(IrGraph graph, int32_t node, const char* key, int kind, int64_t number) except -1
cdef int set_dtype(IrGraph graph, int32_t node, const char* key, int dtype) except -1  # never a ref dtype
cdef int set_bytes(IrGraph graph, int32_t node, const char* key, int kind, bytes value) except -1
cdef int set_list(IrGraph graph, int32_t node, const char* key, int kind, items) except -1
cdef int remove_attr(IrGraph graph, int32_t node, const char* key) except -1 nogil
cdef int clear_hints(IrGraph graph, int32_t node) except -1 nogil  # the shapes that were recorded for it
