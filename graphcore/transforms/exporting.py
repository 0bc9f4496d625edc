"""From a graph without variables to a SavedModel."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import PurePosixPath

from graphcore._core.ops.traits import ASSIGNMENT_OPS, VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.passes.needed_inputs import unfed_placeholders
from graphcore._core.passes.resources import Resource
from graphcore.files.saved_models import write_saved_model
from graphcore.graph import Graph
from graphcore.lookup import Named, find_tensor, listed
from graphcore.messages import GraphDef, MetaGraphDef, NodeDef, SignatureDef
from graphcore.model.batches import INIT_SIGNATURE, MAIN_OP_COLLECTION
from graphcore.model.record import Model, model_of
from graphcore.model.signatures import DEFAULT_SIGNATURE, served_names
from graphcore.model.stored_files import Asset
from graphcore.names import numbered
from graphcore.transforms import serving
from graphcore.transforms.edit import Edit
from graphcore.transforms.state import InlinedSubgraph, describe_resource, is_never_filled, is_restored
from graphcore.wording import some

Outputs = Mapping[str, Named] | Named | Iterable[Named] | None


def signatures_for(graph: Graph, outputs: Outputs) -> dict[str, SignatureDef]:
    """Returns the graph's signatures, with a new default for `outputs`, or for its ends if it has none."""
    if outputs is None and served_names(graph.signatures):
        return dict(graph.signatures)
    if isinstance(outputs, Mapping):
        keyed = {key: find_tensor(graph, output, as_output=True) for key, output in outputs.items()}
    elif outputs is None:
        ends = (graph.get_tensor_by_name(name) for name in state_queries.final_tensors(graph))
        init_ops = model_of(graph).init_ops
        keyed = serving.keyed_outputs(graph, (end for end in ends if end.op.name not in init_ops))
    else:
        ends = (find_tensor(graph, name, as_output=True) for name in listed(outputs))
        keyed = serving.keyed_outputs(graph, ends)
    if not keyed:
        raise ValueError("Cannot export: the graph has no signature, and no outputs to make one of.")
    return {**graph.signatures, DEFAULT_SIGNATURE: serving.new_signature(graph, keyed)}


def export_saved_model(
    graph: Graph, folder: str | os.PathLike[str], signatures: dict[str, SignatureDef]
) -> None:
    graph = _with_explicit_unknown_ranks(graph)
    model, meta_graph = model_of(graph), MetaGraphDef()
    tags = model.tags - {"train", "eval"} if "serve" in model.tags else ["serve"]
    meta_graph.meta_info_def.tags.extend(sorted(tags))
    meta_graph.meta_info_def.stripped_op_list.ParseFromString(graph._op_list())
    served = []
    offered = {name: each for name, each in signatures.items() if name != INIT_SIGNATURE}
    for signature in offered.values():
        served += serving.nodes_in(graph, signature.inputs) + serving.nodes_in(graph, signature.outputs)
    for name, signature in serving.completed(offered, graph).items():
        meta_graph.signature_def[name].CopyFrom(signature)
    _require_state_kept(graph, served)

    files: dict[str, str] = {}
    for tensor, asset in model.assets.items():
        filename = _place(asset, files).removeprefix("assets/")
        meta_graph.asset_file_def.add(filename=filename, tensor_info={"name": tensor})
    for asset in model.other_files:
        _place(asset, files)

    pieces = graph._stored_pieces({})
    if model.init_ops:
        main_op = model.init_ops[0]
        if len(model.init_ops) > 1:
            main_op = graph.unique_name("init_all", mark_as_used=False)
            group = NodeDef(name=main_op, op="NoOp", input=[f"^{name}" for name in model.init_ops])
            pieces.append(memoryview(GraphDef(node=[group]).SerializeToString()))
        meta_graph.collection_def[MAIN_OP_COLLECTION].node_list.value.append(main_op)
    write_saved_model(os.fsdecode(folder), meta_graph, pieces, files)


def _require_state_kept(graph: Graph, served: list[str]) -> None:
    """No checkpoint is written, so the init op has to set up every variable and table."""
    model, holders = model_of(graph), state_queries.state_holders(graph)
    if unfed := unfed_placeholders(graph, model.init_ops, set(model.assets)):
        raise ValueError(f"Cannot export: the init op needs {some(map(repr, unfed))}, which no loader feeds.")
    if not holders:
        return
    part = InlinedSubgraph(graph, served + model.init_ops)
    setup, resources = state_queries.upstream(part.module, model.init_ops), part.tracer.resources.values()
    steps = {one: {use.op for use in one.uses if use.top in setup} for one in resources}
    set_up = {
        one.key
        for one, ops in steps.items()
        if ops and (not is_restored(one, model) or _is_reset(one, ops, model))
    }
    if variables := [repr(name) for _, name, op, key in holders if op in VARIABLE_OPS and key not in set_up]:
        raise ValueError(f"Cannot export a graph with variables: {some(variables)}. Freeze it first.")
    if restored := [
        describe_resource(one)
        for one in resources
        if one.uses and one.key not in set_up and is_restored(one, model)
    ]:
        raise ValueError(f"Cannot export: the checkpoint fills {some(restored)}. Freeze the graph first.")
    if empty := [describe_resource(one) for one in resources if is_never_filled(one)]:
        raise ValueError(f"Cannot export: no node fills {some(empty)}.")


def _is_reset(resource: Resource, ops: set[str], model: Model) -> bool:
    """Tells whether the init op assigns a variable that has no checkpoint, as in an earlier export."""
    return ops <= ASSIGNMENT_OPS and model.bindings[resource.key].origin.checkpoint is None


def _place(asset: Asset, files: dict[str, str]) -> str:
    """Adds the file under its own name, or under a new one if a merged model's file has taken that."""
    wanted = PurePosixPath(asset.name)
    if asset.name.startswith("assets//") or ".." in PurePosixPath(asset.name.replace("\\", "/")).parts:
        raise ValueError(f"Cannot export: the asset {asset.name!r} lies outside the folder of assets.")
    renamed = (str(wanted.with_stem(stem)) for stem in numbered(wanted.stem) if stem != wanted.stem)
    return next(
        one for one in chain([asset.name], renamed) if files.setdefault(one, asset.path) == asset.path
    )


def _with_explicit_unknown_ranks(graph: Graph) -> Graph:
    """In old graphs an empty shape means any shape, but `tf.saved_model.load` takes it for a scalar."""
    unranked = [op for op in graph._operations_of_type("Placeholder") if op.outputs[0].shape.rank is None]
    unclear = [op.node_def for op in unranked if not op.get_attr("shape").unknown_rank]
    if not unclear:
        return graph
    edit = Edit(graph)
    for node_def in unclear:
        node_def.attr["shape"].shape.unknown_rank = True
        edit.put(node_def)
    return edit.finish()
