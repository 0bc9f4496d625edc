"""A model's record as plain values, which is how format 2 of a pickled Graph holds it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphcore.model.bindings import Binding, Entry, Origin
from graphcore.model.record import Model, model_of
from graphcore.model.stored_files import Asset, StoredCheckpoint
from graphcore.model.transfer import carry_over

if TYPE_CHECKING:
    from graphcore.graph import Graph

_PLAIN_FIELDS = (
    "sources",
    "tags",
    "parsed_signatures",
    "former_input_keys",
    "init_ops",
    "collections",
    "renames",
)


def pack_model(graph: Graph) -> dict[str, Any]:
    model = model_of(graph).copy()  # Pickle reads it later, when another thread may be editing the graph.
    numbers = {
        origin: n for n, origin in enumerate(dict.fromkeys(one.origin for one in model.bindings.values()))
    }
    return {field: getattr(model, field) for field in _PLAIN_FIELDS} | {
        "origins": [
            (
                one.checkpoint and (one.checkpoint.prefix, one.checkpoint.index),
                one.is_guessed,
                one.entry_names,
            )
            for one in numbers
        ],
        "bindings": {
            key: (numbers[one.origin], [tuple(entry) for entry in one.entries], one.fault, one.value)
            for key, one in model.bindings.items()
        },
        "assets": {tensor: _pack_asset(asset) for tensor, asset in model.assets.items()},
        "other_files": list(map(_pack_asset, model.other_files)),
    }


def unpack_model(graph: Graph, state: dict[str, Any]) -> None:
    """Takes the model's part out of a pickled graph's state, of either format."""
    if "_source" in state:
        _migrate_format_1(graph, state.pop("_source"), state.pop("_signatures"), state.pop("_unedited"))
        return
    packed, model, origins = state.pop("model"), graph._model, []
    for field in _PLAIN_FIELDS:
        setattr(model, field, packed[field])
    for checkpoint, is_guessed, entry_names in packed["origins"]:
        origins.append(Origin(checkpoint and StoredCheckpoint(*checkpoint), is_guessed))
        origins[-1].entry_names = entry_names
    model.bindings = {
        key: Binding(origins[number], tuple(Entry(*entry) for entry in entries), *rest)
        for key, (number, entries, *rest) in packed["bindings"].items()
    }
    model.assets = {tensor: Asset(*fields) for tensor, fields in packed["assets"].items()}
    model.other_files = [Asset(*fields) for fields in packed["other_files"]]
    model.noted_nodes = graph._num_rows


def _migrate_format_1(graph: Graph, source: Any, signatures: Any, unedited: Graph | None) -> None:
    """That format holds the file's outline, and for an edited graph with state the graph before any edit."""
    if unedited is not None:
        carry_over(unedited, graph, {}, ())
    elif source is not None:
        graph._model = Model.of_file(source, graph._num_rows)
    graph._model.parsed_signatures = signatures


def _pack_asset(asset: Asset) -> tuple[object, ...]:
    return asset.name, asset._location, asset._stamp
