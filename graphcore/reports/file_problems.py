"""Finds what is wrong with the checkpoint and the assets of a model, for `check`."""

import os
from collections.abc import Iterator

from graphcore._core.ops.traits import RESTORE_OPS, VARIABLE_OPS
from graphcore.errors import OpError, UnimplementedError
from graphcore.files.locating import VARIABLES_PREFIX
from graphcore.files.sniffing import GRAPH_DEF, SAVED_MODEL, failed_download
from graphcore.files.sources import Source
from graphcore.graph import Graph

_HEAD_SIZE = 512


def file_problems(source: Source, graph: Graph) -> Iterator[str]:
    """Returns a sentence for each reason why a model that imports could still not be restored."""
    if source.checkpoint:
        from graphcore.files.checkpoints import Checkpoint  # numpy is slow to import

        try:
            Checkpoint(source.checkpoint).verify()
        except OpError as error:
            yield _checkpoint_problem(error, "The variables cannot be restored from their checkpoint.")
    if source.path is None or source.kind == GRAPH_DEF:
        return
    from google.protobuf.message import DecodeError

    from graphcore.messages import MetaGraphDef
    from graphcore.model.batches import asset_definitions

    try:
        meta_graph = MetaGraphDef.FromString(source.meta_graph_rest)
        assets = asset_definitions(source, meta_graph)
    except (DecodeError, ValueError):
        yield f"The meta graph in {source.label} is damaged, so its variables and assets were not checked."
        return
    has_saved_variables = any(map(graph._operations_of_type, VARIABLE_OPS)) and (
        "variables" in meta_graph.collection_def or any(map(graph._operations_of_type, RESTORE_OPS))
    )
    if not source.checkpoint and (has_saved_variables or meta_graph.HasField("object_graph_def")):
        yield from _checkpoint_absence(source)
    if source.folder:
        for name in dict.fromkeys(asset.filename for asset in assets):
            path = os.path.join(source.folder, "assets", name)
            if os.path.normpath(path).startswith(os.path.join(source.folder, "")):
                yield from _asset_problems(path)
            else:
                yield f"The asset {name!r} lies outside the model's folder, so it is not read."


def _checkpoint_problem(error: OpError, heading: str) -> str:
    is_unsupported = isinstance(error, UnimplementedError)
    return f"{'The checkpoint was not checked.' if is_unsupported else heading} {error.message}"


def _checkpoint_absence(source: Source) -> Iterator[str]:
    from graphcore.files.checkpoints.locating import find_prefix

    assert source.path is not None
    if source.kind == SAVED_MODEL and not source.folder:
        yield f"The variables were not checked: {source.label} is not named saved_model.pb, so it has none."
        return
    in_folder = source.folder and os.path.join(source.folder, VARIABLES_PREFIX)
    try:
        find_prefix(in_folder or source.path.removesuffix(".gz").removesuffix(".meta"))
    except OpError as error:
        yield _checkpoint_problem(error, "The values of the variables are missing.")


def _asset_problems(path: str) -> Iterator[str]:
    if not os.path.exists(path):
        yield f"The asset {path} is missing."
    elif os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as stream:
            if description := failed_download(stream.read(_HEAD_SIZE)):
                yield f"The asset {path} is {description}."
