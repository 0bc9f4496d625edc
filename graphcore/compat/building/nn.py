"""The functions of `tf.nn` with which scripts put a small step before or after a model."""

from collections.abc import Callable, Iterable
from typing import Any

from graphcore import dtypes
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.elements import Tensor
from graphcore._core.views.operand import Operand
from graphcore.compat.building import arrays, math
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

elu = positional("Elu")
l2_loss = positional("L2Loss")
relu = positional("Relu")
relu6 = positional("Relu6")
selu = positional("Selu")
softplus = positional("Softplus")
softsign = positional("Softsign")


def _along_an_axis(op: str) -> Callable[..., Tensor]:
    def function(logits: Any, axis: int | None = None, name: str | None = None, dim: Any = None) -> Tensor:
        axis, logits = either(axis, dim), to_tensor(logits) if not isinstance(logits, Operand) else logits
        rank = logits.shape.rank
        if axis in (None, -1) or (rank is not None and axis == rank - 1):
            return call(op, logits=logits, name=name)
        if rank is None or not -rank <= axis < rank:
            raise ValueError(f"{logits.name!r} of shape {logits.shape} is not known to have an axis {axis}.")
        order = list(range(rank))
        order[axis], order[-1] = order[-1], order[axis]
        return arrays.transpose(call(op, logits=arrays.transpose(logits, order)), order, name=name)

    return function


softmax = _along_an_axis("Softmax")
log_softmax = _along_an_axis("LogSoftmax")


@older_order("input k sorted name index_type", is_index_dtype)
def top_k(
    input: Any, k: Any = 1, sorted: bool = True, index_type: object = dtypes.int32, name: str | None = None
) -> Any:
    """Returns a named tuple of `values` and `indices`."""
    return op_function("TopKV2")(input=input, k=k, sorted=sorted, index_type=index_type, name=name)


def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Tensor:
    """The predictions are the floats, whether they come first, as in TensorFlow 1, or second."""
    with scoped(name, "in_top_k", targets, predictions):
        targets, predictions = to_tensor(targets), to_tensor(predictions)
        if targets.dtype.is_floating:
            targets, predictions = predictions, targets
        return call("InTopKV2", predictions=predictions, targets=targets, k=k, name=name)


def leaky_relu(features: Any, alpha: float = 0.2, name: str | None = None) -> Tensor:
    with scoped(name, "LeakyRelu", features) as scope:
        features = to_tensor(features, "features")
        features = math.cast(features, dtypes.float32) if features.dtype.is_integer else features
        return call("LeakyRelu", features=features, alpha=alpha, name=scope)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Tensor:
    layout = "NCHW" if data_format and data_format.startswith("NC") else "NHWC"
    if data_format and layout == "NHWC" and not (data_format[0] == "N" and data_format[-1] == "C"):
        raise ValueError(f"The data_format is N...C or NC..., not {data_format!r}.")
    return call("BiasAdd", value=value, bias=bias, data_format=layout, name=name)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    with scoped(name, "xw_plus_b", x, weights, biases) as scope:
        return bias_add(math.matmul(x, weights), biases, name=scope)


def conv2d(
    input: Any,
    filters: Any = None,
    strides: Any = None,
    padding: Any = None,
    *,
    data_format: str | None = "NHWC",
    dilations: Any = None,
    name: str | None = None,
    filter: Any = None,
    use_cudnn_on_gpu: bool = True,
) -> Tensor:
    window = _window(strides, padding, data_format) | {"dilations": _per_axis(dilations, data_format)}
    filter = either(filters, filter)
    return call("Conv2D", input=input, filter=filter, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **window)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    *,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    window = _window(strides, padding, data_format)
    window["dilations"] = _per_axis(either(dilations, rate), data_format)
    return call("DepthwiseConv2dNative", input=input, filter=filter, name=name or "depthwise", **window)


def _pool(op: str, parameter: str) -> Callable[..., Tensor]:
    def function(
        input: Any = None,
        ksize: Any = None,
        strides: Any = None,
        padding: Any = None,
        data_format: str | None = None,
        name: str | None = None,
        value: Any = None,
    ) -> Tensor:
        window = _window(strides, padding, data_format) | {"ksize": _per_axis(ksize, data_format)}
        return call(op, **{parameter: either(input, value)}, name=name, **window)

    return function


max_pool = max_pool2d = _pool("MaxPool", "input")
avg_pool = avg_pool2d = _pool("AvgPool", "value")


def _window(strides: Any, padding: Any, data_format: str | None) -> dict[str, Any]:
    attrs = {"strides": _per_axis(strides, data_format), "padding": padding, "data_format": data_format}
    if isinstance(padding, list | tuple):
        attrs |= {"padding": "EXPLICIT", "explicit_paddings": [size for pair in padding for size in pair]}
    return attrs


def _per_axis(sizes: Any, data_format: str | None) -> list[int]:
    """Spreads one or two spatial sizes over the four axes of an image batch."""
    sizes = list(sizes) if isinstance(sizes, Iterable) else [1 if sizes is None else sizes]
    if len(sizes) > 2:
        return sizes  # type: ignore[no-any-return]
    height, width = sizes[0], sizes[-1]
    return [1, 1, height, width] if data_format == "NCHW" else [1, height, width, 1]


def embedding_lookup(params: Any, ids: Any, *, name: str | None = None) -> Tensor:
    """Takes one table, not a list of its parts."""
    if isinstance(params, list | tuple) and isinstance(params[0], Operand):
        if len(params) > 1:
            raise NotImplementedError("graphcore's embedding_lookup takes one table. Join the parts first.")
        params = params[0]
    with scoped(name, "embedding_lookup", params, ids) as scope:
        return identity(arrays.gather(params, ids, name=scope))


def moments(
    x: Any, axes: Any, *, keepdims: bool | None = None, name: str | None = None, keep_dims: bool | None = None
) -> tuple[Tensor, Tensor]:
    """Returns the mean and the variance."""
    with scoped(name, "moments", x):
        x = to_tensor(x, "x")
        dtype = x.dtype.base_dtype
        x = math.cast(x, dtypes.float32) if dtype == dtypes.float16 else x  # The squares could overflow.
        mean = math.reduce_mean(x, axes, True, "mean")
        variance = math.reduce_mean(
            math.squared_difference(x, arrays.stop_gradient(mean)), axes, True, "variance"
        )
        if not either(keepdims, keep_dims):
            mean, variance = arrays.squeeze(mean, axes), arrays.squeeze(variance, axes)
        return math.cast(mean, dtype), math.cast(variance, dtype)


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    with scoped(name, "batchnorm", x, mean, variance, offset, scale):
        x = to_tensor(x)
        factor: Tensor = math.rsqrt(to_tensor(variance, None, x.dtype.base_dtype) + variance_epsilon)
        factor = factor if scale is None else factor * scale
        scaled: Tensor = x * factor
        shift: Tensor = -(factor * mean) if offset is None else offset - factor * mean
        return scaled + shift
