"""TensorFlow's V2 checkpoints. Importing this imports numpy and protobuf."""

from graphcore.files.checkpoints.checkpoint import Checkpoint, read_checkpoint
from graphcore.files.checkpoints.shards import keep_shards_open

__all__ = ["Checkpoint", "keep_shards_open", "read_checkpoint"]
