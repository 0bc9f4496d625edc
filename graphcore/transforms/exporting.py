"""From a graph without variables to a SavedModel."""

import os
from collections.abc import Iterable, Mapping

from graphcore._core.edit import surveys
from graphcore._core.edit.resources import VARIABLE_OPS
from graphcore.files.reading import read_part
from graphcore.files.saved_models import write_saved_model
from graphcore.graph import Graph
from graphcore.lookup import Named, find_tensor, listed
from graphcore.messages import AssetFileDef, GraphDef, MetaGraphDef, NodeDef, SignatureDef
from graphcore.transforms import serving
from graphcore.transforms.drafts import draft_of, graph_of
from graphcore.transforms.state import MAIN_OP_COLLECTION, TABLE_INITIALISERS, Part, Setup, described
from graphcore.wording import some

Outputs = Mapping[str, Named] | Named | Iterable[Named] | None


def export_saved_model(graph: Graph, folder: str | os.PathLike[str], outputs: Outputs) -> None:
    holders = surveys.state_holders(graph)
    if variables := [repr(name) for name, op in holders if op in VARIABLE_OPS]:
        raise ValueError(f"Cannot export a graph with variables: {some(variables)}. Freeze it first.")
    graph = _with_unknown_ranks_spelled(graph)
    setup, meta_graph = Setup(graph), MetaGraphDef()
    tags = graph._source.tags if graph._source else frozenset()
    meta_graph.meta_info_def.tags.extend(sorted(tags) if "serve" in tags else ["serve"])
    meta_graph.meta_info_def.stripped_op_list.ParseFromString(graph._op_list())
    assets = _assets(setup.meta_graph, graph)
    meta_graph.asset_file_def.extend(assets)
    loader_feeds = {find_tensor(graph, asset.tensor_info.name).name for asset in assets}

    served = []
    for name, signature in _signatures(graph, outputs).items():
        served += serving.nodes_in(graph, signature.inputs) + serving.nodes_in(graph, signature.outputs)
        meta_graph.signature_def[name].CopyFrom(serving.completed(signature, graph, loader_feeds))

    initialisers = _initialisers(graph, setup, loader_feeds)
    if holders:
        resources = Part(graph, served + initialisers).tracer.resources.values()
        if lost := [described(resource) for resource in resources if setup.would_lose(resource)]:
            raise ValueError(
                f"Cannot export: the contents of {some(lost)} would be lost. They come from a checkpoint, or "
                "from an initialiser that the graph lacks: keep that among the outputs of every edit."
            )
    pieces = graph._stored_pieces()
    if initialisers:
        main_op = initialisers[0]
        if len(initialisers) > 1:
            main_op = "init_all_tables"
            while graph._find_operation(main_op):
                main_op += "_1"
            group = NodeDef(name=main_op, op="NoOp", input=[f"^{name}" for name in initialisers])
            pieces.append(memoryview(GraphDef(node=[group]).SerializeToString()))
        meta_graph.collection_def[MAIN_OP_COLLECTION].node_list.value.append(main_op)
    write_saved_model(
        os.fsdecode(folder), meta_graph, pieces, {asset.filename: _file_of(asset, graph) for asset in assets}
    )


def _with_unknown_ranks_spelled(graph: Graph) -> Graph:
    """In old graphs an empty shape means any shape, but `tf.saved_model.load` takes it for a scalar."""
    unranked = [op for op in graph._operations_of_type("Placeholder") if op.outputs[0].shape.rank is None]
    unclear = [op.node_def for op in unranked if not op.get_attr("shape").unknown_rank]
    if not unclear:
        return graph
    draft = draft_of(graph)
    for node_def in unclear:
        node_def.attr["shape"].shape.unknown_rank = True
        draft.put(node_def.SerializeToString())
    return graph_of(draft, graph)


def _signatures(graph: Graph, outputs: Outputs) -> dict[str, SignatureDef]:
    if outputs is None and serving.served_names(graph):
        return graph.signatures
    if isinstance(outputs, Mapping):
        keyed = {key: find_tensor(graph, output) for key, output in outputs.items()}
    else:
        names = surveys.final_tensors(graph) if outputs is None else listed(outputs)
        keyed = serving.keyed(find_tensor(graph, name) for name in names)
    if not keyed:
        raise ValueError("Cannot export: the graph has no signature, and no outputs to make one of.")
    return {**graph.signatures, serving.DEFAULT_SIGNATURE: serving.new_signature(graph, keyed)}


def _assets(meta_graph: MetaGraphDef, graph: Graph) -> list[AssetFileDef]:
    collected = meta_graph.collection_def["saved_model_assets"].any_list.value
    assets = list(meta_graph.asset_file_def)
    if graph._source and not assets:
        assets = [read_part(graph._source, AssetFileDef, item.value) for item in collected]
    return [asset for asset in assets if graph._find_tensor(asset.tensor_info.name) is not None]


def _file_of(asset: AssetFileDef, graph: Graph) -> str:
    assert graph._source is not None  # assets come with a file
    path = os.path.join(graph._source.folder or "", "assets", asset.filename)
    if not graph._source.folder or not os.path.isfile(path):
        raise ValueError(f"Cannot export: the graph needs the asset {path}, which is missing.")
    return path


def _initialisers(graph: Graph, setup: Setup, loader_feeds: set[str]) -> list[str]:
    """The model's own init op, or else the nodes that can fill tables with nothing but assets."""
    if setup.init_op and graph._find_operation(setup.init_op):
        candidates = [setup.init_op]
    else:
        candidates = [op.name for kind in TABLE_INITIALISERS for op in graph._operations_of_type(kind)]
    return [name for name in candidates if not surveys.unfed_placeholders(graph, [name], loader_feeds)]
