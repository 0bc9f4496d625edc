"""How names, shapes and counts are written for people."""

from collections.abc import Iterable

_MOST_NAMED = 10


def printable(text: str) -> str:
    """With escapes for control characters, and for all else that could steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shape_text(shape: tuple[object, ...] | None) -> str:
    """Such as "[?, 128]"; "?" alone is an unknown rank."""
    return "?" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[str], separator: str = ", ") -> str:
    """For a message: the first few, and a count of the rest."""
    listed = list(items)
    rest = [f"and {len(listed) - _MOST_NAMED} more"] if len(listed) > _MOST_NAMED else []
    return separator.join(listed[:_MOST_NAMED] + rest)
