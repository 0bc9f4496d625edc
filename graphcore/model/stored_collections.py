"""The collections that a meta graph is written with: those that it was loaded with, and the user's own.

The record keeps them serialised, beside a log of the names that have changed since. So an edit pays nothing
for them. Whatever names a node that has gone is left out when they are needed.
"""

from __future__ import annotations

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

from google.protobuf.message import DecodeError, Message

from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.views.elements import Operation, Tensor
from graphcore.messages import (
    CollectionDef,
    CondContextDef,
    MetaGraphDef,
    QueueRunnerDef,
    VariableDef,
    WhileContextDef,
)
from graphcore.model import undoable
from graphcore.model.control_flow_contexts import mend_contexts
from graphcore.names import with_port, without_port

if TYPE_CHECKING:
    from graphcore.graph import Graph
    from graphcore.model.record import Model

# It gives the new name of a node "a" or a tensor "a:0", or None if that has gone.
Follow: TypeAlias = Callable[[str], str | None]

GLOBAL_VARIABLES, LOCAL_VARIABLES, TRAINABLE_VARIABLES = "variables", "local_variables", "trainable_variables"
VARIABLE_KEYS = (
    *(GLOBAL_VARIABLES, LOCAL_VARIABLES, TRAINABLE_VARIABLES),
    *("global_step", "metric_variables", "model_variables", "moving_average_variables"),
)
MAIN_OP_COLLECTION, LEGACY_INIT_COLLECTION = "saved_model_main_op", "legacy_init_op"
ASSETS_COLLECTION, SAVERS = "saved_model_assets", "savers"
HELD_BY_THE_RECORD = (MAIN_OP_COLLECTION, LEGACY_INIT_COLLECTION, ASSETS_COLLECTION, SAVERS)
_MESSAGES = dict.fromkeys(VARIABLE_KEYS, VariableDef) | {
    "cond_context": CondContextDef,
    "while_context": WhileContextDef,
    "queue_runners": QueueRunnerDef,
}
# These fields can be left out, or are filled in later.
_OPTIONAL_NAMES = (
    *("VariableDef.initial_value_name", "VariableDef.initializer_name", "VariableDef.snapshot_name"),
    *("CondContextDef.pivot_name", "WhileContextDef.maximum_iterations_name"),
)


def note_collections(graph: Graph, collections: Mapping[str, CollectionDef]) -> None:
    """Adds to the graph's record collections that call the nodes by their present names."""
    if collections:
        model, content = graph._model, MetaGraphDef(collection_def=collections).SerializeToString()
        undoable.extend(graph, model.collections, [(content, len(model.renames))])


def collections_of(graph: Graph, model: Model) -> dict[str, CollectionDef]:
    """Returns the loaded collections and then the user's, in one, with the names that the graph has now."""
    steps_by_node: dict[str, list[int]] = {}
    for step, renames in enumerate(model.renames):
        for node in set(map(without_port, renames)):
            steps_by_node.setdefault(node, []).append(step)

    def follow(step: int, name: str) -> str | None:
        while (at := bisect_left(steps := steps_by_node.get(without_port(name), ()), step)) < len(steps):
            renames, step = model.renames[steps[at]], steps[at] + 1
            node, colon, port = name.partition(":")
            name = renames.get(name) or renames.get(node, node) + colon + port
        return name if name in graph else None

    merged = MetaGraphDef().collection_def
    parts = [(MetaGraphDef.FromString(content).collection_def, step) for content, step in model.collections]
    for collections, step in [*parts, (users_collections(graph), len(model.renames))]:
        for key, one in renamed_collections(collections, partial(follow, step)).items():
            kinds = None, one.WhichOneof("kind")
            if key not in HELD_BY_THE_RECORD and merged[key].WhichOneof("kind") in kinds:
                merged[key].MergeFrom(one)
    for key in {"cond_context", "while_context"}.intersection(merged):
        contexts = list(map(_MESSAGES[key].FromString, merged[key].bytes_list.value))
        mend_contexts(graph, contexts)
        merged[key].bytes_list.value[:] = [one.SerializeToString(deterministic=True) for one in contexts]
    return dict(merged)


