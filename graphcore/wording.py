"""How names, shapes and counts are written for people."""

from collections.abc import Iterable

_MOST_NAMED = 10
_CALL_NAMES = ("StatefulPartitionedCall", "PartitionedCall")


def printable(text: str) -> str:
    """Escapes control characters, and all else that could steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shape_text(shape: tuple[object, ...] | None) -> str:
    """Spells a shape as in "[?, 128]", or as "?" if its rank is unknown."""
    return "?" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(count: int) -> str:
    """Gives three digits, as in "25.6 M"."""
    return _in_units(count, ("", "k", "M", "G", "T", "P"))


def size_text(count: int) -> str:
    return _in_units(count, ("bytes", "kB", "MB", "GB", "TB"))


def _in_units(count: int, units: tuple[str, ...]) -> str:
    for power, unit in enumerate(units):
        if 2 * count < 1999 * 1000**power:
            return f"{count / 1000**power:.3g} {unit}".rstrip()
    return f"{count // 1000 ** (len(units) - 1):,} {units[-1]}"


def without_calls(name: str) -> str:
    """Drops the scopes that stand for the calls which TensorFlow wraps around a model."""
    *scopes, last = name.split("/")
    return "/".join([*(each for each in scopes if not each.startswith(_CALL_NAMES)), last])


def some(items: Iterable[str], separator: str = ", ") -> str:
    """Joins the first few items for a message, and counts the rest."""
    listed = list(items)
    rest = [f"and {len(listed) - _MOST_NAMED} more"] if len(listed) > _MOST_NAMED else []
    return separator.join(listed[:_MOST_NAMED] + rest)
