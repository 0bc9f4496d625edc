"""Writes an edited graph so that nothing that it needs is lost on the way."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from graphcore import transforms
from graphcore._core.views.elements import Tensor
from graphcore.files import locating
from graphcore.files.companions import require_not_input
from graphcore.files.local_files import AnyPath
from graphcore.files.sniffing import GRAPH_DEF, SAVED_MODEL
from graphcore.graph import Graph
from graphcore.lookup import Named, find_operation, find_output, listed
from graphcore.model.record import model_of
from graphcore.model.signatures import served_names
from graphcore.model.variables import with_checkpoint
from graphcore.transforms.constant_nodes import with_fixed_asset_paths
from graphcore.transforms.edit import require_graph
from graphcore.transforms.serving import add_outputs

if TYPE_CHECKING:
    from graphcore.transforms.compressing import Compression


class Written(NamedTuple):
    """What `write_model` wrote."""

    graph: Graph  # as it was written
    kind: str  # "GraphDef" or "SavedModel"
    was_frozen: bool
    left_behind: list[str]  # "variables", "assets", "signatures", or "signature 'name'"
    compression: "Compression | None" = None
    outputs: tuple[str, ...] = ()  # those that were asked for, by the names that they have in the file


def write_model(
    graph: Graph,
    path: AnyPath,
    outputs: Named | Iterable[Named] = (),
    *,
    keep_variables: bool = False,
    checkpoint: AnyPath | None = None,
    weights: str | None = None,
    older_ops: bool = False,
    rename: Mapping[str, str] | None = None,
) -> Written:
    """Writes a GraphDef; or a SavedModel, if `path` is a folder, ends with a slash or is saved_model.pb.

    The variables that `outputs` need go along as constants, from `checkpoint` or the graph's own, unless
    `keep_variables` is set; then a SavedModel gets them as its checkpoint. `weights` is a dtype for
    `compress_weights`. That, `older_ops` and `rename` come after freezing, in this order. It refuses to
    overwrite a file that the graph or its weights came from.
    """
    require_graph(graph)
    path, model = os.fsdecode(path), model_of(graph)
    ends = [find_output(graph, name) for name in listed(outputs)]
    if checkpoint is not None:
        from graphcore.files.checkpoints.locating import find_prefix

        checkpoint = find_prefix(checkpoint)
    for source in (None, *model.sources):
        require_not_input(path, source, checkpoint)
    needs_weights = any(
        one.value is not None or (one.entries and (checkpoint or one.origin.checkpoint))
        for one in model.bindings.values()
    )
    if freezes := needs_weights and not keep_variables:
        try:
            graph = transforms.freeze(graph, ends or None, checkpoint=checkpoint)
        except ValueError as error:
            raise ValueError(f"The weights cannot go along, and keep_variables is not set. {error}") from None
    reports: list[Compression] = []
    if weights is not None:
        graph = transforms.compress_weights(graph, weights, report=reports.append)
    if older_ops:
        graph = transforms.older_ops(graph)
    if rename:  # The nodes keep their ids, which lead to the new names of the outputs.
        ids = [find_operation(graph, end.name)._id - 1 for end in ends]
        graph = transforms.rename(graph, rename)
        nodes = zip(map(graph._operation_at, ids), ends, strict=True)
        ends = [op.outputs[end.value_index] if isinstance(end, Tensor) else op for op, end in nodes]
    compression, names = reports[0] if reports else None, tuple(end.name for end in ends)
    loaded = model.sources[0].signatures if model.sources else {}
    is_folder = os.path.isdir(path) or not os.path.basename(path)
    if is_folder or os.path.basename(path) == locating.SAVED_MODEL_NAMES[0]:
        from graphcore.transforms.exporting import export_saved_model, signatures_for  # It is slow to import.

        if checkpoint is not None and not freezes:
            graph = with_checkpoint(graph, checkpoint)
        signatures = dict(graph.signatures)
        init_ops = {*model.init_ops, *model_of(graph).init_ops}
        tensors = [end.name for end in ends if isinstance(end, Tensor) and end.op.name not in init_ops]
        add_outputs(graph, signatures, tensors)
        signatures = signatures if served_names(signatures) else signatures_for(graph, None)
        export_saved_model(graph, path if is_folder else os.path.dirname(path) or os.curdir, signatures)
        lost = [
            f"signature {name!r}" for name in sorted(loaded) if name not in signatures and name[:2] != "__"
        ]
        return Written(graph, SAVED_MODEL, freezes, lost, compression, names)
    assets = graph.assets
    graph = with_fixed_asset_paths(graph, assets)
    graph.save(path)
    parts = {
        "variables": needs_weights and not freezes,
        "assets": assets or model.other_files,
        "signatures": loaded,
    }
    lost = [part for part, is_left in parts.items() if is_left]
    return Written(graph, GRAPH_DEF, freezes, lost, compression, names)
