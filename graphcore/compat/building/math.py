"""The functions for arithmetic, comparisons, casts and reductions."""

import builtins
from collections.abc import Callable, Iterable
from typing import Any

from graphcore import dtypes
from graphcore._core.building.conversion import constant, graph_of
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Tensor
from graphcore._core.views.operand import Operand
from graphcore.compat.building import arrays
from graphcore.compat.building.basics import identity
from graphcore.compat.building.op_calls import (
    call,
    either,
    is_index_dtype,
    older_order,
    positional,
    scoped,
    to_tensor,
)

acos = positional("Acos")
asin = positional("Asin")
atan = positional("Atan")
atan2 = positional("Atan2")
ceil = positional("Ceil")
cos = positional("Cos")
cosh = positional("Cosh")
erf = positional("Erf")
exp = positional("Exp")
expm1 = positional("Expm1")
floor = positional("Floor")
floormod = mod = positional("FloorMod")
greater = positional("Greater")
greater_equal = positional("GreaterEqual")
is_finite = positional("IsFinite")
is_inf = positional("IsInf")
is_nan = positional("IsNan")
less = positional("Less")
less_equal = positional("LessEqual")
log = positional("Log")
log1p = positional("Log1p")
logical_and = positional("LogicalAnd")
logical_not = positional("LogicalNot")
logical_or = positional("LogicalOr")
maximum = positional("Maximum")
minimum = positional("Minimum")
negative = positional("Neg")
realdiv = positional("RealDiv")
reciprocal = positional("Reciprocal")
rint = positional("Rint")
round = positional("Round")
rsqrt = positional("Rsqrt")
sigmoid = positional("Sigmoid")
sign = positional("Sign")
sin = positional("Sin")
sinh = positional("Sinh")
sqrt = positional("Sqrt")
square = positional("Square")
squared_difference = positional("SquaredDifference")
subtract = positional("Sub")
tan = positional("Tan")
tanh = positional("Tanh")


def cast(x: Any, dtype: object, name: str | None = None) -> Tensor:
    """Returns `x` itself if it has that dtype."""
    wanted = as_dtype(dtype).base_dtype
    if isinstance(x, Tensor) and x.dtype == wanted:
        return x
    with scoped(name, "Cast", x) as scope:
        x = to_tensor(x, "x")
        return x if x.dtype.base_dtype == wanted else call("Cast", x=x, DstT=wanted, name=scope)


def saturate_cast(value: Any, dtype: object, name: str | None = None) -> Tensor:
    """Casts after clipping to the range of `dtype`."""
    import numpy as np

    with scoped(name, "saturate_cast", value) as scope:
        value, wanted = to_tensor(value, "value"), as_dtype(dtype).base_dtype
        have = value.dtype.base_dtype
        bounds = []
        for pick, end in ((max, "min"), (min, "max")):
            exact = pick(np.array(getattr(one, end)).item() for one in (have, wanted))
            bound = np.array(exact, have.as_numpy_dtype)
            # The nearest float may lie just outside the range.
            is_outside = builtins.abs(bound.item()) > builtins.abs(exact)
            bounds.append(np.nextafter(bound, np.zeros_like(bound)) if is_outside else bound)
        if bounds != [have.min, have.max]:
            value = clip_by_value(value, bounds[0], bounds[1], "clamp")
        return cast(value, wanted, scope)


def _caster(dtype: dtypes.DType, default_name: str) -> Callable[..., Tensor]:
    return lambda x, name=default_name: cast(x, dtype, name)


to_double = _caster(dtypes.float64, "ToDouble")
to_float = _caster(dtypes.float32, "ToFloat")
to_int32 = _caster(dtypes.int32, "ToInt32")
to_int64 = _caster(dtypes.int64, "ToInt64")


def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    with scoped(name, "Add", x, y) as scope:
        x, y = _pair(x, y)
        return call("Add" if x.dtype == dtypes.string else "AddV2", x=x, y=y, name=scope)


def multiply(x: Any, y: Any, name: str | None = None) -> Tensor:
    graph = graph_of([x, y])
    with graph._transaction(), graph.as_default():
        x, y = _pair(x, y)
        return call("Mul", x=x, y=y, name=name)


def pow(x: Any, y: Any, name: str | None = None) -> Tensor:
    with scoped(name, "Pow", x, y) as scope:
        x, y = _pair(x, y)
        return call("Pow", x=x, y=y, name=scope)


def divide_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    with scoped(name, "div_no_nan", x, y) as scope:
        x, y = _pair(x, y)
        return call("DivNoNan", x=x, y=y, name=scope)


def equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    return call("Equal", x=x, y=y, name=name)


def not_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    return call("NotEqual", x=x, y=y, name=name)


def add_n(inputs: Any, name: str | None = None) -> Tensor:
    inputs = list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, Operand) else []
    if not inputs:
        raise ValueError("add_n takes a list of at least one tensor.")
    if len(inputs) == 1:
        return identity(inputs[0], name) if name else to_tensor(inputs[0])
    return call("AddN", inputs=inputs, name=name)


def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    with scoped(name, "truediv", x, y) as scope:
        x, y = _pair(x, y)
        if x.dtype.is_integer and x.dtype.base_dtype == y.dtype.base_dtype:
            exact = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
            x, y = cast(x, exact), cast(y, exact)
        return call("RealDiv", x=x, y=y, name=scope)


divide = truediv


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Divides as Python 2 did: integers round down."""
    with scoped(name, "div", x, y) as scope:
        x, y = _pair(x, y)
        return call("FloorDiv" if x.dtype.is_integer else "RealDiv", x=x, y=y, name=scope)


floordiv = positional("FloorDiv", "floordiv")


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Tensor:
    graph = graph_of([scalar, x])
    with graph._transaction(), graph.as_default():
        scalar = to_tensor(scalar, "scalar", x.dtype.base_dtype)
        scalar.shape.assert_has_rank(0)
        return call("Mul", x=scalar, y=x, name=name)


def _pair(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """A plain value takes the dtype of the other operand."""
    x = to_tensor(x, "x", y.dtype.base_dtype if isinstance(y, Operand) else None)  # type: ignore[attr-defined]
    return x, to_tensor(y, "y", x.dtype.base_dtype)


def abs(x: Any, name: str | None = None) -> Tensor:
    with scoped(name, "Abs", x) as scope:
        x = to_tensor(x, "x")
        if x.dtype.is_complex:
            return call("ComplexAbs", x=x, Tout=x.dtype.real_dtype, name=scope)
        return call("Abs", x=x, name=scope)


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Tensor:
    with scoped(name, "clip_by_value", t, clip_value_min, clip_value_max) as scope:
        capped = call("Minimum", x=to_tensor(t, "t"), y=clip_value_max)
        return call("Maximum", x=capped, y=clip_value_min, name=scope)


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: object = None, name: str = "range") -> Tensor:
    if limit is None:
        start, limit = 0, start
    with scoped(name, "Range", start, limit, delta) as scope:
        named = {"start": start, "limit": limit, "delta": delta}
        bounds = {key: to_tensor(value, key, dtype) for key, value in named.items()}
        widths = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]
        dtype = dtype or max((bound.dtype.base_dtype for bound in bounds.values()), key=widths.index)
        return call("Range", **{key: cast(bound, dtype) for key, bound in bounds.items()}, name=scope)


def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    return call("Cumsum", x=x, axis=axis, exclusive=exclusive, reverse=reverse, name=name)


def _index_of_extreme(op: str) -> Callable[..., Tensor]:
    @older_order("input axis name dimension output_type", is_index_dtype)
    def function(
        input: Any, axis: Any = None, output_type: Any = None, name: str | None = None, dimension: Any = None
    ) -> Tensor:
        axis = either(axis, dimension)
        return call(
            op, input=input, dimension=0 if axis is None else axis, output_type=output_type, name=name
        )

    return function


argmax = arg_max = _index_of_extreme("ArgMax")
argmin = arg_min = _index_of_extreme("ArgMin")


def _reduction(op: str) -> Callable[..., Tensor]:
    def function(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis, keep_dims = either(axis, reduction_indices), bool(either(keepdims, keep_dims))
        graph = graph_of([input_tensor, axis])
        with graph._transaction(), graph.as_default():
            if axis is not None:
                return call(op, input=input_tensor, axis=axis, keep_dims=keep_dims, name=name)
            rank = getattr(getattr(input_tensor, "shape", None), "rank", None)
            if not rank:  # TensorFlow does this for a scalar too, and later names depend on it.
                axis = range(0, arrays.rank(input_tensor))
            else:
                axis = constant([*builtins.range(rank)], dtypes.int32)
            result = call(op, input=input_tensor, axis=axis, keep_dims=keep_dims, name=name)
            if result.shape.rank is None and not keep_dims:
                result.set_shape([])
            return result

    return function


reduce_all = _reduction("All")
reduce_any = _reduction("Any")
reduce_max = _reduction("Max")
reduce_mean = _reduction("Mean")
reduce_min = _reduction("Min")
reduce_prod = _reduction("Prod")
reduce_sum = _reduction("Sum")


def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with scoped(name, "reduce_variance", input_tensor):
        x = to_tensor(input_tensor)
        if not x.dtype.is_floating:
            raise TypeError(f"A variance needs floats, and {x.name!r} is {x.dtype.name}.")
        return reduce_mean(square(x - reduce_mean(x, axis, True)), axis, keepdims)


def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with scoped(name, "reduce_std", input_tensor):
        return call("Sqrt", x=reduce_variance(input_tensor, axis, keepdims))


def l2_normalize(
    x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    with scoped(name, "l2_normalize", x) as scope:
        x = to_tensor(x, "x")
        if x.dtype.is_complex:
            raise NotImplementedError("graphcore's l2_normalize takes no complex numbers.")
        squares = reduce_sum(square(x), either(axis, dim), True)
        return call("Mul", x=x, y=rsqrt(maximum(squares, epsilon)), name=scope)


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Gives the norm of vectors, or the Frobenius norm of matrices."""
    is_matrix = isinstance(axis, list | tuple)
    if not (ord == "euclidean" or (ord == "fro" and is_matrix) or (not isinstance(ord, str) and ord > 0)):
        raise ValueError(f"ord is 'euclidean', a positive number, or 'fro' with two axes, not {ord!r}.")
    with scoped(name, "norm", tensor):
        x, is_euclidean = to_tensor(tensor), ord in ("euclidean", "fro", 2)
        if x.dtype.is_complex or (is_matrix and ord not in ("euclidean", "fro")):
            raise NotImplementedError("graphcore's norm takes real vectors, or matrices with ord='fro'.")
        if is_euclidean:
            result = sqrt(reduce_sum(x * x, axis, True))
        elif ord == float("inf"):
            result = reduce_max(abs(x), axis, True)
        else:
            result = pow(reduce_sum(pow(abs(x), ord), axis, True), 1.0 / ord)
        return result if either(keepdims, keep_dims) else arrays.squeeze(result, axis)


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """`a_is_sparse` and `b_is_sparse` are only hints, and have no effect."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("A matrix is transposed or adjoint, not both.")
    with scoped(name, "MatMul", a, b) as scope:
        a = to_tensor(a, "a")
        b = to_tensor(b, "b", a.dtype.base_dtype)
        is_batched = any(rank is None or rank > 2 for rank in (a.shape.rank, b.shape.rank))
        # BatchMatMul takes adjoints and MatMul transposes, which differ for complex numbers.
        if a.dtype.is_complex and (transpose_a if is_batched else adjoint_a):
            a = call("Conj", input=a)
        if b.dtype.is_complex and (transpose_b if is_batched else adjoint_b):
            b = call("Conj", input=b)
        flip_a, flip_b = transpose_a or adjoint_a, transpose_b or adjoint_b
        if is_batched:
            return call("BatchMatMulV2", x=a, y=b, adj_x=flip_a, adj_y=flip_b, name=scope)
        return call("MatMul", a=a, b=b, transpose_a=flip_a, transpose_b=flip_b, name=scope)


def einsum(equation: str, *inputs: Any, name: str | None = None) -> Tensor:
    """Takes one or two operands, and an equation that spells out its result."""
    if "->" not in equation or len(inputs) > 2:
        raise NotImplementedError("graphcore's einsum takes at most two operands, and an equation with '->'.")
    with scoped(name, "einsum", inputs):
        return call("Einsum", inputs=inputs, equation=equation.replace(" ", ""))


def sort(values: Any, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    with scoped(name, "sort", values):
        values = to_tensor(values)
        best = _in_descending_order(values, axis, direction).values
        return best if direction == "DESCENDING" else arrays.reverse(best, [-1])  # type: ignore[no-any-return]


def argsort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    with scoped(name, "argsort", values):
        values = to_tensor(values)
        if direction == "ASCENDING":  # Turning the values round keeps equal ones in their order.
            values = ~values if values.dtype.is_integer else -values
        return _in_descending_order(values, axis, direction).indices  # type: ignore[no-any-return]


def _in_descending_order(values: Tensor, axis: int, direction: str) -> Any:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"The direction is ASCENDING or DESCENDING, not {direction!r}.")
    if axis not in (-1, (values.shape.rank or 0) - 1):
        raise NotImplementedError("graphcore sorts along the last axis only. Transpose first.")
    count = values.shape.as_list()[-1] if values.shape.rank else None
    return op_function("TopKV2")(input=values, k=arrays.shape(values)[-1] if count is None else count)
