"""The files that make up a model, beside the one with its graph."""

import errno
import os
import stat
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from graphcore._core.base.limits import MAX_PATHS_TO_FOLDER
from graphcore.files.locating import (
    SAVED_MODEL_NAMES,
    STATE_FILE,
    absolute_prefix,
    v1_files,
    without_shard_number,
)
from graphcore.files.sources import Source

ASSET_FOLDERS = ("assets", "assets.extra")
# These stay true when the graph's file is written again. The fingerprint does not.
COMPANIONS = ("variables", *ASSET_FOLDERS, "debug", "keras_metadata.pb", "tfhub_module.pb")
_CHECKPOINT_PARTS = (".index", ".data-")


def files_within(source: Source, parts: Iterable[str]) -> dict[str, str]:
    """Maps the names of these files of a SavedModel, and of all files in these folders, to their paths.

    Links are followed. A broken link is listed, and a folder that cannot be read, or a maze of links,
    raises OSError.
    """
    if source.folder is None:
        return {}
    paths = (path for part in parts for path in _files_at(source.folder, part))
    return {os.path.relpath(path, source.folder): path for path in sorted(paths)}


def _files_at(folder: str, part: str) -> Iterator[str]:
    visits: Counter[str] = Counter()
    # Each path comes with the real paths of the folders that it was reached through.
    waiting = [(os.path.join(folder, part), [_real_folder(folder)])]
    while waiting:
        path, outer_folders = waiting.pop()
        if not os.path.isdir(path):
            if _is_file_or_broken_link(path):
                yield path
            continue
        real = _real_folder(path)
        if any(outer.startswith(real) for outer in outer_folders):
            warnings.warn(f"{path} is left out: it links to a folder that holds it.", stacklevel=1)
            continue
        visits[real] += 1
        if visits[real] > MAX_PATHS_TO_FOLDER:
            raise OSError(errno.ELOOP, f"Links lead here in more than {MAX_PATHS_TO_FOLDER} ways", real)
        folders = [*outer_folders, real]
        waiting += [(os.path.join(path, name), folders) for name in os.listdir(path)]


def _real_folder(path: str) -> str:
    return os.path.join(os.path.realpath(path), "")


def _is_file_or_broken_link(path: str) -> bool:
    if os.path.islink(path) and not os.path.exists(path):
        return True
    with suppress(FileNotFoundError):
        return stat.S_ISREG(os.stat(path).st_mode)
    return False


def checkpoint_files(prefix: str | None) -> list[str]:
    """Returns the index, the shards, the meta graph and the folder's state file."""
    if prefix is None:
        return []
    folder, stem = os.path.split(absolute_prefix(prefix))
    starts = tuple(stem + part for part in _CHECKPOINT_PARTS)
    names = [STATE_FILE, f"{without_shard_number(stem)}.meta"]
    if not os.path.exists(f"{prefix}.index"):
        names += v1_files(stem)
    with suppress(OSError):  # Whoever reads the checkpoint reports that.
        names += [name for name in os.listdir(folder) if name.startswith(starts)]
    return [os.path.join(folder, name) for name in names]


def require_not_input(path: str, source: Source | None, checkpoint: str | None = None) -> None:
    """Refuses a path to write that is, under any name, one of the files of the model that was read."""
    if not os.path.exists(path):
        return
    inputs = checkpoint_files(checkpoint)
    if source and source.path:
        inputs += [source.path, *source.weight_files, *checkpoint_files(source.checkpoint)]
        inputs += [os.path.join(os.path.dirname(source.path), STATE_FILE), source.folder or source.path]
        # The binary graph is not listed, so that it can be made again from the text beside it.
        for part in (*COMPANIONS, "fingerprint.pb", *SAVED_MODEL_NAMES[1:]):
            with suppress(OSError):
                inputs += files_within(source, [part]).values()
    if any(os.path.exists(each) and os.path.samefile(path, each) for each in inputs):
        raise ValueError(f"{path} is part of the input, which is never overwritten. Choose another name.")
