"""`GFile`, for local files."""

import io
import os
from typing import Any, Self

from graphcore import errors
from graphcore._core.views.line_reader import LineReader
from graphcore.compat.strings import as_bytes
from graphcore.files.local_files import AnyPath, local_path, translated_error, translated_errors

_MODES = ("r", "w", "a", "r+", "w+", "a+")
_WRITE_ONLY = ("w", "a")


class GFile(LineReader):
    """A file that opens on first use. It reads UTF-8 text, or bytes if `mode` has a "b", and writes either.

    As in TensorFlow, reading and writing are separate. Reading starts at the beginning, and `seek` moves only
    that position. The first write empties the file, unless `mode` has an "a", and every write goes to the
    end. A closed file opens again when it is used. Sizes and positions count bytes.
    """

    _reader: io.BufferedReader | None = None
    _writer: io.BufferedWriter | None = None

    def __init__(self, name: AnyPath, mode: str = "r") -> None:
        self._access = mode.replace("b", "")
        if self._access not in _MODES:
            message = f"The mode {mode!r} is none of {', '.join(_MODES)}, with or without a b."
            raise errors.InvalidArgumentError(None, None, message)
        self.name = name
        self.mode = mode
        self._is_binary = "b" in mode
        self.closed = False

    def read(self, n: int = -1) -> Any:
        stream = self._open_reader()
        if n < -1:
            raise errors.InvalidArgumentError(None, None, f"Cannot read {n} bytes.")
        try:
            data = stream.read(n)
        except OSError as error:
            raise translated_error(error, self.name) from None
        return data if self._is_binary else data.decode()

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: bytes | bytearray | str) -> None:
        content = as_bytes(file_content)  # before the file is emptied, since it may raise
        try:
            (self._writer or self._open_writer()).write(content)
        except OSError as error:
            raise translated_error(error, self.name) from None

    def seek(self, offset: int | None = None, whence: int = os.SEEK_SET, position: int | None = None) -> None:
        """Moves to `offset`, which is also accepted under the name `position`."""
        if (offset is None) == (position is None):
            raise TypeError("seek takes exactly one of offset and position.")
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.InvalidArgumentError(None, None, f"whence must be 0, 1 or 2, not {whence}.")
        with translated_errors(self.name):
            here, size = self._open_reader().tell(), self.size()
        target = (offset or position or 0) + (0, here, size)[whence]
        if target < 0:
            raise errors.InvalidArgumentError(None, None, f"Cannot seek to {target}, before the start.")
        if self._writer is not None:
            self._close_reader()  # it may hold what the file had before
        with translated_errors(self.name):
            self._open_reader().seek(min(target, size))
        if target > size:
            raise errors.OutOfRangeError(None, None, f"Cannot seek to {target} in a file of {size} bytes.")

    def tell(self) -> int:
        """The position of reading, or of writing if the mode is only for that."""
        try:
            if self._access in _WRITE_ONLY:
                return (self._writer or self._open_writer()).tell()
            return (self._reader or self._open_reader()).tell() + self._taken
        except OSError as error:
            raise translated_error(error, self.name) from None

    def size(self) -> int:
        self.flush()
        with translated_errors(self.name):
            return os.path.getsize(local_path(self.name))

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        raise io.UnsupportedOperation("A GFile does not give out its file descriptor.")

    def flush(self) -> None:
        if self._writer is not None:
            try:
                self._writer.flush()
            except OSError as error:
                raise translated_error(error, self.name) from None

    def close(self) -> None:
        self._close_reader()
        # A file opened for writing must exist afterwards, even if nothing was written.
        if self._writer is not None or (not self.closed and self._access[0] != "r"):
            stream, self._writer = self._open_writer(), None
            with translated_errors(self.name):
                stream.close()
        self.closed = True

    def next(self) -> Any:
        return self.__next__()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.name, self.mode), vars(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        # GFile(path).read() is the usual idiom, so an unclosed file deserves no warning.
        for stream in (self._reader, self._writer):
            if stream is not None:
                stream.close()

    def _peek(self) -> bytes:
        try:
            return self._open_reader().peek()
        except OSError as error:
            raise translated_error(error, self.name) from None

    def _open_reader(self) -> io.BufferedReader:
        """Returns the stream, positioned after the lines that have been read."""
        if self._access in _WRITE_ONLY:
            raise self._not_open_for("reading")
        self.flush()
        if self._reader is None:
            with translated_errors(self.name):
                self._reader = io.BufferedReader(io.FileIO(local_path(self.name)))
        self._reader.read(self._drop_peeked())
        return self._reader

    def _open_writer(self) -> io.BufferedWriter:
        if self._access == "r":
            raise self._not_open_for("writing")
        if self._writer is None:
            appends = self._access[0] == "a"
            with translated_errors(self.name):
                if not appends:
                    self._keep_unread_content()
                self._writer = io.BufferedWriter(io.FileIO(local_path(self.name), "a" if appends else "w"))
        return self._writer

    def _keep_unread_content(self) -> None:
        """Lets a loop that rewrites the file line by line read on after the file is emptied."""
        if self._reader is None:
            return
        position = self._open_reader().tell()
        self._reader.seek(0)
        content = self._reader.read() if position else b""
        self._close_reader()
        if position:
            self._reader = io.BufferedReader(io.BytesIO(content))
            self._reader.seek(position)

    def _close_reader(self) -> None:
        if self._reader is not None:
            self._drop_peeked()
            self._reader.close()
            self._reader = None

    def _not_open_for(self, purpose: str) -> errors.OpError:
        message = f"{os.fsdecode(self.name)} has mode {self.mode!r}, which is not for {purpose}."
        return errors.PermissionDeniedError(None, None, message)
