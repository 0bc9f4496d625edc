"""The part of `tf.train` that is about graph files and checkpoints."""

from graphcore.compat import checkpoint_readers as _readers
from graphcore.compat.io import write_graph as write_graph
from graphcore.compat.meta_graphs import import_meta_graph as import_meta_graph
from graphcore.messages import SaverDef as SaverDef

NewCheckpointReader = CheckpointReader = _readers.CheckpointReader
latest_checkpoint = _readers.latest_checkpoint
list_variables = _readers.list_variables
load_checkpoint = _readers.load_checkpoint
load_variable = _readers.load_variable
