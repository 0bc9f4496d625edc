"""The part of `tf.train` that is about graph files, checkpoints and event files."""

from typing import Any

from graphcore import dtypes
from graphcore.compat.checkpoint_readers import (
    CheckpointReader,
    NewCheckpointReader,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)
from graphcore.compat.checkpoint_state import (
    checkpoint_exists,
    generate_checkpoint_state_proto,
    get_checkpoint_state,
    remove_checkpoint,
    update_checkpoint_state,
)
from graphcore.compat.graph_keys import GraphKeys
from graphcore.compat.initializers import zeros_initializer
from graphcore.compat.io import write_graph
from graphcore.compat.meta_graphs import export_meta_graph, import_meta_graph
from graphcore.compat.restoring import ExponentialMovingAverage, init_from_checkpoint
from graphcore.compat.savers import Saver
from graphcore.compat.sessions import Session
from graphcore.compat.summaries import summary_iterator
from graphcore.compat.variable_scopes import get_variable
from graphcore.graph import Graph, get_default_graph
from graphcore.messages import SaverDef

__all__ = [
    "CheckpointReader",
    "ExponentialMovingAverage",
    "NewCheckpointReader",
    "Saver",
    "SaverDef",
    "checkpoint_exists",
    "export_meta_graph",
    "generate_checkpoint_state_proto",
    "get_checkpoint_state",
    "get_global_step",
    "get_or_create_global_step",
    "global_step",
    "import_meta_graph",
    "init_from_checkpoint",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "remove_checkpoint",
    "summary_iterator",
    "update_checkpoint_state",
    "write_graph",
]


def get_global_step(graph: Graph | None = None) -> Any:
    graph = graph or get_default_graph()
    return next(iter(graph.get_collection(GraphKeys.GLOBAL_STEP)), graph._find_tensor("global_step:0"))


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    if (step := get_global_step(graph)) is not None:
        return step
    with (graph or get_default_graph()).as_default():
        keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
        return get_variable(
            "global_step", [], dtypes.int64, zeros_initializer, trainable=False, collections=keys
        )


def global_step(sess: Session, global_step_tensor: Any) -> int:
    return int(sess.run(global_step_tensor))
