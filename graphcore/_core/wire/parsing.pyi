"""Speeds up protobuf's parsing of a large message, which spends most of its time in page faults."""

from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

def parse_in_room(parse: Callable[..., _Result], content: object, *message: object) -> _Result: ...
