"""The part of `tf.train` that is about graph files and checkpoints."""

from typing import TYPE_CHECKING

from graphcore.absent_names import not_offered
from graphcore.compat.checkpoint_readers import (
    CheckpointReader,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)
from graphcore.compat.graph_io import write_graph
from graphcore.compat.meta_graphs import import_meta_graph
from graphcore.messages import SaverDef

__all__ = [
    "NewCheckpointReader",
    "SaverDef",
    "import_meta_graph",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "write_graph",
]

NewCheckpointReader = CheckpointReader

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = not_offered(__name__)
