"""Rectangular parts of a tensor: as a restore op spells them, and as an index stores them.

A region is a tuple with a range of indices for each axis. An extent is an axis's start and length.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from graphcore._core.base.span cimport bytes_of, span
from graphcore._core.wire.writer cimport Writer

import re

cdef object WHOLE_AXIS = -1
cdef object is_spelling = re.compile(r"(?:\d+ )+(?:-|\d+,\d+)(?::(?:-|\d+,\d+))*").fullmatch


cpdef tuple whole(tuple shape):
    return tuple([range(size) for size in shape])


def shape_of(tuple region not None):
    return tuple([len(axis) for axis in region])


def overlap(tuple first not None, tuple second not None):
    return tuple([range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second)])


def index_within(tuple part not None, tuple outer not None):
    """What selects `part` from an array that holds `outer`."""
    return tuple([slice(a.start - outer[i].start, a.stop - outer[i].start) for i, a in enumerate(part)])


def parse_region(shape_and_slices, tuple shape not None):
    """Reads a spelling such as "10 4 2,3:-": the full shape, then "start,length" or "-" for each axis."""
    if not shape_and_slices:
        return whole(shape)
    if not is_spelling(shape_and_slices):
        raise ValueError(f"{shape_and_slices!r} is not a shape and a slice, such as '10 4 2,3:-'.")
    *sizes, axes = shape_and_slices.split(" ")
    if tuple([int(size) for size in sizes]) != shape:
        raise ValueError(f"The slice {shape_and_slices!r} is not of the stored shape, {list(shape)}.")
    extents = []
    for axis in axes.split(":"):
        start, _, length = axis.partition(",")
        extents.append((int(start), int(length)) if length else (0, WHOLE_AXIS))
    return region_of(extents, shape)


def stored_extents(piece):
    """Lists the extents of a TensorSliceProto."""
    return [(axis.start, axis.length if axis.HasField("length") else WHOLE_AXIS) for axis in piece.extent[:]]


cpdef tuple region_of(list extents, tuple shape):
    if len(extents) != len(shape):
        raise ValueError(f"A slice has {len(extents)} axes, but the shape is {list(shape)}.")
    region = []
    for axis, (start, length) in enumerate(extents):
        size = shape[axis]
        stop = size if length == WHOLE_AXIS else start + length
        if not 0 <= start <= stop <= size:
            raise ValueError(f"The slice from {start} to {stop} lies outside an axis of size {size}.")
        region.append(range(start, stop))
    return tuple(region)


def piece_key(bytes name not None, list extents not None):
    """The index's key for one piece of a partitioned tensor, in an encoding that sorts as its parts do."""
    cdef uint8_t letter
    key = Writer()
    put(key, 0)
    for letter in name:
        put(key, letter)
        if letter in (0, 255):
            put(key, ~letter)
    put(key, 0)
    put(key, 1)
    if extents:
        put(key, 1)
    put(key, len(extents))
    for start, length in extents:
        put_sortable(key, start)
        put_sortable(key, length)
    return bytes_of(key.written())


cdef int put(Writer key, uint8_t byte) except -1:
    return key.raw(span(&byte, 1))


cdef int put_sortable(Writer key, int64_t number) except -1:
    """Writes big-endian two's complement in n bytes, with the top n bits flipped."""
    cdef uint64_t magnitude = max(number, ~number)
    cdef int i, size = 1
    while size < 10 and magnitude >> 7 * size - 1:
        size += 1
    for i in range(size):
        flipped = 0xFF00 >> max(0, min(size - 8 * i, 8))
        put(key, <uint8_t>(number >> min(8 * (size - 1 - i), 63) ^ flipped))
    return 0
