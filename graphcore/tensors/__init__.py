"""Conversion between values and TensorProto. Python numbers and strings need neither numpy nor ml_dtypes."""

from graphcore._core.tensors.reading import make_ndarray
from graphcore._core.tensors.writing import make_tensor_proto, tensor_bytes

__all__ = ["make_ndarray", "make_tensor_proto", "tensor_bytes"]
