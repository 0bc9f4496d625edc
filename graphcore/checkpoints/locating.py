"""From whatever path a user has to a checkpoint's prefix."""

import glob
import os
from pathlib import Path, PureWindowsPath

from google.protobuf import text_format

from graphcore import errors
from graphcore.checkpoints.table import MAGIC
from graphcore.local_files import AnyPath, local_path, translated_errors
from graphcore.messages import CheckpointState


def find_prefix(source: AnyPath) -> str:
    """The absolute prefix for a prefix, an index file, a SavedModel's folder or a training folder."""
    path = os.path.abspath(local_path(source))
    if os.path.isdir(path) and not os.path.isfile(f"{path}.index"):
        path = prefix_in_folder(path)
    for prefix in (path, path.removesuffix(".index")):
        if os.path.isfile(f"{prefix}.index"):
            return prefix
    if _is_v1(path):
        message = f"{path} is a V1 checkpoint. graphcore reads only V2: restore and save it with TensorFlow."
        raise errors.UnimplementedError(None, None, message)
    index = path.removesuffix(".index") + ".index"
    raise errors.NotFoundError(None, None, f"There is no checkpoint at {path}: {index} does not exist.")


def prefix_in_folder(folder: str) -> str:
    if any(Path(folder, name).is_file() for name in ("saved_model.pb", "saved_model.pbtxt")):
        return os.path.join(folder, "variables", "variables")
    state_file = Path(folder, "checkpoint")
    if not state_file.is_file():
        message = f"The folder {folder} holds neither a SavedModel nor a file named 'checkpoint'."
        raise errors.NotFoundError(None, None, message)
    return latest_prefix(str(state_file))


def latest_prefix(state_file: str) -> str:
    folder = os.path.dirname(state_file)
    try:
        with translated_errors(state_file):
            state = text_format.Parse(Path(state_file).read_bytes(), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise errors.DataLossError(None, None, f"{state_file} does not name a checkpoint: {error}") from None
    prefix = os.path.join(folder, str(state.model_checkpoint_path))
    # The file often holds an absolute path, which is stale once the folder has moved.
    moved = os.path.join(folder, PureWindowsPath(state.model_checkpoint_path).name)
    return moved if not os.path.isfile(f"{prefix}.index") and os.path.isfile(f"{moved}.index") else prefix


def _is_v1(path: str) -> bool:
    """A V1 checkpoint is a table with no index beside it, whole or in numbered shards."""
    first_shards = glob.glob(glob.escape(path.partition("-?????-of-")[0]) + "-00000-of-?????")
    return any(_is_table(candidate) for candidate in (path, *first_shards))


def _is_table(path: str) -> bool:
    if not os.path.isfile(path) or os.path.getsize(path) < len(MAGIC):
        return False
    with translated_errors(path), open(path, "rb") as stream:
        stream.seek(-len(MAGIC), os.SEEK_END)
        return stream.read() == MAGIC
