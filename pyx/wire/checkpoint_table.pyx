"""Parses the blocks of a checkpoint's index. Damage raises ValueError."""

from libc.stdint cimport uint64_t

from graphcore._core.base.span cimport after, bytes_of, bytes_span, span
from graphcore._core.wire.reader cimport Reader, next_varint, read


cdef enum:
    # Keys share prefixes, so a small hostile block could spell out gigabytes. Writers start afresh
    # every 16 keys, which keeps a real block below this.
    MAX_KEY_EXPANSION = 32


cdef uint64_t take_varint(Reader* r, bytes data) except? 0xFFFFFFFF:
    start = r.at
    if not next_varint(r):
        raise ValueError(f"The number at byte {start - bytes_span(data).data} has no end.")
    return r.number


def read_varint(bytes data not None, size_t position):
    """Returns the number at `position`, and the position after it."""
    r = read(after(bytes_span(data), min(position, <size_t>len(data))))
    return take_varint(&r, data), r.at - bytes_span(data).data


def block_entries(bytes block not None):
    """Lists the keys and values of an uncompressed block."""
    # A block ends with offsets for binary search and their count, which a full scan does not need.
    size = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if size < 0:
        raise ValueError("A block is too short for its list of offsets.")
    cdef uint64_t left, key_budget = MAX_KEY_EXPANSION * len(block)
    key, entries = b"", []
    r = read(span(bytes_span(block).data, size))
    while r.at != r.end:
        shared = take_varint(&r, block)
        fresh = take_varint(&r, block)
        value = take_varint(&r, block)
        left = r.end - r.at
        if shared > <size_t>len(key) or fresh > left or value > left - fresh or shared + fresh > key_budget:
            raise ValueError("An entry claims more bytes than its block can hold.")
        key_budget -= shared + fresh
        key = key[:shared] + bytes_of(span(r.at, fresh))
        entries.append((key, bytes_of(span(r.at + fresh, value))))
        r.at += fresh + value
    return entries
