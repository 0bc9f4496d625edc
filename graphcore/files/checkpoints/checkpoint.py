"""A checkpoint as a mapping from names to arrays."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property

from google.protobuf.message import DecodeError

from graphcore import errors
from graphcore._core.checkpoints import regions
from graphcore._core.checkpoints.entries import Entry
from graphcore._core.checkpoints.pieces import Pieces
from graphcore._core.checkpoints.shards import Shards
from graphcore._core.checkpoints.table import DamagedEntry, Table
from graphcore.dtypes import DType
from graphcore.files.checkpoints.locating import find_prefix
from graphcore.files.checkpoints.table import read_table
from graphcore.files.checkpoints.v1 import Slices, open_v1
from graphcore.files.local_files import AnyPath, translated_errors
from graphcore.files.locating import existing_checkpoint, v1_files
from graphcore.messages import BundleHeaderProto
from graphcore.progress import tracked
from graphcore.tensors.layout import Array

FORMAT_VERSION = 1
_DAMAGE = ValueError, TypeError, DecodeError  # A number that is no dtype raises TypeError.


def read_checkpoint(prefix: AnyPath) -> "Checkpoint":
    """Opens a checkpoint by its prefix, any of its files, or its SavedModel's or training run's folder.

    Here and when a tensor is read, a missing file raises `errors.NotFoundError`, a damaged one
    `errors.DataLossError`, and a variant tensor `errors.UnimplementedError`.
    """
    return Checkpoint(find_prefix(prefix))


class Checkpoint(Mapping[str, Array]):
    """Names to arrays. Each look-up gives a new array, whose checksum has been verified."""

    # A mapping's own equality would read every tensor.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._shards: Shards | Slices
        v1_prefix = None if os.path.exists(f"{prefix}.index") else existing_checkpoint(prefix)
        self._table, self._shards = open_v1(v1_files(v1_prefix)) if v1_prefix else _open_v2(prefix)
        self._pieces: dict[str, Pieces] = {}  # Each is listed on first need.

    def dtype(self, name: str) -> DType:
        """Returns a tensor's dtype without reading it."""
        return self._describe(name, "")[0]

    def shape(self, name: str, shape_and_slices: str = "") -> tuple[int, ...]:
        """Returns the sizes of a tensor, or of a part of it as for `read`, without reading it."""
        shape = self._entry(name).shape
        return regions.shape_of(regions.parse_region(shape_and_slices, shape)) if shape_and_slices else shape

    def _describe(self, name: str, shape_and_slices: str) -> tuple[DType, tuple[int, ...]]:
        """Gives both the dtype and the shape, for which it parses the entry once."""
        entry = self._entry(name)
        shape = self.shape(name, shape_and_slices) if shape_and_slices else entry.shape
        try:
            return entry.dtype(), shape
        except _DAMAGE as error:
            raise self._damaged(name, error) from None

    def shapes(self) -> dict[str, list[int]]:
        """Returns the sizes of every tensor, by its name."""
        try:
            return self._table.shapes()
        except DamagedEntry as error:
            raise self._damaged(*error.args) from None

    def dtypes(self) -> dict[str, DType]:
        """Returns the dtype of every tensor, by its name."""
        try:
            return self._table.dtypes()
        except DamagedEntry as error:
            raise self._damaged(*error.args) from None

    def _listing(self, dtype_names: dict[int, bytes]) -> bytes:
        """Returns a line for each tensor, with its name, dtype and shape."""
        try:
            return self._table.listing(dtype_names)
        except DamagedEntry as error:
            raise self._damaged(*error.args) from None

    def read(self, name: str, shape_and_slices: str = "", _room: memoryview | None = None) -> Array:
        """Reads a tensor, or the part of it that a restore op would spell as, say, "10 4 2,3:-"."""
        try:
            entry = self._table.entry(name)
        except DamagedEntry as error:
            raise self._damaged(*error.args) from None
        if entry.is_opaque:
            message = f"{name!r} in {self.prefix} has dtype {entry.dtype().name}, which has no numpy form."
            raise errors.UnimplementedError(None, None, message)
        wanted = regions.parse_region(shape_and_slices, entry.shape) if shape_and_slices else None
        try:
            if wanted is None and not entry.is_partitioned:
                return self._shards.read(entry, _room)
            if name not in self._pieces:
                self._pieces[name] = Pieces(self._table, name)
            return self._pieces[name].read(self._shards, wanted or regions.whole(entry.shape), _room)
        except _DAMAGE as error:
            raise self._damaged(name, error) from None

    def require_complete(self) -> None:
        """Raises as `read` does if a shard is missing or cut short, but reads no tensor."""
        try:
            for shard, size in self._table.shard_ends().items():
                self._shards.require_size(shard, size)
        except _DAMAGE as error:
            raise errors.DataLossError(None, None, f"Cannot read {self.prefix}. {error}") from None

    def verify(self) -> None:
        """Reads every tensor that has a numpy form, and raises as `read` does for the first bad one."""
        self._shards.drop_windows()
        for name in tracked(self._names, "Verifying the checkpoint"):
            if self.dtype(name).is_numpy_compatible:
                self.read(name)

    def __getitem__(self, name: str) -> Array:
        return self.read(name)

    def __contains__(self, name: object) -> bool:
        return self._table.has_name(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<Checkpoint {self.prefix!r} with {len(self)} tensors>"

    @cached_property
    def _names(self) -> list[str]:
        return self._table.names()

    def _entry(self, name: str) -> Entry:
        try:
            return self._table.entry(name)
        except DamagedEntry as error:
            raise self._damaged(*error.args) from None

    def _damaged(self, name: str, error: Exception) -> errors.DataLossError:
        return errors.DataLossError(None, None, f"Cannot read {name!r} from {self.prefix}. {error}")


def _open_v2(prefix: str) -> tuple[Table, Shards]:
    index = f"{prefix}.index"
    try:
        with translated_errors(index), open(index, "rb", 0) as stream:
            table = read_table(stream.readall())
        if (stored_header := table.value(b"")) is None:
            raise ValueError("It has no header.")
        header = BundleHeaderProto.FromString(bytes(stored_header))
    except _DAMAGE as error:
        raise errors.DataLossError(None, None, f"The index {index} is damaged. {error}") from None
    if header.version.min_consumer > FORMAT_VERSION or FORMAT_VERSION in header.version.bad_consumers:
        raise errors.UnimplementedError(None, None, f"{index} is in a newer format than graphcore reads.")
    return table, Shards(prefix, header.num_shards, header.endianness == BundleHeaderProto.BIG)
