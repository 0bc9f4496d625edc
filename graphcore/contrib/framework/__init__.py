"""TensorFlow 1's `tf.contrib.framework`, as far as it handles graphs."""

from typing import TYPE_CHECKING

from graphcore.absent_names import not_offered
from graphcore.contrib.framework.python.framework.graph_util import fuse_op, get_placeholders

__all__ = ["fuse_op", "get_placeholders"]

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = not_offered(__name__)
