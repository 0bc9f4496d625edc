"""From whatever path a user has to a checkpoint's prefix."""

import glob
import os
from pathlib import Path, PureWindowsPath

from graphcore import errors
from graphcore._core.wire.text_scanner import TextError
from graphcore.files import locating
from graphcore.files.checkpoints.table import MAGIC
from graphcore.files.local_files import AnyPath, local_path, translated_errors
from graphcore.files.locating import STATE_FILE
from graphcore.files.text import text_to_message
from graphcore.messages import CheckpointState
from graphcore.wording import some


def find_prefix(source: AnyPath) -> str:
    """The absolute prefix for a prefix, any file of a checkpoint, a SavedModel or a training folder."""
    path = os.path.abspath(local_path(source))
    if os.path.isdir(path) and not os.path.isfile(f"{path}.index"):
        path = prefix_in_folder(path)
    elif os.path.isfile(path) and (folder := locating.saved_model_folder(path)):
        path = os.path.join(folder, "variables", "variables")
    elif os.path.isfile(path) and os.path.basename(path) == STATE_FILE and not _is_table(path):
        path = locating.existing_checkpoint(path) or latest_prefix(path)
    if prefix := _existing_prefix(path):
        return prefix
    if _is_v1(path):
        message = f"{path} is a V1 checkpoint. graphcore reads only V2: restore and save it with TensorFlow."
        raise errors.UnimplementedError(None, None, message)
    message = f"There is no checkpoint at {path}: {locating.prefix_of_part(path)}.index does not exist."
    raise errors.NotFoundError(None, None, message + _other_checkpoints(os.path.dirname(path)))


def prefix_in_folder(folder: str) -> str:
    """As in TensorFlow, the state file decides, even if the folder holds a SavedModel too."""
    state_file = os.path.join(folder, STATE_FILE)
    if os.path.isfile(state_file):
        return latest_prefix(state_file)
    if locating.saved_model_in(folder):
        return os.path.join(folder, "variables", "variables")
    if prefix := locating.existing_checkpoint(os.path.join(folder, "variables")):
        return prefix  # the folder is that of a SavedModel's variables
    message = f"The folder {folder} holds neither a SavedModel nor a file named 'checkpoint'."
    raise errors.NotFoundError(None, None, message + _other_checkpoints(folder))


def latest_prefix(state_file: str) -> str:
    """The prefix that a state file names. The checkpoint need not exist."""
    folder, paths = os.path.dirname(state_file), _paths_named_by(state_file)
    # The file often holds an absolute path, which is stale once the folder has moved.
    for path in (*paths, *(PureWindowsPath(path).name for path in paths)):
        if prefix := _existing_prefix(os.path.join(folder, path)):
            return prefix
    return os.path.join(folder, paths[0])


def _paths_named_by(state_file: str) -> list[str]:
    """The path with backslashes as escapes, and then as the separators that someone may have typed."""
    problems: list[object] = []
    paths = []
    with translated_errors(state_file):
        try:
            text = Path(state_file).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            message = f"{state_file} does not name a checkpoint: it is not UTF-8 text."
            raise errors.DataLossError(None, None, message) from None
    for spelling in dict.fromkeys([text, text.replace("\\", "\\\\")]):
        try:  # The last of repeated lines counts, as in TensorFlow.
            paths.append(str(text_to_message(spelling, CheckpointState, merges=True).model_checkpoint_path))
        except TextError as error:
            problems.append(error)
    if not any(paths):
        problem = problems[0] if problems else "it has no model_checkpoint_path."
        raise errors.DataLossError(None, None, f"{state_file} does not name a checkpoint: {problem}")
    return [*paths, *(path.replace("\\", "/") for path in paths)]


def _existing_prefix(path: str) -> str | None:
    prefixes = path, locating.prefix_of_part(path), path.removesuffix(".meta")
    return next(filter(locating.existing_checkpoint, prefixes), None)


def _other_checkpoints(folder: str) -> str:
    indexes = sorted(glob.glob(os.path.join(glob.escape(folder), "*.index")))
    prefixes = some(index.removesuffix(".index") for index in indexes)
    return f" These prefixes exist: {prefixes}" if indexes else ""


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
