"""Finds where the output channels of a convolution or a product lie in its weights, and scales them."""

from math import prod
from typing import NamedTuple

import numpy as np

from graphcore._core.optimizer.optimizer import Optimizer
from graphcore._core.tensors.arrays import magnitudes
from graphcore._core.views.elements import Operation, Tensor
from graphcore.tensors.layout import Array
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import (
    CONVOLUTIONS,
    LINEAR_OPS,
    RESHAPES,
    TRANSPOSED_CONVOLUTIONS,
)
from graphcore.transforms.optimizer.nodes import producer_among

_MOST_STEPS = 6  # This many nodes may lie between a layer and its scale.
_LARGEST_BIAS = 1e4  # A larger one may be there to round the result.
SMALLEST_FACTOR = 1e-12
_RECTIFIERS = ("LeakyRelu", "MaxPool", "Relu")  # Only a positive factor passes through these.
_PASSED = (*RESHAPES, *_RECTIFIERS, "BatchToSpaceND", "BiasAdd")


class Layer(NamedTuple):
    node: Operation
    weights: Array
    channel_shape: tuple[int, ...]  # A value for each channel, in this shape, broadcasts over the weights.
    axis: int  # The output has its channels here. It counts from the end.
    steps: tuple[Operation, ...] = ()  # These follow the node, and leave each element in its channel.
    span: int = 1  # The last step spreads the channels over this many axes, as for the heads of attention.

    @property
    def channels(self) -> int:
        return prod(self.channel_shape)

    @property
    def takes_bias(self) -> bool:
        """Tells whether a bias after the steps may as well come before them."""
        return all(step.type in RESHAPES for step in self.steps)

    @property
    def is_rectified(self) -> bool:
        return any(step.type in _RECTIFIERS for step in self.steps)

    def can_scale(self, o: Optimizer, scale: Array | None) -> bool:
        """Weights that others read too are copied, and only small ones may be."""
        if scale is None:
            return True
        if scale.size not in (1, self.channels) or magnitudes(scale)[0] < SMALLEST_FACTOR:
            return False
        if self.is_rectified and scale.min() <= 0:
            return False
        return o.may_copy(self.node.inputs[1])

    def weights_times(self, o: Optimizer, factors: Array) -> Tensor | None:
        """Gives None if a weight overflows, since an input of zero would turn that into NaN."""
        try:
            with np.errstate(over="raise"):
                return o.product(self.weights, factors.astype(self.weights.dtype), "weights")
        except FloatingPointError:
            return None

    def scaled(self, o: Optimizer, scale: Array | None, bias: Array | None = None) -> Tensor | None:
        """Builds the layer and its steps again, with scaled weights and perhaps a bias, or gives None."""
        result = self.node.outputs[0]
        if scale is not None:
            weights = self.weights_times(o, scale.reshape(self.channel_shape if scale.size > 1 else ()))
            if weights is None:
                return None
            x, _, *others = self.node.inputs
            result = o.copy(self.node, [x, weights, *others])
        if bias is not None:
            layout = "NHWC" if self.axis == -1 else "NCHW"
            result = build(
                "BiasAdd", value=result, bias=o.constant(bias, result.dtype, "bias"), data_format=layout
            )
        for step in self.steps:
            others = list(step.inputs[1:])
            if step.type == "BiasAdd" and scale is not None:
                others = [o.constant(scale * o.constant_of(others[0]), result.dtype, "bias")]
            result = o.copy(step, [result, *others])
        return result


def layer_of(o: Optimizer, node: Operation) -> Layer | None:
    kind, inputs = node.type, node.inputs
    weights = o.constant_of(inputs[1]) if kind in LINEAR_OPS and len(inputs) > 1 else None
    if (
        weights is None
        or weights.ndim < 2
        or weights.size == 0
        or weights.dtype not in (np.float32, np.float64)
    ):
        return None
    rank, axis = weights.ndim, -1
    if kind in CONVOLUTIONS:
        along = -2 if kind in TRANSPOSED_CONVOLUTIONS else -1
        axis = 1 - rank if node.get_attr("data_format").startswith(b"NC") else -1
    elif kind == "Einsum":
        along = _einsum_axis(node)
    else:
        along = -2 if node.get_attr("transpose_b" if kind == "MatMul" else "adj_y") else -1
    if not along or weights.dtype != node.outputs[0].dtype.as_numpy_dtype:
        return None
    shape = (
        weights.shape[-2:] if kind == "DepthwiseConv2dNative" else (weights.shape[along], *[1] * (-1 - along))
    )
    layer = Layer(node, weights, shape, axis)
    sizes = o.shape(node.outputs[0])
    return layer if sizes is not None and len(sizes) >= 2 and sizes[axis] == layer.channels else None


def einsum_labels(node: Operation) -> tuple[str, str, str]:
    """Gives the labels of an Einsum's first input, of its other inputs, and of its result."""
    operands, _, result = node.get_attr("equation").decode(errors="replace").partition("->")
    x, _, weights = operands.partition(",")
    return x, weights, result


def _einsum_axis(node: Operation) -> int:
    """Gives the axis of the weights that becomes the last of the result, counted from the end, or else 0."""
    x, weights, result = einsum_labels(node)
    label = result[-1:]
    if (
        len(node.inputs) != 2
        or "." in weights + label
        or not label
        or label in x
        or weights.count(label) != 1
    ):
        return 0
    return weights.index(label) - len(weights)


def layer_before(o: Optimizer, tensor: Tensor) -> Layer | None:
    """Finds the layer whose result goes to this tensor's one reader, and nowhere else."""
    steps: list[Operation] = []
    while len(steps) <= _MOST_STEPS and o.is_read_once(tensor):
        node = producer_among(o, tensor, (*LINEAR_OPS, *_PASSED))
        if node is None:
            return None
        if node.type in LINEAR_OPS:
            layer = layer_of(o, node)
            if layer is None or not steps:
                return layer
            span, *earlier = (_axes_of_channels(o, step, layer.channels) for step in steps)
            is_kept = layer.axis == -1 and span and all(count == 1 for count in earlier)
            return layer._replace(steps=tuple(reversed(steps)), span=span) if is_kept else None
        steps.append(node)
        tensor = node.inputs[0]
    return None


def _axes_of_channels(o: Optimizer, step: Operation, channels: int) -> int:
    """Counts the last axes of a step's result that hold the channels. Gives 0 if a scale cannot pass it."""
    kind, after = step.type, o.shape(step.outputs[0]) or ()
    if kind in ("BiasAdd", "MaxPool") and step.get_attr("data_format") != b"NHWC":
        return 0
    if kind == "BiasAdd":
        bias = o.constant_of(step.inputs[1])
        if bias is None or not magnitudes(bias)[1] < _LARGEST_BIAS:
            return 0
    if kind == "BatchToSpaceND" and o.shape(step.inputs[1]) not in [(n,) for n in range(len(after) - 1)]:
        return 0
    for count in range(1, len(after) if kind in RESHAPES else min(len(after), 2)):
        if not isinstance(after[-count], int):
            break
        if prod(after[-count:]) == channels:
            return count
    return 0
