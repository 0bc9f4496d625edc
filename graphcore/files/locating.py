"""Says where the files of a SavedModel or a checkpoint lie."""

import os
import stat

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt", "saved_model.pb.gz", "saved_model.pbtxt.gz")
STATE_FILE = "checkpoint"  # names the latest checkpoint of a training folder
VARIABLES_PREFIX = os.path.join("variables", "variables")


def prefix_of_part(path: str) -> str:
    """Returns the checkpoint's prefix, if the path is named like an index or a shard; otherwise the path."""
    prefix, marker, numbers = path.rpartition(".data-")
    shard, _, count = numbers.partition("-of-")
    return prefix if marker and shard.isdecimal() and count.isdecimal() else path.removesuffix(".index")


def saved_model_in(folder: str) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in SAVED_MODEL_NAMES)), None)


def saved_model_folder(file: str) -> str | None:
    """Returns None for a renamed file, since the variables beside it may be another model's."""
    folder, name = os.path.split(os.path.abspath(file))
    return folder if name.lower() in SAVED_MODEL_NAMES else None


def existing_checkpoint(prefix: str) -> str | None:
    """Returns the absolute prefix, or None. An unreadable checkpoint must not pass for a missing one."""
    try:
        exists = stat.S_ISREG(os.stat(f"{prefix}.index").st_mode)
    except (OSError, ValueError) as error:
        exists = isinstance(error, PermissionError)
    return os.path.abspath(prefix) if exists else None
