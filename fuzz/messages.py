"""Changes one field of any protobuf message, so that the result still parses."""

import math
from collections.abc import Iterator
from random import Random
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

EDGES = [2**bits for bits in (7, 8, 16, 20, 22, 31, 32, 40, 62, 63)] + [0x7000000000000000, 3037000500]
REALS = [0.0, -0.0, 0.5, 1.0, -1.0, 2.0, 1e-30, 3e9, -3e9, 1e19, 1e38, math.inf, -math.inf, math.nan]
WORDS = [
    *("", "a", "a/b", "_a", "a:1", "^a", "é", "\0", "{}", "{name}", "loc:@n0", "n0", "f0", "T", "N", "serve"),
    *("int", "type", "list(type)", "list(int)", "tensor", "func", "shape", "/device:CPU:0", "/job:a"),
    *("SAME", "VALID", "EXPLICIT", "NHWC", "NCHW", "NDHWC", "NCDHW", "NCHW_VECT_C", "HWIO", "OIHW_VECT_I"),
    *("ab,bc->ac", "...a,a...->...", "aa->a", "a->", "...->...", ",->", "2 3 0,1:-", "4 -", "\n\1\0\22\1\1"),
]


def is_repeated(field: Any) -> bool:
    """Newer releases of protobuf have replaced `label` by `is_repeated`."""
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


def is_packed(field: Any) -> bool:
    """TensorFlow's messages pack every list of numbers."""
    return is_repeated(field) and field.type not in (field.TYPE_STRING, field.TYPE_BYTES, field.TYPE_MESSAGE)


def integer(random: Random, bits: int = 64) -> int:
    """Mostly small; else at the edge of some range."""
    roll = random.random()
    if roll < 0.9:
        return random.randint(0, 4) if roll < 0.65 else random.randint(-5, 9)
    number = random.choice(EDGES) * random.choice((1, 1, -1)) + random.randint(-2, 2)
    return max(-(1 << bits - 1), min(number, (1 << bits - 1) - 1))


def messages_in(root: Any) -> list[Any]:
    found = [root]
    for message in found:
        for field, value in message.ListFields():
            if is_map(field):
                found += [value[key] for key in sorted(value) if hasattr(value[key], "ListFields")]
            elif field.message_type:
                found += value if is_repeated(field) else [value]
    return found


def mutate_message(random: Random, root: Any) -> None:
    """Sets, drops or repeats one field, anywhere within."""
    message = random.choice(messages_in(root))
    present = [field for field, _ in message.ListFields()]
    fields = present if present and random.random() < 0.8 else message.DESCRIPTOR.fields
    if not fields:
        return
    field = random.choice(fields)
    value = getattr(message, field.name)
    if is_map(field):
        _mutate_map(random, field, value)
    elif is_repeated(field):
        _mutate_list(random, field, value, root)
    elif random.random() < 0.1:
        message.ClearField(field.name)
    elif field.message_type:
        value.SetInParent()
        mutate_message(random, value)
    else:
        setattr(message, field.name, _scalar(random, field, value, root))


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _mutate_map(random: Random, field: Any, entries: Any) -> None:
    key_field, value_field = field.message_type.fields
    key = random.choice([*sorted(entries), _scalar(random, key_field)])
    if key in entries and random.random() < 0.5:
        del entries[key]
    elif value_field.message_type:
        mutate_message(random, entries[key])
    else:
        entries[key] = _scalar(random, value_field)


def _mutate_list(random: Random, field: Any, items: Any, root: Any) -> None:
    at, roll = random.randrange(len(items) or 1), random.random()
    if items and roll < 0.25:
        del items[at]
    elif items and roll < 0.45:
        items.extend([items[at]] * (random.choice((30, 253, 256)) if roll < 0.26 else 1))
    elif field.message_type:
        mutate_message(random, items.add())
    elif items and roll < 0.9:
        items[at] = _scalar(random, field, items[at], root)
    else:
        items.append(_scalar(random, field, root=root))


def _texts_in(root: Any) -> Iterator[str]:
    for message in messages_in(root):
        for field, value in message.ListFields():
            if field.type == FieldDescriptor.TYPE_STRING:
                yield from value if is_repeated(field) else [value]


def _scalar(random: Random, field: Any, old: Any = None, root: Any = None) -> Any:
    if field.enum_type:
        known = [value.number for value in field.enum_type.values]
        return (
            random.choice(known)
            if field.enum_type.is_closed or random.random() < 0.9
            else integer(random, 32)
        )
    if field.type == FieldDescriptor.TYPE_BYTES:
        word, at = random.choice(WORDS).encode(), random.randint(0, len(old or b""))
        return old[:at] + word + old[at + len(word) :] if old and random.random() < 0.6 else word
    if field.type == FieldDescriptor.TYPE_STRING:
        return random.choice([*_texts_in(root), ""] if root is not None and random.random() < 0.6 else WORDS)
    if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
        return not old
    if field.cpp_type in (FieldDescriptor.CPPTYPE_FLOAT, FieldDescriptor.CPPTYPE_DOUBLE):
        return random.choice(REALS)
    number = integer(random, 64 if field.cpp_type == FieldDescriptor.CPPTYPE_INT64 else 32)
    return (
        abs(number)
        if field.cpp_type in (FieldDescriptor.CPPTYPE_UINT32, FieldDescriptor.CPPTYPE_UINT64)
        else number
    )
