"""The part of `tf.train` that is about graph files."""

from typing import TYPE_CHECKING

from graphcore.absent_names import not_offered
from graphcore.compat.graph_io import write_graph
from graphcore.messages import SaverDef

__all__ = ["SaverDef", "write_graph"]

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = not_offered(__name__)
