"""TensorFlow's V2 checkpoints. Importing this imports numpy and protobuf."""

from graphcore.checkpoints.checkpoint import Checkpoint, read_checkpoint

__all__ = ["Checkpoint", "read_checkpoint"]
