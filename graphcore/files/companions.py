"""The files that make up a model, beside the one with its graph."""

import os
from collections.abc import Iterable

from graphcore.files.sources import Source

ASSET_FOLDERS = ("assets", "assets.extra")
_CHECKPOINT_PARTS = (".index", ".data-")


def files_within(source: Source, parts: Iterable[str]) -> dict[str, str]:
    """The paths of these files of a SavedModel, and of all in these folders, by their names within it."""
    if source.folder is None:
        return {}
    paths = [os.path.join(source.folder, part) for part in parts]
    paths += [
        os.path.join(folder, name) for top in paths for folder, _, names in os.walk(top) for name in names
    ]
    return {os.path.relpath(path, source.folder): path for path in sorted(paths) if os.path.isfile(path)}


def checkpoint_files(prefix: str | None) -> list[str]:
    if prefix is None:
        return []
    folder, stem = os.path.split(os.path.abspath(prefix))
    starts = tuple(stem + part for part in _CHECKPOINT_PARTS)
    return [os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(starts)]


def require_apart(path: str, source: Source | None, checkpoint: str | None = None) -> None:
    """Refuses a path to write that is, under any name, one of the files that were read."""
    if not os.path.exists(path):
        return
    inputs = checkpoint_files(checkpoint)
    if source and source.path:
        inputs += [
            source.path,
            *checkpoint_files(source.checkpoint),
            *files_within(source, ASSET_FOLDERS).values(),
        ]
        inputs += [os.path.join(os.path.dirname(source.path), "checkpoint"), source.folder or source.path]
    if any(os.path.exists(each) and os.path.samefile(path, each) for each in inputs):
        raise ValueError(f"{path} is part of the input, which is never overwritten. Choose another name.")
