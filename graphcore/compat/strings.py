"""The conversions between bytes and text of `tf.compat`."""

import numbers
import os
from collections import abc as collections_abc
from typing import Any

__all__ = [
    "as_bytes",
    "as_str",
    "as_str_any",
    "as_text",
    "bytes_or_text_types",
    "collections_abc",
    "integral_types",
    "path_to_str",
    "real_types",
]

bytes_or_text_types = (bytes, str)
integral_types, real_types = (numbers.Integral,), (numbers.Real,)


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    if isinstance(bytes_or_text, (bytes, bytearray)):
        return bytes(bytes_or_text)
    raise TypeError(f"Expected bytes or text, not the {type(bytes_or_text).__name__} {bytes_or_text!r}.")


def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    if isinstance(bytes_or_text, str):
        return bytes_or_text
    if isinstance(bytes_or_text, bytes):
        return bytes_or_text.decode(encoding)
    raise TypeError(f"Expected bytes or text, not the {type(bytes_or_text).__name__} {bytes_or_text!r}.")


as_str = as_text


def as_str_any(value: object, encoding: str = "utf-8") -> str:
    """`str(value)`, except that bytes are decoded."""
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> object:
    """Returns the text of a path object, and anything else as it is."""
    return os.fsdecode(path) if hasattr(path, "__fspath__") else path
