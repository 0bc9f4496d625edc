"""`tf.io.gfile`, for local files. Failures raise TensorFlow's error classes."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from glob import escape
from glob import glob as match_paths
from stat import S_ISDIR
from typing import NamedTuple

from graphcore import errors
from graphcore.compat.file_object import GFile
from graphcore.files.atomic import copy_file
from graphcore.files.local_files import AnyPath, local_path, translated_error, translated_errors

__all__ = [
    "GFile",
    "copy",
    "exists",
    "get_registered_schemes",
    "glob",
    "isdir",
    "join",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def exists(path: AnyPath) -> bool:
    try:
        return os.access(local_path(path), os.F_OK)  # This makes no record of the file, as a stat would.
    except ValueError:
        return False


def isdir(path: AnyPath) -> bool:
    return os.path.isdir(local_path(path))


def stat(path: AnyPath) -> FileStatistics:
    try:
        status = os.stat(local_path(path))
    except OSError as error:
        raise translated_error(error, path) from None
    return FileStatistics(status.st_size, status.st_mtime_ns, S_ISDIR(status.st_mode))


def join(path: AnyPath, *paths: AnyPath) -> str:
    return os.path.join(*[part if type(part) is str else os.fsdecode(part) for part in (path, *paths)])


def get_registered_schemes() -> list[str]:
    return ["", "file"]


def listdir(path: AnyPath) -> list[str]:
    if not isdir(path):
        raise errors.NotFoundError(None, None, f"There is no directory {os.fsdecode(path)}.")
    with translated_errors(path):
        return os.listdir(local_path(path))


def glob(pattern: AnyPath | Iterable[AnyPath]) -> list[str]:
    """The paths, hidden ones included, that match a pattern or any of several."""
    if not isinstance(pattern, (str, bytes, os.PathLike)):
        return [path for one in pattern for path in glob(one)]
    text = local_path(pattern).replace("[^", "[!")
    if os.sep == "/" and "\\" in text:  # A backslash takes the next character as it is.
        text = re.sub(r"\\(.)", lambda found: escape(found[1]), text)
    return match_paths(text, include_hidden=True)


def walk(
    top: AnyPath, topdown: bool = True, onerror: Callable[[errors.OpError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each directory with the names of its subdirectories and its files. Links are followed."""

    def report(error: OSError) -> None:
        if onerror is not None:
            onerror(errors.NotFoundError(None, None, f"{error.filename}: {error.strerror}"))

    return os.walk(local_path(top), topdown, report, followlinks=True)


def mkdir(path: AnyPath) -> None:
    """Makes one directory, unless the path exists."""
    with translated_errors(path), suppress(FileExistsError):
        os.mkdir(local_path(path) or os.curdir)


def makedirs(path: AnyPath) -> None:
    """Makes a directory and its parents, unless it exists."""
    if isdir(path):
        return
    if exists(path):
        raise errors.FailedPreconditionError(None, None, f"{os.fsdecode(path)} exists, but is no directory.")
    with translated_errors(path):
        os.makedirs(local_path(path) or os.curdir, exist_ok=True)


def remove(path: AnyPath) -> None:
    with translated_errors(path):
        os.remove(local_path(path))


def rmtree(path: AnyPath) -> None:
    """Removes a file, or a directory with all that it holds. A link goes, but not what it points to."""
    target = local_path(path)
    with translated_errors(path):
        if S_ISDIR(os.lstat(target).st_mode):
            shutil.rmtree(target)
        else:
            os.remove(target)


def copy(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    check_target(dst, overwrite)
    with translated_errors(src):
        copy_file(local_path(src), local_path(dst), copies_mode=True)


def rename(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    check_target(dst, overwrite)
    with translated_errors(src):
        os.replace(local_path(src), local_path(dst))


def check_target(path: AnyPath, overwrite: bool) -> None:
    if not overwrite and exists(path):
        message = f"{os.fsdecode(path)} exists; pass overwrite=True to replace it."
        raise errors.AlreadyExistsError(None, None, message)
