"""Finds what is missing or damaged in the files beside a graph."""

import os
from collections.abc import Iterator

from graphcore.errors import OpError, UnimplementedError
from graphcore.files.sniffing import GRAPH_DEF, SAVED_MODEL, failed_download
from graphcore.files.sources import Source
from graphcore.graph import Graph
from graphcore.reports.op_groups import VARIABLES

_RESTORE_OPS = ("RestoreV2", "Restore", "RestoreSlice")
_HEAD_SIZE = 512


def file_problems(source: Source, graph: Graph) -> Iterator[str]:
    """A sentence for each reason why a model that imports could still not be restored."""
    if source.checkpoint:
        yield from _checkpoint_damage(source.checkpoint)
    if source.path is None or source.kind == GRAPH_DEF:
        return
    from google.protobuf.message import DecodeError

    from graphcore.messages import AssetFileDef, MetaGraphDef

    try:
        meta_graph = MetaGraphDef.FromString(source.meta_graph_rest)
        collected = meta_graph.collection_def["saved_model_assets"].any_list.value
        assets = meta_graph.asset_file_def or [AssetFileDef.FromString(item.value) for item in collected]
    except DecodeError:
        yield f"The meta graph in {source.label} is damaged, so its variables and assets were not checked."
        return
    has_saved_variables = any(map(graph._operations_of_type, VARIABLES)) and (
        "variables" in meta_graph.collection_def or any(map(graph._operations_of_type, _RESTORE_OPS))
    )
    if not source.checkpoint and (has_saved_variables or meta_graph.HasField("object_graph_def")):
        yield from _checkpoint_absence(source)
    if source.folder:
        for name in dict.fromkeys(asset.filename for asset in assets):
            yield from _asset_problems(os.path.join(source.folder, "assets", name))


def _checkpoint_damage(prefix: str) -> Iterator[str]:
    from graphcore.files.checkpoints import Checkpoint  # numpy is slow to import

    try:
        Checkpoint(prefix).verify()
    except UnimplementedError as error:
        yield f"The checkpoint was not checked. {error.message}"
    except OpError as error:
        yield f"The variables cannot be restored from their checkpoint. {error.message}"


def _checkpoint_absence(source: Source) -> Iterator[str]:
    from graphcore.files.checkpoints.locating import find_prefix

    assert source.path is not None
    if source.kind == SAVED_MODEL and not source.folder:
        yield f"The variables were not checked: {source.label} is not named saved_model.pb, so it has none."
        return
    in_folder = source.folder and os.path.join(source.folder, "variables", "variables")
    try:
        find_prefix(in_folder or source.path.removesuffix(".gz").removesuffix(".meta"))
    except UnimplementedError as error:
        yield f"The checkpoint was not checked. {error.message}"
    except OpError as error:
        yield f"The values of the variables are missing. {error.message}"


def _asset_problems(path: str) -> Iterator[str]:
    if not os.path.exists(path):
        yield f"The asset {path} is missing."
    elif os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as stream:
            if description := failed_download(stream.read(_HEAD_SIZE)):
                yield f"The asset {path} is {description}."
