"""The functions that add random ops. A session gives no value for these."""

from typing import Any

from graphcore import dtypes
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Tensor
from graphcore.compat.building.op_calls import call, scoped, to_tensor

_SEED_WITHOUT_GRAPH = 87654321  # TensorFlow pairs an op's seed with this one if the graph has none.
_SEED_LIMIT = 2**31 - 1


def random_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: object = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return _normal("RandomStandardNormal", shape, mean, stddev, dtype, seed, name or "random_normal")


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: object = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return _normal("TruncatedNormal", shape, mean, stddev, dtype, seed, name or "truncated_normal")


def random_uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: object = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    if maxval is None and as_dtype(dtype).is_integer:
        raise ValueError("Random integers need a maxval.")
    with scoped(name, "random_uniform", shape, minval, maxval) as scope:
        shape, maxval = _sizes(shape), 1 if maxval is None else maxval
        seeds, is_integer = _seeds(shape, seed), as_dtype(dtype).is_integer
        starts_at_zero = isinstance(minval, int) and minval == 0
        if starts_at_zero and isinstance(maxval, int) and maxval == 1 and not is_integer:
            return call("RandomUniform", shape=shape, dtype=dtype, **seeds)
        low, high = to_tensor(minval, "min", dtype), to_tensor(maxval, "max", dtype)
        if is_integer:
            return call("RandomUniformInt", shape=shape, minval=low, maxval=high, name=scope, **seeds)
        drawn = call("RandomUniform", shape=shape, dtype=dtype, **seeds)
        if starts_at_zero:
            return call("Mul", x=drawn, y=high)
        return call("AddV2", x=drawn * (high - low), y=low, name=scope)


def _normal(
    op: str, shape: Any, mean: Any, stddev: Any, dtype: object, seed: int | None, name: str
) -> Tensor:
    with scoped(name, name, shape, mean, stddev) as scope:
        shape, mean, stddev = (
            _sizes(shape),
            to_tensor(mean, "mean", dtype),
            to_tensor(stddev, "stddev", dtype),
        )
        drawn = call(op, shape=shape, dtype=dtype, **_seeds(shape, seed))
        return call("AddV2", x=drawn * stddev, y=mean, name=scope)


def _sizes(shape: Any) -> Tensor:
    return to_tensor(shape, "shape", dtypes.int32 if isinstance(shape, list | tuple) and not shape else None)


def _seeds(shape: Tensor, seed: int | None) -> dict[str, int]:
    graph = shape.graph
    if seed is None:
        if graph.seed is None:
            return {}
        seed, graph._next_op_seed = graph._next_op_seed, graph._next_op_seed + 1
    first = (_SEED_WITHOUT_GRAPH if graph.seed is None else graph.seed) % _SEED_LIMIT
    second = seed % _SEED_LIMIT
    return {"seed": first, "seed2": second if first or second else _SEED_LIMIT}  # Two zeros mean no seed.
