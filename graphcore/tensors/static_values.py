"""`get_static_value`. It follows the ops that TensorFlow's does, so that scripts take the same branches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphcore._core.tensors.constants import read_constant
from graphcore._core.views.elements import Tensor
from graphcore.tensors.layout import Array

_Request = tuple[Tensor, bool]  # with whether some of its elements may be None
_Evaluator = Callable[[Tensor, bool, list[Any]], Any]
_SMALL = 4096  # elements


def get_static_value(tensor: object, partial: bool = False) -> Any:
    """The array that a tensor always holds, or None if that is not plain to see. Other values pass through.

    With `partial`, a stack of known and unknown parts is an array that has None for the unknown ones.
    A ValueError names a node that cannot run on the values that it is given.
    """
    if not isinstance(tensor, Tensor):
        return tensor
    if tensor.op.type not in _EVALUATED:
        return None
    values = _values_behind(tensor, partial, _evaluate)
    if values[tensor, partial] is not None:
        for (source, _), value in values.items():
            if value is not None:
                source.graph.prevent_feeding(source)
    return values[tensor, partial]


def small_value(tensor: Tensor) -> Array | None:
    """For sizes and counts in any graph: None also if the way to it is large or senseless. Marks nothing."""
    value = _values_behind(tensor, False, _evaluate_if_small)[tensor, False]
    return None if value is None else np.asarray(value)


def _values_behind(tensor: Tensor, partial: bool, evaluate: _Evaluator) -> dict[_Request, Any]:
    values: dict[_Request, Any] = {}
    pending = [(tensor, partial)]
    while pending:
        request = pending.pop()
        if request not in values:
            needs = _needs(*request)
            if not needs:
                values[request] = evaluate(*request, [])
            elif unmet := [need for need in needs if need not in values]:
                pending += [request, *unmet]
            else:
                values[request] = evaluate(*request, [values[need] for need in needs])
    return values


def _needs(tensor: Tensor, partial: bool) -> list[_Request]:
    op = tensor.op
    if op.type not in _FROM_VALUES:
        return []
    inputs = op.inputs[1:] if op.type == "Fill" else op.inputs
    return [(source, partial and op.type in _KEEP_GAPS) for source in inputs]


def _evaluate(tensor: Tensor, partial: bool, inputs: list[Any]) -> Any:
    op = tensor.op
    if op.type == "Const":
        return read_constant(op).copy()
    if op.type in _MEASURES:
        return _measure(tensor)
    if op.type not in _FROM_VALUES or (op.type in ("Pack", "Unpack") and op.get_attr("axis")):
        return None
    if any(value is None for value in inputs):
        return _stack(tensor, *inputs) if partial and op.type == "Pack" else None
    try:
        return _FROM_VALUES[op.type](tensor, *inputs)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # numpy's, for unsuited values
        raise ValueError(f"Cannot work out the value of {op.name!r} ({op.type}): {error}") from None


def _evaluate_if_small(tensor: Tensor, partial: bool, inputs: list[Any]) -> Any:
    if (tensor.shape.num_elements() or 0) > _SMALL or any(value is None for value in inputs):
        return None
    try:
        if tensor.op.type == "Range":  # its recorded shape may be unknown, or untrue
            start, limit, step = map(float, inputs)
            if abs(limit - start) > _SMALL * abs(step):
                return None
        value = _evaluate(tensor, partial, inputs)
    except (TypeError, ValueError):
        return None
    return value if np.size(value) <= _SMALL and tensor.shape.is_compatible_with(np.shape(value)) else None


def _measure(tensor: Tensor) -> Any:
    shape, dtype = tensor.op.inputs[0].shape, tensor.dtype.as_numpy_dtype
    if tensor.op.type == "Rank":
        return None if shape.rank is None else np.array(shape.rank, dtype)
    if not shape.is_fully_defined():
        return None
    exact = np.array(shape.as_list() if tensor.op.type == "Shape" else shape.num_elements(), object)
    return None if np.any(exact > tensor.dtype.max) else exact.astype(dtype)[()]


def _stack(tensor: Tensor, *parts: Any) -> Any:
    if len({np.shape(part) for part in parts}) == 1 and not any(part is None for part in parts):
        return np.stack([np.asarray(part, object if isinstance(part, bytes) else None) for part in parts])
    stacked = np.empty(len(parts), object)
    for position, part in enumerate(parts):
        stacked[position] = part
    return stacked


def _fill(tensor: Tensor, value: Any) -> Any:
    shape = tensor.shape
    return np.full(shape.as_list(), value, tensor.dtype.as_numpy_dtype) if shape.is_fully_defined() else None


def _cast(tensor: Tensor, value: Any) -> Any:
    return np.asarray(value).astype(tensor.dtype.as_numpy_dtype)[... if isinstance(value, np.ndarray) else ()]


def _range(tensor: Tensor, start: Any, limit: Any, step: Any) -> Any:
    dtype = tensor.dtype.as_numpy_dtype
    if not tensor.dtype.is_integer:
        return np.arange(start, limit, step, dtype=dtype)
    count = len(range(start, limit, step))  # numpy would subtract the bounds in their dtype, and wrap around
    return start + step * np.arange(count, dtype=dtype)


def _split(tensor: Tensor, axis: Any, value: Any) -> Any:
    """Takes only this output's part, since each of many outputs comes here."""
    count, rows = tensor.op.get_attr("num_split"), np.moveaxis(value, int(axis), 0)
    size, rest = divmod(len(rows), count)
    if rest:
        raise ValueError(f"a size of {len(rows)} cannot be split into {count} equal parts")
    return np.moveaxis(rows[size * tensor.value_index :][:size], 0, int(axis))


_MEASURES = ("Shape", "Size", "Rank")
_PASS_THROUGH = ("Identity", "StopGradient", "CheckNumericsV2", "DebugIdentityV2")
_KEEP_GAPS = ("Pack", "Unpack", "Split", *_PASS_THROUGH)
_FROM_VALUES: dict[str, Callable[..., Any]] = {
    "Cast": _cast,
    "Concat": lambda _, axis, *parts: np.concatenate(parts, int(axis)),
    "ConcatV2": lambda _, *parts: np.concatenate(parts[:-1], int(parts[-1])),
    "Equal": lambda _, x, y: np.equal(x, y),
    "Fill": _fill,
    "NotEqual": lambda _, x, y: np.not_equal(x, y),
    "Pack": _stack,
    "Range": _range,
    "Split": _split,
    "Unpack": lambda tensor, value: value[tensor.value_index],
    **dict.fromkeys(_PASS_THROUGH, lambda _, value: value),
}
_EVALUATED = frozenset({"Const", *_MEASURES, *_FROM_VALUES})
