"""Folds scales and shifts by constants into the weights of convolutions and products.

A chain of Mul, Div, Neg, Add, Sub, BiasAdd and batch norm nodes, whose constants vary along at most one axis,
is x*scale + shift. After a layer, the scale goes into its weights and the shift becomes one BiasAdd. A scale
also gets there through reshapes, and a positive one through a Relu or a MaxPool. Elsewhere
the chain becomes at most one Mul and one Add.
"""

from typing import NamedTuple

import numpy as np

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.tensors.arrays import magnitudes
from graphcore._core.views.elements import Operation, Tensor
from graphcore.dtypes import float32, float64
from graphcore.patterns import Const, Match, op
from graphcore.tensors.layout import Array
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import ADDS, BATCH_NORMS, DIVISIONS, RESHAPES
from graphcore.transforms.optimizer.layers import Layer, layer_before

_OLD_NORM = "BatchNormWithGlobalNormalization"  # The first Inception models have it.
_NORMS = (*BATCH_NORMS, _OLD_NORM)
_LONGEST_CHAIN = 64
# Past these, the order of the steps may be the point, as in rounding by (x + 2**23) - 2**23.
_LARGEST_FACTOR, _MOST_CANCELLATION = 1e12, 1e4
_LARGEST_SHIFT = 1e3  # A larger one may take a mean off its input, which has to come first.
_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)  # TensorFlow takes a smaller float32 for zero.


class Affine(NamedTuple):
    """It stands for x*scale + shift. Each is None, or float64 with one element or one for each index."""

    axis: int | None  # It counts from the end, and is None if there is only one element.
    scale: Array | None
    shift: Array | None

    def then(self, later: "Affine") -> "Affine | None":
        if None not in (self.axis, later.axis) and self.axis != later.axis:
            return None
        scale, shift = self.scale, self.shift
        if later.scale is not None:
            if scale is not None and _leaves_range(scale * later.scale):
                return None
            scale = later.scale if scale is None else scale * later.scale
            shift = None if shift is None else shift * later.scale
        if later.shift is not None:
            largest, shift = _largest(later.shift), later.shift if shift is None else shift + later.shift
            if largest > _MOST_CANCELLATION * max(_largest(shift), 1):
                return None
        return Affine(later.axis if self.axis is None else self.axis, scale, shift)


def _largest(array: Array) -> float:
    return magnitudes(array)[1]


def _leaves_range(factors: Array) -> bool:
    least, greatest = magnitudes(factors)
    return greatest >= _LARGEST_FACTOR or least < _SMALLEST_NORMAL


def affine_step(o: Optimizer, node: Operation, x: Tensor, span: int = 1) -> Affine | None:
    """Gives what a node does to `x`, if that is a safe scale or shift. The last `span` axes count as one."""
    if node.type not in _STEPS or x.dtype not in (float32, float64):
        return None
    kind, inputs = node.type, node.inputs
    if kind == "Neg":
        return Affine(None, np.array([-1.0]), None)
    if kind in _NORMS:
        step = _batch_norm(o, node) if inputs[0] is x and span == 1 else None
    else:
        is_first = inputs[0] is x
        constant = o.constant_of(inputs[is_first])
        if constant is None or constant.size == 0 or (not is_first and kind in (*DIVISIONS, "BiasAdd")):
            return None
        step = _arithmetic(o, node, x, constant, is_first, span)
    if step is None or (step.shift is not None and not _largest(step.shift) < np.inf):
        return None
    if step.scale is not None and not _largest(step.scale) < _LARGEST_FACTOR:
        return None
    return step


def _arithmetic(
    o: Optimizer, node: Operation, x: Tensor, constant: Array, is_first: bool, span: int
) -> Affine | None:
    kind, shape, axis = node.type, o.shape(x), None
    if span > 1 and (constant.ndim or kind == "BiasAdd"):
        last = (shape or ())[-span:]
        is_within = constant.ndim <= len(last) and all(
            size in (1, whole) for size, whole in zip(constant.shape[::-1], last[::-1], strict=False)
        )
        if not is_within or (kind == "BiasAdd" and _channel_axis(node, shape) != -1):
            return None
        constant, axis = np.broadcast_to(constant, last), -1
    elif kind == "BiasAdd":
        axis = _channel_axis(node, shape)
        if axis is None:
            return None
    elif constant.ndim:
        if shape is None or constant.ndim > len(shape) or constant.size not in constant.shape:
            return None
        if constant.size > 1:
            axis = constant.shape.index(constant.size) - constant.ndim
            if shape[axis] != constant.size:
                return None
    values = constant.reshape(-1).astype(np.float64)
    axis = axis if values.size > 1 else None
    if kind == "Mul":
        return Affine(axis, values, None)
    if kind in DIVISIONS:
        return None if _leaves_range(1 / values) else Affine(axis, 1 / values, None)
    if kind == "Sub":
        return Affine(axis, None, -values) if is_first else Affine(axis, np.array([-1.0]), values)
    return Affine(axis, None, values)


