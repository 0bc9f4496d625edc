"""The data files of a checkpoint, which hold its tensors end to end. Damage raises ValueError."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from graphcore import errors
from graphcore._core.ops.tensor_values import unpack_strings
from graphcore.dtypes import as_dtype, string
from graphcore.files.checkpoints.checksums import masked_crc
from graphcore.files.local_files import translated_error, translated_errors
from graphcore.files.sniffing import failed_download
from graphcore.messages import BundleEntryProto, TensorSliceProto
from graphcore.tensors.layout import Array, array_shape, numpy_dtype

_HEAD_SIZE = 512
_MOST_KEPT_OPEN = 16  # A process may have only so many files open, and a checkpoint may have more shards.
_thread = threading.local()  # Within `keep_shards_open`, `shards` holds each open file and its size.


class Entry(NamedTuple):
    """What the index says of one tensor, or of one piece of a partitioned tensor."""

    dtype: int
    shape: tuple[int, ...]
    shard_id: int
    offset: int
    size: int
    crc32c: int
    slices: Sequence[TensorSliceProto]


def parse_entry(data: bytes) -> Entry:
    proto = BundleEntryProto.FromString(data)
    shape, slices = array_shape(proto.shape), proto.slices or ()
    return Entry(proto.dtype, shape, proto.shard_id, proto.offset, proto.size, proto.crc32c, slices)


@contextmanager
def keep_shards_open() -> Iterator[None]:
    """Speeds up many small reads. The shards that this thread opens stay open until the block ends."""
    outer, _thread.shards = getattr(_thread, "shards", None), {}
    try:
        yield
    finally:
        opened, _thread.shards = _thread.shards, outer
        for stream, _ in opened.values():
            stream.close()


class Shards:
    """Holds no file of its own open, so threads can share it."""

    def __init__(self, prefix: str, count: int) -> None:
        self._prefix = prefix
        self._count = count

    def size(self, shard_id: int) -> int:
        return os.path.getsize(self._path(shard_id))

    def read(self, entry: Entry, room: memoryview | None = None) -> Array:
        """Numbers are read straight into `room`, if it is given. It has the entry's size."""
        dtype, count = as_dtype(entry.dtype).base_dtype, math.prod(entry.shape)
        if dtype is not string and entry.size != count * dtype.size:
            raise ValueError(f"The index gives {entry.size} bytes to {count} elements of {dtype.name}.")
        try:
            data = self._read_bytes(entry, room)
            if dtype is string:
                return self._decode_strings(data, count, entry).reshape(entry.shape)
            self._verify(entry, data)
        except ValueError:
            self.require_downloaded(entry.shard_id)
            raise
        return data.view(numpy_dtype(dtype)).reshape(entry.shape)

    def require_downloaded(self, shard_id: int) -> None:
        """Names the cause if a shard that seems damaged is a Git LFS pointer or a web page."""
        path = self._path(shard_id)
        with translated_errors(path), open(path, "rb") as stream:
            if description := failed_download(stream.read(_HEAD_SIZE)):
                raise ValueError(f"The shard {path} is {description}.")

    def _path(self, shard_id: int) -> str:
        if not 0 <= shard_id < self._count:
            raise ValueError(f"The index points to shard {shard_id}, but counts only {self._count}.")
        path = f"{self._prefix}.data-{shard_id:05}-of-{self._count:05}"
        if not os.path.isfile(path):
            raise errors.NotFoundError(None, None, f"The checkpoint's shard {path} is missing.")
        return path

    def _read_bytes(self, entry: Entry, room: memoryview | None) -> Array:
        kept, key = getattr(_thread, "shards", None), (self, entry.shard_id)
        if kept is None or (key not in kept and len(kept) == _MOST_KEPT_OPEN):
            with keep_shards_open():
                return self._read_bytes(entry, room)
        try:
            if key not in kept:
                stream = open(self._path(entry.shard_id), "rb")  # noqa: SIM115
                kept[key] = stream, os.fstat(stream.fileno()).st_size
            (stream, size), end = kept[key], entry.offset + entry.size
            if not 0 <= entry.offset <= end <= size:
                lacking = f"it lacks bytes {entry.offset} to {end}"
                raise ValueError(f"The shard {stream.name} is cut short: {lacking}.")
            data = np.empty(entry.size, np.uint8) if room is None else np.frombuffer(room, np.uint8)
            stream.seek(entry.offset)
            stream.readinto(data.data)  # A short read fails the checksum.
            return data
        except OSError as error:
            raise translated_error(error, self._path(entry.shard_id)) from None

    def _decode_strings(self, data: Array, count: int, entry: Entry) -> Array:
        try:
            # A checksum of the lengths alone lies between them and the strings; the entry's covers it too.
            strings, lengths_end = unpack_strings(data.data, count, 4)
        except ValueError as error:
            raise ValueError(f"The shard {self._path(entry.shard_id)} is damaged. {error}") from None
        # The checksum takes each length as four bytes, or as eight if it needs them.
        halves = np.fromiter(map(len, strings), "<u8", count).view("<u4").reshape(-1, 2)
        self._verify(entry, halves[(halves != 0) | [True, False]].tobytes(), data[lengths_end:])
        return np.array(strings, object)

    def _verify(self, entry: Entry, *parts: bytes | Array) -> None:
        if masked_crc(*parts) != entry.crc32c:
            raise ValueError(f"The shard {self._path(entry.shard_id)} is damaged: a checksum does not match.")
