"""Python and numpy values to an array of a tensor's dtype."""

import numbers
from typing import Any

import numpy as np

from graphcore import dtypes
from graphcore._core.views.dimension import Dimension
from graphcore.dtypes import DType, as_dtype
from graphcore.tensors.casting import cast_exactly, does_not_fit
from graphcore.tensors.layout import Array, numpy_dtype

# Each kind of number can stand for the kinds after it.
_BOOL, _INTEGER, _REAL, _COMPLEX, _TEXT = range(5)


def has_own_dtype(values: object) -> bool:
    return hasattr(values, "__array__")


def to_array(values: Any, dtype: DType | None) -> Array:
    """`values` as `dtype`, or as the dtype that TensorFlow would choose. Strings become bytes."""
    if values is None:
        raise ValueError("None cannot be the value of a tensor.")
    if dtype is not None and not dtype.is_numpy_compatible:
        raise TypeError(f"A tensor of {dtype.name} cannot be made from values.")
    if not has_own_dtype(values):
        return _from_python(values, dtype)
    array = np.asarray(values)
    source = as_dtype(array.dtype)
    dtype = dtype or source
    if dtypes.string in (source, dtype):
        return _from_python(array, dtype)
    return cast_exactly(array, dtype)


def _from_python(values: Any, dtype: DType | None) -> Array:
    items = np.array(values, dtype=object)
    kind = _widest_kind(items)
    if dtype is None:
        dtype = _choose_dtype(values, items, kind)
    if kind is None:
        return np.empty(items.shape, numpy_dtype(dtype))
    if (kind == _TEXT) != (dtype is dtypes.string) or kind > _kind_of_dtype(dtype):
        example = next(item for item in items.flat if _kind_of(item) == kind)
        raise TypeError(f"A tensor of {dtype.name} cannot hold the {type(example).__name__} {example!r}.")
    if kind == _TEXT:
        encoded = [item.encode() if isinstance(item, str) else bytes(item) for item in items.flat]
        return np.array(encoded, dtype=object).reshape(items.shape)
    if dtype.is_quantized:
        if items.shape[-1:] != (1,):
            raise TypeError(f"Give {dtype.name} values as a numpy array, or each as a tuple such as (3,).")
        items = items[..., 0]
    return cast_exactly(_as_numbers(items, kind, dtype), dtype)


def _as_numbers(items: Array, kind: int, dtype: DType) -> Array:
    if kind == _BOOL:
        return items.astype(bool)
    try:
        if dtype.is_floating or dtype.is_complex:
            return items.astype(np.complex128 if kind == _COMPLEX else np.float64)
        integers = [int(item) for item in items.flat]
        return np.array(integers, np.int64 if min(integers) < 0 else np.uint64).reshape(items.shape)
    except OverflowError:
        raise does_not_fit(max(items.flat, key=abs), dtype) from None


def _choose_dtype(values: Any, items: Array, kind: int | None) -> DType:
    if kind == _TEXT:
        return dtypes.string
    natural = np.array(values).dtype
    if kind == _INTEGER and natural.name in ("int64", "float64", "object"):
        lowest, highest = min(map(int, items.flat)), max(map(int, items.flat))
        if lowest >= -(2**31) and highest < 2**31:
            return dtypes.int32
        return dtypes.int64 if highest < 2**63 or lowest < 0 else dtypes.uint64
    return dtypes.float32 if natural.name in ("float64", "object") else as_dtype(natural)


def _widest_kind(items: Array) -> int | None:
    # Unlike scalars, arrays of rank 0 share one type whatever their dtype.
    flat = [item[()] if isinstance(item, np.ndarray) else item for item in items.ravel().tolist()]
    one_of_each_type = dict(zip(map(type, flat), flat, strict=True)).values()
    kinds = {_kind_of(item) for item in one_of_each_type}
    if _TEXT in kinds and len(kinds) > 1:
        raise TypeError("A tensor cannot hold both strings and numbers.")
    return max(kinds, default=None)


def _kind_of(item: object) -> int:
    if isinstance(item, (str, bytes)):
        return _TEXT
    if isinstance(item, (list, tuple)) or (isinstance(item, np.ndarray) and item.ndim):
        raise ValueError("The values are ragged: the lists at one depth must all have one length.")
    if isinstance(item, (np.generic, np.ndarray)):
        return _kind_of_dtype(as_dtype(item.dtype))
    if isinstance(item, bool):
        return _BOOL
    if isinstance(item, (numbers.Integral, Dimension)):
        return _INTEGER
    if isinstance(item, numbers.Complex):
        return _REAL if isinstance(item, numbers.Real) else _COMPLEX
    raise TypeError(f"A tensor holds numbers, bools or strings, not a {type(item).__name__}.")


def _kind_of_dtype(dtype: DType) -> int:
    if dtype is dtypes.string:
        return _TEXT
    if dtype.is_complex:
        return _COMPLEX
    if dtype.is_floating:
        return _REAL
    return _BOOL if dtype.is_bool else _INTEGER
