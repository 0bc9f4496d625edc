"""`GFile`, for local files."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Self

from graphcore import errors
from graphcore.compat.strings import as_bytes
from graphcore.files.local_files import AnyPath, local_path, translated_errors

_MODES = ("r", "w", "a", "r+", "w+", "a+")
_WRITE_ONLY = ("w", "a")


class GFile:
    """A file that opens on first use. It reads UTF-8 text, or bytes if `mode` has a "b", and writes either.

    As in TensorFlow, reading and writing are separate. Reading starts at the beginning, and `seek` moves only
    that position. The first write empties the file, unless `mode` has an "a", and every write goes to the
    end. A closed file opens again when it is used. Sizes and positions count bytes.
    """

    _reader: IO[bytes] | None = None
    _writer: IO[bytes] | None = None

    def __init__(self, name: AnyPath, mode: str = "r") -> None:
        self._access = mode.replace("b", "")
        if self._access not in _MODES:
            message = f"The mode {mode!r} is none of {', '.join(_MODES)}, with or without a b."
            raise errors.InvalidArgumentError(None, None, message)
        self.name = name
        self.mode = mode
        self.closed = False

    def read(self, n: int = -1) -> Any:
        with self._reading() as stream:
            if n < -1:
                raise errors.InvalidArgumentError(None, None, f"Cannot read {n} bytes.")
            data = stream.read(n)
        return data if "b" in self.mode else data.decode()

    def readline(self) -> Any:
        """The next line with its newline, or nothing at the end. Text loses its carriage returns."""
        with self._reading() as stream:
            line = stream.readline()
        return line if "b" in self.mode else line.decode().replace("\r", "")

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: bytes | bytearray | str) -> None:
        content = as_bytes(file_content)  # before the file is emptied, since it may raise
        with self._writing() as stream:
            stream.write(content)

    def seek(self, offset: int | None = None, whence: int = os.SEEK_SET, position: int | None = None) -> None:
        """Moves to `offset`, which is also accepted under the name `position`."""
        if (offset is None) == (position is None):
            raise TypeError("seek takes exactly one of offset and position.")
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.InvalidArgumentError(None, None, f"whence must be 0, 1 or 2, not {whence}.")
        with self._reading() as stream:
            here, size = stream.tell(), self.size()
        target = (offset or position or 0) + (0, here, size)[whence]
        if target < 0:
            raise errors.InvalidArgumentError(None, None, f"Cannot seek to {target}, before the start.")
        if self._writer is not None:
            self._close_reader()  # it may hold what the file had before
        with self._reading() as stream:
            stream.seek(min(target, size))
        if target > size:
            raise errors.OutOfRangeError(None, None, f"Cannot seek to {target} in a file of {size} bytes.")

    def tell(self) -> int:
        """The position of reading, or of writing if the mode is only for that."""
        with self._writing() if self._access in _WRITE_ONLY else self._reading() as stream:
            return stream.tell()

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
            with translated_errors(self.name):
                self._writer.flush()

    def close(self) -> None:
        self._close_reader()
        # A file opened for writing must exist afterwards, even if nothing was written.
        if self._writer is not None or (not self.closed and self._access[0] != "r"):
            with self._writing() as stream:
                self._writer = None
                stream.close()
        self.closed = True

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def __iter__(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        # GFile(path).read() is the usual idiom, so an unclosed file deserves no warning.
        for stream in (self._reader, self._writer):
            if stream is not None:
                stream.close()

    @contextmanager
    def _reading(self) -> Iterator[IO[bytes]]:
        if self._access in _WRITE_ONLY:
            raise self._not_open_for("reading")
        self.flush()
        with translated_errors(self.name):
            if self._reader is None:
                self._reader = open(local_path(self.name), "rb")  # noqa: SIM115
            yield self._reader

    @contextmanager
    def _writing(self) -> Iterator[IO[bytes]]:
        if self._access == "r":
            raise self._not_open_for("writing")
        with translated_errors(self.name):
            if self._writer is None:
                appends = self._access[0] == "a"
                if not appends:
                    self._keep_unread_content()
                self._writer = open(local_path(self.name), "ab" if appends else "wb")  # noqa: SIM115
            yield self._writer

    def _keep_unread_content(self) -> None:
        """Lets a loop that rewrites the file line by line read on after the file is emptied."""
        if self._reader is None:
            return
        position = self._reader.tell()
        self._reader.seek(0)
        content = self._reader.read() if position else b""
        self._close_reader()
        if position:
            self._reader = io.BytesIO(content)
            self._reader.seek(position)

    def _close_reader(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None

    def _not_open_for(self, purpose: str) -> errors.OpError:
        message = f"{os.fsdecode(self.name)} has mode {self.mode!r}, which is not for {purpose}."
        return errors.PermissionDeniedError(None, None, message)
