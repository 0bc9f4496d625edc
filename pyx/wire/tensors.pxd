"""Reads the values that a TensorProto stores. If it lists too few for its shape, the last one repeats."""

from libc.stdint cimport uint64_t

from graphcore._core.base.span cimport Span, after, span
from graphcore._core.wire.fields cimport TENSOR_CONTENT
from graphcore._core.wire.reader cimport Repeated, bytes_field, next_bytes, next_number, repeated


cdef struct Encoding:
    int width  # The bytes of each number in `tensor_content`. A complex element is two numbers.
    int field  # The field that lists the values if there is no content, and its wire type.
    int wire_type


cdef struct Stored:  # A cursor over the stored values.
    Span content  # The part of `tensor_content` that is still unread.
    Repeated listed
    int width
    uint64_t bits  # The number last read. One from a list may be wider than its dtype.
    Span text  # The string last read.


cdef inline Stored stored_values(Span tensor, Encoding encoding) noexcept nogil:
    cdef Span content = bytes_field(tensor, TENSOR_CONTENT), nothing = span(tensor.data, 0)
    cdef Repeated listed = repeated(nothing if content.size else tensor, encoding.field, encoding.wire_type)
    return Stored(content, listed, encoding.width, 0, nothing)


cdef inline bint next_bits(Stored* stored) noexcept nogil:
    """Reads the next number, from the content or the list. At the end it leaves `bits` as it is."""
    cdef int i
    if 0 < stored.width <= stored.content.size:
        stored.bits = 0
        for i in range(stored.width):
            stored.bits |= <uint64_t>stored.content.data[i] << 8 * i
        stored.content = after(stored.content, stored.width)
    elif next_number(&stored.listed):
        stored.bits = stored.listed.number
    else:
        return False
    return True


cdef inline bint next_text(Stored* stored) noexcept nogil:
    """Reads the next listed string. At the end it leaves `text` as it is."""
    if not next_bytes(&stored.listed.fields, stored.listed.field):
        return False
    stored.text = stored.listed.fields.bytes
    return True
