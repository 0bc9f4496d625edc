"""The private dicts of TensorFlow's `Graph`. Scripts index them in loops, so a look-up copies nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from graphcore._core.views.elements import Operation
from graphcore._core.views.scopes import ScopedGraph
from graphcore.messages import FunctionDef, OpDef


class LibraryFunction:
    """An entry of `Graph._functions`."""

    def __init__(self, graph: ScopedGraph, name: str) -> None:
        self._graph, self.name = graph, name

    @property
    def definition(self) -> FunctionDef:
        return FunctionDef.FromString(self._graph._function_definition(self.name))

    cached_definition = definition

    @property
    def signature(self) -> OpDef:
        return self.definition.signature


class Table(Mapping[Any, Any]):
    """A view of what the graph has now. `find` gives None for an absent key."""

    def __init__(
        self,
        key_type: type,
        keys: Callable[[], Sequence[Any]],
        find: Callable[[Any], Any],
        count: Callable[[], int],
    ) -> None:
        self._key_type, self._keys, self._find, self._count = key_type, keys, find, count

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, self._key_type) or (found := self._find(key)) is None:
            raise KeyError(key)
        return found

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys())

    def __len__(self) -> int:
        return self._count()


def operation_with_id(graph: ScopedGraph, number: int) -> Operation | None:
    with suppress(IndexError, OverflowError):
        return graph._operation_at(number - 1)
    return None
