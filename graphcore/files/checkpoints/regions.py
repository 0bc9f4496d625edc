"""Rectangular parts of a tensor: as a restore op spells them, and as an index stores them."""

import re
from typing import TypeAlias

from graphcore.messages import TensorSliceProto

Region: TypeAlias = tuple[range, ...]  # the indices along each axis

PIECE_KEY_PREFIX = b"\0"
_WHOLE_AXIS = -1


def whole(shape: tuple[int, ...]) -> Region:
    return tuple(range(size) for size in shape)


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(len(axis) for axis in region)


def overlap(first: Region, second: Region) -> Region:
    return tuple(
        range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True)
    )


def index_within(part: Region, outer: Region) -> tuple[slice, ...]:
    """What selects `part` from an array that holds `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(part, outer, strict=True))


def parse_region(shape_and_slices: str, shape: tuple[int, ...]) -> Region:
    """Reads a spelling such as "10 4 2,3:-": the full shape, then "start,length" or "-" for each axis."""
    if not shape_and_slices:
        return whole(shape)
    if not re.fullmatch(r"(\d+ )+(-|\d+,\d+)(:(-|\d+,\d+))*", shape_and_slices):
        raise ValueError(f"{shape_and_slices!r} is not a shape and a slice, such as '10 4 2,3:-'.")
    *sizes, axes = shape_and_slices.split(" ")
    if tuple(map(int, sizes)) != shape:
        raise ValueError(f"The slice {shape_and_slices!r} is not of the stored shape, {list(shape)}.")
    pairs = [axis.split(",") for axis in axes.split(":")]
    extents = [(0, _WHOLE_AXIS) if pair == ["-"] else (int(pair[0]), int(pair[1])) for pair in pairs]
    return _region(extents, shape)


def stored_region(piece: TensorSliceProto, shape: tuple[int, ...]) -> Region:
    return _region(_extents(piece), shape)


def piece_key(name: bytes, piece: TensorSliceProto) -> bytes:
    """The index's key for one piece of a partitioned tensor, in an encoding that sorts as its parts do."""
    escaped_name = re.sub(rb"[\x00\xff]", lambda found: found[0] + bytes([found[0][0] ^ 0xFF]), name)
    rank = len(piece.extent)
    encoded_rank = bytes([1, rank]) if rank else b"\0"
    numbers = b"".join(_sortable(number) for extent in _extents(piece) for number in extent)
    return PIECE_KEY_PREFIX + escaped_name + b"\0\1" + encoded_rank + numbers


def _sortable(number: int) -> bytes:
    """Big-endian two's complement in n bytes, with the top n bits flipped."""
    size = max(number, ~number).bit_length() // 7 + 1
    return ((number % (1 << 8 * size)) ^ (((1 << size) - 1) << 7 * size)).to_bytes(size, "big")


def _extents(piece: TensorSliceProto) -> list[tuple[int, int]]:
    return [(axis.start, axis.length if axis.HasField("length") else _WHOLE_AXIS) for axis in piece.extent]


def _region(extents: list[tuple[int, int]], shape: tuple[int, ...]) -> Region:
    if len(extents) != len(shape):
        raise ValueError(f"A slice has {len(extents)} axes, but the shape is {list(shape)}.")
    region = []
    for (start, length), size in zip(extents, shape, strict=True):
        stop = size if length == _WHOLE_AXIS else start + length
        if not 0 <= start <= stop <= size:
            raise ValueError(f"The slice from {start} to {stop} lies outside an axis of size {size}.")
        region.append(range(start, stop))
    return tuple(region)
