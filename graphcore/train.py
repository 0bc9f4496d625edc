"""The part of `tf.train` that is about graph files."""

from typing import TYPE_CHECKING

from graphcore import _not_offered
from graphcore.compat.graph_io import write_graph
from graphcore.messages import SaverDef

__all__ = ["SaverDef", "write_graph"]

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = _not_offered(__name__)
