"""The nodes that Python's operators add for tensors."""

from typing import Any

from graphcore import dtypes
from graphcore._core.building.conversion import as_tensor, cast, graph_of
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.elements import Tensor
from graphcore.compat.building.indexing import index
from graphcore.graph import Graph

_COMPARISONS = {"lt": "Less", "le": "LessEqual", "gt": "Greater", "ge": "GreaterEqual"}
_ARITHMETIC = {
    "add": "AddV2",
    "sub": "Sub",
    "mul": "Mul",
    "floordiv": "FloorDiv",
    "mod": "FloorMod",
    "pow": "Pow",
}


def apply_operator(graph: Graph, operator: str, operands: tuple[Any, ...]) -> Tensor:
    """`operator` names a special method, such as "add". One of the operands is a tensor of `graph`."""
    if operator == "getitem":
        return index(*operands)
    graph_of(operands)
    if len(operands) == 1:
        return _unary(operator, operands[0])
    x, y = operands
    if operator in _COMPARISONS:
        return _call(_COMPARISONS[operator], x=x, y=y)
    with graph._transaction(), graph.name_scope(operator) as scope:
        if not isinstance(x, Tensor):
            # As bool, an array of weights would lose its values.
            x = as_tensor(
                graph, x, "x", None if operator == "mul" and y.dtype.is_bool else y.dtype.base_dtype
            )
        if operator == "truediv":
            return _divide(x, as_tensor(graph, y, "y", x.dtype.base_dtype), scope)
        if operator == "matmul":
            return _multiply_matrices(x, as_tensor(graph, y, "b", x.dtype.base_dtype), scope)
        if operator == "mul" and x.dtype.is_bool:
            return _multiply_bools(x, y, scope)
        if operator not in _ARITHMETIC:
            return _combine_bits(operator, x, y, scope)
        joins_strings = operator == "add" and x.dtype == dtypes.string
        return _call("Add" if joins_strings else _ARITHMETIC[operator], x=x, y=y, name=scope)


def _call(op: str, **arguments: object) -> Tensor:
    tensor: Tensor = op_function(op)(**arguments)  # type: ignore[arg-type]
    return tensor


def _unary(operator: str, x: Tensor) -> Tensor:
    if operator == "invert":
        return _call("LogicalNot" if x.dtype.is_bool else "Invert", x=x)
    if operator == "abs" and x.dtype.is_complex:
        return _call("ComplexAbs", x=x, Tout=x.dtype.real_dtype, name="Abs")
    return _call(operator.title(), x=x)


def _divide(x: Tensor, y: Tensor, scope: str) -> Tensor:
    if x.dtype.is_integer and x.dtype.base_dtype == y.dtype.base_dtype:
        exact = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
        x, y = cast(x, exact), cast(y, exact)
    return _call("RealDiv", x=x, y=y, name=scope)


def _multiply_matrices(a: Tensor, b: Tensor, scope: str) -> Tensor:
    if any(rank is None or rank > 2 for rank in (a.shape.rank, b.shape.rank)):
        return _call("BatchMatMulV2", x=a, y=b, name=scope)
    return _call("MatMul", a=a, b=b, name=scope)


def _multiply_bools(x: Tensor, y: object, scope: str) -> Tensor:
    left, right = (_call("Cast", x=operand, DstT=dtypes.int32) for operand in (x, y))
    if not right.op.inputs[0].dtype.is_bool:
        raise TypeError(f"{x.name!r} is bool, so its product with {y!r} would be too. Cast it first.")
    return cast(_call("Mul", x=left, y=right, name=scope), dtypes.bool)


def _combine_bits(operator: str, x: Tensor, y: object, scope: str) -> Tensor:
    if not x.dtype.is_bool:
        return _call(f"Bitwise{operator.title()}", x=x, y=y)
    if operator != "xor":
        return _call(f"Logical{operator.title()}", x=x, y=y, name=scope)
    either = _call("LogicalOr", x=x, y=y)
    return _call("LogicalAnd", x=either, y=~_call("LogicalAnd", x=x, y=y), name=scope)
