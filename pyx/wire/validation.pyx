"""Checks that bytes are a well-formed message, all the way down."""

from libc.stdint cimport uint8_t

from graphcore._core.base.bits cimport is_ascii
from graphcore._core.base.limits cimport MAX_NESTING
from graphcore._core.wire.reader cimport BYTES, CUT_SHORT, GROUP_START, INTACT, next_field, next_varint, read


class DamagedMessage(ValueError):
    """The bytes are not the protobuf message that they should be."""


cdef enum:
    FIELD_LIMIT = 22

cdef uint8_t[LAYOUT_COUNT][FIELD_LIMIT] LAYOUTS

for message, fields in {
    GRAPH_DEF: {1: NODE_DEF, 2: LIBRARY_DEF, 4: VERSION_DEF, 5: DEBUG_INFO},
    NODE_DEF: {1: TEXT, 2: TEXT, 3: TEXT, 4: TEXT, 5: ATTR_ENTRY, 6: TWO_TEXTS, 7: FULL_TYPE},
    ATTR_ENTRY: {1: TEXT, 2: ATTR_VALUE},
    ATTR_VALUE: {1: LIST_VALUE, 7: SHAPE_PROTO, 8: TENSOR_PROTO, 9: TEXT, 10: NAME_ATTR_LIST},
    LIST_VALUE: {
        3: VARINTS, 4: FIXED32S, 5: VARINTS, 6: VARINTS, 7: SHAPE_PROTO, 8: TENSOR_PROTO, 9: NAME_ATTR_LIST,
    },
    NAME_ATTR_LIST: {1: TEXT, 2: ATTR_ENTRY},
    SHAPE_PROTO: {2: SHAPE_DIM_PROTO},
    SHAPE_DIM_PROTO: {2: TEXT},
    TENSOR_PROTO: {
        2: SHAPE_PROTO, 5: FIXED32S, 6: FIXED64S, 7: VARINTS, 9: FIXED32S, 10: VARINTS, 11: VARINTS,
        12: FIXED64S, 13: VARINTS, 14: HANDLE_PROTO, 15: VARIANT_PROTO, 16: VARINTS, 17: VARINTS,
    },
    HANDLE_PROTO: {1: TEXT, 2: TEXT, 3: TEXT, 5: TEXT, 6: DTYPE_AND_SHAPE},
    DTYPE_AND_SHAPE: {2: SHAPE_PROTO},
    VARIANT_PROTO: {1: TEXT, 3: TENSOR_PROTO},
    TWO_TEXTS: {1: TEXT, 2: TEXT},
    FULL_TYPE: {2: FULL_TYPE, 3: TEXT},
    VERSION_DEF: {3: VARINTS},
    LIBRARY_DEF: {1: FUNCTION_DEF, 2: TWO_TEXTS, 3: TWO_TEXTS},
    FUNCTION_DEF: {
        1: OP_DEF, 3: NODE_DEF, 4: TWO_TEXTS, 5: ATTR_ENTRY, 6: TWO_TEXTS, 7: ARG_ATTR_ENTRY, 8: NUMBERS_ONLY,
    },
    ARG_ATTR_ENTRY: {2: ARG_ATTRS},
    ARG_ATTRS: {1: ATTR_ENTRY},
    OP_LIST: {1: OP_DEF},
    OP_DEF: {1: TEXT, 2: ARG_DEF, 3: ARG_DEF, 4: ATTR_DEF, 5: TEXT, 6: TEXT, 8: DEPRECATION, 20: TEXT},
    ARG_DEF: {1: TEXT, 2: TEXT, 4: TEXT, 5: TEXT, 6: TEXT, 7: DTYPE_AND_SHAPE, 17: FULL_TYPE},
    ATTR_DEF: {1: TEXT, 2: TEXT, 3: ATTR_VALUE, 4: TEXT, 7: ATTR_VALUE},
    DEPRECATION: {2: TEXT},
    DEBUG_INFO: {2: TRACE_ENTRY, 4: FRAME_ENTRY, 5: NUMBERS_ONLY, 6: TRACE_ENTRY},  # text is any bytes here
    FRAME_ENTRY: {2: NUMBERS_ONLY},
    TRACE_ENTRY: {2: TRACE},
    TRACE: {1: NUMBERS_ONLY, 2: FIXED64S},
}.items():
    for field, layout in fields.items():
        LAYOUTS[<int>message][<int>field] = layout


cdef int damaged(const char* reason) except -1 with gil:
    raise DamagedMessage(reason.decode())


cdef int require_intact(const Reader* r) except -1 nogil:
    if r.damage == INTACT:
        return 0
    if r.damage == CUT_SHORT:
        return damaged("a field runs past the end of its message")
    return damaged("a field is garbled")


cdef inline int validate_text(Span text) except -1 nogil:
    return 0 if is_ascii(text.data, text.size) else validate_unicode(text)


cdef int validate_unicode(Span text) except -1 with gil:
    try:
        (<const char*>text.data)[:text.size].decode()
    except UnicodeDecodeError:
        raise DamagedMessage("it holds text that is not UTF-8") from None
    return 0


cdef int validate(Span bytes, Layout layout, int depth) except -1 nogil:
    if layout == TEXT:
        return validate_text(bytes)
    if layout == FIXED32S or layout == FIXED64S:
        if bytes.size % (4 if layout == FIXED32S else 8):
            damaged("a list of numbers is cut short")
        return 0
    r = read(bytes)
    if layout == VARINTS:
        while r.at != r.end:
            next_varint(&r)
    elif depth > MAX_NESTING:
        damaged("its messages are nested more than 100 deep")
    else:
        while next_field(&r):
            validate_value(&r, layout, depth)
    return require_intact(&r) if r.damage else 0


cdef int require_message(Span message, Layout layout, const char* attr_name) except -1 with gil:
    try:
        return validate(message, layout, 0)
    except ValueError as damage:
        raise ValueError(f"attr {attr_name.decode()} is not a valid message: {damage}") from None


cdef int validate_field(const Reader* r, Layout parent, int depth) except -1 nogil:
    return validate_value(r, parent, depth)


cdef inline int validate_value(const Reader* r, Layout parent, int depth) except -1 nogil:
    if r.tag & 7 == BYTES and r.tag >> 3 < FIELD_LIMIT:
        layout = <Layout>LAYOUTS[<int>parent][r.tag >> 3]
        if layout == TEXT:
            validate_text(r.bytes)
        elif layout != UNCHECKED:
            validate(r.bytes, layout, depth + 1)
    elif r.tag & 7 == GROUP_START and depth + <int>r.number > MAX_NESTING:
        damaged("its messages are nested more than 100 deep")
    return 0
