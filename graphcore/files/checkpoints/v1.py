"""Reads a V1 checkpoint by giving it an index of the V2 kind, in which each stored slice is a shard.

Each file is a table whose first entry lists its slices, and whose other entries hold their values.
"""

import os
from bisect import bisect_left

import numpy as np

from graphcore import errors
from graphcore._core.checkpoints.entries import Entry
from graphcore._core.checkpoints.table import Table
from graphcore._core.checkpoints.table_writer import table_bytes
from graphcore._core.checkpoints.v1_slices import SliceIndex, read_slice
from graphcore.files.checkpoints.table import block_places, read_block, read_table
from graphcore.files.local_files import translated_errors
from graphcore.tensors.layout import Array

_MOST_BYTES_PER_STORED_BYTE = 8  # A small int64 is stored in one byte.
_LARGE_VALUE = 16 << 20


class _File:
    """Holds no file open, and keeps the block that it read last."""

    def __init__(self, path: str) -> None:
        self.path = path
        if not os.path.exists(path):
            raise errors.NotFoundError(None, None, f"The checkpoint's shard {path} is missing.")
        self._stamp = _stamp(os.stat(path))
        self.size = self._stamp[0]
        self._last_keys, self._places = block_places(self._read, self.size)
        self._latest: tuple[int, Table] | None = None

    def value(self, key: bytes) -> memoryview:
        number = bisect_left(self._last_keys, key)
        value = self._block(number).value(key) if number < len(self._places) else None
        if value is None:
            raise ValueError("It lacks the values of a slice." if key else "It has no list of tensors.")
        # A writer ends a block after a large value, so that block is of no further use.
        if len(value) > _LARGE_VALUE:
            self.forget()
        return value

    def forget(self) -> None:
        self._latest = None

    def _block(self, number: int) -> Table:
        latest = self._latest
        if latest is None or latest[0] != number:
            self._latest = latest = number, Table([read_block(self._read, self.size, *self._places[number])])
        return latest[1]

    def _read(self, offset: int, size: int) -> Array:
        with translated_errors(self.path), open(self.path, "rb") as stream:
            if _stamp(os.fstat(stream.fileno())) != self._stamp:
                raise ValueError("It has changed since it was opened.")
            stream.seek(offset)
            content = np.empty(size, np.uint8)  # A large array fills faster than bytes, from huge pages.
            return content[: stream.readinto(content.data)]


class Slices:
    """It stands in for `Shards`, with a file and a key for each shard. Damage raises ValueError."""

    def __init__(self, files: list[_File], keys: list[bytes]) -> None:
        self._files, self._keys = files, keys

    def read(self, entry: Entry, room: memoryview | None = None) -> Array:
        file = self._files[entry.shard_id]
        try:
            return read_slice(file.value(self._keys[entry.shard_id]), entry, room)
        except ValueError as error:
            raise ValueError(f"The file {file.path} is damaged. {error}") from None

    def size(self, shard_id: int) -> int:
        """Returns a bound on the bytes that a slice has as an array."""
        return self._files[shard_id].size * _MOST_BYTES_PER_STORED_BYTE

    def drop_windows(self) -> None:
        for file in self._files:
            file.forget()

    def require_size(self, shard_id: int, size: int) -> None:
        """A file that is cut short or was never fetched is refused when it is opened."""

    def require_downloaded(self, shard_id: int) -> None:
        """A file that was never fetched is refused when it is opened."""


def open_v1(paths: list[str]) -> tuple[Table, Slices]:
    index = SliceIndex()
    files: list[_File] = []
    for path in paths:
        try:
            file = _File(path)
            index.add_file(file.value(b""), file.size)
        except (ValueError, TypeError) as error:
            raise errors.DataLossError(None, None, f"The V1 checkpoint {path} is damaged. {error}") from None
        file.forget()
        files += [file] * (len(index.keys) - len(files))
    return read_table(table_bytes(index.finish() | {b"": b""})), Slices(files, index.keys)


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
