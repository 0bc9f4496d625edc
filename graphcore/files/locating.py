"""Says where the files of a SavedModel or a checkpoint lie."""

import os
import stat

from graphcore.files import sniffing

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt", "saved_model.pb.gz", "saved_model.pbtxt.gz")
CHUNKED_SAVED_MODEL = "saved_model.cpb"  # Its graph is refused by name, but its variables can be read.
STATE_FILE = "checkpoint"  # names the latest checkpoint of a training folder
OBJECTS_ENTRY = "_CHECKPOINTABLE_OBJECT_GRAPH"  # This entry of a checkpoint lists Python objects.
VARIABLES_PREFIX = os.path.join("variables", "variables")
_ANY_SHARD = "?????"


def absolute_prefix(prefix: str) -> str:
    """A prefix may end in a slash. Its files are then named ".index" and so on."""
    folder, stem = os.path.split(prefix)
    return os.path.join(os.path.abspath(folder), stem)


def prefix_of_part(path: str) -> str:
    """Returns the checkpoint's prefix, if the path is named like an index or a shard; otherwise the path."""
    prefix, marker, numbers = path.rpartition(".data-")
    shard, _, count = numbers.partition("-of-")
    return prefix if marker and shard.isdecimal() and count.isdecimal() else path.removesuffix(".index")


def without_shard_number(path: str) -> str:
    """Takes the ending off the name of a V1 checkpoint's shard, or off the pattern for all its shards."""
    stem, number, count = path[:-15], path[-15:-9], path[-9:]
    is_shard = count.startswith("-of-") and count[4:].isdecimal() and number.startswith("-")
    return stem if is_shard and (number[1:].isdecimal() or number[1:] == _ANY_SHARD) else path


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
    found = prefix if exists else _existing_v1(prefix)
    return found and absolute_prefix(found)


def v1_files(prefix: str) -> list[str]:
    """Lists the files that a V1 checkpoint should have. A sharded one's prefix is their pattern."""
    stem = without_shard_number(prefix)
    if not prefix.startswith(_ANY_SHARD, len(stem) + 1):
        return [prefix]
    return [f"{stem}-{shard:05}{prefix[-9:]}" for shard in range(int(prefix[-5:]))]


def _existing_v1(path: str) -> str | None:
    """Takes the one file, or for a sharded checkpoint any shard, their pattern, or the name before that."""
    stem = without_shard_number(path)
    if stem == path and os.path.isfile(path):
        return path if _is_v1_file(path) else None
    folder, name = os.path.split(stem)
    try:
        names = [each for each in os.listdir(folder or os.curdir) if each != name and each.startswith(name)]
    except (OSError, ValueError):
        return None
    paths = (os.path.join(folder, each) for each in names if without_shard_number(each) == name)
    shards = [each for each in paths if (stem == path or each[-9:] == path[-9:]) and _is_v1_file(each)]
    return f"{stem}-{_ANY_SHARD}{max(shards, key=os.path.getmtime)[-9:]}" if shards else None


def _is_v1_file(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as stream:
        return sniffing.starts_v1_checkpoint(stream.read(32))


def is_inside(path: str, naming_file: str) -> bool:
    """Tells whether a path that a file names stays within that file's folder, once links are followed.

    If the file is itself a link, as in a download cache, the folder that it leads to counts too.
    """
    real = os.path.join(os.path.realpath(path), "")
    folders = os.path.realpath(os.path.dirname(naming_file)), os.path.dirname(os.path.realpath(naming_file))
    return real.startswith(tuple(os.path.join(folder, "") for folder in folders))
