"""Conversion between TensorProto and numpy. Importing this imports numpy and protobuf."""

from graphcore.tensors.reading import make_ndarray
from graphcore.tensors.writing import make_tensor_proto

__all__ = ["make_ndarray", "make_tensor_proto"]
