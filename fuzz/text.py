"""Our text parser and printer must agree with protobuf's `text_format`, on any text and any wire bytes."""

import re
import warnings
from contextlib import suppress
from random import Random
from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from fuzz import files, wire
from fuzz.messages import mutate_message
from graphcore._core.wire.text_scanner import TextError
from graphcore._core.wire.validation import DamagedMessage
from graphcore.files.text import binary_to_text, text_to_message
from graphcore.messages import POOL, AttrValue, MetaGraphDef, SavedModel

TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*"|[\w.+-]+|\s+|.""")
WORDS = r"""
    { } < > [ ] [] : , ; . - 0 -0 1 +1 -1 010 08 0x1F 0b1 1_0 1.5 .5 1e3 1e39 1e-46 1.0f 01.5 inf -inff nan
    Infinity 2147483648 -2147483649 9223372036854775808 18446744073709551616 t False true DT_FLOAT "" 'a' "
    "\x4" "\1234" "\400" "\351" "\u00e9" "\q" "é" i s f list key value name type_url any_info
    [a.b/tensorflow.NodeDef]
""".split()  # noqa: SIM905
BLANKS = ["", " ", "\n", "\t", "\xa0", " # note\n", ", ", "; "]
# Python's reader unescapes twice, which garbles an escaped backslash and a wide character after a backslash.
MISREAD = re.compile(r"\\(u005c|U0000005c|[^\0-\xff])", re.IGNORECASE)
LONGEST = 20_000  # The reference is slow.


def reference(text: str, kind: Any, merges: bool = False) -> Any:
    """Returns the message that protobuf reads, or None if it refuses the text."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of an escape that it does not know.
            return (text_format.Merge if merges else text_format.Parse)(text, kind(), descriptor_pool=POOL)
    except (text_format.ParseError, ValueError):
        return None


# Older releases of protobuf depart from the specification in these spellings, so they cannot judge them.
OUTDATED = [
    pattern
    for pattern, is_outdated in (
        (r"[:,[]\s*-?0\d", reference("f: 010", AttrValue) is not None),
        (r"[\d.]F", reference("f: 1F", AttrValue) is None),
        (r"\[[^]]*/", not reference("meta_info_def{any_info{[a_~//tensorflow.OpDef]{}}}", MetaGraphDef)),
    )
    if is_outdated
]


def has_reference(text: str) -> bool:
    return not MISREAD.search(text) and not any(re.search(pattern, text) for pattern in OUTDATED)


def generate(random: Random) -> bytes:
    while True:
        content = files.generate(random)
        if len(content) < LONGEST and not content.startswith(b"\x08"):
            message = MetaGraphDef.FromString(content)
            for _ in range(random.randrange(8)):
                mutate_message(random, message)
            return str(text_format.MessageToString(message, descriptor_pool=POOL)).encode()


def mutate(random: Random, data: bytes) -> bytes:
    tokens = TOKEN.findall(data.decode(errors="ignore")) or [""]
    at, roll = random.randrange(len(tokens)), random.random()
    if roll < 0.5:
        at = random.choice([i + 2 for i, token in enumerate(tokens) if token == ":"] or [at])
        tokens[at : at + 1] = [random.choice(["{}", "{}", "[{}]", "{0} {0}"]).format(random.choice(WORDS))]
    elif roll < 0.7:
        tokens.insert(at, random.choice(BLANKS))
    elif roll < 0.8:
        tokens[at] = random.choice(WORDS)
    else:
        lines = "".join(tokens).split("\n")
        tokens = [f"{line}\n" for line in lines]
        at = random.randrange(len(lines))
        tokens.insert(max(0, at + random.randint(-2, 3)), tokens[at] if roll < 0.9 else tokens.pop(at))
    return "".join(tokens).encode()


def check(data: bytes) -> None:
    text = data.decode(errors="ignore").replace("\r", "\n").lstrip("\ufeff")
    if not has_reference(text):
        return
    check_parsing(text, MetaGraphDef, merges=True)
    if (message := check_parsing(text, MetaGraphDef)) is not None:
        content, random = SavedModel(meta_graphs=[message]).SerializeToString(), Random(data)
        check_printing(content, SavedModel)
        check_printing(wire.respell(random, content, SavedModel.DESCRIPTOR), SavedModel)
        check_printing(content[: random.randint(0, len(content))], SavedModel)


def check_parsing(text: str, kind: Any, merges: bool = False) -> Any:
    """Returns the message, or None if both readers refuse the text."""
    expected = reference(text, kind, merges)
    try:
        found = text_to_message(text, kind, merges)
    except TextError as error:
        assert expected is None, f"refused valid text: {error}"
        assert 1 <= error.line <= text.count("\n") + 1
        return None
    assert expected is not None, "accepted text that protobuf refuses"
    assert found.SerializeToString(deterministic=True) == expected.SerializeToString(deterministic=True)
    return found


def check_printing(content: bytes, kind: Any) -> None:
    try:
        text, is_whole = binary_to_text(content, kind.__name__)
    except DamagedMessage:
        text = None
    try:
        message = kind.FromString(content)
    except DecodeError:
        return  # The printer does not look into a value that a later one replaces.
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert text is not None, "refused a valid message"
    if is_whole and message.ByteSize() != size:  # A later entry of a map may replace one with such a field.
        assert wire.hides_map_entry(kind.FromString(content)), "left out an unknown field, and did not say so"
    if is_whole:  # Otherwise protobuf may hide a whole entry of a map, for one unknown field in it.
        printed = str(text, "utf-8")
        # In debug info protobuf reads bad UTF-8, but can neither print it nor sort it among other keys.
        with suppress(UnicodeDecodeError, TypeError):
            assert printed == text_format.MessageToString(message, descriptor_pool=DescriptorPool())
