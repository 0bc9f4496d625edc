"""Evaluates a tensor of a graph, from the constants and the known shapes behind it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from graphcore._core.base.limits import MAX_ARRAY_BYTES
from graphcore._core.ops.traits import CONSTANT_OPS, DEFAULTED_OPS, MEASURING_OPS
from graphcore._core.tensors.constants import read_constant
from graphcore._core.views.elements import Operation, Tensor
from graphcore.op_attrs import RawAttrs
from graphcore.tensors.evaluation.dispatch import EVALUATED_OPS, evaluate
from graphcore.tensors.evaluation.kernels import CannotEvaluate, require, single
from graphcore.tensors.evaluation.shapes import measure
from graphcore.tensors.layout import Array, numpy_dtype

RUNNABLE_OPS = EVALUATED_OPS | CONSTANT_OPS | DEFAULTED_OPS | {"NoOp", "Assert"}
_Key = TypeVar("_Key", bound=Hashable)


def values_behind(
    root: _Key, needs_of: Callable[[_Key], Sequence[_Key]], compute: Callable[[_Key, list[Any]], Any]
) -> dict[_Key, Any]:
    """Computes the root and all that it needs, each once and without recursion. A cycle is a ValueError."""
    values: dict[_Key, Any] = {}
    pending: list[tuple[_Key, Sequence[_Key] | None]] = [(root, None)]
    waiting: set[_Key] = set()
    while pending:
        key, needs = pending.pop()
        if key in values:
            continue
        if needs is None and (needs := needs_of(key)):
            if key in waiting:  # An open edit or `_add_control_input` can make one.
                raise ValueError(f"Cannot work out a value: {key!r} is part of a cycle.")
            waiting.add(key)
            pending.append((key, needs))
            pending += [(need, None) for need in needs]
        else:
            values[key] = compute(key, [values[need] for need in needs] if needs else [])
    return values


def static_measure(tensor: Tensor) -> Array | None:
    """Gives the value of a measuring op's output, if enough is known of the shape that it measures."""
    op, dtype = tensor.op, numpy_dtype(tensor.dtype)
    shape = op.inputs[tensor.value_index].shape
    is_known = shape.rank is not None if op.type == "Rank" else shape.is_fully_defined()
    return measure(op.type, [size or 0 for size in shape.as_list()], dtype) if is_known else None


def tensor_value(
    tensor: Tensor, given: Callable[[Tensor], Array | None] = lambda _: None, limit: int = MAX_ARRAY_BYTES
) -> Array:
    """Gives the value that running the graph would give, perhaps as a read-only view.

    `given` may supply the value of any tensor, such as a feed or the read of a variable; what lies behind
    that tensor is then not looked at. Otherwise control inputs are evaluated too, and assertions checked.
    CannotEvaluate names the node that stands in the way, such as a placeholder.
    """
    known: dict[Tensor, Array] = {}

    def needs_of(key: Tensor | Operation) -> Sequence[Tensor | Operation]:
        if isinstance(key, Operation):
            if key.type not in RUNNABLE_OPS:
                raise CannotEvaluate(f"Cannot evaluate {tensor.name!r}: it needs {key.name!r} ({key.type}).")
            return [*key.inputs, *key.control_inputs]
        value = given(key)
        if value is None and key.op.type in MEASURING_OPS and not key.op.control_inputs:
            value = static_measure(key)
        if value is None:
            return [key.op]
        known[key] = value
        return []

    def compute(key: Tensor | Operation, values: list[Any]) -> Any:
        if isinstance(key, Tensor):
            return values[0][key.value_index] if values else known[key]
        try:
            return run_op(key, values[: len(key.inputs)], limit)
        except CannotEvaluate as error:
            raise type(error)(f"Cannot evaluate {key.name!r} ({key.type}): {error}.") from None

    root: Tensor | Operation = tensor
    value: Array = values_behind(root, needs_of, compute)[tensor]
    return value


def run_op(op: Operation, inputs: list[Array], limit: int) -> list[Array]:
    """Gives the outputs of one of the RUNNABLE_OPS."""
    if op.type in CONSTANT_OPS:
        return [read_constant(op)]
    if op.type in EVALUATED_OPS:
        return evaluate(op.type, RawAttrs(op), inputs, [output.dtype for output in op.outputs], limit)
    if op.type == "Assert":
        require(single(inputs[0]), "the assertion fails")
    return inputs
