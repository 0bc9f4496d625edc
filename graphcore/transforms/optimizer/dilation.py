"""Turns a convolution between SpaceToBatchND and BatchToSpaceND into a dilated one.

A depthwise convolution stays, since TensorFlow cannot dilate one on a CPU.
"""

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Tensor
from graphcore.patterns import Const, Match, Pattern, op
from graphcore.transforms.optimizer.padding import padding_attrs


def _dilate(m: Match, o: Optimizer) -> Tensor | None:
    conv, blocks, is_1d = m["conv"], m["blocks"].tolist(), "expand" in m
    pads, crops = o.value(m["pads"]), o.value(m["crops"])
    if blocks != m["same_blocks"].tolist() or m["blocks"].shape != ((1,) if is_1d else (2,)):
        return None
    if pads is None or crops is None:
        return None
    # The amounts that round a size up to whole blocks are cropped again, so they cancel even if it is open.
    amounts = [pad - crop for pad, crop in zip(pads, crops, strict=True)]
    window = [size for size in (o.shape(m["filter"]) or ())[:2] if isinstance(size, int)]
    if len(window) < 2 or not all(isinstance(amount, int) and amount >= 0 for amount in amounts):
        return None
    if not o.is_read_once(conv.outputs[0]) or not o.is_read_once(m.op.inputs[0]):
        return None
    x = m["x"]
    if is_1d:
        added, removed = m["axis"].reshape(-1).tolist(), m["squeeze"].get_attr("squeeze_dims")
        if added not in ([1], [-3]) or removed not in ([1], [-3]):
            return None
        x, blocks, amounts = o.copy(m["expand"], [x, m["expand"].inputs[1]]), [1, *blocks], [0, 0, *amounts]
    dilated = [(size - 1) * block + 1 for size, block in zip(window, blocks, strict=True)]
    padding = padding_attrs(conv, [None] * 4, dilated, [[0, 0], amounts[:2], amounts[2:], [0, 0]])
    result = o.copy(conv, [x, m["filter"]], dilations=[1, *blocks, 1], **padding)
    return o.copy(m["squeeze"], [result]) if is_1d else result


def _convolved(x: Pattern) -> Pattern:
    plain = [1, 1, 1, 1]
    return op.Conv2D(
        x, "filter", padding="VALID", strides=plain, dilations=plain, data_format="NHWC", name="conv"
    )


_SPREAD = op.SpaceToBatchND("x", Const("blocks"), "pads")
_ALONG_ONE_AXIS = op.Squeeze(_convolved(op.ExpandDims(_SPREAD, Const("axis"), name="expand")), name="squeeze")
_GATHERED = op.BatchToSpaceND(_convolved(_SPREAD) | _ALONG_ONE_AXIS, Const("same_blocks"), "crops")
RULES = [Rewrite("dilation", _GATHERED, _dilate)]
