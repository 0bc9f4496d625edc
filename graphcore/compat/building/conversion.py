"""Values to tensors of a graph. Each function here works within its caller's transaction."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from graphcore import dtypes
from graphcore._core.views.dimension import Dimension
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat.building.nodes import add_node, copy_message
from graphcore.compat.strings import as_text
from graphcore.dtypes import DType
from graphcore.graph import Graph, get_default_graph
from graphcore.messages import AttrValue, TensorProto

_PLAIN_TYPES = frozenset({bool, bytes, float, int, str, type(None)})


def elements_in(value: object) -> Iterator[Tensor | Operation]:
    """The tensors and operations that a value is, or holds in nested lists."""
    if isinstance(value, Tensor | Operation):
        yield value
    elif isinstance(value, list | tuple) and not _PLAIN_TYPES.issuperset(map(type, value)):
        for item in value:
            yield from elements_in(item)


def graph_of(values: object) -> Graph:
    """The one graph of the tensors and operations among the values; without any, the default graph."""
    elements = elements_in(values)
    first = next(elements, None)
    if first is None:
        return get_default_graph()
    for other in elements:
        if other.graph is not first.graph:
            raise ValueError(f"{first!r} and {other!r} belong to different graphs.")
    return first.graph


def tensor_proto(value: Any, dtype: object, shape: Any = None, verify_shape: bool = False) -> TensorProto:
    from graphcore.tensors import make_tensor_proto  # numpy is slow to import, and only constants need it

    if (element := next(elements_in(value), None)) is not None:
        raise TypeError(f"A constant is made of values, and {element!r} has none.")
    return make_tensor_proto(value, dtype, shape, verify_shape)


def add_constant(graph: Graph, tensor: TensorProto, name: str | None) -> Tensor:
    value = AttrValue()
    copy_message(tensor, value.tensor)
    attrs = {"dtype": AttrValue(type=tensor.dtype), "value": value}
    return add_node(graph, "Const", "Const" if name is None else as_text(name), [], attrs).outputs[0]


def as_tensor(
    graph: Graph, value: Any, name: str | None, dtype: DType | None = None, hint: DType | None = None
) -> Tensor:
    """A tensor as it is, whatever its dtype; anything else as `dtype`, or as `hint` if that can hold it."""
    if isinstance(value, Tensor):
        return value
    if dtype is None and hint is not None:
        with suppress(TypeError, ValueError), graph._transaction():
            return as_tensor(graph, value, name, hint)
    first = next(elements_in(value), None)
    if isinstance(first, Tensor):
        if dtype is not None and dtype != first.dtype.base_dtype:
            value = _cast_items(value, dtype)
        return _pack(graph, value, name or "packed", dtype or first.dtype.base_dtype)
    if isinstance(value, TensorShape | Dimension):
        return _size_constant(graph, value, name, dtype)
    if isinstance(value, range) and value:
        return _range(graph, value, name, dtype)
    return add_constant(graph, tensor_proto(value, dtype), name)


def cast(tensor: Tensor, dtype: DType) -> Tensor:
    if tensor.dtype.base_dtype == dtype:
        return tensor
    attrs = {"SrcT": AttrValue(type=int(tensor.dtype.base_dtype)), "DstT": AttrValue(type=int(dtype))}
    return add_node(tensor.graph, "Cast", "Cast", [tensor], attrs).outputs[0]


def _cast_items(value: object, dtype: DType) -> object:
    if isinstance(value, list | tuple):
        return [_cast_items(item, dtype) for item in value]
    return cast(value, dtype) if isinstance(value, Tensor) else value


def _pack(graph: Graph, items: Any, name: str, dtype: DType) -> Tensor:
    """Nested lists that hold at least one tensor."""
    with graph.name_scope(name) as scope:
        parts = list(items)
        for position, item in enumerate(items):
            if isinstance(item, list | tuple):
                if any(True for _ in elements_in(item)):
                    parts[position] = _pack(graph, item, str(position), dtype)
                else:
                    graph.unique_name(str(position))  # TensorFlow names the constant "0_1", not "0"
        for position, part in enumerate(parts):
            if not isinstance(part, Tensor):
                parts[position] = add_constant(graph, tensor_proto(part, dtype), str(position))
            elif part.dtype.base_dtype != dtype:
                raise TypeError(f"A list of {dtype.name} cannot hold {part!r}.")
    attrs = {"T": AttrValue(type=int(dtype)), "N": AttrValue(i=len(parts))}
    return add_node(graph, "Pack", scope, parts, attrs).outputs[0]


def _range(graph: Graph, numbers: range, name: str | None, dtype: DType | None) -> Tensor:
    bounds = {"start": numbers.start, "limit": numbers.stop, "delta": numbers.step}
    number = tensor_proto(list(bounds.values()), dtype).dtype
    with graph.name_scope(name or "Range") as scope:
        inputs = [add_constant(graph, tensor_proto(bound, number), key) for key, bound in bounds.items()]
    return add_node(graph, "Range", scope, inputs, {"Tidx": AttrValue(type=number)}).outputs[0]


def _size_constant(
    graph: Graph, value: TensorShape | Dimension, name: str | None, dtype: DType | None
) -> Tensor:
    shape = value if isinstance(value, TensorShape) else TensorShape([value])
    if not shape.is_fully_defined():
        raise ValueError(f"{value!r} is not fully known, so it cannot become a tensor.")
    if dtype not in (None, dtypes.int32, dtypes.int64):
        raise TypeError(f"A size becomes int32 or int64, not {dtype!r}.")
    if dtype is None and not shape.rank:
        dtype = dtypes.int32
    sizes = shape.as_list() if value is shape else shape.as_list()[0]
    return add_constant(graph, tensor_proto(sizes, dtype), name or "shape_as_tensor")
