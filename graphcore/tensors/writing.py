"""Python and numpy values to TensorProto, encoded as TensorFlow encodes them."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphcore._core.ops.dtypes import list_field
from graphcore.dtypes import DType, as_dtype
from graphcore.messages import TensorProto, is_message
from graphcore.tensors.conversion import has_own_dtype, to_array
from graphcore.tensors.layout import Array, numpy_dtype, plain_dtype

MAX_CONTENT_BYTES = 2**31 - 1  # protobuf's limit for a message

_FIELD_NAMES = {field.number: field.name for field in TensorProto.DESCRIPTOR.fields}
_ALWAYS_LISTED = {"string", "bool", "complex64", "complex128", "uint16", "int4", "uint4", "int2", "uint2"}


def make_tensor_proto(
    values: Any,
    dtype: object = None,
    shape: Iterable[Any] | None = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> TensorProto:
    """A TensorProto of a scalar, nested lists or an array.

    Where `shape` has more elements than `values`, the last value repeats. `verify_shape` demands that
    the shapes be equal; `allow_broadcast` demands one value, or as many as the shape has. A value
    that `dtype` cannot hold, other than by rounding a float, raises ValueError.
    """
    if verify_shape and allow_broadcast:
        raise ValueError("Give verify_shape or allow_broadcast, not both.")
    if is_message(values, "TensorProto"):
        return values
    wanted = None if dtype is None else as_dtype(dtype).base_dtype
    array = to_array(values, wanted)
    sizes = array.shape if shape is None else _sizes_from(shape)
    if 0 in sizes and array.size <= 1 and not has_own_dtype(values):
        # One Python value fills an empty shape with nothing, so it does not decide the dtype either.
        array = np.empty(sizes, numpy_dtype(wanted or as_dtype("float32")))
    _check_shape(array, sizes, verify_shape, allow_broadcast)
    return _encode(array, as_dtype(array.dtype), sizes)


def _sizes_from(shape: Iterable[Any]) -> tuple[int, ...]:
    given = list(shape)
    if any(size is None for size in given):
        raise TypeError(f"A tensor's shape must be fully known, but {given} is not.")
    sizes = tuple(map(operator.index, given))
    if any(size < 0 for size in sizes):
        raise ValueError(f"A tensor's shape cannot have a negative size, as {list(sizes)} does.")
    return sizes


def _check_shape(array: Array, sizes: tuple[int, ...], verify_shape: bool, allow_broadcast: bool) -> None:
    count = math.prod(sizes)
    can_broadcast = array.shape in ((), (1,)) or array.size == count
    if (verify_shape and array.shape != sizes) or (allow_broadcast and not can_broadcast):
        raise TypeError(f"The values have shape {array.shape}, but {sizes} was asked for.")
    if array.size > count and not allow_broadcast:
        raise ValueError(f"The shape {sizes} holds {count} elements, but {array.size} values were given.")


def _encode(array: Array, dtype: DType, sizes: tuple[int, ...]) -> TensorProto:
    if array.nbytes > MAX_CONTENT_BYTES:
        raise ValueError(f"The values take {array.nbytes} bytes, but a TensorProto holds less than 2 GiB.")
    count = math.prod(sizes)
    tensor = TensorProto(dtype=dtype.as_datatype_enum, tensor_shape={"dim": [{"size": n} for n in sizes]})
    if array.size == count > 1 and dtype.name not in _ALWAYS_LISTED:
        tensor.tensor_content = array.tobytes()
        return tensor
    field = _FIELD_NAMES[list_field(dtype.as_datatype_enum)]
    # The small floats are listed by their bits, and a complex number as its two parts.
    item = (
        np.dtype(f"u{dtype.size}") if field in ("half_val", "float8_val") else plain_dtype(dtype.real_dtype)
    )
    items = array.ravel()[: min(array.size, count)].view(item)
    if field == "float8_val":
        tensor.float8_val = items.tobytes()
    else:
        getattr(tensor, field).extend(items.tolist())
    return tensor
