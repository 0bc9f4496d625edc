"""The wire format: every way to spell a GraphDef, held against protobuf's reading of it."""

from random import Random
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from fuzz import graphs
from fuzz.messages import integer, is_map, is_packed, messages_in, mutate_message
from fuzz.verifying import describe
from graphcore import Graph, errors
from graphcore._core.wire.reader import top_fields
from graphcore.messages import GraphDef

VARINT, FIXED64, BYTES, GROUP_START, GROUP_END, FIXED32 = range(6)
BAD_TEXTS = [b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe2\x82"]


def varint(number: int, padding: int = 0) -> bytes:
    number %= 1 << 64
    count = max(1, -(-number.bit_length() // 7)) + padding
    return bytes(number >> 7 * at & 127 | 128 * (at < count - 1) for at in range(count))


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | BYTES) + varint(len(content)) + content


def _reads_long_lengths() -> bool:
    try:
        GraphDef.FromString(varint(1 << 3 | BYTES) + varint(0, padding=5))
    except DecodeError:
        return False
    return True


# Older releases of protobuf take a length of more than five bytes, so they cannot judge one.
READS_LONG_LENGTHS = _reads_long_lengths()


def split_fields(message: bytes) -> list[bytes]:
    """Each whole field in turn, and then whatever is left."""
    parts, start = [], 0
    while start < len(message):
        tag, end = _read_varint(message, start)
        if tag & 7 in (VARINT, BYTES):
            size, end = _read_varint(message, end)
            end += size if tag & 7 == BYTES else 0
        else:
            end += {FIXED64: 8, FIXED32: 4}.get(tag & 7, len(message))
        parts.append(message[start:end])
        start = end
    return parts


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    end = next((at + 1 for at in range(start, len(data)) if data[at] < 128), len(data))
    return sum((byte & 127) << 7 * at for at, byte in enumerate(data[start:end])), end


def _any_field(random: Random, number: int) -> bytes:
    wire_type = random.choice((VARINT, VARINT, FIXED64, BYTES, BYTES, BYTES, GROUP_START, FIXED32))
    tag = varint(number << 3 | wire_type, random.choice((0, 0, 0, 1, 4)))
    if wire_type == VARINT:
        return tag + varint(integer(random), random.choice((0, 0, 0, 1, 9)))
    if wire_type == GROUP_START:
        return tag + _any_field(random, random.randint(0, 9)) + varint(number << 3 | GROUP_END)
    if wire_type != BYTES:
        return tag + random.randbytes(4 if wire_type == FIXED32 else 8)
    content = random.choice(
        [b"", b"a", bytes(4), random.choice(BAD_TEXTS), _any_field(random, random.randint(1, 9))]
    )
    return tag + varint(len(content), random.choice((0, 0, 0, 1, 1 if READS_LONG_LENGTHS else 5))) + content


def respell(random: Random, message: bytes, descriptor: Any) -> bytes:
    """Repeats, splits, unpacks, moves or adds a field at some depth. Lengths stay right."""
    parts = split_fields(message)
    at = random.randrange(len(parts) or 1)
    found, is_cut_short = top_fields(memoryview(parts[at] if parts else b""), 2)
    number, content = found[0] if len(found) == 1 and not is_cut_short else (0, 0)
    declared, roll = descriptor.fields_by_number.get(number), random.random()
    if declared and isinstance(content, memoryview) and roll < 0.85:
        inner = split_fields(bytes(content))
        if declared.message_type and roll < 0.75:
            parts[at] = field(number, respell(random, bytes(content), declared.message_type))
        elif declared.message_type:
            cut = random.randint(0, len(inner))
            parts[at] = field(number, b"".join(inner[:cut])) + field(number, b"".join(inner[cut:]))
        elif is_packed(declared) and content and max(content) < 128:
            parts[at] = b"".join(varint(number << 3 | VARINT) + bytes([byte]) for byte in content)
        elif roll < 0.3:
            parts[at] = field(number, bytes(content) + random.choice(BAD_TEXTS))
    elif parts and random.random() < 0.4:
        parts.insert(random.randint(0, len(parts)), parts.pop(at) if random.random() < 0.5 else parts[at])
    else:
        numbers = [*descriptor.fields_by_number, *descriptor.fields_by_number, 30, 2**29 - 1]
        parts.insert(random.randint(0, len(parts)), _any_field(random, random.choice(numbers)))
    return b"".join(parts)


def generate(random: Random) -> bytes:
    graph_def = GraphDef.FromString(graphs.grow(random, 6))
    for _ in range(random.randint(0, 3)):
        rare_parts = [graph_def.debug_info, graph_def.library]
        rare_parts += [node.attr["_spare"] for node in graph_def.node[:1]]
        mutate_message(random, random.choice(rare_parts))
    return bytes(graph_def.SerializeToString(deterministic=True))


def mutate(random: Random, data: bytes) -> bytes:
    return respell(random, data, GraphDef.DESCRIPTOR)


def _outcome(data: bytes) -> Any:
    graph = Graph()
    try:
        graph.import_graph_def(data)
    except errors.OpError as error:
        return type(error)
    return describe(graph)


def hides_map_entry(root: Any) -> bool:
    """Python's protobuf sets a whole entry aside for an unknown field in it; TensorFlow's keeps the entry."""
    for message in messages_in(root):
        for unknown in UnknownFieldSet(message):  # type: ignore[attr-defined]
            declared = message.DESCRIPTOR.fields_by_number.get(unknown.field_number)
            if declared and is_map(declared) and unknown.wire_type == BYTES:
                return True
    return False


def check(data: bytes) -> None:
    outcome = _outcome(data)
    try:
        graph_def = GraphDef.FromString(data)
    except DecodeError:
        assert isinstance(outcome, type), "protobuf refuses these bytes"
        return
    if outcome != _outcome(graph_def.SerializeToString()):
        assert hides_map_entry(graph_def), "protobuf reads these bytes otherwise"
