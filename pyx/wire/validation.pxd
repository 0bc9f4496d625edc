from graphcore._core.base.span cimport Span
from graphcore._core.wire.reader cimport Reader


cdef enum Layout:  # what a field holds
    UNCHECKED
    TEXT
    VARINTS
    FIXED32S
    FIXED64S
    GRAPH_DEF
    NODE_DEF
    ATTR_ENTRY
    ATTR_VALUE
    LIST_VALUE
    NAME_ATTR_LIST
    SHAPE_PROTO
    SHAPE_DIM_PROTO
    TENSOR_PROTO
    HANDLE_PROTO
    DTYPE_AND_SHAPE
    VARIANT_PROTO
    TWO_TEXTS
    FULL_TYPE
    VERSION_DEF
    LIBRARY_DEF
    FUNCTION_DEF
    ARG_ATTR_ENTRY
    ARG_ATTRS
    OP_LIST
    OP_DEF
    ARG_DEF
    ATTR_DEF
    DEPRECATION
    DEBUG_INFO
    FRAME_ENTRY
    TRACE_ENTRY
    TRACE
    NUMBERS_ONLY
    LAYOUT_COUNT


# Each raises DamagedMessage where protobuf would refuse the bytes, so later reads need no checks.
cdef int validate(Span bytes, Layout layout, int depth) except -1 nogil
cdef int validate_field(const Reader* r, Layout parent, int depth) except -1 nogil
cdef int require_intact(const Reader* r) except -1 nogil

# Raises a plain ValueError if a message that a node keeps in a string attr is damaged.
cdef int require_message(Span message, Layout layout, const char* attr_name) except -1 with gil
