"""Compares the value of an attr with what a pattern asks for."""

from functools import lru_cache
from typing import Any

from graphcore._core.views.dtype import DType, as_dtype
from graphcore._core.views.tensor_shape import TensorShape


def is_wanted(value: Any, wanted: Any) -> bool:
    """`wanted` is a value as users spell it, or a function that accepts one."""
    if callable(wanted) and not isinstance(wanted, type):
        return bool(wanted(value))
    if isinstance(value, list):
        items = wanted.tolist() if hasattr(wanted, "tolist") else wanted
        is_list = isinstance(items, list | tuple) and len(items) == len(value)
        return is_list and all(map(is_wanted, value, items))
    if isinstance(value, DType):
        return value == as_dtype(wanted)
    if isinstance(value, TensorShape):
        return value._sizes == TensorShape(wanted)._sizes
    if isinstance(value, str) and isinstance(wanted, bytes):
        return value.encode() == wanted
    if isinstance(value, float) or hasattr(value, "dtype"):
        import numpy as np

        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        return np.array_equal(array, _as_stored(wanted, array.dtype))
    return bool(value == wanted)


def is_all(array: Any, number: complex) -> bool:
    """Tells whether a constant holds one number throughout, as its own dtype rounds it, and nothing else."""
    if array.dtype == object or array.size == 0:
        return False
    wanted = _number_as_stored(number, array.dtype)
    return bool(array.item(0) == wanted.item() and (array == wanted).all())


@lru_cache(typed=True)
def _number_as_stored(number: complex, dtype: Any) -> Any:
    return _as_stored(number, dtype)


def _as_stored(wanted: Any, dtype: Any) -> Any:
    """Rounds numbers to a float dtype, so that 0.1 is found, and encodes text. Nothing is truncated."""
    import numpy as np

    if dtype.kind == "O":
        texts = np.asarray(wanted, object)
        items = [item.encode() if isinstance(item, str) else item for item in texts.ravel()]
        return np.array(items, object).reshape(texts.shape)
    array = np.asarray(wanted)
    # The kind "V" is that of bfloat16 and the other narrow floats.
    if dtype.kind in "fcV" and array.dtype.kind in "biuf" + dtype.kind:
        with np.errstate(all="ignore"):
            return array.astype(dtype)
    return array
