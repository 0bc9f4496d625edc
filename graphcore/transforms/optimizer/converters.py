"""Spells things as converters and runtimes want them. These are all the rules that count as `converters`.

- A GELU uses Erf, and a While stays a function, as tf2onnx needs.
- Keras's compiled convolution with a group for each channel becomes a depthwise one.
- Padding is spelled so that ONNX Runtime takes it, and so that TensorFlow's fusions do no harm.
- The default attrs that OpenCV needs are written out, since a SavedModel leaves all defaults out.
"""

from math import isclose

from graphcore._core.optimizer.default_attrs import DefaultAttrs
from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Tensor
from graphcore.dtypes import float32, float64, int32
from graphcore.patterns import Match, op
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import DIVISIONS
from graphcore.transforms.optimizer.nodes import behind_identities, producer_among
from graphcore.transforms.optimizer.padding import PADDED, pads_image_only

_MOST_FACTORS = 4
_FALSE = b"\x28\x00"  # This is a serialised AttrValue.
_LOWERS = "_lower_using_switch_merge"
# Each of these attrs is as old as its op, so no runtime refuses it.
_DEFAULTS_FOR_OPENCV = {
    "LRN": ("alpha", "beta", "bias", "depth_radius"),
    "LeakyRelu": ("alpha",),
    "Pack": ("axis",),
    "Squeeze": ("squeeze_dims",),
    "StridedSlice": ("begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_axis_mask"),
}


def _as_multiple(o: Optimizer, tensor: Tensor) -> list[tuple[Tensor, float]]:
    """Lists the tensors that this one is a constant multiple of, itself first, each with the factor."""
    found = [(tensor, 1.0)]
    while len(found) <= _MOST_FACTORS and (node := producer_among(o, tensor, ["Mul", "Neg", *DIVISIONS])):
        tensor, factor = node.inputs[0], -1.0
        if node.type != "Neg":
            other = node.inputs[1]
            if node.type == "Mul" and o.constant_of(other) is None:
                tensor, other = other, tensor
            constant = o.constant_of(other)
            if constant is None or constant.ndim or constant == 0:
                break
            factor = float(constant) if node.type == "Mul" else 1 / float(constant)
        found.append((tensor, found[-1][1] * factor))
    return found


def _gelu_with_erf(m: Match, o: Optimizer) -> Tensor | None:
    """x * erfc(-x/√2) is tiny wherever 1 + erf loses its digits. A bare Erfc would lose its tail."""
    if m.output.dtype == float64:  # TensorFlow's Erf of a vast float64 is NaN.
        return None
    outer = dict(_as_multiple(o, m["outer"]))
    for x, factor in _as_multiple(o, m["inner"]):
        if x in outer and isclose(factor, -(0.5**0.5), rel_tol=1e-2):
            erf = build("Erf", x=build("Mul", x=x, y=o.constant(-factor, x.dtype)))
            return build("Mul", x=m["outer"], y=build("AddV2", x=erf, y=o.constant(1, x.dtype)))
    return None


def _depthwise_for_call(m: Match, o: Optimizer) -> Tensor | None:
    """Keras has XLA compile each grouped convolution. One with a group for each channel has its own op."""
    body = m.op.graph.functions.get(m.op.get_attr("f").name)
    if body is None or not body._is_checked or len(m.op.outputs) != 1:
        return None
    nodes = [node for node in body.find() if node.type not in ("_Arg", "_Retval", "Identity", "NoOp")]
    if [node.type for node in nodes] != ["Conv2D"] or behind_identities(body.outputs[0]).op is not nodes[0]:
        return None
    conv, given = nodes[0], dict(zip(body.inputs, m.op.inputs, strict=True))
    x, kernel = (given[behind_identities(tensor)] for tensor in conv.inputs)
    weights, channels, strides = o.constant_of(kernel), (o.shape(x) or [None])[-1], conv.get_attr("strides")
    if weights is None or weights.ndim != 4 or weights.shape[2] != 1 or not isinstance(channels, int):
        return None
    is_plain = conv.get_attr("data_format") == b"NHWC" and conv.get_attr("dilations") == [1] * 4
    if not is_plain or strides[1] != strides[2] or x.dtype not in (float32, float64):
        return None
    if not channels or not weights.size or weights.shape[3] % channels or not o.may_copy(kernel):
        return None
    kernel = o.constant(weights.reshape(*weights.shape[:2], channels, -1), name="weights")
    attrs = {name: conv.get_attr(name) for name in ("strides", "padding", "explicit_paddings")}
    return build("DepthwiseConv2dNative", input=x, filter=kernel, **attrs)


def _spell_out_padding(m: Match, o: Optimizer) -> Tensor | None:
    """ONNX Runtime refuses SAME with dilation, and tf2onnx can only work the amounts out for known sizes."""
    if all(isinstance(size, int) for size in (o.shape(m.output) or [None] * 2)[1:3]):
        return None
    window, dilations = (o.shape(m["filter"]) or ())[:2], m.op.get_attr("dilations")[1:3]
    if len(window) < 2 or len(dilations) < 2 or not all(isinstance(size, int) for size in window):
        return None
    totals = [(size - 1) * dilation for size, dilation in zip(window, dilations, strict=True)]
    amounts = [amount for total in totals for amount in (total // 2, total - total // 2)]
    if min(totals) < 0 or not m.output.dtype.is_floating:
        return None
    return o.copy(m.op, m.op.inputs, padding="EXPLICIT", explicit_paddings=[0, 0, *amounts, 0, 0])


def _pad_before_depthwise(m: Match, o: Optimizer) -> Tensor | None:
    """TensorFlow aborts when it fuses a BiasAdd with a depthwise convolution that has explicit padding."""
    amounts = m.op.get_attr("explicit_paddings")
    pads = o.constant([amounts[start : start + 2] for start in range(0, len(amounts), 2)], int32)
    padded = build("Pad", input=m["x"], paddings=pads)
    return o.copy(m.op, [padded, m["filter"]], padding="VALID", explicit_paddings=[])


def _keep_pad_apart(m: Match, o: Optimizer) -> Tensor | None:
    """With oneDNN, TensorFlow fuses any Pad into a VALID Conv2D, and drops its amounts for other axes."""
    if pads_image_only(m) or not m.output.dtype.is_floating:
        return None
    return o.copy(m.op, m.op.inputs, padding="EXPLICIT", explicit_paddings=[0] * 8)


def _keep_loop_functional(m: Match, o: Optimizer) -> None:
    if m.op.attrs.get(_LOWERS) is not False:
        o.annotate(m.op, _LOWERS, _FALSE)


_DILATED = op.Conv2D(
    None,
    "filter",
    padding="SAME",
    strides=[1] * 4,
    dilations=lambda given: given != [1] * 4,
    data_format="NHWC",
)
RULES = [
    Rewrite("converters", _DILATED, _spell_out_padding),
    Rewrite("converters", op.DepthwiseConv2dNative("x", "filter", padding="EXPLICIT"), _pad_before_depthwise),
    Rewrite("converters", op.Conv2D(PADDED, None, padding="VALID"), _keep_pad_apart),
    Rewrite("converters", op.Mul("outer", op.Erfc("inner")), _gelu_with_erf),
    Rewrite("converters", op["PartitionedCall", "StatefulPartitionedCall"](None, None), _depthwise_for_call),
    Rewrite("converters", op["StatelessWhile", "While"](), _keep_loop_functional),
]
# These run last, since most of their nodes are gone by then.
LAST_RULES = [DefaultAttrs("converters", op[name](), attrs) for name, attrs in _DEFAULTS_FOR_OPENCV.items()]
