"""Uncompressed TFRecord files, which event files are too."""

import os
import weakref
from threading import Lock
from typing import Self

from graphcore import errors
from graphcore._core.checkpoints.record_reader import RecordReader
from graphcore.compat.strings import as_bytes
from graphcore.files.atomic import atomic_append
from graphcore.files.local_files import AnyPath, local_path, translated_error, translated_errors
from graphcore.files.records import framed

__all__ = ["TFRecordWriter", "tf_record_iterator"]

_BUFFER_BYTES = 1 << 18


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


class tf_record_iterator(RecordReader):
    """Gives the records of a file. After its end, it goes on with those that have been written since."""

    def __init__(self, path: AnyPath, options: object = None) -> None:
        _require_plain(options)
        with translated_errors(path):
            stream = open(local_path(path), "rb", _BUFFER_BYTES)  # noqa: SIM115
        weakref.finalize(self, stream.close)
        super().__init__(stream)


def _require_plain(options: object) -> None:
    if options:
        raise NotImplementedError("graphcore handles only uncompressed record files.")
