"""From a graph to a SavedModel, or to a meta graph and its checkpoint."""

import os
import warnings
from collections import Counter
from copy import deepcopy
from itertools import chain, compress
from pathlib import PurePosixPath

from graphcore._core.passes import state_queries
from graphcore._core.views.elements import Operation
from graphcore.files.local_files import AnyPath, local_path
from graphcore.files.reading import read_part
from graphcore.files.saved_models import write_meta_graph, write_saved_model
from graphcore.graph import Graph
from graphcore.messages import CollectionDef, MetaGraphDef, SaverDef, SignatureDef
from graphcore.model.batches import INIT_SIGNATURE
from graphcore.model.record import model_of
from graphcore.model.stored_collections import (
    LOCAL_VARIABLES,
    MAIN_OP_COLLECTION,
    SAVERS,
    collections_of,
    users_collections,
)
from graphcore.model.stored_files import Asset
from graphcore.model.transfer import marks_to_save
from graphcore.names import numbered, without_port
from graphcore.transforms import serving
from graphcore.transforms.constant_nodes import with_fixed_asset_paths
from graphcore.transforms.edit import Edit, require_graph
from graphcore.transforms.export_checks import needed_assets, require_servable, require_trainable
from graphcore.transforms.export_signatures import signatures_for
from graphcore.transforms.given_values import without_initial_writes
from graphcore.transforms.old_savers import without_savers
from graphcore.transforms.rewriting import Rewrites
from graphcore.transforms.saved_state import SavedState
from graphcore.transforms.savers import AddedNodes, add_saver
from graphcore.transforms.variable_defs import VariableCollections

__all__ = ["export_meta_graph", "export_saved_model", "signatures_for"]

_TABLE_INITIALISERS = "table_initializer"


class _Export:
    """What both kinds of export are made of."""

    def __init__(self, graph: Graph, signatures: dict[str, SignatureDef]) -> None:
        offered = {name: each for name, each in signatures.items() if name != INIT_SIGNATURE}
        sides = (infos for each in offered.values() for infos in (each.inputs, each.outputs))
        self.served = [name for infos in sides for name in serving.nodes_in(graph, infos)]
        self.graph = graph = without_initial_writes(without_savers(graph, self.served), "export")
        self.model, self.meta_graph = model_of(graph), MetaGraphDef()
        self.meta_graph.meta_info_def.stripped_op_list.ParseFromString(graph._op_list())
        for name, signature in serving.completed(offered, graph).items():
            self.meta_graph.signature_def[name].CopyFrom(signature)
        self.state, self.nodes = SavedState(graph), AddedNodes(graph)
        self.collections = collections_of(graph, self.model)
        self._files = [read_part(one, MetaGraphDef, one.meta_graph_rest) for one in self.model.sources]
        self.variables = VariableCollections(self.nodes, self.state, self.collections, self._files)

    def add_saver(self) -> None:
        old = self._files[0].saver_def if self._files else SaverDef()
        saver = add_saver(self.nodes, self.state, old)
        self.meta_graph.saver_def.CopyFrom(saver)
        if any(SAVERS in file.collection_def for file in self._files):  # A monitored session looks there.
            self.collections[SAVERS] = CollectionDef(bytes_list={"value": [saver.SerializeToString()]})

    def finish(self, marks: dict[int, bytes]) -> list[memoryview]:
        """Completes the meta graph but for its GraphDef, and returns the pieces of that."""
        for key, collection in self.collections.items():
            self.meta_graph.collection_def[key].CopyFrom(collection)
        added = self.nodes.graph_def.SerializeToString(deterministic=True)
        return [*self.graph._stored_pieces(marks), memoryview(added)]


