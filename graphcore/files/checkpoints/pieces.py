"""Finds the stored pieces of a partitioned tensor. Damage raises ValueError or DecodeError."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import TypeAlias

from graphcore._core.checkpoints import regions
from graphcore._core.checkpoints.entries import Entry
from graphcore._core.checkpoints.table import Table
from graphcore.messages import BundleEntryProto

Region: TypeAlias = tuple[range, ...]  # The indices along each axis.


class Pieces:
    """The pieces are sorted along the axis that is cut most often, so a look-up does not visit them all."""

    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name
        key, shape = name.encode(errors="surrogateescape"), table.entry(name).shape
        slices = BundleEntryProto.FromString(table.value(key) or b"").slices
        extents = [regions.stored_extents(piece) for piece in slices]
        self._regions = [regions.region_of(piece, shape) for piece in extents]
        self._keys = [regions.piece_key(key, piece) for piece in extents]
        axes = list(zip(*self._regions, strict=True)) or [(range(1),) * len(slices)]
        self._axis = max(range(len(axes)), key=lambda axis: len(set(axes[axis])))
        spans = axes[self._axis]
        self._order = sorted(range(len(spans)), key=lambda piece: spans[piece].start)
        self._starts = [spans[piece].start for piece in self._order]
        self._furthest_stops = list(accumulate((spans[piece].stop for piece in self._order), max))

    def overlapping(self, wanted: Region) -> dict[Region, Entry]:
        span = wanted[self._axis] if wanted else range(1)
        first, end = bisect_right(self._furthest_stops, span.start), bisect_left(self._starts, span.stop)
        dtype, pieces = self._table.entry(self._name).dtype_number, {}
        for number in sorted(self._order[first:end]):
            region = self._regions[number]
            if not all(regions.overlap(region, wanted)):
                continue
            if (piece := self._table.piece(self._keys[number])) is None:
                raise ValueError("The index lists a piece that it has no entry for.")
            if piece.dtype_number != dtype or piece.shape != regions.shape_of(region):
                raise ValueError("A piece's dtype or shape does not suit the whole.")
            pieces[region] = piece
        return pieces
