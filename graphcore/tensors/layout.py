"""How the elements of each dtype are laid out, in a TensorProto and in numpy."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphcore.dtypes import DType
from graphcore.messages import TensorShapeProto

Array: TypeAlias = NDArray[Any]

MAX_RANK = 64  # numpy's limit

# The field that lists a dtype's elements one by one, and the numpy type of that field's items.
_LISTS = {
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "float16": ("half_val", "uint16"),
    "bfloat16": ("half_val", "uint16"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "bool": ("bool_val", "bool"),
    "string": ("string_val", "object"),
}


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    if not dtype.is_numpy_compatible:
        raise TypeError(f"A tensor of dtype {dtype.name} has no numpy form.")
    result: np.dtype[Any] = np.dtype(dtype.as_numpy_dtype)
    return result


def plain_dtype(dtype: DType) -> np.dtype[Any]:
    """Like `numpy_dtype`, but the bare integer for a quantized dtype."""
    return numpy_dtype(dtype)[0] if dtype.is_quantized else numpy_dtype(dtype)


def list_field(dtype: DType) -> tuple[str, np.dtype[Any]]:
    """The name of the field that lists elements, and the dtype to view them as for it."""
    if dtype.name in _LISTS:
        field, item = _LISTS[dtype.name]
        return field, np.dtype(item)
    if dtype.is_floating:
        return "float8_val", np.dtype("uint8")
    return "int_val", plain_dtype(dtype)


def array_shape(shape: TensorShapeProto) -> tuple[int, ...]:
    """The sizes of a stored tensor; ValueError unless an array could have them."""
    if len(shape.dim) > MAX_RANK:
        raise ValueError(f"The tensor has rank {len(shape.dim)}, but an array's is at most {MAX_RANK}.")
    sizes = tuple(dim.size for dim in shape.dim)
    if any(size < 0 for size in sizes):
        raise ValueError(f"The tensor's shape {list(sizes)} has an unknown or negative size.")
    return sizes
