"""Reads and spells the names in a GraphDef: "a" is a node, "a:1" its second output, "^a" a control input."""

from collections.abc import Iterator
from itertools import count


def is_control(name: str) -> bool:
    return name.startswith("^")


def without_caret(name: str) -> str:
    return name.removeprefix("^")


def without_port(name: str) -> str:
    return name.partition(":")[0]


def node_of(name: str) -> str:
    return without_port(without_caret(name))


def with_port(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def short_name(name: str) -> str:
    """Spells "a:0" as "a", as a NodeDef's inputs do. Any other port stays."""
    return name.removesuffix(":0")


def numbered(name: str) -> Iterator[str]:
    """Yields the candidates for a unique name: "a", "a_1", "a_2" and so on."""
    return (f"{name}_{number}" if number else name for number in count())