def renamed_collections(collections: Mapping[str, CollectionDef], follow: Follow) -> dict[str, CollectionDef]:
    """Copies the collections with new names, and without the items whose nodes have gone."""
    found = {}
    renamed = cache(partial(_renamed_item, follow))  # A variable is in several collections.
    for key, collection in collections.items():
        kind = collection.WhichOneof("kind")
        items = getattr(collection, kind).value if kind else ()
        if kind == "node_list" and key in VARIABLE_KEYS:  # Some old files list variables by name.
            kind, items = "bytes_list", [_variable_def(with_port(name)) for name in items]
        if kind == "node_list":
            items = list(filter(None, map(follow, items)))
        elif kind == "bytes_list" and key in _MESSAGES:
            items = list(filter(None, (renamed(_MESSAGES[key], item) for item in items)))
        if items:
            found[key] = CollectionDef(**{kind: {"value": items}})
    return found


def _renamed_item(follow: Follow, kind: type[Message], item: bytes) -> bytes | None:
    with suppress(DecodeError):
        message = kind.FromString(item)
        if _rename_fields(message, follow):
            return message.SerializeToString(deterministic=True)
    return None


def _rename_fields(message: Any, follow: Follow) -> bool:
    """Returns False if a node that the message cannot do without has gone."""
    for field, value in message.ListFields():
        if field.name == "nested_contexts":
            for index in reversed(range(len(value))):
                if not all(_rename_fields(inner, follow) for _, inner in value[index].ListFields()):
                    del value[index]
        elif field.name == "values_def":
            pairs = [(follow(inner), follow(outer)) for inner, outer in value.external_values.items()]
            # A value from outside that loses its pair must not pass for one of the context's own.
            own = [follow(name) for name in value.values if name not in value.external_values]
            value.Clear()
            value.external_values.update(pair for pair in pairs if all(pair))
            value.values.extend([*filter(None, own), *sorted(value.external_values)])
        elif field.name == "context_name" or not field.name.endswith(("_name", "_names")):
            continue
        elif not isinstance(value, str):
            value[:] = filter(None, map(follow, list(value)))
        elif (name := follow(value)) or field.full_name.endswith(_OPTIONAL_NAMES):
            setattr(message, field.name, name or "")
        else:
            return False
    return True


def users_collections(graph: Graph, warns: bool = False) -> dict[str, CollectionDef]:
    """Converts what `add_to_collection` added. The items of one collection must be of one kind."""
    found = {}
    for key, items in graph._collections.items():
        if not isinstance(key, str) or key in HELD_BY_THE_RECORD:
            continue
        try:
            found[key] = _collection_def(graph, key, items)
        except (TypeError, ValueError) as error:
            if warns:
                warnings.warn(f"The collection {key!r} is left out: {error}", stacklevel=4)
    return found


def _collection_def(graph: Graph, key: str, items: Iterable[Any]) -> CollectionDef:
    collection = CollectionDef()
    for item in items:
        element = item._as_graph_element() if hasattr(item, "_as_graph_element") else item
        if isinstance(element, Tensor | Operation):
            try:
                kind, value = _element_item(graph, key, element, item)
            except ValueError:  # Its node has been removed.
                continue
        elif isinstance(item, str | bytes):
            kind, value = "bytes_list", item.encode() if isinstance(item, str) else item
        elif isinstance(item, Real):
            kind, value = (
                ("int64_list", int(item)) if isinstance(item, Integral) else ("float_list", float(item))
            )
        elif isinstance(item, Message):
            url = f"type.googleapis.com/{item.DESCRIPTOR.full_name}"
            kind, value = "any_list", {"type_url": url, "value": item.SerializeToString()}
        else:
            raise TypeError(f"a meta graph cannot hold a {type(item).__name__}.")
        if collection.WhichOneof("kind") not in (None, kind):
            raise TypeError("its items are of different kinds.")
        collection.MergeFrom(CollectionDef(**{kind: {"value": [value]}}))
    return collection


def _element_item(graph: Graph, key: str, element: Tensor | Operation, item: Any) -> tuple[str, Any]:
    op = element.op if isinstance(element, Tensor) else element
    if op.graph is not graph:
        raise TypeError(f"{element.name!r} belongs to another graph.")
    if key not in VARIABLE_KEYS or op.type not in VARIABLE_OPS:
        return "node_list", element.name
    if hasattr(item, "to_proto"):
        with suppress(ValueError):  # Its initialiser may have been removed.
            return "bytes_list", item.to_proto().SerializeToString()
    return "bytes_list", _variable_def(f"{op.name}:0")


def _variable_def(name: str) -> bytes:
    return bytes(VariableDef(variable_name=name).SerializeToString())
