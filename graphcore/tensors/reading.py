"""TensorProto to numpy."""

import math

import numpy as np

from graphcore._core.ops.tensor_values import decode_tensor
from graphcore.dtypes import DType, as_dtype, string
from graphcore.messages import TensorProto, is_message
from graphcore.tensors.layout import Array, array_shape, numpy_dtype

# A few bytes can claim any size, because the last value listed repeats to fill the shape.
MAX_FILLED_BYTES = 2**32


def make_ndarray(tensor: TensorProto) -> Array:
    """A new array with the values of a TensorProto of either library.

    Raises ValueError if the values do not suit the shape or the dtype, and TypeError for a dtype
    that numpy cannot hold.
    """
    if not is_message(tensor, "TensorProto"):
        raise TypeError(f"Expected a TensorProto, not a {type(tensor).__name__}.")
    dtype, shape = as_dtype(tensor.dtype), array_shape(tensor.tensor_shape)
    # Serialising a message of weights would copy them twice more.
    if (content := tensor.tensor_content) and len(content) == math.prod(shape) * dtype.size:
        return np.frombuffer(content, numpy_dtype(dtype)).reshape(shape).copy()
    array = read_tensor(memoryview(tensor.SerializeToString()), dtype)
    return array if array.flags.writeable else array.copy()


def read_tensor(tensor: memoryview, dtype: DType) -> Array:
    """Decodes a serialised TensorProto of this dtype. Numbers that are stored whole are not copied."""
    element = numpy_dtype(dtype)
    shape, stored = decode_tensor(tensor, dtype.as_datatype_enum)
    values = np.array(stored, object) if isinstance(stored, list) else np.frombuffer(stored, element)
    return _fill(values, dtype.base_dtype, shape)


def _fill(values: Array, dtype: DType, shape: tuple[int, ...]) -> Array:
    count = math.prod(shape)
    if values.size == count:
        return values.reshape(shape)
    if count * values.itemsize > MAX_FILLED_BYTES:
        raise ValueError(
            f"A tensor of {dtype.name} that lists {values.size} values claims the shape {list(shape)}. "
            f"Filling it would take {count * values.itemsize} bytes; the limit is {MAX_FILLED_BYTES}."
        )
    filled = np.zeros(count, values.dtype)
    if values.size:
        filled[: values.size] = values
        filled[values.size :] = values[-1:]
    elif dtype is string:
        filled[:] = b""
    return filled.reshape(shape)
