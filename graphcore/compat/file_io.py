"""The functions of TensorFlow's `file_io` that read or write a whole file."""

from graphcore.compat import io_gfile
from graphcore.compat.file_object import GFile
from graphcore.compat.strings import as_bytes
from graphcore.files.atomic import atomic_writer
from graphcore.files.local_files import AnyPath, local_path, translated_errors


def read_file_to_string(filename: AnyPath, binary_mode: bool = False) -> str | bytes:
    with GFile(filename, "rb" if binary_mode else "r") as file:
        content: str | bytes = file.read()
    return content


def write_string_to_file(filename: AnyPath, file_content: str | bytes) -> None:
    content = as_bytes(file_content)
    with GFile(filename, "w") as file:
        file.write(content)


def atomic_write_string_to_file(filename: AnyPath, contents: str | bytes, overwrite: bool = True) -> None:
    io_gfile.check_target(filename, overwrite)
    with translated_errors(filename), atomic_writer(local_path(filename)) as stream:
        stream.write(as_bytes(contents))
