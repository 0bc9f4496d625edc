"""Writing a file or a folder so that a failure leaves the old one whole."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import BinaryIO

from graphcore.files.locating import SAVED_MODEL_NAMES


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Opens a stream whose content replaces the file when the block ends without an error.

    The file keeps its permissions, and a symbolic link its target. A pipe or device is written directly.
    """
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        try:
            with open(path, "wb") as stream:
                yield stream
        except OSError as error:
            if error.errno and error.filename is None:
                error.filename = os.fspath(path)
            raise
        return
    if old and not os.access(path, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    target = os.path.realpath(path)
    temporary = _temporary_in(os.path.dirname(target))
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
    """Makes a folder to fill, whose content appears at `path` when the block ends without an error.

    An empty folder is filled where it is, since it may be a mount point or someone's working directory. A
    folder with anything in it is refused. A failure leaves nothing behind, not even new parent folders.
    """
    target = os.path.realpath(path)
    exists = os.path.isdir(target)
    temporary = _temporary_in(target if exists else os.path.dirname(target))
    new_parents = [parent for parent in PurePath(target).parents if not os.path.exists(parent)]
    moved: list[str] = []
    try:
        os.makedirs(temporary)
        yield temporary
        if exists:
            _move_up(temporary, moved)
        else:
            os.rename(temporary, target)
    except BaseException as error:
        for name in moved:
            with suppress(OSError):
                os.rename(os.path.join(target, name), os.path.join(temporary, name))
        shutil.rmtree(temporary, ignore_errors=True)
        for parent in new_parents:
            with suppress(OSError):
                os.rmdir(parent)
        if isinstance(error, OSError) and error.errno and (shown := _output_name(error, temporary, path)):
            raise OSError(error.errno, error.strerror, shown) from None
        raise


def _move_up(temporary: str, moved: list[str]) -> None:
    """Moves a folder's entries into its otherwise empty parent, and lists them in `moved`."""
    parent = os.path.dirname(temporary)
    if len(os.listdir(parent)) > 1:
        raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
    # A server that watches the folder loads the model once it sees the graph, so that comes last.
    for name in sorted(os.listdir(temporary), key=SAVED_MODEL_NAMES.__contains__):
        moved.append(name)
        os.rename(os.path.join(temporary, name), os.path.join(parent, name))
    os.rmdir(temporary)


def _output_name(error: OSError, temporary: str, path: str) -> str | None:
    """Returns the user's name for what could not be written, or None if the error is about another file."""
    for name in (error.filename2, error.filename):
        if isinstance(name, str) and name.startswith(temporary):
            return path if name == temporary else os.path.join(path, os.path.relpath(name, temporary))
    return path if error.filename is None else None


def _temporary_in(folder: str) -> str:
    return os.path.join(folder, f".graphcore-{os.urandom(8).hex()}.tmp")


def copy_files(files: Mapping[str, str], folder: str) -> None:
    """Copies each path to the name that it is to have within the folder."""
    for name, path in files.items():
        os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        shutil.copyfile(path, os.path.join(folder, name))
