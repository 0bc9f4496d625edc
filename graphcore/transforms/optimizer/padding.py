"""Has a convolution pad its own input, in place of a Pad with zeros before it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Operation, Tensor
from graphcore.patterns import Const, Match, op


def padding_attrs(
    conv: Operation, sizes: Sequence[object], window: Sequence[int], pads: Sequence[Sequence[int]]
) -> dict[str, Any]:
    """Spells a pair of amounts for each axis of the input. `window` has the dilated filter's sizes."""
    if not any(map(any, pads)):
        return {"padding": "VALID", "explicit_paddings": []}
    axes, strides = _image_axes(conv, len(pads)), conv.get_attr("strides")
    if all(
        _is_same(sizes[axis], k, strides[axis], *pads[axis]) for axis, k in zip(axes, window, strict=True)
    ):
        return {"padding": "SAME", "explicit_paddings": []}
    return {"padding": "EXPLICIT", "explicit_paddings": [amount for pair in pads for amount in pair]}


def _image_axes(conv: Operation, rank: int) -> range:
    return range(2, rank) if conv.get_attr("data_format").startswith(b"NC") else range(1, rank - 1)


def _is_same(size: object, window: int, stride: int, before: int, after: int) -> bool:
    """Tells whether SAME gives the same windows, which more runtimes can do than explicit padding."""
    if stride == 1:
        return (before, after) == ((window - 1) // 2, window // 2)
    if not isinstance(size, int):
        return False
    count = -(-size // stride)
    needed = (count - 1) * stride + window - size
    return needed >= 0 and before == needed // 2 and (size + before + after - window) // stride + 1 == count


def pads_image_only(m: Match) -> bool:
    """Tells whether the Pad that `PADDED` has matched leaves the batch and the channels alone."""
    return m["pads"].shape == (4, 2) and not np.delete(m["pads"], _image_axes(m.op, 4), 0).any()


def _fold(m: Match, o: Optimizer) -> Tensor | None:
    conv, pads, x = m.op, m["pads"], m["x"]
    sizes, filter_shape, dilations = o.shape(x), o.shape(m["filter"]) or (), conv.get_attr("dilations")
    if pads.ndim != 2 or not o.is_read_once(conv.inputs[0]) or not o.is_read_once(m.tensor("padded")):
        return None
    if "expand" in m:  # This is a 1-D convolution.
        if m["axis"].size != 1 or pads.shape != (3, 2):
            return None
        axis = m["axis"].item() % 4
        pads, sizes = np.insert(pads, axis, 0, 0), sizes and (*sizes[:axis], 1, *sizes[axis:])
    rank = len(filter_shape)
    axes = _image_axes(conv, rank)
    if pads.shape != (rank, 2) or len(dilations) != rank:
        return None
    if (pads < 0).any() or np.delete(pads, axes, 0).any():
        return None
    if not all(isinstance(size, int) for size in filter_shape[:-2]) or not m.output.dtype.is_floating:
        return None
    window = [(size - 1) * dilations[axis] + 1 for size, axis in zip(filter_shape, axes, strict=False)]
    attrs = padding_attrs(conv, sizes or [None] * rank, window, pads.tolist())
    if conv.type != "Conv2D" and (attrs["padding"] == "EXPLICIT" or dilations != [1] * rank):
        return None
    if "expand" in m:
        x = o.copy(m["expand"], [x, m["expand"].inputs[1]])
    return o.copy(conv, [x, m["filter"]], **attrs)


PADDED = op.Pad("x", Const("pads"), name="padded") | op.PadV2("x", Const("pads"), 0, name="padded")
_INPUT = PADDED | op.ExpandDims(PADDED, Const("axis"), name="expand")
_CONVOLUTION = op["Conv2D", "Conv3D", "DepthwiseConv2dNative"]
RULES = [Rewrite("padding", _CONVOLUTION(_INPUT, "filter", padding="VALID"), _fold)]
