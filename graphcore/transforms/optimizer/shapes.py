"""Uses what symbolic inference knows of sizes, even under an open batch.

- A Reshape with at most one open size takes a constant.
- A node that only moves or picks elements goes if its result has the shape of its input.
- An open size is read from the input that has it, so that all such reads become duplicates.
"""

from itertools import islice
from math import prod

import numpy as np

from graphcore._core.base.limits import MAX_EVALUATED_RANK, MAX_GROWN_CONSTANT
from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import int32, int64
from graphcore.patterns import Const, Match, op
from graphcore.tensors.layout import numpy_dtype
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import BINARY, PADS, REDUCTIONS, UNARY
from graphcore.transforms.optimizer.nodes import (
    constant_target,
    has_same_shape,
    integers,
    listed_integers,
    producer_among,
)

_MOST_ANCESTORS = 32


def _simplify_reshape(m: Match, o: Optimizer) -> Tensor | None:
    x: Tensor = m["x"]
    shape = o.shape(m.output)
    target = constant_target(shape)
    if shape is not None and (o.shape(x) == shape or (target and constant_target(o.shape(x)) == target)):
        return x
    if target is None or o.constant_of(m["sizes"]) is not None:
        return None
    return build("Reshape", tensor=x, shape=integers(o, target))


def _drop_if_same_shape(m: Match, o: Optimizer) -> Tensor | None:
    is_forwards = "strides" not in m or (m["strides"] > 0).all()
    x: Tensor = m["x"]
    return x if is_forwards and has_same_shape(o, x, m.output) else None


def _drop_empty_parts(m: Match, o: Optimizer) -> Tensor | None:
    *parts, axis = m.op.inputs
    along, shapes = listed_integers(o, axis), [o.shape(part) or () for part in parts]
    if not isinstance(along, int):
        return None
    kept = [part for part, shape in zip(parts, shapes, strict=True) if shape[along:][:1] != (0,)]
    if not 0 < len(kept) < len(parts):
        return None
    return kept[0] if len(kept) == 1 else o.copy(m.op, [*kept, axis], N=len(kept))


def _drop_proven_check(m: Match, o: Optimizer) -> Tensor | None:
    x: Tensor = m["x"]
    wanted, shape = TensorShape(m.op.get_attr("shape"))._sizes, o.shape(x)
    if wanted is None:
        return x
    is_proven = shape is not None and len(shape) == len(wanted)
    return x if is_proven and all(a in (None, b) for a, b in zip(wanted, shape or (), strict=True)) else None


def _fill_like(m: Match, o: Optimizer) -> Tensor | None:
    sizes, dtype = constant_target(o.shape(m.output)), m.output.dtype
    if sizes is None or -1 in sizes or not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
        return None
    # numpy cannot make an empty array whose other sizes are vast.
    size = dtype.size * prod(filter(None, sizes))
    if len(sizes) > MAX_EVALUATED_RANK or size > MAX_GROWN_CONSTANT or not o.may_grow(size):
        return None
    return o.constant(np.broadcast_to(np.array(m.op.type == "OnesLike", numpy_dtype(dtype)), sizes), dtype)


def _reuse_zeros(m: Match, o: Optimizer) -> Tensor | None:
    """Keras runs a recurrent cell on its zero state, only to get zeros of the same shape."""
    pending: list[Tensor] = [m["x"]]
    for tensor in islice(pending, _MOST_ANCESTORS):
        node = o.producer(tensor)
        if node is None or tensor.dtype != m.output.dtype or not has_same_shape(o, tensor, m["x"]):
            continue
        if node.type in (*UNARY, *BINARY):
            pending += node.inputs
        value = o.constant_of(node.inputs[1]) if node.type == "Fill" else None
        if value is not None and value.dtype != object and not any(value.tobytes()):
            return tensor
    return None


def _read_size_at_its_input(m: Match, o: Optimizer) -> Tensor | None:
    node, size = m.op, m.output
    values = o.value(size) if size.dtype in (int32, int64) and o.shape(size) == () else None
    origin = values and o.origin(values[0])
    if not origin or o.is_in_loop(node):
        return None
    source, axis = origin
    measured = producer_among(o, node.inputs[0], ["Shape"])
    if node.type == "StridedSlice" and measured is not None and measured.inputs[0] is source:
        return None
    bounds = {"begin": integers(o, [axis]), "end": integers(o, [axis + 1]), "strides": integers(o, [1])}
    sizes = build("Shape", input=source, out_type=size.dtype)
    return build("StridedSlice", input=sizes, shrink_axis_mask=1, **bounds)


_MOVES = (
    op["BroadcastTo", "Slice", "Squeeze", "Tile", *PADS, *REDUCTIONS]("x", ...)
    | op.StridedSlice("x", None, None, Const("strides"))
    | op.Split(None, "x", num_split=1)
    | op.SplitV("x", None, None, num_split=1)
    | op.AddN("x")
)
RULES = [
    Rewrite("shapes", op.Reshape("x", "sizes"), _simplify_reshape),
    Rewrite("shapes", _MOVES, _drop_if_same_shape),
    Rewrite("shapes", op.ConcatV2(), _drop_empty_parts),
    Rewrite("shapes", op.EnsureShape("x"), _drop_proven_check),
    Rewrite("shapes", op["OnesLike", "ZerosLike"](), _fill_like),
    Rewrite("shapes", op.ZerosLike("x"), _reuse_zeros),
    Rewrite("shapes", op["GatherV2", "Prod", "StridedSlice"](), _read_size_at_its_input),
]
