"""Casts that may round a float, but never wrap, truncate or overflow."""

from typing import Any

import numpy as np

from graphcore.dtypes import DType, as_dtype
from graphcore.tensors.layout import Array, numpy_dtype, plain_dtype

# Formats with neither infinity nor NaN saturate. In the coarsest, up to 7 rounds fairly to its highest, 6.
_ROUNDING_HEADROOM = 7 / 6


def cast_exactly(array: Array, dtype: DType) -> Array:
    """Numbers as a numeric or bool dtype; ValueError names the first that it cannot hold."""
    if array.dtype == numpy_dtype(dtype):
        return array
    values = _as_builtin_numbers(array.ravel())
    if values.dtype.kind == "c" and not dtype.is_complex:
        _refuse_any(values.imag != 0, values, dtype)
        values = values.real
    if dtype.is_integer or dtype.is_quantized:
        _check_integers(values, dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        result = values.astype(plain_dtype(dtype))
        if dtype.is_floating or dtype.is_complex:
            _check_floats(values.real, result.real if dtype.is_complex else result, dtype)
        if dtype.is_complex:
            _check_floats(values.imag, result.imag, dtype)
    return result.view(numpy_dtype(dtype)).reshape(array.shape)


def _as_builtin_numbers(array: Array) -> Array:
    """Widens the dtypes that numpy itself lacks, which do not all compare or cast to each other."""
    if issubclass(array.dtype.type, (np.number, np.bool_)):
        return array
    source = as_dtype(array.dtype)
    if source.is_quantized:
        return array.view(plain_dtype(source))
    return array.astype(np.float32 if source.is_floating else np.int8)


def _check_integers(values: Array, dtype: DType) -> None:
    if values.dtype.kind == "f":
        _refuse_any(~np.isfinite(values) | (values != np.trunc(values)), values, dtype)
    if values.size:
        bounds = as_dtype(plain_dtype(dtype))
        # Python's integers compare exactly, where numpy would round a 64-bit bound to a float.
        for extreme in (int(values.min()), int(values.max())):
            if not bounds.min <= extreme <= bounds.max:
                raise does_not_fit(extreme, dtype)


def _check_floats(values: Array, result: Array, dtype: DType) -> None:
    before, after = values.astype(np.float64), result.astype(np.float64)
    changed_kind = (np.isinf(before) != np.isinf(after)) | (np.isnan(before) != np.isnan(after))
    saturated = np.isfinite(before) & (np.abs(before) > float(dtype.real_dtype.max) * _ROUNDING_HEADROOM)
    _refuse_any(changed_kind | saturated, values, dtype)


def _refuse_any(is_wrong: Array, values: Array, dtype: DType) -> None:
    if is_wrong.any():
        raise does_not_fit(values[is_wrong.argmax()], dtype)


def does_not_fit(value: Any, dtype: DType) -> ValueError:
    return ValueError(f"The value {value} does not fit in {dtype.name}.")
