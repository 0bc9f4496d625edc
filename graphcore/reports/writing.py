"""Writes an edited graph so that nothing that it needs is lost on the way."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from graphcore.files import locating
from graphcore.files.companions import ASSET_FOLDERS, files_within, require_apart
from graphcore.files.sniffing import GRAPH_DEF, SAVED_MODEL
from graphcore.graph import Graph
from graphcore.local_files import AnyPath
from graphcore.reports.op_groups import VARIABLES
from graphcore.transforms import freeze
from graphcore.transforms.serving import served_names


class Written(NamedTuple):
    graph: Graph  # as it was written
    kind: str  # "GraphDef" or "SavedModel"
    was_frozen: bool
    left_behind: list[str]  # "variables", "assets", "signatures", or "signature 'name'"


def write_model(
    graph: Graph,
    path: AnyPath,
    outputs: Iterable[str] = (),
    *,
    keep_variables: bool = False,
    checkpoint: AnyPath | None = None,
) -> Written:
    """Writes a GraphDef; or a SavedModel, if `path` is a folder, ends with a slash or is saved_model.pb.

    The variables that `outputs` need go along as constants, from `checkpoint` or the graph's own, unless
    `keep_variables` is set. It refuses to overwrite a file that the graph or its weights came from.
    """
    path, outputs, source = os.fsdecode(path), list(outputs), graph._source
    if checkpoint is not None:
        from graphcore.checkpoints.locating import find_prefix

        checkpoint = find_prefix(checkpoint)
    require_apart(path, source, checkpoint)
    has_weights = bool(checkpoint or (source and source.checkpoint))
    needs_weights = has_weights and any(map(graph._operations_of_type, VARIABLES))
    if freezes := needs_weights and not keep_variables:
        try:
            graph = freeze(graph, outputs or None, checkpoint=checkpoint)
        except ValueError as error:
            raise ValueError(f"The weights cannot go along, and keep_variables is not set. {error}") from None
    is_folder = os.path.isdir(path) or not os.path.basename(path)
    if is_folder or os.path.basename(path) == locating.SAVED_MODEL_NAMES[0]:
        folder = path if is_folder else os.path.dirname(path) or os.curdir
        graph.export_saved_model(folder, None if served_names(graph) else outputs or None)
        lost = sorted(name for name in source.signatures if name not in graph.signatures) if source else []
        return Written(
            graph, SAVED_MODEL, freezes, [f"signature {name!r}" for name in lost if name[:2] != "__"]
        )
    graph.save(path)
    parts = {
        "variables": needs_weights and not freezes,
        "assets": source and files_within(source, ASSET_FOLDERS),
        "signatures": source and source.signatures,
    }
    return Written(graph, GRAPH_DEF, freezes, [part for part, is_left in parts.items() if is_left])
