"""TensorProto to numpy."""

import math

import numpy as np

from graphcore.dtypes import DType, as_dtype, string
from graphcore.messages import TensorProto, is_message
from graphcore.tensors.casting import cast_exactly
from graphcore.tensors.layout import Array, array_shape, list_field, numpy_dtype
from graphcore.tensors.packed_strings import read_lengths, split_strings

# A few bytes can claim any size, because the last value listed repeats to fill the shape.
MAX_FILLED_BYTES = 2**32


def make_ndarray(tensor: TensorProto) -> Array:
    """A new array with the values of a TensorProto of either library.

    Raises ValueError if the values do not suit the shape or the dtype, and TypeError for a dtype
    that numpy cannot hold.
    """
    if not is_message(tensor, "TensorProto"):
        raise TypeError(f"Expected a TensorProto, not a {type(tensor).__name__}.")
    dtype = as_dtype(tensor.dtype).base_dtype
    shape = array_shape(tensor.tensor_shape)
    if content := tensor.tensor_content:
        return view_content(content, dtype, shape).copy()
    return _fill(_listed_values(tensor, dtype), dtype, shape)


def view_content(content: bytes | memoryview, dtype: DType, shape: tuple[int, ...]) -> Array:
    count = math.prod(shape)
    if dtype is string:
        content = bytes(content)
        lengths, start = read_lengths(content, count)
        return split_strings(content, start, lengths).reshape(shape)
    element = numpy_dtype(dtype)
    if len(content) != count * dtype.size:
        raise ValueError(
            f"A tensor of {dtype.name} with shape {list(shape)} needs {count * dtype.size} bytes of content, "
            f"but has {len(content)}."
        )
    return np.frombuffer(content, element).reshape(shape)


def _listed_values(tensor: TensorProto, dtype: DType) -> Array:
    element = numpy_dtype(dtype)
    field, item = list_field(dtype)
    listed = getattr(tensor, field)
    if dtype is string:
        return np.array(list(listed), dtype=object)
    if dtype.is_complex and len(listed) % 2:
        raise ValueError(f"A {dtype.name} tensor lists pairs of numbers, but this one has {len(listed)}.")
    if field in ("int_val", "half_val"):
        # These fields are wider than some of the dtypes that use them.
        return cast_exactly(np.fromiter(listed, np.int32, len(listed)), as_dtype(item)).view(element)
    return np.fromiter(listed, item, len(listed)).view(element)


def _fill(values: Array, dtype: DType, shape: tuple[int, ...]) -> Array:
    count = math.prod(shape)
    if values.size == count:
        return values.reshape(shape)
    if values.size > count:
        raise ValueError(f"A tensor of shape {list(shape)} has {count} elements, but lists {values.size}.")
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
