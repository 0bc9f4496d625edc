"""Changes a model's record so that a rollback of the graph's open transaction takes the change back."""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import TypeVar

    from graphcore.graph import Graph

    Key = TypeVar("Key")
    Item = TypeVar("Item")


def set_field(graph: Graph, field: str, value: object) -> None:
    model, before = graph._model, getattr(graph._model, field)
    graph._on_rollback(lambda: setattr(model, field, before))
    setattr(model, field, value)


def extend(graph: Graph, items: list[Item], more: Iterable[Item]) -> None:
    added = slice(len(items), None)
    graph._on_rollback(lambda: items.__delitem__(added))
    items.extend(more)


def update(graph: Graph, mapping: dict[Key, Item], items: Mapping[Key, Item | None]) -> None:
    """A key whose item is None is removed."""
    before = {key: mapping.get(key) for key in items}
    graph._on_rollback(lambda: _update(mapping, before))
    _update(mapping, items)


def _update(mapping: dict[Key, Item], items: Mapping[Key, Item | None]) -> None:
    for key, item in items.items():
        if item is None:
            mapping.pop(key, None)
        else:
            mapping[key] = item
