"""Folds a scale or a shift of a layer's input into the layer.

- A factor, or one for each channel, goes into the weights.
- A shift goes into the bias, unless the layer pads its input with zeros.
"""

import numpy as np

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Operation, Tensor
from graphcore.patterns import Const, Match, op
from graphcore.tensors.layout import Array
from graphcore.transforms.optimizer.families import (
    ADDS,
    BATCH_PRODUCTS,
    DIVISIONS,
    LINEAR_OPS,
    TRANSPOSED_CONVOLUTIONS,
)
from graphcore.transforms.optimizer.layers import SMALLEST_FACTOR, Layer, einsum_labels, layer_of
from graphcore.transforms.optimizer.scales import Affine, affine_step

# A shift that moves the result further would cost digits, as when it takes the mean off large inputs.
_LARGEST_EFFECT = 100


def _channel_step(o: Optimizer, node: Operation, x: Tensor) -> Affine | None:
    """Gives what a node does to the last axis of `x`, if the node goes with its reader."""
    step = affine_step(o, node, x) if o.is_read_once(node.outputs[0]) else None
    return step if step is not None and step.axis in (None, -1) else None


def _input_axis(o: Optimizer, layer: Layer) -> int | None:
    """Gives the axis of the weights that meets the last axis of the input. It counts from the end."""
    node, axis = layer.node, -2
    if layer.axis != -1:
        return None
    if node.type == "Einsum":
        x, weights, result = einsum_labels(node)
        label = x[-1:]
        if not label.isalpha() or label in result or (x.count(label), weights.count(label)) != (1, 1):
            return None
        axis = weights.index(label) - len(weights)
    elif node.type in ("MatMul", *BATCH_PRODUCTS):
        if node.get_attr("transpose_a" if node.type == "MatMul" else "adj_x"):
            return None
        axis = -2 if len(layer.channel_shape) == 1 else -1
    return axis if (o.shape(node.inputs[0]) or ())[-1:] == (layer.weights.shape[axis],) else None


def _scaled_weights(o: Optimizer, node: Operation, scale: Array) -> Tensor | None:
    layer = layer_of(o, node)
    if layer is None or np.abs(scale).min() < SMALLEST_FACTOR:
        return None
    axis = _input_axis(o, layer) if scale.size > 1 else -1
    if axis is None or not o.may_copy(node.inputs[1]):
        return None
    return layer.weights_times(o, scale.reshape([-1] + [1] * (-1 - axis) if scale.size > 1 else []))


def _fold_scale(m: Match, o: Optimizer) -> Tensor | None:
    step = _channel_step(o, m["scaled"], m["x"])
    weights = None if step is None or step.scale is None else _scaled_weights(o, m.op, step.scale)
    return None if weights is None else o.copy(m.op, [m["x"], weights])


def _sums_other_axes(node: Operation) -> bool:
    """Tells whether an Einsum sums over more than its input's last axis, and so repeats a shift."""
    if node.type != "Einsum":
        return False
    x, _, result = einsum_labels(node)
    return not set(x[:-1]) <= set(result)


def _fold_shift(m: Match, o: Optimizer) -> Tensor | None:
    node, step = m["layer"], _channel_step(o, m["shifted"], m["x"])
    layer = layer_of(o, node) if step is not None and o.is_read_once(node.outputs[0]) else None
    axis = None if layer is None else _input_axis(o, layer)
    if layer is None or axis is None or step is None or step.shift is None or step.scale is not None:
        return None
    weights = layer.weights
    if node.type == "Conv2D":
        padding = node.get_attr("padding")
        if padding != b"VALID" and (padding != b"SAME" or weights.shape[:2] != (1, 1)):
            return None
    elif weights.ndim > 2 or _sums_other_axes(node):
        return None
    shift = np.broadcast_to(step.shift, weights.shape[axis]).astype(weights.dtype)
    effect = (shift @ (weights if axis == -2 else weights.T)).reshape(-1, layer.channels).sum(0)
    if not (np.abs(effect).max() < _LARGEST_EFFECT and np.abs(shift).max() < _LARGEST_EFFECT):
        return None
    bias = o.constant(m["bias"] + effect, m.output.dtype, "bias")
    return o.copy(m.op, [o.copy(node, [m["x"], node.inputs[1]]), bias])


_LAYER = op[tuple(set(LINEAR_OPS) - set(TRANSPOSED_CONVOLUTIONS))]
_SCALED = op["Mul", *DIVISIONS]("x", Const(), name="scaled")
_SHIFTED = op["BiasAdd", "Sub", *ADDS]("x", Const(), name="shifted")
_AFTER_SHIFT = op["Conv2D", "Einsum", "MatMul", *BATCH_PRODUCTS](_SHIFTED, Const(), name="layer")
RULES = [
    Rewrite("scales", _LAYER(_SCALED, Const()), _fold_scale),
    Rewrite("scales", op.BiasAdd(_AFTER_SHIFT, Const("bias"), data_format="NHWC"), _fold_shift),
]
