"""Files and messages in protobuf's text format. Importing this does not import protobuf."""

from __future__ import annotations

import codecs
import os
from functools import cache, partial

from graphcore._core.wire.text_parser import parse_text
from graphcore._core.wire.text_printer import print_text, show_text
from graphcore._core.wire.text_scanner import TextError, first_word
from graphcore._core.wire.text_schema import Schema, files_of
from graphcore.files.sniffing import GRAPH_DEF, META_GRAPH_DEF, SAVED_MODEL

TYPE_CHECKING = False  # importing typing would slow start-up
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from google.protobuf.message import Message

    from graphcore.messages import OpDef

    _Message = TypeVar("_Message", bound=Message)

_CHUNK = 1 << 16  # bounds the memory of the check for UTF-8

with open(os.path.join(os.path.dirname(os.path.dirname(__file__)), "_data", "messages.pb"), "rb") as _stream:
    SCHEMA = Schema(files_of(_stream.read()))


def text_kind(content: memoryview) -> str | None:
    """The three messages share no field name, so the first one decides."""
    word, kinds = first_word(content), (GRAPH_DEF, META_GRAPH_DEF, SAVED_MODEL)
    return next((kind for kind in kinds if word in SCHEMA.field_names(f"tensorflow.{kind}")), None)


def text_to_binary(content: memoryview, label: str) -> tuple[str, memoryview]:
    """Returns the kind of message that a file's text holds, and its binary form."""
    kind = text_kind(content)
    if kind is None:
        if word := first_word(content):
            raise ValueError(f"{label} is not a TensorFlow graph: it is text that starts with {word!r}.")
        raise ValueError(f"{label} is empty, but for white space and comments.")
    _require_utf8(content, label)
    try:
        return kind, parse_text(SCHEMA, f"tensorflow.{kind}", content)
    except TextError as error:
        hint = " (The file ends there: it may be cut short.)" if error.is_on_last_line else ""
        raise ValueError(f"{label} is not a valid text {kind}, at {error}.{hint}") from None


def binary_to_text(content: bytes | memoryview, kind: str) -> tuple[memoryview, bool]:
    """Returns the text, and whether it is whole: fields that have no name here can only be left out.

    The payload of an Any stays bytes, which every reader takes.
    """
    return print_text(SCHEMA, f"tensorflow.{kind}", memoryview(content))


# Gives what `str` shows of a serialised NodeDef.
show_node_def = partial(show_text, SCHEMA, "tensorflow.NodeDef")


def text_to_message(text: str, kind: type[_Message], merges: bool = False) -> _Message:
    """Parses one of our messages, or raises TextError. With `merges`, a field may be given again."""
    content = parse_text(SCHEMA, kind.DESCRIPTOR.full_name, memoryview(text.encode()), merges)
    return kind.FromString(bytes(content))


def as_op_def(op_def: object) -> OpDef:
    """Takes an OpDef of either library, or its text."""
    from graphcore.messages import OpDef, is_message

    if isinstance(op_def, str):
        try:
            return text_to_message(op_def, OpDef)
        except TextError as error:
            raise ValueError(f"The text is no OpDef: {error}") from None
    if not is_message(op_def, "OpDef"):
        raise TypeError(f"Expected an OpDef or its text, not {type(op_def).__name__}.")
    return op_def


def message_to_text(message: Message) -> tuple[memoryview, bool]:
    """As `binary_to_text`, for a message of any class: its own descriptors name its fields."""
    schema = _schema_of(message.DESCRIPTOR.file)
    return print_text(schema, message.DESCRIPTOR.full_name, memoryview(message.SerializePartialToString()))


@cache
def _schema_of(file: Any) -> Schema:
    files = [file]
    for each in files:
        files += [imported for imported in each.dependencies if imported not in files]
    return Schema(each.serialized_pb for each in files)


def _require_utf8(content: memoryview, label: str) -> None:
    done = 0
    try:
        while done < len(content):
            done += codecs.utf_8_decode(content[done : done + _CHUNK], None, done + _CHUNK >= len(content))[1]
    except UnicodeDecodeError as error:
        line = bytes(content[: done + error.start]).count(b"\n") + 1
        raise ValueError(f"{label} is not UTF-8 text: see line {line}. Save it as UTF-8.") from None
