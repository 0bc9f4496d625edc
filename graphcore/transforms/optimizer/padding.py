"""Has a convolution pad its own input, in place of a Pad with zeros before it."""

from collections.abc import Sequence
from typing import Any

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Operation, Tensor
from graphcore.patterns import Const, Match, op


def padding_attrs(
    conv: Operation, sizes: Sequence[object], window: Sequence[int], pads: Sequence[Sequence[int]]
) -> dict[str, Any]:
    """Spells a pair of amounts for each axis of the input. `window` has the dilated filter's sizes."""
    if not any(map(any, pads)):
        return {"padding": "VALID", "explicit_paddings": []}
    axes = (2, 3) if conv.get_attr("data_format") == b"NCHW" else (1, 2)
    strides = conv.get_attr("strides")
    if all(
        _is_same(sizes[axis], k, strides[axis], *pads[axis]) for axis, k in zip(axes, window, strict=True)
    ):
        return {"padding": "SAME", "explicit_paddings": []}
    return {"padding": "EXPLICIT", "explicit_paddings": [amount for pair in pads for amount in pair]}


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
    channels = 1 if m.op.get_attr("data_format") == b"NCHW" else 3
    return m["pads"].shape == (4, 2) and not m["pads"][[0, channels]].any()


def _fold(m: Match, o: Optimizer) -> Tensor | None:
    conv, pads, filter_shape = m.op, m["pads"], o.shape(m["filter"]) or ()
    layout = conv.get_attr("data_format")
    if not pads_image_only(m) or (pads < 0).any():
        return None
    if len(filter_shape) != 4 or layout not in (b"NHWC", b"NCHW") or not o.is_read_once(conv.inputs[0]):
        return None
    window = [size for size in filter_shape[:2] if isinstance(size, int)]
    if len(window) < 2 or conv.get_attr("dilations") != [1] * 4 or not m.output.dtype.is_floating:
        return None
    sizes = o.shape(m["x"]) or [None] * 4
    attrs = padding_attrs(conv, sizes, window, pads.tolist())
    if attrs["padding"] == "EXPLICIT" and conv.type != "Conv2D":
        return None
    return o.copy(conv, [m["x"], m["filter"]], **attrs)


PADDED = op.Pad("x", Const("pads")) | op.PadV2("x", Const("pads"), 0)
RULES = [Rewrite("padding", op["Conv2D", "DepthwiseConv2dNative"](PADDED, "filter", padding="VALID"), _fold)]
