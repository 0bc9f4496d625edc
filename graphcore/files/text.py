"""Protobuf's text format. Importing this imports protobuf."""

import re

from google.protobuf import text_format
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import EncodeError, Message

from graphcore import messages

_CLASSES = (messages.GraphDef, messages.MetaGraphDef, messages.SavedModel)
_FIRST_WORD = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s++|#[^\r\n]*+)*+(\w{1,40}|.?)")
_LONGEST_REASON = 200


def text_kind(content: memoryview) -> str | None:
    """The three messages share no field name, so the first one decides."""
    word = _first_word(content)
    return next((kind.__name__ for kind in _CLASSES if word in kind.DESCRIPTOR.fields_by_name), None)


def text_to_binary(content: memoryview, label: str) -> tuple[str, memoryview]:
    """The kind of message that the text holds, and its binary form."""
    kind = text_kind(content)
    if kind is None:
        if word := _first_word(content):
            raise ValueError(f"{label} is not a TensorFlow graph: it is text that starts with {word!r}.")
        raise ValueError(f"{label} is empty, but for white space and comments.")
    message = getattr(messages, kind)()
    try:
        text = str(content, "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        text_format.Parse(text, message, descriptor_pool=messages.POOL)
        return kind, memoryview(message.SerializeToString())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{label} is not UTF-8 text: see line {line}. Save it as UTF-8.") from None
    except RecursionError:
        raise ValueError(f"{label} is damaged: its messages are nested more than 100 deep.") from None
    except (text_format.ParseError, EncodeError, ValueError) as error:
        raise ValueError(f"{label} is not a valid text {kind}{_explain(error, text)}") from None


def message_to_text(message: Message) -> tuple[bytes, bool]:
    """The text, and whether it is whole: fields that have no name here can only be left out."""
    size = message.ByteSize()
    message.DiscardUnknownFields()
    # With no types to look up, the payload of an Any stays bytes, which every reader takes.
    text = text_format.MessageToString(message, descriptor_pool=DescriptorPool())
    return text.encode(), message.ByteSize() == size


def _first_word(content: memoryview) -> str:
    found = _FIRST_WORD.match(content)
    return found[1].decode(errors="replace") if found else ""


def _explain(error: Exception, text: str) -> str:
    reason, place, line = str(error), "", 0
    if isinstance(error, text_format.ParseError) and (line := error.GetLine() or 0):
        reason, place = reason.partition(" : ")[2], f", at line {line}, column {error.GetColumn()}"
    if len(reason) > _LONGEST_REASON:  # protobuf quotes the line, which may be the whole file
        reason = f"{reason[: _LONGEST_REASON // 2]} ... {reason[-_LONGEST_REASON // 2 :]}"
    is_last_line = line > text.rstrip().count("\n")
    return f"{place}: {reason}" + (" (The file ends there: it may be cut short.)" if is_last_line else "")
