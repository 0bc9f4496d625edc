"""`tf.io`: local files, and writing a graph to one."""

from typing import TYPE_CHECKING

from graphcore import _not_offered
from graphcore.compat.graph_io import write_graph
from graphcore.io import gfile

__all__ = ["gfile", "write_graph"]

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = _not_offered(__name__)
