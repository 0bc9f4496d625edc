"""Compares the value of an attr with what a pattern asks for."""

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

        # A float attr has 32 bits, so 0.1 is found as what it is stored as.
        kind = np.float32 if isinstance(value, float) else value.dtype
        return np.array_equal(np.asarray(value, kind), np.asarray(wanted, kind))
    return bool(value == wanted)


def is_all(array: Any, number: Any) -> bool:
    """Tells whether a constant holds one number throughout, as its own dtype rounds it, and nothing else."""
    import numpy as np

    if array.dtype == object or array.size == 0:
        return False
    is_rounded = array.dtype.kind in "fV" and not isinstance(number, complex)
    with np.errstate(all="ignore"):
        wanted = np.asarray(number).astype(array.dtype) if is_rounded else number
    return bool(array[(0,) * array.ndim] == wanted and (array == wanted).all())
