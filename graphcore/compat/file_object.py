"""`GFile`, for local files."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Self

from graphcore import errors
from graphcore.compat.strings import as_bytes
from graphcore.local_files import AnyPath, local_path, translated_errors

_MODES = ("r", "w", "a", "r+", "w+", "a+")


class GFile:
    """A file that opens on first use. It reads UTF-8 text, or bytes if `mode` has a "b", and writes either.

    Sizes and positions count bytes in both cases.
    """

    _stream: IO[bytes] | None = None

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
        if self._access == "r":
            raise self._not_open_for("writing")
        with self._opened() as stream:
            stream.write(as_bytes(file_content))

    def seek(self, offset: int | None = None, whence: int = os.SEEK_SET, position: int | None = None) -> None:
        """Moves to `offset`, which is also accepted under the name `position`."""
        if (offset is None) == (position is None):
            raise TypeError("seek takes exactly one of offset and position.")
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.InvalidArgumentError(None, None, f"whence must be 0, 1 or 2, not {whence}.")
        with self._reading() as stream:
            stream.seek(offset or position or 0, whence)

    def tell(self) -> int:
        with self._opened() as stream:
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
        if self._stream is not None:
            with translated_errors(self.name):
                self._stream.flush()

    def close(self) -> None:
        # A file opened for writing must exist afterwards, even if nothing was written.
        if self._stream is not None or (not self.closed and self._access[0] != "r"):
            with self._opened() as stream:
                self._stream = None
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
        if self._stream is not None:
            self._stream.close()

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        if self.closed:
            raise errors.FailedPreconditionError(None, None, f"{os.fsdecode(self.name)} has been closed.")
        with translated_errors(self.name):
            if self._stream is None:
                self._stream = open(local_path(self.name), self._access + "b")  # noqa: SIM115
            yield self._stream

    @contextmanager
    def _reading(self) -> Iterator[IO[bytes]]:
        if self._access in ("w", "a"):
            raise self._not_open_for("reading")
        with self._opened() as stream:
            yield stream

    def _not_open_for(self, purpose: str) -> errors.OpError:
        message = f"{os.fsdecode(self.name)} has mode {self.mode!r}, which is not for {purpose}."
        return errors.PermissionDeniedError(None, None, message)
