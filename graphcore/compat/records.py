"""Uncompressed TFRecord files, which event files are too."""

import os
import weakref
from threading import Lock
from typing import Self

from graphcore import errors
from graphcore.compat.strings import as_bytes
from graphcore.files.atomic import atomic_append
from graphcore.files.local_files import AnyPath, local_path, translated_error, translated_errors
from graphcore.files.records import HEADER_SIZE, framed

__all__ = ["TFRecordWriter", "tf_record_iterator"]

_BUFFER_BYTES = 1 << 18
_CHECKSUM_SIZE = 4


class TFRecordWriter:
    """Writes its records in batches. One that is never closed writes the rest when it is dropped."""

    def __init__(self, path: AnyPath, options: object = None) -> None:
        _require_plain(options)
        self._path, self._is_closed = os.path.abspath(local_path(path)), False
        self._pending, self._lock = bytearray(), Lock()
        with translated_errors(path):
            open(self._path, "wb").close()
        weakref.finalize(self, _write_pending, self._path, self._pending, self._lock)

    def write(self, record: bytes | str) -> None:
        if self._is_closed:
            raise errors.FailedPreconditionError(None, None, f"The writer of {self._path} is closed.")
        self._pending += b"".join(framed(record if type(record) is bytes else as_bytes(record)))
        if len(self._pending) > _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        _write_pending(self._path, self._pending, self._lock)

    def close(self) -> None:
        self._is_closed = True
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _write_pending(path: str, pending: bytearray, lock: Lock) -> None:
    with lock:
        if content := bytes(pending):
            del pending[: len(content)]  # Another thread may have added a record by now.
            try:
                atomic_append(path, content)
            except OSError as error:
                raise translated_error(error, path) from None


class tf_record_iterator:
    """Gives the records of a file. After its end, it goes on with those that have been written since."""

    def __init__(self, path: AnyPath, options: object = None) -> None:
        _require_plain(options)
        with translated_errors(path):
            self._stream = open(local_path(path), "rb")  # noqa: SIM115
        weakref.finalize(self, self._stream.close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        stream = self._stream
        try:
            if not (header := stream.read(HEADER_SIZE)):
                raise StopIteration
            size = int.from_bytes(header[:8], "little")
            if size > _BUFFER_BYTES:  # The length may be false, so the file bounds what is allocated.
                size = min(size, os.fstat(stream.fileno()).st_size)
            found = [header, stream.read(size), stream.read(_CHECKSUM_SIZE)]
            if found == framed(found[1]):
                return found[1]
            stream.seek(-sum(map(len, found)), os.SEEK_CUR)
        except OSError as error:
            raise translated_error(error, stream.name) from None
        raise errors.DataLossError(None, None, f"A record of {stream.name} is damaged or cut short.")


def _require_plain(options: object) -> None:
    if options:
        raise NotImplementedError("graphcore handles only uncompressed record files.")
