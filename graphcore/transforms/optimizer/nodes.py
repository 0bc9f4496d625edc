"""What several rewrites ask about nodes, and the constants that they make."""

from collections.abc import Sequence
from typing import Any

from graphcore._core.optimizer.optimizer import Optimizer
from graphcore._core.views.elements import Operation, Tensor
from graphcore.dtypes import int32, int64

_LARGEST_INT32 = 2**31 - 1


def integers(o: Optimizer, numbers: Any) -> Tensor:
    """Adds a constant for sizes, axes or a permutation."""
    is_large = isinstance(numbers, Sequence) and any(number > _LARGEST_INT32 for number in numbers)
    return o.constant(numbers, int64 if is_large else int32)


def listed_integers(o: Optimizer, tensor: Tensor) -> Any:
    """Gives a constant's elements as nested lists, or None if the tensor is no constant."""
    array = o.constant_of(tensor)
    return None if array is None else array.tolist()


def permutation_of(o: Optimizer, node: Operation | None) -> list[int] | None:
    """Gives the permutation of a Transpose, if that is a valid constant."""
    order = listed_integers(o, node.inputs[1]) if node is not None and node.type == "Transpose" else None
    if not isinstance(order, list) or not all(isinstance(axis, int) for axis in order):
        return None
    order = [axis + len(order) if axis < 0 else axis for axis in order]
    return order if sorted(order) == list(range(len(order))) else None


def producer_among(o: Optimizer, tensor: Tensor, op_names: Sequence[str]) -> Operation | None:
    node = o.producer(tensor)
    return node if node is not None and node.type in op_names else None


def behind_identities(tensor: Tensor) -> Tensor:
    """Looks through Identity nodes. It is for a function's body, where none of them can be fed."""
    while tensor.op.type in ("Identity", "_Retval"):
        tensor = tensor.op.inputs[0]
    return tensor


def has_same_shape(o: Optimizer, first: Tensor, second: Tensor) -> bool:
    shape = o.shape(first)
    return shape is not None and shape == o.shape(second)


def keeps_shape(o: Optimizer, x: Tensor, result: Tensor, *others: Tensor) -> bool:
    """Tells whether `x` has the shape of the result that it gives when it is broadcast with the others."""
    return all(o.shape(other) == () for other in others) or has_same_shape(o, x, result)


def constant_target(shape: Sequence[object] | None) -> list[int] | None:
    """Gives the constant with which a Reshape gets this shape. It has a -1 for one open size."""
    if shape is None:
        return None
    target = [size if isinstance(size, int) else -1 for size in shape]
    open_sizes = target.count(-1)
    return target if open_sizes == 0 or (open_sizes == 1 and 0 not in target) else None