def export_saved_model(graph: Graph, folder: AnyPath, signatures: dict[str, SignatureDef]) -> None:
    users_collections(graph, warns=True)
    export = _Export(*_with_distinct_outputs(_with_explicit_unknown_ranks(graph), signatures))
    graph, model, meta_graph, state = export.graph, export.model, export.meta_graph, export.state
    require_servable(graph, state, export.served)
    tags = model.tags - {"train", "eval"} if "serve" in model.tags else ["serve"]
    meta_graph.meta_info_def.tags.extend(sorted(tags))

    files: dict[str, str] = {}
    names = {tensor: _place(asset, files) for tensor, asset in needed_assets(graph, export.served).items()}
    for tensor, asset in model.assets.items():
        if tensor not in names:
            warnings.warn(f"The model came without {asset.name}, so the export lacks it too.", stacklevel=3)
        filename = names.get(tensor, asset.name).removeprefix("assets/")
        meta_graph.asset_file_def.add(filename=filename, tensor_info={"name": tensor})
    for asset in model.other_files:
        _place(asset, files)
    if model.init_ops:
        steps = [f"^{name}" for name in model.init_ops]
        main_op = export.nodes.add("init_all", "NoOp", steps) if len(steps) > 1 else model.init_ops[0]
        export.collections[MAIN_OP_COLLECTION] = CollectionDef(node_list={"value": [main_op]})

    holders = Counter(key for *_, key in state_queries.state_holders(graph))

    def is_listed(op: Operation) -> bool:
        """TensorFlow 2's loader gives a listed variable new storage, which other nodes cannot name."""
        is_shared = holders[state_queries.state_key(graph, op._id - 1)] > 1
        return not is_shared and (op in state.variables or op in export.variables.members[LOCAL_VARIABLES])

    export.collections |= export.variables.completed(is_listed)
    # A loader that finds no saver makes one for these, and fails, since it has only their names.
    export.collections.pop("saveable_objects", None)
    if state.keys:
        export.add_saver()
    pieces = export.finish({})
    write_saved_model(os.fsdecode(folder), meta_graph, pieces, files, state.write if state.keys else None)


def export_meta_graph(graph: Graph, prefix: AnyPath) -> None:
    require_graph(graph)
    users_collections(graph, warns=True)
    assets = {tensor: asset for tensor, asset in graph.assets.items() if not asset.was_missing}
    export = _Export(with_fixed_asset_paths(graph, assets), graph.signatures)
    original, graph, model = graph, export.graph, export.model
    require_trainable(graph, original, export.state, export.variables.members)
    export.meta_graph.meta_info_def.tags.extend(sorted(model.tags))
    export.collections |= export.variables.completed(lambda _: True)
    # A script runs these with tables_initializer, so they must not be steps that set variables afresh.
    if _TABLE_INITIALISERS not in export.collections and (steps := _harmless_init_ops(graph, export.state)):
        export.collections[_TABLE_INITIALISERS] = CollectionDef(node_list={"value": steps})
    export.add_saver()
    pieces = export.finish(marks_to_save(graph, with_bindings=False))
    write_meta_graph(local_path(prefix).removesuffix(".meta"), export.meta_graph, pieces, export.state.write)


def _harmless_init_ops(graph: Graph, state: SavedState) -> list[str]:
    """Lists the init ops that set something up, and have nothing to do with the saved variables."""
    saved = {op._id - 1 for op in state.variables}
    needs = {name: state_queries.upstream(graph._module, [name]) for name in model_of(graph).init_ops}
    return [name for name, ops in needs.items() if set(ops.values()) != {"NoOp"} and saved.isdisjoint(ops)]


def _place(asset: Asset, files: dict[str, str]) -> str:
    """Adds the file under its own name, or under a new one if a merged model's file has taken that."""
    wanted = PurePosixPath(asset.name)
    if asset.name.startswith("assets//") or ".." in PurePosixPath(asset.name.replace("\\", "/")).parts:
        raise ValueError(f"Cannot export: the asset {asset.name!r} lies outside the folder of assets.")
    renamed = (str(wanted.with_stem(stem)) for stem in numbered(wanted.stem) if stem != wanted.stem)
    return next(
        one for one in chain([asset.name], renamed) if files.setdefault(one, asset.path) == asset.path
    )


def _with_distinct_outputs(
    graph: Graph, signatures: dict[str, SignatureDef]
) -> tuple[Graph, dict[str, SignatureDef]]:
    """`tf.saved_model.load` loses an output if another node has its name in other letter case."""
    outputs = (name for each in signatures.values() for name in serving.tensors_in(each.outputs))
    own, names = {name.lower(): name for name in map(without_port, outputs)}, graph._node_names()
    alike = compress(names, map(own.__contains__, map(str.lower, names)))
    if not (clashing := [name for name in alike if own[name.lower()] != name]):
        return graph, signatures
    copy = Rewrites(graph).graph
    copy._model.parsed_signatures = deepcopy(signatures)
    with copy.edit():
        for name in clashing:
            copy[name].rename(copy.unique_name(name))
    return copy, copy.signatures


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
