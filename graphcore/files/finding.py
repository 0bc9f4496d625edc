"""Finds the file with the graph, from whatever path a user has."""

import os

from graphcore.errors import OpError
from graphcore.files.locating import STATE_FILE, VARIABLES_PREFIX, prefix_of_part, saved_model_in


def find_graph_file(path: str) -> str:
    """Takes a file, a SavedModel's folder, a training folder, or a checkpoint's prefix, index or shard."""
    if os.path.isdir(path) and (saved_model := saved_model_in(path)):
        return saved_model
    prefix = prefix_of_part(path)
    if prefix != path or not os.path.isfile(path):
        if os.path.isfile(f"{prefix}.meta"):
            return f"{prefix}.meta"
        folder = os.path.normpath(os.path.join(prefix, os.pardir, os.pardir))
        if os.path.abspath(prefix).endswith(os.sep + VARIABLES_PREFIX) and (
            saved_model := saved_model_in(folder)
        ):
            return saved_model
    if os.path.isdir(path):
        return _find_in_training_folder(path)
    if not os.path.exists(path) and os.path.isfile(f"{path}.index"):
        raise ValueError(f"{path} is a checkpoint of weights alone: there is no {path}.meta with its graph.")
    return path


def _find_in_training_folder(folder: str) -> str:
    if not os.path.isfile(os.path.join(folder, STATE_FILE)):
        paths = (os.path.join(folder, name) for name in sorted(os.listdir(folder)))
        choices = [
            path for path in paths if path.endswith((".pb", ".pbtxt", ".meta")) or saved_model_in(path)
        ]
        advice = f" Did you mean {' or '.join(choices[:5])}?" if choices else ""
        raise ValueError(
            f"{folder} is a folder with no saved_model.pb and no file named 'checkpoint'.{advice}"
        )

    from graphcore.files.checkpoints.locating import prefix_in_folder  # It imports protobuf.

    try:
        meta = f"{prefix_in_folder(folder)}.meta"
    except OpError as error:
        raise ValueError(error.message) from None
    if not os.path.isfile(meta):
        raise ValueError(f"The latest checkpoint of {folder} has no graph: {meta} does not exist.")
    return meta
