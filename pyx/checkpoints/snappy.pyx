"""Snappy decompression, which some builds of TensorFlow apply to the blocks of an index.

Three bytes yield at most 64, so the output is bounded by the input whatever size it claims.
"""

from libc.stdint cimport int64_t

from graphcore._core.base.span cimport Span, bytes_of, span
from graphcore._core.tensors.arrays cimport memory_of
from graphcore._core.wire.reader cimport Reader, next_varint, read
from graphcore._core.wire.writer cimport Writer


cdef enum:  # The two lowest bits of an element's first byte give its kind.
    LITERAL = 0
    NEAR_COPY = 1
    FAR_COPY = 3

cdef enum:
    LONGEST_INLINE_LITERAL = 60


def decompress(block):
    cdef Writer out = Writer()
    r = read(memory_of(block))
    if not next_varint(&r):
        raise ValueError("A compressed block is cut short.")
    claimed_size = r.number
    while r.at != r.end:
        tag = take_number(&r, 1)
        kind, upper_bits = tag & 3, tag >> 2
        length = upper_bits + 1
        if kind == LITERAL:
            if length > LONGEST_INLINE_LITERAL:
                length = take_number(&r, length - LONGEST_INLINE_LITERAL) + 1
            out.raw(take(&r, length))
        elif kind == NEAR_COPY:
            repeat(out, upper_bits // 8 * 256 + take_number(&r, 1), upper_bits % 8 + 4)
        else:
            repeat(out, take_number(&r, 4 if kind == FAR_COPY else 2), length)
    if <size_t>out.size != claimed_size:
        raise ValueError(f"A compressed block claims {claimed_size} bytes, but holds {out.size}.")
    return bytes_of(out.written())


cdef Span take(Reader* r, int64_t size) except *:
    if size > r.end - r.at:
        raise ValueError("A compressed block is cut short.")
    r.at += size
    return span(r.at - size, size)


cdef int64_t take_number(Reader* r, int64_t size) except -1:
    cdef int64_t number = 0
    little_endian = take(r, size)
    for i in range(size):
        number |= <int64_t>little_endian.data[i] << 8 * i
    return number


cdef int repeat(Writer out, int64_t distance, int64_t length) except -1:
    """Goes byte by byte, because a copy longer than its distance runs on into what it has just written."""
    if not 0 < distance <= out.size:
        raise ValueError("A compressed block refers to bytes outside itself.")
    if length > out.capacity - out.size:
        out.grow(length)
    for i in range(out.size, out.size + length):
        out.data[i] = out.data[i - distance]
    out.size += length
    return 0
