"""Finds a checkpoint's prefix, from whatever path a user has."""

import glob
import ntpath
import os
from pathlib import Path

from graphcore import errors
from graphcore._core.wire.text_scanner import TextError
from graphcore.files import locating
from graphcore.files.local_files import AnyPath, local_path, translated_errors
from graphcore.files.locating import STATE_FILE
from graphcore.files.sniffing import failed_download
from graphcore.files.text import text_to_message
from graphcore.messages import CheckpointState
from graphcore.wording import some


def find_prefix(source: AnyPath) -> str:
    """Takes a prefix, any file of a checkpoint, a SavedModel or a training folder. The result is absolute."""
    path = locating.absolute_prefix(local_path(source))
    if os.path.isfile(f"{path}.index") and not os.access(path, os.F_OK):
        return path
    if os.path.isdir(path) and not os.path.isfile(f"{path}.index"):
        path = prefix_in_folder(path)
    elif os.path.isfile(path) and (folder := locating.saved_model_folder(path)):
        path = os.path.join(folder, locating.VARIABLES_PREFIX)
    elif os.path.isfile(path) and os.path.basename(path) == STATE_FILE:
        path = locating.existing_checkpoint(path) or _latest_inside(path)
    if prefix := _existing_prefix(path):
        return prefix
    if os.path.isfile(path) and (description := _stand_in(path)):
        raise errors.DataLossError(None, None, f"{path} is not a checkpoint: it is {description}.")
    message = f"There is no checkpoint at {path}: {locating.prefix_of_part(path)}.index does not exist."
    raise errors.NotFoundError(None, None, message + _other_checkpoints(os.path.dirname(path)))


def prefix_in_folder(folder: str) -> str:
    """As in TensorFlow, the state file decides, even if the folder holds a SavedModel too."""
    state_file = os.path.join(folder, STATE_FILE)
    if os.path.isfile(state_file):
        return _latest_inside(state_file)
    if locating.saved_model_in(folder) or os.path.isfile(os.path.join(folder, locating.CHUNKED_SAVED_MODEL)):
        return os.path.join(folder, locating.VARIABLES_PREFIX)
    for stem in ("variables", ""):  # It may be a SavedModel's folder of variables, or itself the prefix.
        if prefix := locating.existing_checkpoint(os.path.join(folder, stem)):
            return prefix
    message = f"The folder {folder} holds neither a SavedModel nor a file named 'checkpoint'."
    raise errors.NotFoundError(None, None, message + _other_checkpoints(folder))


def latest_prefix(state_file: str) -> str:
    """Returns the prefix that a state file names, even outside its folder. It need not exist."""
    paths = _candidates(state_file)
    return next(filter(None, map(_existing_prefix, paths)), paths[0])


def _latest_inside(state_file: str) -> str:
    """As `latest_prefix`, but it never leaves the state file's folder."""
    paths = _candidates(state_file)
    inside = [path for path in paths if locating.is_inside(os.path.dirname(path), state_file)]
    if prefix := next(filter(None, map(_existing_prefix, inside)), None):
        return prefix
    if paths[0] not in inside:
        message = (
            f"{state_file} names the checkpoint {paths[0]}, which lies outside its folder, and the folder "
            "has none of that name. If that one is meant, give its prefix."
        )
        raise errors.NotFoundError(None, None, message)
    return paths[0]


def _candidates(state_file: str) -> list[str]:
    """The file often holds an absolute path, which is stale once the folder has moved or been copied."""
    paths = _paths_named_by(state_file)
    paths += [ntpath.basename(path) for path in paths]
    return [os.path.join(os.path.dirname(state_file), path) for path in paths]


def _paths_named_by(state_file: str) -> list[str]:
    """Reads the path with backslashes as escapes, and then as the separators that someone may have typed."""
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
    paths = [path for path in paths if "\0" not in path]  # A folder named 0 on Windows spells that escape.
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


def _stand_in(path: str) -> str | None:
    with translated_errors(path), open(path, "rb") as stream:
        return failed_download(stream.read(512))
