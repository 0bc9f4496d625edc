"""`get_static_value`. It follows the ops that TensorFlow's does, so that scripts take the same branches."""

from copy import deepcopy
from typing import Any

import numpy as np

from graphcore._core.base.limits import MAX_ARRAY_BYTES, MAX_SIZE_ELEMENTS
from graphcore._core.tensors.constants import read_constant
from graphcore._core.views.elements import Tensor
from graphcore.op_attrs import RawAttrs
from graphcore.tensors.evaluation import CannotEvaluate, WouldFail, evaluate
from graphcore.tensors.evaluation.slicing import equal_part
from graphcore.tensors.evaluation.walking import static_measure, values_behind
from graphcore.tensors.kept_values import KeptValues
from graphcore.tensors.layout import Array

_Request = tuple[Tensor, bool]  # The flag says whether some of the tensor's elements may be None.
_SHORT_WALK = 3  # Evaluating this many tensors again costs less than keeping them.
_MEASURES = ("Shape", "Size", "Rank")
_PASS_THROUGH = ("Identity", "StopGradient", "CheckNumericsV2", "DebugIdentityV2")
_KEEP_GAPS = ("Pack", "Unpack", "Split", *_PASS_THROUGH)
_FROM_VALUES = frozenset({"Cast", "Concat", "ConcatV2", "Equal", "Fill", "NotEqual", "Range", *_KEEP_GAPS})
_EVALUATED = frozenset({"Const", *_MEASURES, *_FROM_VALUES})


def get_static_value(tensor: object, partial: bool = False) -> Any:
    """The array that a tensor always holds, or None if that is not plain to see. Other values pass through.

    With `partial`, a stack of known and unknown parts is an array that has None for the unknown ones.
    A ValueError names a node that cannot run on the values that it is given.
    """
    if not isinstance(tensor, Tensor):
        return tensor
    if tensor.op.type not in _EVALUATED:
        return None
    request = tensor, partial
    if tensor.op.type in _FROM_VALUES:
        if not isinstance(value := _kept_value(request), np.ndarray):
            return value
        return deepcopy(value) if partial else value.copy()  # A partial one may hold other arrays.
    if (value := _evaluate(request, [])) is not None:
        tensor.graph.prevent_feeding(tensor)
    return value


def _kept_value(request: _Request) -> Any:
    """Evaluates only what earlier calls have not. The caller must not change the result."""
    graph = request[0].graph
    memo = graph._memo()
    kept = memo.get("static values") or memo.setdefault("static values", KeptValues())
    known = kept.values
    values = values_behind(
        request,
        lambda each: () if each in known else _needs(each),
        lambda each, inputs: known[each] if each in known else _evaluate(each, inputs),
    )
    # A value is kept only once it is marked, since later calls do not come to what lies behind it.
    is_found = values[request] is not None
    new = {each: value for each, value in values.items() if each not in known and (is_found or value is None)}
    for (source, _), value in new.items():
        if value is not None:
            graph.prevent_feeding(source)
    if len(new) > _SHORT_WALK:
        kept.add(new, [request])
    return values[request]


def small_value(tensor: Tensor) -> Array | None:
    """For sizes and counts in any graph: None also if the way to it is large or senseless. Marks nothing."""
    request = tensor, False
    value = values_behind(request, _needs, _evaluate_if_small)[request]
    return None if value is None else np.asarray(value)


def _needs(request: _Request) -> list[_Request]:
    op = request[0].op
    if op.type not in _FROM_VALUES:
        return []
    inputs = op.inputs[1:] if op.type == "Fill" else op.inputs
    return [(source, request[1] and op.type in _KEEP_GAPS) for source in inputs]


def _evaluate(request: _Request, inputs: list[Any], limit: int = MAX_ARRAY_BYTES) -> Any:
    tensor, partial = request
    op = tensor.op
    kind = op.type
    if kind == "Const":
        return read_constant(op).copy()
    if kind not in _EVALUATED or (kind in ("Pack", "Unpack") and op.get_attr("axis")):
        return None
    if partial and kind == "Pack" and any(map(_has_gaps, inputs)):
        return _stack_with_gaps(inputs)
    for value in inputs:
        if value is None:
            return None
    try:
        return _compute(tensor, inputs, limit)
    except (WouldFail, IndexError) as error:
        raise ValueError(f"Cannot work out the value of {op.name!r} ({kind}): {error}") from None
    except CannotEvaluate:
        return None


def _evaluate_if_small(request: _Request, inputs: list[Any]) -> Any:
    tensor = request[0]
    if (tensor.shape.num_elements() or 0) > MAX_SIZE_ELEMENTS:
        return None
    try:
        value = _evaluate(request, inputs, MAX_SIZE_ELEMENTS * (tensor.dtype.size or 8))
    except (TypeError, ValueError):
        return None
    is_small = np.size(value) <= MAX_SIZE_ELEMENTS
    return value if is_small and tensor.shape.is_compatible_with(np.shape(value)) else None


def _compute(tensor: Tensor, inputs: list[Any], limit: int) -> Any:
    """Gives a numpy scalar where TensorFlow does, and otherwise an array that the caller may change."""
    op = tensor.op
    if op.type in _PASS_THROUGH:
        return inputs[0]
    if op.type in _MEASURES:
        value = static_measure(tensor)
        return value[()] if value is not None and op.type == "Size" else value
    # Each of many outputs comes here, so these two take only their own part.
    if op.type == "Unpack":
        return inputs[0][tensor.value_index]
    arrays = [np.asarray(value, object if isinstance(value, bytes) else None) for value in inputs]
    if op.type == "Split":
        return equal_part(arrays[1], arrays[0], op.get_attr("num_split"), tensor.value_index)
    if op.type == "Fill":
        if not tensor.shape.is_fully_defined():
            return None
        arrays.insert(0, np.array(tensor.shape.as_list(), np.int64))
    (value,) = evaluate(op.type, RawAttrs(op), arrays, [tensor.dtype], limit)
    if op.type in ("Equal", "NotEqual") or (op.type == "Cast" and not isinstance(inputs[0], np.ndarray)):
        return value[()]
    return value.copy() if op.type in ("Fill", "Cast") else value


def _has_gaps(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return not all(isinstance(element, bytes) for element in value.ravel())
    return value is None


def _stack_with_gaps(parts: list[Any]) -> Array:
    if len({np.shape(part) for part in parts}) == 1 and not any(part is None for part in parts):
        return np.stack(parts)
    return np.fromiter(parts, object, len(parts))
