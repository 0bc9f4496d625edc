"""The file `checkpoint`, which lists the checkpoints of a training folder."""

import glob
import os
import warnings
from collections.abc import Iterable

from graphcore._core.wire.text_scanner import TextError
from graphcore.compat.io import write_graph
from graphcore.files.local_files import AnyPath, local_path, translated_errors
from graphcore.files.locating import STATE_FILE
from graphcore.files.text import text_to_message
from graphcore.messages import CheckpointState


def get_checkpoint_state(
    checkpoint_dir: AnyPath, latest_filename: str | None = None
) -> CheckpointState | None:
    """Reads the file, and puts the folder before each relative path. Gives None if there is no such file."""
    folder = local_path(checkpoint_dir)
    path = os.path.join(folder, latest_filename or STATE_FILE)
    if not os.path.isfile(path):
        return None
    try:
        with translated_errors(path), open(path, encoding="utf-8-sig") as stream:
            state = text_to_message(stream.read(), CheckpointState, merges=True)
    except (TextError, UnicodeDecodeError) as error:
        warnings.warn(f"{path} does not name a checkpoint: {error}", stacklevel=2)
        return None
    if not state.model_checkpoint_path:
        raise ValueError(f"{path} does not name a checkpoint: it has no model_checkpoint_path.")
    state.model_checkpoint_path = os.path.join(folder, state.model_checkpoint_path)
    state.all_model_checkpoint_paths[:] = [
        os.path.join(folder, one) for one in state.all_model_checkpoint_paths
    ]
    return state


def generate_checkpoint_state_proto(
    save_dir: AnyPath, model_checkpoint_path: str, all_model_checkpoint_paths: Iterable[str] | None = None
) -> CheckpointState:
    """Within a relative folder, relative paths are counted from that folder."""
    folder, paths = local_path(save_dir), list(all_model_checkpoint_paths or ())
    paths += [model_checkpoint_path] * (paths[-1:] != [model_checkpoint_path])
    if not os.path.isabs(folder):
        paths = [one if os.path.isabs(one) else os.path.relpath(one, folder or os.curdir) for one in paths]
    return CheckpointState(model_checkpoint_path=paths[-1], all_model_checkpoint_paths=paths)


def update_checkpoint_state(
    save_dir: AnyPath,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Iterable[str] | None = None,
    latest_filename: str | None = None,
) -> None:
    state = generate_checkpoint_state_proto(save_dir, model_checkpoint_path, all_model_checkpoint_paths)
    write_graph(state, local_path(save_dir), latest_filename or STATE_FILE)


def checkpoint_exists(checkpoint_prefix: AnyPath) -> bool:
    prefix = local_path(checkpoint_prefix)
    paths = f"{prefix}.index", prefix
    return any(map(os.path.exists, paths)) or (glob.has_magic(prefix) and any(map(glob.glob, paths)))


def remove_checkpoint(
    checkpoint_prefix: AnyPath, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    prefix = glob.escape(local_path(checkpoint_prefix))
    endings = [""] if checkpoint_format_version == 1 else [".index", ".data-?????-of-?????"]
    for ending in (f".{glob.escape(meta_graph_suffix)}", *endings):
        for path in glob.glob(prefix + ending):
            with translated_errors(path):
                os.remove(path)
