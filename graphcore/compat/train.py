"""The part of `tf.train` that is about graph files and checkpoints."""

from graphcore.compat.checkpoint_readers import (
    CheckpointReader,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)
from graphcore.compat.io import write_graph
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
