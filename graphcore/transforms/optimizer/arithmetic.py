"""Removes arithmetic that changes nothing, such as x*1, x+0, -(-x) and a cast to the same dtype.

x*0 and x-x stay, since they turn infinity into NaN. So does an operand that broadcasts the other.
"""

import numpy as np

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Tensor
from graphcore.dtypes import variant
from graphcore.patterns import Const, Match, op
from graphcore.tensors.layout import numpy_dtype
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import ADDS, DIVISIONS
from graphcore.transforms.optimizer.nodes import keeps_shape


def _drop_neutral(m: Match, o: Optimizer) -> Tensor | None:
    x: Tensor = m["x"]
    if x.dtype.is_complex:  # A complex product with 1 spreads an infinity as NaN.
        return None
    if x.dtype == variant:  # The sum of two lists or optionals is not elementwise.
        return None
    others = [tensor for tensor in m.op.inputs if tensor is not x]
    return x if m.op.type == "BiasAdd" or keeps_shape(o, x, m.output, *others) else None


def _drop_select(m: Match, o: Optimizer) -> Tensor | None:
    condition, (_, if_true, if_false) = m["condition"], m.op.inputs
    if condition.size == 0 or condition.any() != condition.all():
        return None
    chosen, other = (if_true, if_false) if condition.all() else (if_false, if_true)
    is_whole = m.op.type == "Select" or keeps_shape(o, chosen, m.output, m.tensor("condition"), other)
    return chosen if is_whole else None


def _drop_cast(m: Match, o: Optimizer) -> Tensor | None:
    """Also skips a first cast that only widens, between real floats or between integers."""
    x: Tensor = m["x"]
    if x.dtype == m.output.dtype:
        return x
    inner = o.producer(x)
    if inner is None or inner.type != "Cast" or m.op.get_attr("Truncate"):
        return None
    narrow, wide = inner.inputs[0].dtype.base_dtype, x.dtype
    if not (narrow.is_numpy_compatible and wide.is_numpy_compatible):
        return None
    is_one_kind = (narrow.is_floating and wide.is_floating) or (narrow.is_integer and wide.is_integer)
    is_exact = is_one_kind and np.can_cast(numpy_dtype(narrow), numpy_dtype(wide), "safe")
    return inner.inputs[0] if is_exact and narrow == m.output.dtype else None


def _square_difference(m: Match, o: Optimizer) -> Tensor | None:
    if not m.output.dtype.is_floating or not o.is_read_once(m.tensor("difference")):
        return None
    return build("SquaredDifference", x=m["x"], y=m["y"])


def _square(m: Match, o: Optimizer) -> Tensor | None:
    is_whole = keeps_shape(o, m["x"], m.output, m.op.inputs[1])
    return build("Square", x=m["x"]) if is_whole and m.output.dtype.is_floating else None


_KEPT_BY_ONE = op["Mul", "LogicalAnd", "Pow", *DIVISIONS]
_KEPT_BY_ZERO = op["Sub", "BiasAdd", "LogicalOr", *ADDS]
_WITH_ONE = _KEPT_BY_ONE("x", 1) | _KEPT_BY_ONE("x", op.OnesLike() | op.Fill(None, 1))
_WITH_ZERO = _KEPT_BY_ZERO("x", 0) | _KEPT_BY_ZERO("x", op.ZerosLike() | op.Fill(None, 0))
_TWICE = op.Neg(op.Neg("x")) | op.LogicalNot(op.LogicalNot("x")) | op.Relu(op["Relu", "Relu6"](name="inner"))
RULES = [
    Rewrite("arithmetic", _WITH_ONE | _WITH_ZERO, _drop_neutral),
    Rewrite("arithmetic", _TWICE, lambda m, o: m["x"] if "x" in m else m.tensor("inner")),
    Rewrite("arithmetic", op["Select", "SelectV2"](Const("condition"), None, None), _drop_select),
    Rewrite("arithmetic", op["LogicalAnd", "LogicalOr", "Maximum", "Minimum"]("x", "x"), lambda m, o: m["x"]),
    Rewrite("arithmetic", op.Pow("x", 2), _square),
    Rewrite("arithmetic", op.Cast("x"), _drop_cast),
    Rewrite("arithmetic", op.Square(op.Sub("x", "y", name="difference")), _square_difference),
]
