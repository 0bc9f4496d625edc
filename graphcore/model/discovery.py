"""Works out the model of the nodes that have come into a graph: init op, assets and variables."""

from __future__ import annotations

import os
from bisect import bisect_left

from graphcore._core.passes import state_queries
from graphcore.files.sniffing import GRAPH_DEF
from graphcore.model.record import Model, NodeBatch
from graphcore.model.stored_files import Asset

TYPE_CHECKING = False  # protobuf is slow to import
if TYPE_CHECKING:
    from graphcore.graph import Graph
    from graphcore.messages import MetaGraphDef
    from graphcore.model.bindings import Holder

INIT_SIGNATURE = "__saved_model_init_op"
MAIN_OP_COLLECTION = "saved_model_main_op"


def model_of(graph: Graph) -> Model:
    """The graph's record, once it covers every node."""
    model = graph._model
    with graph._transaction():
        model.close_batch(graph._num_rows)
        if model.pending_batches:
            holders, marks = sorted(state_queries.state_holders(graph)), graph._marks()
            in_functions = holders[: bisect_left(holders, (0,))]
            for batch in model.pending_batches:
                first, past = (bisect_left(holders, (end,)) for end in (batch.nodes.start, batch.nodes.stop))
                own_marks = {node: text for node, text in marks.items() if node in batch.nodes}
                _add_to_model(graph, batch, holders[first:past] + in_functions, own_marks)
            model.pending_batches.clear()
    return model


def _add_to_model(graph: Graph, batch: NodeBatch, holders: list[Holder], marks: dict[int, bytes]) -> None:
    is_bare = batch.source is None or batch.source.kind == GRAPH_DEF
    if is_bare and not holders and not marks:
        return
    from graphcore.files.reading import read_part
    from graphcore.messages import MetaGraphDef
    from graphcore.model.asset_marks import marked_asset
    from graphcore.model.marks import read_mark
    from graphcore.model.restore_ops import find_bindings
    from graphcore.model.table_initialisers import find_table_initialisers

    model, source = graph._model, batch.source
    meta_graph = read_part(source, MetaGraphDef, source.meta_graph_rest) if source else MetaGraphDef()
    read = {node: read_mark(text) for node, text in marks.items()}
    assets = {
        f"{graph._operation_at(node).name}:{one.port}": marked_asset(one)
        for node, mark in read.items()
        for one in (mark.assets if mark else ())
    } | _assets(graph, batch, meta_graph)
    unbound = [holder for holder in holders if holder[3] not in model.bindings]
    model.bindings |= find_bindings(graph, batch, meta_graph, unbound, read)
    model.init_ops += (
        _declared_init_op(graph, meta_graph)
        or [graph._operation_at(node).name for node, mark in read.items() if mark and mark.is_init_op]
        or find_table_initialisers(graph, [holder[0] for holder in holders if holder[0] >= 0], set(assets))
    )
    model.assets |= {
        tensor: asset for tensor, asset in assets.items() if graph._find_tensor(tensor) is not None
    }
    named = {asset.name for asset in assets.values()}
    model.other_files += [asset for name, asset in batch.files.items() if name not in named]


def _declared_init_op(graph: Graph, meta_graph: MetaGraphDef) -> list[str]:
    names = [meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name]
    for key in (MAIN_OP_COLLECTION, "legacy_init_op"):
        names += meta_graph.collection_def[key].node_list.value
    nodes = (name.partition(":")[0] for name in names)
    return [node for node in nodes if graph._find_operation(node)][:1]


def _assets(graph: Graph, batch: NodeBatch, meta_graph: MetaGraphDef) -> dict[str, Asset]:
    from graphcore.files.reading import read_part
    from graphcore.messages import AssetFileDef
    from graphcore.model.signatures import with_port

    if batch.source is None:
        return {}
    collected = meta_graph.collection_def["saved_model_assets"].any_list.value
    listed = meta_graph.asset_file_def or [
        read_part(batch.source, AssetFileDef, one.value) for one in collected
    ]
    assets = {}
    for definition in listed:
        name = f"assets/{definition.filename}"
        missing = Asset(name, os.path.join(batch.source.folder or "", name), None)
        assets[with_port(definition.tensor_info.name)] = batch.files.get(name, missing)
    return assets
