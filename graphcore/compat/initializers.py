"""The initializers that `get_variable` takes. Each is a function of a shape and a dtype."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from graphcore import dtypes
from graphcore._core.building.conversion import constant
from graphcore._core.views.elements import Tensor
from graphcore.compat.building import arrays, random

_Initializer: TypeAlias = Callable[..., Tensor]


def _initializer(make: Callable[[Sequence[int], Any], Tensor], default: object) -> _Initializer:
    return lambda shape, dtype=None, partition_info=None: make(shape, dtype or default or dtypes.float32)


def zeros_initializer(dtype: object = None) -> _Initializer:
    return _initializer(arrays.zeros, dtype)


def ones_initializer(dtype: object = None) -> _Initializer:
    return _initializer(arrays.ones, dtype)


def constant_initializer(value: Any = 0, dtype: object = None, verify_shape: bool = False) -> _Initializer:
    return _initializer(lambda shape, dtype: constant(value, dtype, shape, verify_shape=verify_shape), dtype)


def random_normal_initializer(
    mean: float = 0.0, stddev: float = 1.0, seed: int | None = None, dtype: object = None
) -> _Initializer:
    return _initializer(lambda shape, dtype: random.random_normal(shape, mean, stddev, dtype, seed), dtype)


def truncated_normal_initializer(
    mean: float = 0.0, stddev: float = 1.0, seed: int | None = None, dtype: object = None
) -> _Initializer:
    return _initializer(lambda shape, dtype: random.truncated_normal(shape, mean, stddev, dtype, seed), dtype)


def random_uniform_initializer(
    minval: float = 0.0, maxval: float | None = None, seed: int | None = None, dtype: object = None
) -> _Initializer:
    return _initializer(lambda shape, dtype: random.random_uniform(shape, minval, maxval, dtype, seed), dtype)


def glorot_uniform_initializer(seed: int | None = None, dtype: object = None) -> _Initializer:
    def make(shape: Sequence[int], dtype: object) -> Tensor:
        fans = math.prod(shape[:-2]) * sum(shape[-2:]) if len(shape) > 1 else 2 * math.prod(shape)
        limit = math.sqrt(3 / max(1, fans / 2))
        return random.random_uniform(shape, -limit, limit, dtype, seed)

    return _initializer(make, dtype)


# TensorFlow 2 has other defaults.


def _random_normal_v2(mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> _Initializer:
    return random_normal_initializer(mean, stddev, seed)


def _random_uniform_v2(minval: float = -0.05, maxval: float = 0.05, seed: int | None = None) -> _Initializer:
    return random_uniform_initializer(minval, maxval, seed)
