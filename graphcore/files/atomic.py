"""Writing a file or a folder so that a failure leaves the old one whole."""

import errno
import os
import shutil
import stat
from _thread import LockType, allocate_lock
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from io import DEFAULT_BUFFER_SIZE, FileIO
from pathlib import PurePath
from typing import BinaryIO

from graphcore.files.locating import SAVED_MODEL_NAMES
from graphcore.files.signals import unwinding_on_stop

# Threads that write one checkpoint take turns. Each process has a lock, since a fork may catch one held.
_replacing: dict[int, LockType] = {}
_PAGE_BYTES = 4096
_COPY_BYTES = 1 << 18


@contextmanager
def atomic_writer(path: str | os.PathLike[str], new_mode: int | None = None) -> Iterator[BinaryIO]:
    """Opens a stream whose content replaces the file when the block ends without an error.

    The file keeps its permissions, and a new one gets `new_mode` if that is given. A symbolic link keeps its
    target. A pipe or device is written directly.
    """
    old, target = _status_and_target(os.fspath(path))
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
    mode = stat.S_IMODE(old.st_mode) if old else new_mode
    temporary = _temporary_in(os.path.dirname(target))
    with unwinding_on_stop():
        try:
            with open(temporary, "xb", DEFAULT_BUFFER_SIZE) as stream:
                if mode is not None and mode != stat.S_IMODE(os.fstat(stream.fileno()).st_mode):
                    os.chmod(temporary, mode)
                yield stream
                if old:  # The old file must not go before the new one would survive a power cut.
                    stream.flush()
                    os.fsync(stream.fileno())
            os.replace(temporary, target)
        except BaseException as error:
            with suppress(OSError):
                os.remove(temporary)
            if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
                raise OSError(error.errno, error.strerror, os.fspath(path)) from None
            raise


def _status_and_target(path: str) -> tuple[os.stat_result | None, str]:
    """Gives the status of the file, if there is one, and an absolute path that is no link."""
    try:
        status = os.lstat(path)
    except OSError:
        status = None
    if status and stat.S_ISLNK(status.st_mode):
        return os.stat(path) if os.path.exists(path) else None, os.path.realpath(path)
    return status, path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def atomic_append(stream: FileIO, content: bytes) -> None:
    """Adds to a file whose position is at its end. A failure takes back what was added."""
    # Catching signals takes longer than one short write, which a signal all but never cuts.
    with unwinding_on_stop() if len(content) > _PAGE_BYTES else nullcontext():
        size = stream.tell()
        try:
            written = stream.write(content)
            while written < len(content):
                written += stream.write(memoryview(content)[written:])
        except BaseException:
            with suppress(OSError):
                stream.truncate(stream.seek(size))
            raise


@contextmanager
def atomic_folder(path: str) -> Iterator[str]:
    """Makes a folder to fill, whose content appears at `path` when the block ends without an error.

    An empty folder is filled where it is, since it may be a mount point or someone's working directory. A
    folder with anything in it is refused. A failure leaves nothing behind, not even new parent folders.
    """
    target = os.path.realpath(path)
    exists = os.path.isdir(target)
    with _scratch_folder(target if exists else os.path.dirname(target), path) as temporary:
        yield temporary
        if not exists:
            os.rename(temporary, target)
        elif len(os.listdir(target)) > 1:
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
        else:
            _rename_all(_moves_up(temporary))


@contextmanager
def atomic_files(folder: str, is_outdated: Callable[[str], bool]) -> Iterator[str]:
    """Makes a folder to fill, whose files all move into `folder` when the block ends without an error.

    They replace those of their names, and the files with outdated names go. A failure changes nothing.
    """
    parent = os.path.abspath(folder)
    with _scratch_folder(parent, folder or os.curdir) as temporary:
        yield temporary
        with _replacing.setdefault(os.getpid(), allocate_lock()):
            _replace_files(temporary, parent, is_outdated)


def _replace_files(temporary: str, parent: str, is_outdated: Callable[[str], bool]) -> None:
    moves, names = _moves_up(temporary), set(os.listdir(temporary))
    old = [os.path.join(parent, name) for name in os.listdir(parent) if name in names or is_outdated(name)]
    for path in old:
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        if os.path.exists(path) and not os.access(path, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    # The old files must not go before the new ones would survive a power cut.
    for new, target in moves if old else ():
        with open(new, "r+b") as stream:
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, new)
    aside = _temporary_in(temporary)
    os.mkdir(aside)
    _rename_all([(path, os.path.join(aside, os.path.basename(path))) for path in old] + moves)


@contextmanager
def _scratch_folder(parent: str, output: str) -> Iterator[str]:
    """Makes a hidden folder for the length of the block. Errors name `output` in its place."""
    temporary = _temporary_in(parent)
    new_parents = [each for each in PurePath(temporary).parents if not os.path.exists(each)]
    with unwinding_on_stop():
        try:
            os.makedirs(temporary)
            yield temporary
            shutil.rmtree(temporary, ignore_errors=True)
        except BaseException as error:  # It may also be Ctrl-C in the line above.
            shutil.rmtree(temporary, ignore_errors=True)
            for each in new_parents:
                with suppress(OSError):
                    os.rmdir(each)
            if isinstance(error, OSError) and error.errno and (own := _output_name(error, temporary, output)):
                raise OSError(error.errno, error.strerror, own) from None
            raise


def _moves_up(folder: str) -> list[tuple[str, str]]:
    """A server that watches a folder loads the model once it sees the graph or index, so those come last."""
    names = sorted(os.listdir(folder), key=lambda name: name in SAVED_MODEL_NAMES or name.endswith(".index"))
    return [(os.path.join(folder, name), os.path.join(os.path.dirname(folder), name)) for name in names]


def _rename_all(moves: list[tuple[str, str]]) -> None:
    """Renames each path to its new name, which is free by then. A failure takes back those before it."""
    try:
        for old, new in moves:
            os.rename(old, new)
    except BaseException:
        for old, new in reversed(moves):
            with suppress(OSError):
                if not os.path.lexists(old):
                    os.rename(new, old)
        raise


def _output_name(error: OSError, temporary: str, path: str) -> str | None:
    """Returns the user's name for what could not be written, or None if the error is about another file."""
    for name in (error.filename2, error.filename):
        if isinstance(name, str) and name.startswith(temporary):
            return path if name == temporary else os.path.join(path, os.path.relpath(name, temporary))
    return path if error.filename is None else None


def _temporary_in(folder: str) -> str:
    return os.path.join(folder, f".graphcore-{os.urandom(8).hex()}.tmp")


def copy_file(source: str, target: str, copies_mode: bool = False) -> None:
    """With `copies_mode`, a target that is new gets the permissions of the source."""
    with open(source, "rb", 0) as old:
        mode = os.fstat(old.fileno()).st_mode & 0o777 if copies_mode else None
        with atomic_writer(target, mode) as new:
            shutil.copyfileobj(old, new, _COPY_BYTES)


def copy_files(files: Mapping[str, str], folder: str) -> None:
    """Copies each path to the name that it is to have within the folder."""
    for name, path in files.items():
        os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        shutil.copyfile(path, os.path.join(folder, name))
