"""Reads and sets the attrs of one node. A pointer to an attr lasts until the next one is set."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.span cimport Span
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Node
from graphcore._core.wire.attrs cimport Attr, AttrTable

# Gives the node's own attr, or else the default, or else ABSENT.
cdef int32_t find_attr(IrGraph graph, int32_t node, int32_t key) noexcept nogil
# Gives NULL unless the node has the attr, with this kind.
cdef const Attr* given_attr(IrGraph graph, int32_t node, const char* key, int kind) noexcept nogil
# Gives 0 if the node has no such attr.
cdef int64_t number_attr(IrGraph graph, int32_t node, const char* key) noexcept nogil
cdef bytes text_attr(IrGraph graph, int32_t node, const char* key)  # Gives b"" if the node has no such attr.
# The items are numbers, or bytes.
cdef list list_attr(IrGraph graph, int32_t node, const char* key, int kind)
# Gives the `_class` list, or NULL.
cdef const Attr* colocation(AttrTable attrs, const Node* row) noexcept nogil
# Takes the name out of "loc:@name". Gives False for any other group.
cdef bint colocated_name(Span group, Span* name) noexcept nogil

# These copy what they are given.
cdef int set_value(IrGraph graph, int32_t node, const char* key, Span attr_value) except -1 nogil
cdef int set_number(IrGraph graph, int32_t node, const char* key, int kind, int64_t number) except -1
# A ref dtype becomes its base dtype.
cdef int set_dtype(IrGraph graph, int32_t node, const char* key, int dtype) except -1
cdef int set_bytes(IrGraph graph, int32_t node, const char* key, int kind, bytes value) except -1
cdef int set_list(IrGraph graph, int32_t node, const char* key, int kind, items) except -1
cdef int remove_attr(IrGraph graph, int32_t node, const char* key) except -1 nogil
# Removes the shapes that were recorded for the node.
cdef int clear_hints(IrGraph graph, int32_t node) except -1 nogil
