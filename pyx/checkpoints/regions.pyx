"""Rectangular parts of a tensor: as a restore op spells them, and as an index stores them.

A region is a tuple with a range of indices for each axis. An extent is an axis's start and length.
"""

from libc.stdint cimport uint8_t, uint64_t

from graphcore._core.base.span cimport bytes_of, bytes_span, span
from graphcore._core.wire.reader cimport VARINT, holds, next_bytes, next_field, read
from graphcore._core.wire.validation cimport require_intact

import re


cdef enum:
    SLICE_EXTENT = 1  # These three are fields of TensorSliceProto.
    EXTENT_START = 1
    EXTENT_LENGTH = 2
    WHOLE_AXIS = -1  # This is the length of an extent that has none.

cdef object is_spelling = re.compile(r"(?:\d+ )+(?:-|\d+,\d+)(?::(?:-|\d+,\d+))*").fullmatch


def whole(tuple shape not None):
    return tuple([range(size) for size in shape])


def shape_of(tuple region not None):
    return tuple([len(axis) for axis in region])


def index_within(tuple part not None, tuple outer not None):
    """Returns the index that selects `part` from an array that holds `outer`."""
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
    spellings, region = axes.split(":"), []
    require_rank(len(spellings), shape)
    for spelling, size in zip(spellings, shape):
        start, _, length = spelling.partition(",")
        axis = range(int(start), int(start) + int(length)) if length else range(size)
        if axis.stop > size:
            raise outside(axis.start, axis.stop, size)
        region.append(axis)
    return tuple(region)


cdef int read_slice_spec(Span stored, bytes name, tuple shape, Rows[Extent]* extents, Writer key) except -1:
    cdef int64_t size
    first = extents.count
    axes = read(stored)
    while next_bytes(&axes, SLICE_EXTENT):
        extent = Extent(0, WHOLE_AXIS)
        r = read(axes.bytes)
        while next_field(&r):
            if holds(&r, EXTENT_START, VARINT):
                extent.start = <int64_t>r.number
            elif holds(&r, EXTENT_LENGTH, VARINT):
                extent.length = <int64_t>r.number
        require_intact(&r)
        extents.push(extent)
    require_intact(&axes)
    require_rank(extents.count - first, shape)
    write_key(key, bytes_span(name), extents.items + first, len(shape))
    for axis in range(len(shape)):
        added, size = extents.items + first + axis, shape[axis]
        if added.length == WHOLE_AXIS:
            added.length = size - added.start
        if not (0 <= added.start <= size and 0 <= added.length <= size - added.start):
            raise outside(added.start, <object>added.start + added.length, size)
    return 0


cdef int require_rank(int64_t rank, tuple shape) except -1:
    if rank != len(shape):
        raise ValueError(f"A slice has {rank} axes, but the shape is {list(shape)}.")
    return 0


cdef object outside(start, stop, size):
    return ValueError(f"The slice from {start} to {stop} lies outside an axis of size {size}.")


def piece_key(bytes name not None, list extents not None):
    """Returns the index's key for one piece of a partitioned tensor."""
    cdef Rows[Extent] rows
    for start, length in extents:
        rows.push(Extent(start, length))
    key = Writer()
    write_key(key, bytes_span(name), rows.items, rows.count)
    return bytes_of(key.written())


cdef int write_key(Writer key, Span name, const Extent* extents, int rank) except -1:
    """The encoding, TensorFlow's "ordered code", makes keys sort by their name and then by their extents."""
    key.size = 0
    put(key, 0)
    for i in range(name.size):
        put(key, name.data[i])
        if name.data[i] in (0, 255):
            put(key, ~name.data[i])
    put(key, 0)
    put(key, 1)
    if rank:
        put(key, 1)
    put(key, rank)
    for i in range(rank):
        put_sortable(key, extents[i].start)
        put_sortable(key, extents[i].length)
    return 0


cdef inline int put(Writer key, uint8_t byte) except -1:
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
