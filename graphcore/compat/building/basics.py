"""The few building functions that scripts use around an import. `raw_ops` has every op."""

from graphcore._core.building.conversion import as_tensor, graph_of
from graphcore._core.building.conversion import constant as constant
from graphcore._core.building.nests import flatten
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.operand import Operand


def placeholder(dtype: object, shape: object = None, name: str | None = None) -> Tensor:
    """An input to be fed. A size of None is unknown, and so is the rank if `shape` is None."""
    tensor: Tensor = op_function("Placeholder")(dtype=dtype, shape=shape, name=name)
    return tensor


def placeholder_with_default(input: object, shape: object, name: str | None = None) -> Tensor:
    """An input that is `input` unless it is fed."""
    tensor: Tensor = op_function("PlaceholderWithDefault")(input=input, shape=shape, name=name)
    return tensor


def identity(input: object, name: str | None = None) -> Tensor:
    tensor: Tensor = op_function("Identity")(input=input, name=name)
    return tensor


def no_op(name: str | None = None) -> Operation:
    op: Operation = op_function("NoOp")(name=name)
    return op


def convert_to_tensor(
    value: object,
    dtype: object = None,
    name: str | None = None,
    preferred_dtype: object = None,
    dtype_hint: object = None,
) -> Tensor:
    """A tensor as it is, a list that holds tensors packed into one, and anything else as a constant.

    `dtype_hint`, or `preferred_dtype`, is used if there is no `dtype` and it can hold the values.
    """
    if preferred_dtype is not None and dtype_hint is not None:
        raise ValueError("Give preferred_dtype or dtype_hint, not both.")
    hint = preferred_dtype if dtype_hint is None else dtype_hint
    wanted, hint = None if dtype is None else as_dtype(dtype), None if hint is None else as_dtype(hint)
    graph = graph_of(value)
    with graph._transaction():
        tensor = as_tensor(graph, value, name, wanted, hint)
        if wanted is not None and not wanted.is_compatible_with(tensor.dtype):
            raise ValueError(f"Expected {wanted.name}, but {tensor.name!r} is {tensor.dtype.name}.")
    return tensor


def is_tensor(x: object) -> bool:
    return isinstance(x, Operand)


def group(*inputs: object, name: str | None = None) -> Operation:
    """A NoOp that waits for all of these, through one more NoOp on each device if they are on several."""
    elements = list(map(_awaited, flatten(inputs)))
    graph = graph_of(elements)
    by_device: dict[str, list[Tensor | Operation]] = {}
    for element in elements:
        by_device.setdefault(element.device, []).append(element)

    def wait_on(device: str, name: str | None = None) -> Operation:
        with graph.device(device), graph.control_dependencies(by_device[device]):
            return no_op(name)

    with graph._transaction(), graph.as_default(), graph.name_scope(name or "group_deps") as scope:
        if len(by_device) == 1:
            return wait_on(elements[0].device, scope)
        with graph.control_dependencies([wait_on(device) for device in sorted(by_device)]):
            return no_op(scope)


def _awaited(value: object) -> Tensor | Operation:
    if isinstance(value, Tensor | Operation):
        return value
    if isinstance(value, Operand):  # This is a variable.
        return value.op  # type: ignore[attr-defined, no-any-return]
    raise TypeError(f"Expected tensors and operations, not {value!r}.")
