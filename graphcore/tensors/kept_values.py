"""Keeps evaluated values from one call to the next, so that a loop over a chain goes over it only once."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from graphcore._core.base.limits import MAX_KEPT_BYTES


class KeptValues:
    """Nothing ever leaves the dict `values`, so a thread that has taken it can go on reading it."""

    def __init__(self) -> None:
        self.values: dict[Any, Any] = {}
        self._size = 0

    def add(self, found: Mapping[Any, Any], wanted: Iterable[Any]) -> None:
        """If there is no room for all that was found, it starts afresh with the wanted keys alone."""
        if not found:
            return
        if (size := self._size + _memory_of(found.values())) <= MAX_KEPT_BYTES:
            self.values.update(found)
            self._size = size
            return
        ends = {key: found[key] for key in wanted if key in found}
        if ends and (size := _memory_of(ends.values())) <= MAX_KEPT_BYTES:
            self.values, self._size = ends, size


def _memory_of(values: Iterable[Any]) -> int:
    """Counts the bytes of arrays and of lists of them. A view holds on to all of its base."""
    owners = {}
    for value in values:
        for array in value if isinstance(value, list) else (value,):
            if isinstance(array, np.ndarray):
                owner = array.base if isinstance(array.base, np.ndarray) else array
                owners[id(owner)] = owner
    return sum(
        sum(map(sys.getsizeof, one.flat)) if one.dtype.hasobject else one.nbytes for one in owners.values()
    )
