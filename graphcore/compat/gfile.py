"""`tf.gfile`: the functions of `tf.io.gfile`, with the names and parameters of TensorFlow 1."""

from collections.abc import Iterable, Iterator

from graphcore.compat import io_gfile
from graphcore.compat.file_object import GFile
from graphcore.files.local_files import AnyPath

__all__ = [
    "Copy",
    "DeleteRecursively",
    "Exists",
    "FastGFile",
    "GFile",
    "Glob",
    "IsDirectory",
    "ListDirectory",
    "MakeDirs",
    "MkDir",
    "Open",
    "Remove",
    "Rename",
    "Stat",
    "Walk",
]

FastGFile = GFile
Open = GFile


def Copy(oldpath: AnyPath, newpath: AnyPath, overwrite: bool = False) -> None:
    io_gfile.copy(oldpath, newpath, overwrite)


def DeleteRecursively(dirname: AnyPath) -> None:
    io_gfile.rmtree(dirname)


def Exists(filename: AnyPath) -> bool:
    return io_gfile.exists(filename)


def Glob(filename: AnyPath | Iterable[AnyPath]) -> list[str]:
    return io_gfile.glob(filename)


def IsDirectory(dirname: AnyPath) -> bool:
    return io_gfile.isdir(dirname)


def ListDirectory(dirname: AnyPath) -> list[str]:
    return io_gfile.listdir(dirname)


def MakeDirs(dirname: AnyPath) -> None:
    io_gfile.makedirs(dirname)


def MkDir(dirname: AnyPath) -> None:
    io_gfile.mkdir(dirname)


def Remove(filename: AnyPath) -> None:
    io_gfile.remove(filename)


def Rename(oldname: AnyPath, newname: AnyPath, overwrite: bool = False) -> None:
    io_gfile.rename(oldname, newname, overwrite)


def Stat(filename: AnyPath) -> io_gfile.FileStatistics:
    return io_gfile.stat(filename)


def Walk(top: AnyPath, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    return io_gfile.walk(top, in_order)
