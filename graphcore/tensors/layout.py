"""The numpy dtypes and shapes of stored tensors."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

from graphcore._core.tensors.arrays import numpy_dtype
from graphcore._core.tensors.reading import array_shape

__all__ = ["Array", "array_shape", "numpy_dtype"]

Array: TypeAlias = NDArray[Any]
