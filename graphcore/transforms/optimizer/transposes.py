"""Cancels and merges Transpose nodes.

To bring two together, one moves down past elementwise nodes, concatenations, pads, slices and reductions, as
long as that leaves no more transposes than before. A product takes a transposed matrix as it is.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Operation, Tensor
from graphcore.patterns import Const, Match, op
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import BATCH_PRODUCTS, BINARY, MOST_AXES, PADS, REDUCTIONS, UNARY
from graphcore.transforms.optimizer.nodes import integers, permutation_of, producer_among

Order = list[int]
_LARGEST_REGION = 32  # A transpose moves past this many nodes at a time.
_BROADCASTING = (*UNARY, *BINARY, "Equal", "NotEqual", "SelectV2")
_BY_AXIS = (*PADS, "Slice", "StridedSlice")  # These have constants with a row for each axis.
_MOVABLE = frozenset({*_BROADCASTING, *_BY_AXIS, *REDUCTIONS, "AddN", "BiasAdd", "ConcatV2"})


def _transposed(o: Optimizer, x: Tensor, order: Order) -> Tensor:
    return x if order == sorted(order) else build("Transpose", x=x, perm=integers(o, order))


def _simplify(m: Match, o: Optimizer) -> Tensor | None:
    x: Tensor = m["x"]
    order = permutation_of(o, m.op)
    if order is None:
        return None
    inner = o.producer(x)
    first = permutation_of(o, inner)
    if inner is not None and first is not None and len(first) == len(order):
        return _transposed(o, inner.inputs[0], [first[axis] for axis in order])
    if order == sorted(order):
        return x
    region = _region_after(o, m.output, order) if len(order) <= MOST_AXES else {}
    if region and _transposes_saved(o, region, order) >= 0:
        for name, node in [(node.name, node) for node in region]:
            if name in node.graph:  # One that was only waited for may have gone with an earlier one.
                o.put(node, partial(_moved_up, o, node, order))
    return None


def _data_inputs(node: Operation) -> Sequence[Tensor]:
    """Leaves out the inputs that give axes, padding or bounds."""
    if node.type == "ConcatV2":
        return node.inputs[:-1]
    return node.inputs[:1] if node.type in (*_BY_AXIS, *REDUCTIONS) else node.inputs


def _region_after(o: Optimizer, start: Tensor, order: Order) -> dict[Operation, None]:
    """Finds, in order, the nodes that can work on tensors that have not been transposed yet."""
    region: dict[Operation, None] = {}
    pending = [start]
    while pending and len(region) < _LARGEST_REGION:
        readers = pending.pop().consumers()
        for node in readers if len(readers) <= _LARGEST_REGION else ():
            if node.type in _MOVABLE and node not in region and _can_move(o, node, order, region):
                region[node] = None
                pending.append(node.outputs[0])
    return region


def _can_move(o: Optimizer, node: Operation, order: Order, region: dict[Operation, None]) -> bool:
    data, rank = _data_inputs(node), len(order)
    if o.producer(node.outputs[0]) is None or len(data) > _LARGEST_REGION:
        return False
    if node.type in REDUCTIONS and not node.get_attr("keep_dims"):
        return False
    if node.type in ("Equal", "NotEqual") and not node.get_attr("incompatible_shape_error"):
        return False  # Its result may be a scalar.
    if node.type in _BY_AXIS:
        if not _has_rows_by_axis(o, node, rank):
            return False
    elif len(data) < len(node.inputs) and _axes_given(o, node, rank) is None:
        return False
    is_reached = False
    for tensor in data:
        if tensor.op in region or permutation_of(o, o.producer(tensor)) == order:
            is_reached = True
        elif (constant := o.constant_of(tensor)) is None:
            if node.type not in _BROADCASTING or o.shape(tensor) != ():
                return False
        elif constant.ndim > rank or (constant.ndim > 0 and not o.may_copy(tensor)):
            return False
    return is_reached and (node.type != "BiasAdd" or o.constant_of(data[1]) is not None)


def _rows_by_axis(node: Operation) -> Sequence[Tensor]:
    return node.inputs[1:2] if node.type in PADS else node.inputs[1:]


def _has_rows_by_axis(o: Optimizer, node: Operation, rank: int) -> bool:
    masks = ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
    if node.type == "StridedSlice" and any(map(node.get_attr, masks)):
        return False
    constants = map(o.constant_of, _rows_by_axis(node))
    return all(rows is not None and rows.shape[:1] == (rank,) for rows in constants)


def _axes_given(o: Optimizer, node: Operation, rank: int) -> list[int] | None:
    """Gives the axes of a reduction or a concatenation."""
    given = o.constant_of(node.inputs[-1 if node.type == "ConcatV2" else 1])
    if given is None:
        return None
    axes: list[int] = given.reshape(-1).tolist()
    return [axis % rank for axis in axes] if all(-rank <= axis < rank for axis in axes) else None


def _transposes_saved(o: Optimizer, region: dict[Operation, None], order: Order) -> int:
    inputs = {tensor for node in region for tensor in _data_inputs(node) if tensor.op not in region}
    entries = (o.readers(tensor) for tensor in inputs if permutation_of(o, o.producer(tensor)) == order)
    saved = sum(readers is not None and all(reader in region for reader in readers) for readers in entries)
    for node in region:
        readers = o.readers(node.outputs[0])
        orders = [permutation_of(o, reader) for reader in readers or () if reader not in region]
        saved += sum(each is not None and [order[axis] for axis in each] == sorted(order) for each in orders)
        saved -= readers is None or None in orders
    return saved


def _moved_up(o: Optimizer, node: Operation, order: Order) -> Tensor:
    """Builds the node on what its inputs were before their transposes, and transposes the result."""
    rank, back = len(order), np.argsort(order)
    data = _data_inputs(node)
    if node.type == "BiasAdd":
        axis = order[1 if node.get_attr("data_format") == b"NCHW" else -1]
        x = data[0].op.inputs[0]
        if axis == rank - 1:
            return _transposed(o, o.copy(node, [x, data[1]], data_format="NHWC"), order)
        bias = np.reshape(o.constant_of(data[1]), [-1] + [1] * (rank - 1 - axis))  # type: ignore[arg-type]
        return _transposed(o, build("AddV2", x=x, y=o.constant(bias, data[1].dtype)), order)
    inputs = []
    for tensor in data:
        constant = o.constant_of(tensor)
        if constant is not None and constant.ndim:
            whole = constant.reshape((1,) * (rank - constant.ndim) + constant.shape)
            inputs.append(o.constant(whole.transpose(back), tensor.dtype))
        else:
            inputs.append(tensor.op.inputs[0] if permutation_of(o, o.producer(tensor)) == order else tensor)
    masks = {}
    if node.type in _BY_AXIS:
        inputs += [o.constant(np.asarray(o.constant_of(one))[back], one.dtype) for one in _rows_by_axis(node)]
        inputs += node.inputs[len(inputs) :]
        for name in ("begin_mask", "end_mask") if node.type == "StridedSlice" else ():
            masks[name] = sum((node.get_attr(name) >> axis & 1) << moved for axis, moved in enumerate(order))
    elif len(data) < len(node.inputs):
        axes = [order[axis] for axis in _axes_given(o, node, rank) or ()]
        inputs.append(o.constant(axes[0] if node.type == "ConcatV2" else axes, node.inputs[-1].dtype))
    return _transposed(o, o.copy(node, inputs, **masks), order)


def _reduce_first(m: Match, o: Optimizer) -> Tensor | None:
    """A reduction needs no transpose if the axes that it leaves are in order."""
    order = permutation_of(o, m["transpose"])
    axes = None if order is None else _axes_given(o, m.op, len(order))
    if order is None or axes is None:
        return None
    left = [moved for axis, moved in enumerate(order) if axis not in axes]
    if left != sorted(left):
        return None
    return o.copy(m.op, [m["x"], o.constant([order[axis] for axis in axes], m.op.inputs[1].dtype)])


def _absorb(m: Match, o: Optimizer) -> Tensor | None:
    node, flags = m.op, _flags(m.op)
    if not m.output.dtype.is_floating:  # The adjoint of a complex matrix is also conjugated.
        return None
    for index, tensor in enumerate(node.inputs):
        inner = producer_among(o, tensor, ["Transpose"])
        if inner and _swaps_last_axes(permutation_of(o, inner)):
            inputs = [inner.inputs[0] if at == index else one for at, one in enumerate(node.inputs)]
            return o.copy(node, inputs, **{flags[index]: not node.get_attr(flags[index])})
    return None


def _swap_operands(m: Match, o: Optimizer) -> Tensor | None:
    """The transpose of a product is the product of the transposes, in the other order."""
    node, order = m["product"], permutation_of(o, m.op)
    if not _swaps_last_axes(order) or not m.output.dtype.is_floating or not o.is_read_once(node.outputs[0]):
        return None
    if o.constant_of(node.inputs[1]) is not None or node.type == "BatchMatMulV3":
        return None  # Converters look for the weights in the second input.
    first, second = _flags(node)
    flipped = {first: not node.get_attr(second), second: not node.get_attr(first)}
    return o.copy(node, [node.inputs[1], node.inputs[0]], **flipped)


def _flags(product: Operation) -> tuple[str, str]:
    return ("transpose_a", "transpose_b") if product.type == "MatMul" else ("adj_x", "adj_y")


def _swaps_last_axes(order: Order | None) -> bool:
    return order is not None and order == [*range(len(order) - 2), len(order) - 1, len(order) - 2]


_PRODUCT = op["MatMul", *BATCH_PRODUCTS]
RULES = [
    Rewrite("transposes", op.Transpose(_PRODUCT(name="product"), None), _swap_operands),
    Rewrite("transposes", op.Transpose("x", None), _simplify),
    Rewrite(
        "transposes",
        op[REDUCTIONS](op.Transpose("x", None, name="transpose"), Const(), keep_dims=False),
        _reduce_first,
    ),
    Rewrite("transposes", _PRODUCT(op.Transpose(), None) | _PRODUCT(None, op.Transpose()), _absorb),
]
