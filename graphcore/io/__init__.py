"""`tf.io`: local files, and writing a graph to one."""

from typing import TYPE_CHECKING

from graphcore.absent_names import not_offered
from graphcore.compat.graph_io import write_graph
from graphcore.io import gfile

__all__ = ["gfile", "write_graph"]

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = not_offered(__name__)
