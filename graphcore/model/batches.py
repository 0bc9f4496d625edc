"""Works out the init op, assets and variables of nodes that came into a graph together."""

import os
from typing import TYPE_CHECKING

from graphcore._core.passes.state_queries import state_holders
from graphcore.files.reading import read_part
from graphcore.messages import AssetFileDef, MetaGraphDef
from graphcore.model import undoable
from graphcore.model.bindings import Holder
from graphcore.model.marks import marked_asset, read_mark
from graphcore.model.restore_ops import find_bindings, find_table_initialisers
from graphcore.model.stored_collections import (
    ASSETS_COLLECTION,
    HELD_BY_THE_RECORD,
    LEGACY_INIT_COLLECTION,
    MAIN_OP_COLLECTION,
)
from graphcore.model.stored_files import Asset, NodeBatch
from graphcore.names import with_port, without_port

if TYPE_CHECKING:
    from graphcore.files.sources import Source
    from graphcore.graph import Graph

INIT_SIGNATURE = "__saved_model_init_op"


def add_batch(graph: "Graph", batch: NodeBatch, holders: list[Holder], marks: dict[int, bytes]) -> None:
    model, source = graph._model, batch.source
    meta_graph = read_part(source, MetaGraphDef, source.meta_graph_rest) if source else MetaGraphDef()
    if source and set(meta_graph.collection_def).difference(HELD_BY_THE_RECORD):
        undoable.extend(graph, model.collections, [(source.meta_graph_rest, len(model.renames))])
    read = {node: read_mark(text) for node, text in marks.items()}
    assets = {
        f"{graph._operation_at(node).name}:{one.port}": marked_asset(one)
        for node, mark in read.items()
        for one in (mark.assets if mark else ())
    } | _assets(batch, meta_graph)
    _forget_removed_state(graph, batch, holders)
    unbound = [holder for holder in holders if holder[3] not in model.bindings]
    undoable.update(graph, model.bindings, find_bindings(graph, batch, meta_graph, unbound, read))
    init_ops = (
        [name for name in init_op_names(meta_graph) if graph._find_operation(name)][:1]
        or [graph._operation_at(node).name for node, mark in read.items() if mark and mark.is_init_op]
        or find_table_initialisers(graph, batch, holders, {*assets, *model.assets})
    )
    undoable.extend(graph, model.init_ops, init_ops)
    undoable.update(graph, model.assets, {name: asset for name, asset in assets.items() if name in graph})
    named = {asset.name for asset in assets.values()}
    undoable.extend(graph, model.other_files, [one for name, one in batch.files.items() if name not in named])


def _forget_removed_state(graph: "Graph", batch: NodeBatch, holders: list[Holder]) -> None:
    """A new variable or table that has the key of a removed one does not get its contents."""
    bindings = graph._model.bindings
    if reused := {key for node, _, _, key in holders if node >= 0 and key in bindings}:
        held = {key for node, _, _, key in state_holders(graph) if node < batch.nodes.start}
        undoable.update(graph, bindings, dict.fromkeys(reused - held))


def init_op_names(meta_graph: MetaGraphDef) -> list[str]:
    """Lists the nodes that a meta graph names as its init op, the one that loaders prefer first."""
    names = [meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name]
    for key in (MAIN_OP_COLLECTION, LEGACY_INIT_COLLECTION):
        names += meta_graph.collection_def[key].node_list.value
    return [without_port(name) for name in names if name]


def asset_definitions(source: "Source", meta_graph: MetaGraphDef) -> list[AssetFileDef]:
    collected = meta_graph.collection_def[ASSETS_COLLECTION].any_list.value
    return list(meta_graph.asset_file_def) or [
        read_part(source, AssetFileDef, one.value) for one in collected
    ]


def _assets(batch: NodeBatch, meta_graph: MetaGraphDef) -> dict[str, Asset]:
    if batch.source is None:
        return {}
    assets = {}
    for definition in asset_definitions(batch.source, meta_graph):
        name = f"assets/{definition.filename}"
        missing = Asset(name, os.path.join(batch.source.folder or "", name), None)
        assets[with_port(definition.tensor_info.name)] = batch.files.get(name, missing)
    return assets