def _channel_axis(node: Operation, shape: tuple[object, ...] | None) -> int | None:
    if not node.get_attr("data_format").startswith(b"NC"):
        return -1
    return None if shape is None else 1 - len(shape)


def _batch_norm(o: Optimizer, node: Operation) -> Affine | None:
    is_old = node.type == _OLD_NORM
    if not is_old and (node.get_attr("is_training") or o.outputs_in_use(node) > 1):
        return None
    constants = [o.constant_of(tensor) for tensor in node.inputs[1:]]
    arrays = [one.astype(np.float64) for one in constants if one is not None and one.ndim == 1 and one.size]
    axis = -1 if is_old else _channel_axis(node, o.shape(node.outputs[0]))
    if axis is None or len(arrays) < len(constants) or len({one.size for one in arrays}) > 1:
        return None
    if is_old:
        mean, variance, offset, gain = arrays
        gain = gain if node.get_attr("scale_after_normalization") else np.ones_like(gain)
    else:
        gain, offset, mean, variance = arrays
    scale = gain / np.sqrt(variance + node.get_attr("variance_epsilon" if is_old else "epsilon"))
    return Affine(axis if scale.size > 1 else None, scale, offset - mean * scale)


def _chain_from(
    o: Optimizer, first: Operation, x: Tensor, axis: int | None, span: int = 1
) -> tuple[list[Operation], Affine]:
    """Follows the steps that only lead to one another, and that fit this axis if it is given."""
    steps: list[Operation] = []
    total, node = Affine(axis, None, None), first
    while len(steps) < _LONGEST_CHAIN:
        step = affine_step(o, node, x, span)
        longer = None if step is None else total.then(step)
        if longer is None:
            break
        steps.append(node)
        total, x = longer, node.outputs[0]
        if (reader := o.sole_reader(x)) is None:
            break
        node = reader
    return steps, total


def _fold(m: Match, o: Optimizer) -> None:
    x, kind, reader = m["x"], m.op.type, o.sole_reader(m.output)
    is_alone = reader is None or reader.type not in _STEPS
    if is_alone and kind == "BiasAdd" and x.op.type not in RESHAPES:  # It is where a bias belongs.
        return
    layer = layer_before(o, x)
    if layer is not None:
        steps, total = _chain_from(o, m.op, x, layer.axis, layer.span)
        if steps and _gains(layer, steps, total) and layer.can_scale(o, total.scale):
            o.put(steps[-1], lambda: _after_layer(o, layer, total))
            return
    if kind in _NORMS or not is_alone:
        steps, total = _chain_from(o, m.op, x, None)
        # A batch norm counts as more than a Mul and an Add, since it has four constants.
        before = sum(3 if step.type in _NORMS else 1 for step in steps)
        is_safe = total.shift is None or _largest(total.shift) < _LARGEST_SHIFT
        if before > (total.scale is not None) + (total.shift is not None) and is_safe:
            o.put(steps[-1], lambda: _spelled_out(o, x, total))


def _gains(layer: Layer, steps: list[Operation], total: Affine) -> bool:
    """A lone shift only changes if it can become the layer's own BiasAdd."""
    # A scale stays with a shift that cannot follow it, since OpenCV adds a lone shift only to a batch of 1.
    if total.shift is not None and not layer.takes_bias and (layer.span > 1 or layer.is_rectified):
        return False
    if total.scale is not None or len(steps) > 1:
        return True
    is_in_place = steps[0].type == "BiasAdd" and not layer.steps
    return layer.takes_bias and not is_in_place and total.shift is not None and total.shift.size > 1


def _after_layer(o: Optimizer, layer: Layer, total: Affine) -> Tensor | None:
    is_bias = total.shift is not None and total.shift.size == layer.channels
    if is_bias and layer.takes_bias:
        return layer.scaled(o, total.scale, total.shift)
    x = layer.scaled(o, total.scale)
    if x is None:
        return None
    if is_bias:
        return build("BiasAdd", value=x, bias=o.constant(total.shift, x.dtype, "bias"))
    return _spelled_out(o, x, total._replace(scale=None))


def _spelled_out(o: Optimizer, x: Tensor, total: Affine) -> Tensor:
    for op_name, values in (("Mul", total.scale), ("AddV2", total.shift)):
        if values is not None:
            shape = [] if values.size == 1 else [-1] + [1] * (-1 - (total.axis or -1))
            x = build(op_name, x=x, y=o.constant(values.reshape(shape), x.dtype))
    return x


_STEPS = frozenset({*ADDS, *DIVISIONS, *_NORMS, "BiasAdd", "Mul", "Neg", "Sub"})
_FIRST_STEP = op[tuple(_STEPS - {"Neg"})]("x", Const(), ...) | op.Sub(Const(), "x") | op.Neg("x")
RULES = [Rewrite("scales", _FIRST_STEP, _fold)]
