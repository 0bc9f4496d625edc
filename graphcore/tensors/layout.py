"""The numpy dtypes and shapes of stored tensors."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphcore._core.ops.tensor_values import shape_sizes
from graphcore.dtypes import DType
from graphcore.messages import TensorShapeProto

Array: TypeAlias = NDArray[Any]


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    if not dtype.is_numpy_compatible:
        raise TypeError(f"A tensor of dtype {dtype.name} has no numpy form.")
    result: np.dtype[Any] = np.dtype(dtype.as_numpy_dtype)
    return result


def plain_dtype(dtype: DType) -> np.dtype[Any]:
    """Like `numpy_dtype`, but the bare integer for a quantized dtype."""
    return numpy_dtype(dtype)[0] if dtype.is_quantized else numpy_dtype(dtype)


def array_shape(shape: TensorShapeProto) -> tuple[int, ...]:
    """The sizes of a stored tensor; ValueError unless an array could have them."""
    return shape_sizes(shape.SerializeToString())
