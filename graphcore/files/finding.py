"""Finds the file with the graph, from whatever path a user has."""

import os

from graphcore.errors import OpError
from graphcore.files import locating
from graphcore.files.locating import STATE_FILE, VARIABLES_PREFIX, saved_model_in

_TFJS_FILE = "model.json"
_TFJS_KEYS = (b'"modelTopology"', b'"weightsManifest"')
_TFJS_HEAD_SIZE = 1 << 17


class NoGraphError(ValueError):
    """The path names a checkpoint of weights alone, which some reports take."""

    def __init__(self, message: str, checkpoint: str) -> None:
        super().__init__(message, checkpoint)
        self.checkpoint = checkpoint

    def __str__(self) -> str:
        return str(self.args[0])


def find_graph_file(path: str) -> str:
    """Takes a file, a folder with a model, a training run or logs, or any name of a checkpoint."""
    is_folder = os.path.isdir(path)
    if is_folder and (saved_model := saved_model_in(path)):
        return saved_model
    prefix = locating.without_shard_number(locating.prefix_of_part(path))
    if prefix == path and os.path.isfile(path):
        return path
    if graph_file := graph_of_checkpoint(prefix):
        return graph_file
    if is_folder:
        return _find_in_folder(path)
    if checkpoint := locating.existing_checkpoint(locating.prefix_of_part(path)):
        raise weights_alone(path, checkpoint)
    return path


def find_graph_named_by(path: str) -> str | None:
    """Finds the graph that goes with a V1 checkpoint or a state file. Returns None for other files."""
    if not os.path.isfile(path):
        return None
    if checkpoint := locating.existing_checkpoint(path):
        if graph_file := graph_of_checkpoint(path):
            return graph_file
        raise weights_alone(path, checkpoint)
    return (
        _find_by_state_file(os.path.dirname(path) or os.curdir)
        if os.path.basename(path) == STATE_FILE
        else None
    )


def graph_of_checkpoint(prefix: str) -> str | None:
    if os.path.isfile(f"{prefix}.meta"):
        return f"{prefix}.meta"
    folder = os.path.normpath(os.path.join(prefix, os.pardir, os.pardir))
    return saved_model_in(folder) if os.path.abspath(prefix).endswith(os.sep + VARIABLES_PREFIX) else None


def weights_alone(path: str, checkpoint: str) -> NoGraphError:
    meta = f"{locating.without_shard_number(checkpoint)}.meta"
    return NoGraphError(
        f"{path} is a checkpoint of weights alone: there is no {meta} with its graph.", checkpoint
    )


def _find_in_folder(folder: str) -> str:
    from graphcore.files import events

    if os.path.isfile(os.path.join(folder, STATE_FILE)):
        try:
            return _find_by_state_file(folder)
        except ValueError:
            if logged := events.newest_with_graph(folder):
                return logged
            raise
    if os.path.isfile(chunked := os.path.join(folder, locating.CHUNKED_SAVED_MODEL)):
        return chunked
    paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    web_models = [path for path in paths if path.lower().endswith(".json") and _is_tfjs_model(path)]
    if os.path.isfile(os.path.join(folder, _TFJS_FILE)):
        return os.path.join(folder, _TFJS_FILE)
    if len(web_models) == 1:
        return web_models[0]
    if logged := events.newest_with_graph(folder):
        return logged
    choices = web_models + [
        one for one in paths if one.endswith((".pb", ".pbtxt", ".meta")) or saved_model_in(one)
    ]
    prefixes = [path.removesuffix(".index") for path in paths if path.endswith(".index")]
    if not choices and len(prefixes) == 1:
        raise weights_alone(folder, locating.absolute_prefix(prefixes[0]))
    if not choices and not prefixes and (logged := events.only_run_with_graph(folder)):
        return logged
    advice = f" Did you mean {' or '.join((choices or prefixes)[:5])}?" if choices or prefixes else ""
    raise ValueError(
        f"{folder} is a folder with no saved_model.pb and no file named 'checkpoint', "
        f"no model.json and no event file with a graph.{advice}"
    )


def _is_tfjs_model(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as stream:
        head = stream.read(_TFJS_HEAD_SIZE)
    return any(key in head for key in _TFJS_KEYS)


def _find_by_state_file(folder: str) -> str:
    from graphcore.files.checkpoints.locating import prefix_in_folder  # It imports protobuf.

    try:
        prefix = prefix_in_folder(folder)
    except OpError as error:
        raise ValueError(error.message) from None
    meta = f"{locating.without_shard_number(prefix)}.meta"
    if os.path.isfile(meta):
        return meta
    message = f"The latest checkpoint of {folder} has no graph: {meta} does not exist."
    checkpoint = locating.existing_checkpoint(prefix)
    raise NoGraphError(message, checkpoint) if checkpoint else ValueError(message)
