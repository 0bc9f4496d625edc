"""A checkpoint as a mapping from names to arrays."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from graphcore import errors
from graphcore.dtypes import DType, as_dtype
from graphcore.files.checkpoints import regions
from graphcore.files.checkpoints.locating import find_prefix
from graphcore.files.checkpoints.regions import Region
from graphcore.files.checkpoints.shards import Shards
from graphcore.files.checkpoints.table import read_table
from graphcore.files.local_files import AnyPath, translated_errors
from graphcore.messages import BundleEntryProto, BundleHeaderProto
from graphcore.tensors.layout import Array, array_shape, numpy_dtype

FORMAT_VERSION = 1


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
        with translated_errors(index), _reporting_damage(f"The index {index} is damaged"):
            self._table = read_table(index.read_bytes())
            if b"" not in self._table:
                raise ValueError("It has no header.")
            header = BundleHeaderProto.FromString(self._table.pop(b""))
        _check_header(header, index)
        self._shards = Shards(prefix, header.num_shards)
        self._keys = {
            key.decode(errors="surrogateescape"): key
            for key in self._table
            if not key.startswith(regions.PIECE_KEY_PREFIX)
        }

    def dtype(self, name: str) -> DType:
        with self._reporting_damage_to(name):
            return as_dtype(self._entry(name).dtype).base_dtype

    def shape(self, name: str, shape_and_slices: str = "") -> tuple[int, ...]:
        with self._reporting_damage_to(name):
            shape = array_shape(self._entry(name).shape)
        return regions.shape_of(regions.parse_region(shape_and_slices, shape))

    def read(self, name: str, shape_and_slices: str = "") -> Array:
        """A tensor, or the part of it that a restore op would spell as, say, "10 4 2,3:-"."""
        dtype, shape = self.dtype(name), self.shape(name)
        if not dtype.is_numpy_compatible:
            message = f"{name!r} in {self.prefix} has dtype {dtype.name}, which has no numpy form."
            raise errors.UnimplementedError(None, None, message)
        wanted = regions.parse_region(shape_and_slices, shape)
        with self._reporting_damage_to(name):
            entry = self._entry(name)
            if entry.slices:
                return self._assemble(self._pieces(name, entry, wanted), wanted, dtype)
            array = self._shards.read(entry)
        if regions.shape_of(wanted) == shape:
            return array
        return array[regions.index_within(wanted, regions.whole(shape))].copy()

    def read_into(self, room: memoryview, name: str, shape_and_slices: str = "") -> None:
        """Like `read`, for numbers, into bytes of just their size. One stored run is not copied."""
        shape, dtype = self.shape(name), self.dtype(name)
        wanted = regions.parse_region(shape_and_slices, shape)
        if not dtype.size or room.nbytes != math.prod(regions.shape_of(wanted)) * dtype.size:
            raise ValueError(f"{name!r} does not hold {room.nbytes} bytes of numbers.")
        with self._reporting_damage_to(name):
            entry = self._entry(name)
            runs = self._pieces(name, entry, wanted) if entry.slices else {regions.whole(shape): entry}
            if wanted in runs:
                self._shards.read(runs[wanted], room)
                return
        room[:] = self.read(name, shape_and_slices).reshape(-1).view(np.uint8).data

    def verify(self) -> None:
        """Reads every tensor that has a numpy form, and raises as `read` does for the first bad one."""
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

    def _entry(self, name: str) -> BundleEntryProto:
        return BundleEntryProto.FromString(self._table[self._keys[name]])

    def _pieces(self, name: str, entry: BundleEntryProto, wanted: Region) -> dict[Region, BundleEntryProto]:
        """The stored pieces of a partitioned tensor that reach into `wanted`."""
        shape = array_shape(entry.shape)
        pieces = {}
        for stored_slice in entry.slices:
            region = regions.stored_region(stored_slice, shape)
            if not all(regions.overlap(region, wanted)):
                continue
            key = regions.piece_key(self._keys[name], stored_slice)
            if key not in self._table:
                raise ValueError("The index lists a piece that it has no entry for.")
            piece = pieces[region] = BundleEntryProto.FromString(self._table[key])
            if piece.dtype != entry.dtype or array_shape(piece.shape) != regions.shape_of(region):
                raise ValueError("A piece's dtype or shape does not suit the whole.")
        return pieces

    def _assemble(self, pieces: dict[Region, BundleEntryProto], wanted: Region, dtype: DType) -> Array:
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

    @contextmanager
    def _reporting_damage_to(self, name: str) -> Iterator[None]:
        with _reporting_damage(f"Cannot read {name!r} from {self.prefix}"):
            yield


@contextmanager
def _reporting_damage(summary: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, DecodeError) as error:  # TypeError: a number that is no dtype
        raise errors.DataLossError(None, None, f"{summary}. {error}") from None


def _check_header(header: BundleHeaderProto, index: Path) -> None:
    if header.endianness != BundleHeaderProto.LITTLE:
        raise errors.UnimplementedError(None, None, f"{index} is big-endian, which graphcore does not read.")
    if header.version.min_consumer > FORMAT_VERSION or FORMAT_VERSION in header.version.bad_consumers:
        raise errors.UnimplementedError(None, None, f"{index} is in a newer format than graphcore reads.")
