"""A checkpoint as a mapping from names to arrays."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from graphcore import errors
from graphcore.dtypes import DType, as_dtype
from graphcore.files.checkpoints import regions
from graphcore.files.checkpoints.locating import find_prefix
from graphcore.files.checkpoints.regions import Region
from graphcore.files.checkpoints.shards import Entry, Shards, keep_shards_open, parse_entry
from graphcore.files.checkpoints.table import read_table
from graphcore.files.local_files import AnyPath, translated_errors
from graphcore.messages import BundleHeaderProto
from graphcore.tensors.layout import Array, numpy_dtype

FORMAT_VERSION = 1
_DAMAGE = ValueError, TypeError, DecodeError  # A number that is no dtype raises TypeError.


def read_checkpoint(prefix: AnyPath) -> "Checkpoint":
    """Opens a checkpoint by its prefix, any of its files, or its SavedModel's or training run's folder.

    Here and when a tensor is read, a missing file raises `errors.NotFoundError`, a damaged one
    `errors.DataLossError`, and a V1 checkpoint or a variant tensor `errors.UnimplementedError`.
    """
    return Checkpoint(find_prefix(prefix))


class Checkpoint(Mapping[str, Array]):
    """Names to arrays. Only the index is kept: each look-up reads and verifies a new array."""

    # A mapping's own equality would read every tensor.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        index = Path(f"{prefix}.index")
        try:
            with translated_errors(index):
                self._table = read_table(index.read_bytes())
            if b"" not in self._table:
                raise ValueError("It has no header.")
            header = BundleHeaderProto.FromString(self._table.pop(b""))
        except _DAMAGE as error:
            raise errors.DataLossError(None, None, f"The index {index} is damaged. {error}") from None
        _check_header(header, index)
        self._shards = Shards(prefix, header.num_shards)
        self._keys = {
            key.decode(errors="surrogateescape"): key
            for key in self._table
            if not key.startswith(regions.PIECE_KEY_PREFIX)
        }
        self._entries: dict[str, Entry] = {}  # Each is parsed on first need.

    def dtype(self, name: str) -> DType:
        try:
            return as_dtype(self._entry(name).dtype).base_dtype
        except _DAMAGE as error:
            raise self._damaged(name, error) from None

    def shape(self, name: str, shape_and_slices: str = "") -> tuple[int, ...]:
        shape = self._entry(name).shape
        return regions.shape_of(regions.parse_region(shape_and_slices, shape)) if shape_and_slices else shape

    def read(self, name: str, shape_and_slices: str = "") -> Array:
        """Reads a tensor, or the part of it that a restore op would spell as, say, "10 4 2,3:-"."""
        entry, dtype = self._entry(name), self.dtype(name)
        if not dtype.is_numpy_compatible:
            message = f"{name!r} in {self.prefix} has dtype {dtype.name}, which has no numpy form."
            raise errors.UnimplementedError(None, None, message)
        return self._read(name, entry, shape_and_slices, None)

    def read_into(self, room: memoryview, name: str, shape_and_slices: str = "") -> None:
        """Reads numbers into `room`, which has just their size. What is stored in one run is not copied."""
        size = self.dtype(name).size
        if not size or room.nbytes != math.prod(self.shape(name, shape_and_slices)) * size:
            raise ValueError(f"{name!r} does not hold {room.nbytes} bytes of numbers.")
        self._read(name, self._entry(name), shape_and_slices, room)

    def verify(self) -> None:
        """Reads every tensor that has a numpy form, and raises as `read` does for the first bad one."""
        with keep_shards_open():
            for name in self:
                if self.dtype(name).is_numpy_compatible:
                    self.read(name)

    def __getitem__(self, name: str) -> Array:
        return self.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<Checkpoint {self.prefix!r} with {len(self)} tensors>"

    def _entry(self, name: str) -> Entry:
        if name not in self._entries:
            try:
                self._entries[name] = parse_entry(self._table[self._keys[name]])
            except _DAMAGE as error:
                raise self._damaged(name, error) from None
        return self._entries[name]

    def _damaged(self, name: str, error: Exception) -> errors.DataLossError:
        return errors.DataLossError(None, None, f"Cannot read {name!r} from {self.prefix}. {error}")

    def _read(self, name: str, entry: Entry, shape_and_slices: str, room: memoryview | None) -> Array:
        wanted = regions.parse_region(shape_and_slices, entry.shape) if shape_and_slices else None
        try:
            if wanted is None and not entry.slices:
                return self._shards.read(entry, room)
            wanted = wanted or regions.whole(entry.shape)
            runs = self._pieces(name, entry, wanted) if entry.slices else {regions.whole(entry.shape): entry}
            if wanted in runs and (room is not None or not entry.slices):
                return self._shards.read(runs[wanted], room)
            array = self._assemble(runs, wanted, self.dtype(name))
        except _DAMAGE as error:
            raise self._damaged(name, error) from None
        if room is not None:
            room[:] = array.reshape(-1).view(np.uint8).data
        return array

    def _pieces(self, name: str, entry: Entry, wanted: Region) -> dict[Region, Entry]:
        """Finds the stored pieces of a partitioned tensor that overlap `wanted`."""
        pieces = {}
        for stored_slice in entry.slices:
            region = regions.stored_region(stored_slice, entry.shape)
            if not all(regions.overlap(region, wanted)):
                continue
            key = regions.piece_key(self._keys[name], stored_slice)
            if key not in self._table:
                raise ValueError("The index lists a piece that it has no entry for.")
            piece = pieces[region] = parse_entry(self._table[key])
            if piece.dtype != entry.dtype or piece.shape != regions.shape_of(region):
                raise ValueError("A piece's dtype or shape does not suit the whole.")
        return pieces

    def _assemble(self, pieces: dict[Region, Entry], wanted: Region, dtype: DType) -> Array:
        # Claimed sizes are held against the real files before anything is allocated.
        available = sum(map(self._shards.size, {piece.shard_id for piece in pieces.values()}))
        stored_count = sum(math.prod(regions.shape_of(region)) for region in pieces)
        claimed = max(sum(abs(piece.size) for piece in pieces.values()), stored_count * max(dtype.size, 1))
        if claimed > available:
            for piece in pieces.values():
                self._shards.require_downloaded(piece.shard_id)
            raise ValueError(f"A shard is cut short: the pieces need {claimed} bytes, and have {available}.")
        shape = regions.shape_of(wanted)
        gap = ValueError("The stored pieces do not cover all that was asked for.")
        if stored_count < math.prod(shape):
            raise gap
        array = np.empty(shape, numpy_dtype(dtype))
        is_filled = np.zeros(shape, bool)
        for region, piece in pieces.items():
            shared = regions.overlap(region, wanted)
            target = regions.index_within(shared, wanted)
            array[target] = self._shards.read(piece)[regions.index_within(shared, region)]
            is_filled[target] = True
        if not is_filled.all():
            raise gap
        return array


def _check_header(header: BundleHeaderProto, index: Path) -> None:
    if header.endianness != BundleHeaderProto.LITTLE:
        raise errors.UnimplementedError(None, None, f"{index} is big-endian, which graphcore does not read.")
    if header.version.min_consumer > FORMAT_VERSION or FORMAT_VERSION in header.version.bad_consumers:
        raise errors.UnimplementedError(None, None, f"{index} is in a newer format than graphcore reads.")
