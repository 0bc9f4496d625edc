"""Uncompressed TFRecord files, which event files are too."""

import weakref
from io import FileIO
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
    """Writes its records in batches. One that is never closed writes the rest when it is dropped.

    A batch that cannot be written waits for the next try. A `write` that raises has not taken its record.
    """

    def __init__(self, path: AnyPath, options: object = None) -> None:
        _require_plain(options)
        with translated_errors(path):
            self._file = _BatchedFile(local_path(path))
        weakref.finalize(self, self._file.write_pending)

    def write(self, record: bytes | str) -> None:
        file = self._file
        if file.closed:
            raise errors.FailedPreconditionError(None, None, f"The writer of {file.name} is closed.")
        content = b"".join(framed(record if type(record) is bytes else as_bytes(record)))
        if file.pending_bytes > _BUFFER_BYTES:
            file.write_pending()
        file.pending.append(content)
        file.pending_bytes += len(content)

    def flush(self) -> None:
        self._file.write_pending()

    def close(self) -> None:
        """The file is closed even if the last batch cannot be written."""
        try:
            self.flush()
        finally:
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _BatchedFile(FileIO):
    __slots__ = "_lock", "pending", "pending_bytes"

    def __init__(self, path: str) -> None:
        super().__init__(path, "wb")
        self.pending: list[bytes] = []
        self.pending_bytes, self._lock = 0, Lock()

    def write_pending(self) -> None:
        with self._lock:
            if not self.closed and (batch := self.pending.copy()):
                try:
                    atomic_append(self, b"".join(batch))
                except OSError as error:
                    raise translated_error(error, self.name) from None
                del self.pending[: len(batch)]  # Another thread may have added a record by now.
                self.pending_bytes = 0

    def __del__(self) -> None:
        self.close()  # A writer need not be closed, so this spares the user a ResourceWarning.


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
