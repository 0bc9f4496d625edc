"""What `tf.train` has for finding a checkpoint and looking into it."""

import os
import warnings
from functools import partial
from typing import Any

from graphcore import errors
from graphcore.compat.strings import as_text
from graphcore.dtypes import DType
from graphcore.files.checkpoints import read_checkpoint
from graphcore.files.checkpoints.locating import latest_prefix
from graphcore.files.local_files import AnyPath, local_path
from graphcore.files.locating import STATE_FILE, existing_checkpoint
from graphcore.messages import DataType
from graphcore.suggestions import suggestion

_DTYPE_NAMES = {number: name.encode() for name, number in DataType.items()}


class CheckpointReader:
    def __init__(self, ckpt_dir_or_file: AnyPath) -> None:
        self._checkpoint = read_checkpoint(ckpt_dir_or_file)

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return as_text(tensor_str) in self._checkpoint

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        name = tensor_str if type(tensor_str) is str else as_text(tensor_str)
        try:
            array = self._checkpoint.read(name)
        except KeyError:
            raise errors.NotFoundError(None, None, partial(self._no_entry, name)) from None
        return array if array.ndim else array[()]

    def _no_entry(self, name: str) -> str:
        """This searches all names, so it waits until the message is read. Many scripts catch the error."""
        checkpoint = self._checkpoint
        return f"The checkpoint {checkpoint.prefix} has no entry {name!r}.{suggestion(name, checkpoint)}"

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return self._checkpoint.shapes()

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return self._checkpoint.dtypes()

    def debug_string(self) -> bytes:
        """Returns a line for each entry, with its name, dtype and shape."""
        return self._checkpoint._listing(_DTYPE_NAMES)


def NewCheckpointReader(filepattern: AnyPath) -> CheckpointReader:
    return CheckpointReader(filepattern)


def load_checkpoint(ckpt_dir_or_file: AnyPath) -> CheckpointReader:
    """A training folder goes by its state file, even if its name is a checkpoint's prefix too."""
    state_file = os.path.join(local_path(ckpt_dir_or_file), STATE_FILE)
    return CheckpointReader(latest_prefix(state_file) if os.path.isfile(state_file) else ckpt_dir_or_file)


def list_variables(ckpt_dir_or_file: AnyPath) -> list[tuple[str, list[int]]]:
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: AnyPath, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def latest_checkpoint(checkpoint_dir: AnyPath, latest_filename: str | None = None) -> str | None:
    """Returns the prefix that the folder's file `checkpoint` names, or None if that does not exist."""
    state_file = os.path.join(local_path(checkpoint_dir), latest_filename or STATE_FILE)
    if not os.path.isfile(state_file):
        return None
    try:
        prefix = latest_prefix(state_file)
    except errors.DataLossError as error:
        warnings.warn(error.message, stacklevel=2)
        return None
    return prefix if existing_checkpoint(prefix) else None
