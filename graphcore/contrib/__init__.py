"""The graph helpers of TensorFlow 1's `tf.contrib`."""

from typing import TYPE_CHECKING

from graphcore import _not_offered
from graphcore.contrib import framework

__all__ = ["framework"]

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = _not_offered(__name__)
