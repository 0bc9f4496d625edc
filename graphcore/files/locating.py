"""From the path that a user has to the file with the graph, and to what belongs with it."""

import os
import stat

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt", "saved_model.pb.gz", "saved_model.pbtxt.gz")
STATE_FILE = "checkpoint"  # names the latest checkpoint of a training folder
_VARIABLES = os.path.join("variables", "variables")


def find_graph_file(path: str) -> str:
    """For a file, a SavedModel's folder, a training folder, or a checkpoint's prefix, index or shard."""
    if os.path.isdir(path) and (saved_model := saved_model_in(path)):
        return saved_model
    prefix = prefix_of_part(path)
    if prefix != path or not os.path.isfile(path):
        if os.path.isfile(f"{prefix}.meta"):
            return f"{prefix}.meta"
        folder = os.path.normpath(os.path.join(prefix, os.pardir, os.pardir))
        if os.path.abspath(prefix).endswith(os.sep + _VARIABLES) and (saved_model := saved_model_in(folder)):
            return saved_model
    if os.path.isdir(path):
        return _find_in_training_folder(path)
    if not os.path.exists(path) and os.path.isfile(f"{path}.index"):
        raise ValueError(f"{path} is a checkpoint of weights alone: there is no {path}.meta with its graph.")
    return path


def prefix_of_part(path: str) -> str:
    """The checkpoint's prefix, if the path is named like an index or a shard; otherwise the path."""
    prefix, marker, numbers = path.rpartition(".data-")
    shard, _, count = numbers.partition("-of-")
    return prefix if marker and shard.isdecimal() and count.isdecimal() else path.removesuffix(".index")


def saved_model_in(folder: str) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in SAVED_MODEL_NAMES)), None)


def saved_model_folder(file: str) -> str | None:
    """None for a renamed file, since the variables beside it may be another model's."""
    folder, name = os.path.split(os.path.abspath(file))
    return folder if name.lower() in SAVED_MODEL_NAMES else None


def existing_checkpoint(prefix: str) -> str | None:
    """The absolute prefix, or None. A checkpoint that may not be read must not pass for a missing one."""
    try:
        exists = stat.S_ISREG(os.stat(f"{prefix}.index").st_mode)
    except (OSError, ValueError) as error:
        exists = isinstance(error, PermissionError)
    return os.path.abspath(prefix) if exists else None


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

    from graphcore.errors import OpError
    from graphcore.files.checkpoints.locating import (
        prefix_in_folder,  # the file is text, so it needs protobuf
    )

    try:
        meta = f"{prefix_in_folder(folder)}.meta"
    except OpError as error:
        raise ValueError(error.message) from None
    if not os.path.isfile(meta):
        raise ValueError(f"The latest checkpoint of {folder} has no graph: {meta} does not exist.")
    return meta
