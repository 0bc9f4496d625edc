"""Writing a file or a folder so that a failure leaves the old one whole."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file when the block ends without an error.

    The file keeps its permissions, and a symbolic link its target. A pipe or device is written directly.
    """
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        with open(path, "wb") as stream:
            yield stream
        return
    if old and not os.access(path, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    target = os.path.realpath(path)
    temporary = _temporary_beside(target)
    try:
        with open(temporary, "xb") as stream:
            if old:
                os.chmod(temporary, stat.S_IMODE(old.st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@contextmanager
def atomic_folder(path: str) -> Iterator[str]:
    """A folder to fill, which takes the name `path` when the block ends without an error.

    An empty folder gives way, and one with anything in it never does.
    """
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    temporary = _temporary_beside(target)
    os.mkdir(temporary)
    try:
        yield temporary
        if os.path.isdir(target):
            shutil.copymode(target, temporary)
            os.rmdir(target)
        os.rename(temporary, target)
    except BaseException:
        shutil.rmtree(temporary, ignore_errors=True)
        raise


def _temporary_beside(target: str) -> str:
    return os.path.join(os.path.dirname(target), f".graphcore-{os.urandom(8).hex()}.tmp")
