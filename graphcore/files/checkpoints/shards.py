"""The data files of a checkpoint, which hold its tensors end to end. Damage raises ValueError."""

import math
import os

import numpy as np

from graphcore import errors
from graphcore.dtypes import as_dtype, string
from graphcore.files.checkpoints.checksums import masked_crc
from graphcore.files.local_files import translated_errors
from graphcore.files.sniffing import failed_download
from graphcore.messages import BundleEntryProto
from graphcore.tensors.layout import Array, array_shape, numpy_dtype
from graphcore.tensors.packed_strings import read_lengths, split_strings

_HEAD_SIZE = 512


class Shards:
    """Opens a shard for each read, so it holds no file open and threads can share it."""

    def __init__(self, prefix: str, count: int) -> None:
        self._prefix = prefix
        self._count = count

    def size(self, shard_id: int) -> int:
        return os.path.getsize(self._path(shard_id))

    def read(self, entry: BundleEntryProto, room: memoryview | None = None) -> Array:
        """Numbers are read straight into `room`, if it is given. It has the entry's size."""
        dtype = as_dtype(entry.dtype).base_dtype
        shape = array_shape(entry.shape)
        count = math.prod(shape)
        if dtype is not string and entry.size != count * dtype.size:
            raise ValueError(f"The index gives {entry.size} bytes to {count} elements of {dtype.name}.")
        try:
            data = self._read_bytes(entry, room)
            if dtype is string:
                return self._decode_strings(data.tobytes(), count, entry).reshape(shape)
            self._verify(entry, data)
        except ValueError:
            self.require_downloaded(entry.shard_id)
            raise
        return data.view(numpy_dtype(dtype)).reshape(shape)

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

    def _read_bytes(self, entry: BundleEntryProto, room: memoryview | None) -> Array:
        path = self._path(entry.shard_id)
        end = entry.offset + entry.size
        with translated_errors(path), open(path, "rb") as stream:
            if not 0 <= entry.offset <= end <= os.fstat(stream.fileno()).st_size:
                raise ValueError(f"The shard {path} is cut short: it lacks bytes {entry.offset} to {end}.")
            data = np.empty(entry.size, np.uint8) if room is None else np.frombuffer(room, np.uint8)
            stream.seek(entry.offset)
            stream.readinto(data.data)  # a short read fails the checksum
            return data

    def _decode_strings(self, data: bytes, count: int, entry: BundleEntryProto) -> Array:
        try:
            lengths, lengths_end = read_lengths(data, count)
            # A checksum of the lengths alone lies between them and the strings; the entry's covers it too.
            strings = split_strings(data, lengths_end + 4, lengths)
        except ValueError as error:
            raise ValueError(f"The shard {self._path(entry.shard_id)} is damaged. {error}") from None
        fixed_width = b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths)
        self._verify(entry, fixed_width, data[lengths_end:])
        return strings

    def _verify(self, entry: BundleEntryProto, *parts: bytes | Array) -> None:
        if masked_crc(*parts) != entry.crc32c:
            raise ValueError(f"The shard {self._path(entry.shard_id)} is damaged: a checksum does not match.")
