"""Compares and describes the values of attrs and tensors. Importing this imports protobuf and numpy."""

import math
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import Message

from graphcore._core.base.limits import MAX_EXPANDED
from graphcore._core.ops.attr_equality import values_equal
from graphcore._core.ops.dtypes import dtype_name
from graphcore.files.text import message_to_text
from graphcore.messages import AttrValue, TensorInfo, TensorProto, TensorShapeProto
from graphcore.tensors import make_ndarray
from graphcore.tensors.layout import Array
from graphcore.wording import shape_text

_MOST_SHOWN = 8  # elements
_CHUNK = 1 << 20  # elements that are compared at a time


class Contrast(NamedTuple):
    before: str | None
    after: str | None
    detail: str | None = None


def contrast_attrs(before: AttrValue | None, after: AttrValue | None) -> Contrast | None:
    """Describes how two attrs differ. Returns None if they are one value, however it is encoded."""
    if before is not None and after is not None:
        if before.HasField("tensor") and after.HasField("tensor"):
            arrays = _decoded(before.tensor), _decoded(after.tensor)
            if arrays[0] is not None and arrays[1] is not None and before.tensor.dtype == after.tensor.dtype:
                return contrast_arrays(arrays[0], arrays[1], *[dtype_name(before.tensor.dtype)] * 2)
        if values_equal(before, after):
            return None
    shown = [None if value is None else describe_attr(value) for value in (before, after)]
    return Contrast(shown[0], shown[1], "the contents differ" if shown[0] == shown[1] else None)


def contrast_arrays(before: Array, after: Array, old_dtype: str, new_dtype: str) -> Contrast | None:
    shown = _describe_array(before, old_dtype), _describe_array(after, new_dtype)
    if before.shape != after.shape or old_dtype != new_dtype:
        return Contrast(*shown)
    old, new = before.reshape(-1), after.reshape(-1)
    count, first, gaps = 0, 0, []
    for start in range(0, old.size, _CHUNK):
        a, b = old[start : start + _CHUNK], new[start : start + _CHUNK]
        places = np.flatnonzero(_differ(a, b))
        if places.size:
            first, count = first if count else start + int(places[0]), count + places.size
            gaps += [_largest_gap(a[places], b[places])] if old.dtype.kind not in "Ob" else []
    if not count:
        return None
    if old.size == 1:
        return Contrast(*shown, "the contents differ" if shown[0] == shown[1] else None)
    gap = f", by at most {np.max(gaps):.3g}" if gaps else ""
    place = [int(index) for index in np.unravel_index(first, before.shape)]
    verb = "differs" if count == 1 else "differ"
    return Contrast(*shown, f"{count:,} of {old.size:,} values {verb}{gap}; the first is at {place}")


def _differ(a: Array, b: Array) -> Array:
    """One NaN equals another, and 0.0 differs from -0.0, since dividing by them gives other results."""
    if a.dtype.kind == "c":
        return np.asarray(_differ(a.real, b.real) | _differ(a.imag, b.imag))
    unequal = np.asarray((a != b) & ((a == a) | (b == b)))
    if a.dtype.name.startswith(("float", "bfloat")):
        unequal |= (a == b) & (np.signbit(a) != np.signbit(b))
    return unequal


def _largest_gap(a: Array, b: Array) -> float:
    for field in a.dtype.names or ():  # a quantised dtype has one
        a, b = a[field], b[field]
    if a.dtype.kind in "iu":  # A float would round away the gap between large integers.
        return float(np.max(np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)))
    wide = np.complex128 if a.dtype.kind == "c" else np.float64
    with np.errstate(all="ignore"):
        return float(np.max(np.abs(a.astype(wide) - b.astype(wide))))


def describe_attr(value: AttrValue) -> str:
    kind = value.WhichOneof("value")
    if kind is None:
        return "nothing"
    if kind != "list":
        return _describe_item(kind, getattr(value, kind))
    items = (_describe_item(field.name, item) for field, items in value.list.ListFields() for item in items)
    return f"[{', '.join(items)}]"


def describe_tensor_info(info: TensorInfo) -> str:
    if not info.name:
        return one_line(info)
    return f"{info.name} {dtype_name(info.dtype)} {_describe_shape(info.tensor_shape)}"


def one_line(message: Message) -> str:
    """Prints a message so that equal messages read the same, whatever the order of their maps."""
    text, _ = message_to_text(message)
    return b" ".join(line.lstrip() for line in bytes(text).splitlines()).decode()


def _describe_item(kind: str, item: Any) -> str:
    match kind:
        case "s":
            return repr(item)[1:]
        case "f":
            return str(np.float32(item))
        case "type":
            return dtype_name(item)
        case "shape":
            return _describe_shape(item)
        case "tensor":
            array = _decoded(item)
            if array is not None:
                return _describe_array(array, dtype_name(item.dtype))
            return f"{dtype_name(item.dtype)} {_describe_shape(item.tensor_shape)}"
        case "func":
            attrs = ", ".join(f"{key}={describe_attr(item.attr[key])}" for key in sorted(item.attr))
            return f"{item.name}[{attrs}]" if attrs else str(item.name)
    return f"${item}" if kind == "placeholder" else str(item)


def _describe_shape(shape: TensorShapeProto) -> str:
    sizes = tuple(None if dim.size == -1 else dim.size for dim in shape.dim)
    return shape_text(None if shape.unknown_rank else sizes)


def _describe_array(array: Array, dtype: str) -> str:
    head = f"{dtype} {list(array.shape)}" if array.shape else dtype
    if not 0 < array.size <= _MOST_SHOWN:
        return head
    values = ", ".join(repr(each)[1:] if isinstance(each, bytes) else str(each) for each in array.ravel())
    return f"{head} ({values})" if array.shape else f"{head} {values}"


def _decoded(tensor: TensorProto) -> Array | None:
    count = math.prod(float(dim.size) for dim in tensor.tensor_shape.dim)
    if count > MAX_EXPANDED and count > tensor.ByteSize():
        return None
    try:
        return make_ndarray(tensor)
    except (TypeError, ValueError):
        return None
