"""A graph's collections, seed and feeding marks. They are pickled, but are no part of a GraphDef."""

from __future__ import annotations

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.scopes import ScopedGraph, within_scope

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable, Mapping
    from typing import Any

    from graphcore.compat.private_tables import LibraryFunction


class BookkeepingGraph(ScopedGraph):
    _next_op_seed = 0  # Random ops without a seed of their own are numbered, if the graph has one.

    def __init__(self) -> None:
        super().__init__()
        self.seed: int | None = None
        self._collections: dict[Any, list[Any]] = {}
        self._lent_collections: set[Hashable] = set()  # Users may hold these lists, and change them.
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()

    @property
    def finalized(self) -> bool:
        """Whether `finalize` has made the graph read-only."""
        return self._finalized

    def finalize(self) -> None:
        """Makes the graph read-only."""
        self._finalized = True

    def _unsafe_unfinalize(self) -> None:
        self._finalized = False

    @property
    def _nodes_by_name(self) -> Mapping[str, Operation]:
        from graphcore.compat.private_tables import Table

        return Table(
            str,
            lambda: [op.name for op in self.get_operations()],
            self._find_operation,
            lambda: self._num_nodes,
        )

    @property
    def _nodes_by_id(self) -> Mapping[int, Operation]:
        from graphcore.compat.private_tables import Table, operation_with_id

        return Table(
            int,
            lambda: [op._id for op in self.get_operations()],
            lambda key: operation_with_id(self, key),
            lambda: self._num_nodes,
        )

    @property
    def _functions(self) -> Mapping[str, LibraryFunction]:
        from graphcore.compat.private_tables import Table

        return Table(str, self._function_names, self._get_function, lambda: self._num_functions)

    def _is_function(self, name: str) -> bool:
        return self._function_definition(name, header_only=True) is not None

    def _get_function(self, name: str) -> LibraryFunction | None:
        from graphcore.compat.private_tables import LibraryFunction

        return LibraryFunction(self, name) if self._is_function(name) else None

    @property
    def building_function(self) -> bool:
        """Always False. TensorFlow uses it to tell the graph that a `tf.function` is tracing."""
        return False

    @property
    def collections(self) -> list[Any]:
        """The keys of all collections."""
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        """Lists the keys of the collections that are strings."""
        return [key for key in self.collections if isinstance(key, str)]

    def add_to_collection(self, name: Hashable, value: object) -> None:
        """Appends a value to a collection, which is made if need be."""
        self._require_open()
        self._collections.setdefault(name, []).append(value)

    def add_to_collections(self, names: str | Iterable[Hashable], value: object) -> None:
        """Adds the value once to each collection, however often that is named."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Hashable) -> list[Any]:
        """Returns the collection's own list, which is made if need be."""
        self._forget_removed()
        items = self._collections.setdefault(name, [])
        if name not in self._lent_collections:
            self._lent_collections.add(name)
            self._keep_items(items)
        return items

    def get_collection(self, name: Hashable, scope: str | None = None) -> list[Any]:
        """A copy of the list. `scope` is a regular expression that the start of an item's name must match."""
        self._forget_removed()
        items = list(self._collections.get(name, ()))
        return items if scope is None else within_scope(items, scope)

    def _forget_removed(self) -> None:
        """An edit leaves the nodes that it removes in the collections, until those are next looked at."""
        if not self._has_removed_nodes:
            return
        for items in self._collections.values():
            if dropped := {index: item for index, item in enumerate(items) if _is_removed(item)}:
                self._drop_items(items, dropped)
        for elements in (self._unfeedable, self._unfetchable):
            elements -= set(filter(_is_removed, elements))
        self._has_removed_nodes = False
        self._on_rollback(lambda: setattr(self, "_has_removed_nodes", True))

    def _drop_items(self, items: list[Any], dropped: dict[int, Any]) -> None:
        def restore() -> None:
            for index, item in dropped.items():
                items.insert(index, item)

        self._on_rollback(restore)
        items[:] = [item for index, item in enumerate(items) if index not in dropped]

    def _keep_items(self, items: list[Any]) -> None:
        """Has a rollback give the list the items that it has now."""
        former = list(items)
        self._on_rollback(lambda: items.__setitem__(slice(None), former))

    def _keep_collections(self) -> None:
        """Has a rollback put them all back. A list that no user holds only grows, so its length is enough."""
        lengths = {name: (items, len(items)) for name, items in self._collections.items()}
        marks: list[tuple[set[Any], set[Any]]]
        marks = [(elements, set(elements)) for elements in (self._unfeedable, self._unfetchable)]

        def restore() -> None:
            for name in self._collections.keys() - lengths.keys():
                del self._collections[name]
            for name, (items, length) in lengths.items():
                self._collections[name] = items
                del items[length:]
            for elements, former in marks:
                elements &= former
                elements |= former

        self._on_rollback(restore)
        for name in self._lent_collections & lengths.keys():
            self._keep_items(self._collections[name])

    def clear_collection(self, name: Hashable) -> None:
        """Removes a collection, if there is one."""
        self._require_open()
        self._collections.pop(name, None)

    def prevent_feeding(self, tensor: Tensor) -> None:
        """Marks a tensor as one that must not be fed."""
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        """Tells whether `prevent_feeding` has left the tensor unmarked."""
        return tensor not in self._unfeedable

    def prevent_fetching(self, op: Operation) -> None:
        """Marks an operation as one that must not be fetched."""
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        """Tells whether `prevent_fetching` has left the operation unmarked."""
        op = tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op
        return op not in self._unfetchable


def _is_removed(item: Any) -> bool:
    element = item._as_graph_element() if hasattr(item, "_as_graph_element") else item
    return isinstance(element, Operation | Tensor) and element._is_removed
