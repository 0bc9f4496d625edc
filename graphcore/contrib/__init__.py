"""The graph helpers of TensorFlow 1's `tf.contrib`."""

from typing import TYPE_CHECKING

from graphcore.absent_names import not_offered
from graphcore.contrib import framework

__all__ = ["framework"]

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = not_offered(__name__)
