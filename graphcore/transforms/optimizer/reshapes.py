"""Merges a chain of Reshape, Squeeze and ExpandDims nodes into one, also across elementwise nodes.

A Transpose that moves only axes of size 1 counts as one of those.
"""

from collections import Counter
from collections.abc import Iterable

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Operation, Tensor
from graphcore.patterns import Const, Match, op
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import BINARY, REDUCTIONS, RESHAPES, UNARY
from graphcore.transforms.optimizer.nodes import constant_target, has_same_shape, integers, permutation_of

_LONGEST_CHAIN = 16  # It looks behind this many elementwise nodes.
_ELEMENTWISE = (*UNARY, *BINARY, "BiasAdd")


def _merge(m: Match, o: Optimizer) -> Tensor | None:
    root = m.op
    steps: list[Operation] = []
    if not _only_reshapes(o, root):
        return None
    tensor = root.inputs[0]
    while (node := o.producer(tensor)) and node.type in _ELEMENTWISE and len(steps) < _LONGEST_CHAIN:
        varying = [one for one in node.inputs if o.constant_of(one) is None]
        if len(varying) != 1 or not o.is_read_once(tensor):
            return None
        steps.append(node)
        tensor = varying[0]
    if node is None or not _only_reshapes(o, node):
        return None
    x, shape = node.inputs[0], o.shape(m.output)
    is_undone, target = has_same_shape(o, x, m.output), constant_target(shape)
    is_shared = not o.is_read_once(tensor)
    if not is_undone and is_shared and (steps or root.type != "Reshape"):
        return None
    keeps_sizes = root.type == "Reshape" and _fits_both(o, root.inputs[1], x, tensor)
    if not (is_undone or keeps_sizes or target is not None):
        return None
    if not all(_works_on(o, step, x, tensor) for step in steps):
        return None
    for step in reversed(steps):
        x = o.copy(step, [x if one is tensor else _flat(o, one) for one in step.inputs])
        tensor = step.outputs[0]
    if is_undone:
        return x
    return build("Reshape", tensor=x, shape=root.inputs[1] if keeps_sizes else integers(o, target))


def _fits_both(o: Optimizer, sizes: Tensor, first: Tensor, second: Tensor) -> bool:
    """Tells whether a Reshape to these sizes gives two tensors of equally many elements the same shape.

    Beside a size of 0, TensorFlow works a -1 out from those sizes of the input that are not 0.
    """

    def may_be_zero(shape: Iterable[object]) -> Counter[object]:
        return Counter(size for size in shape if not isinstance(size, int) or size == 0)

    wanted, before, after = o.value(sizes), o.shape(first), o.shape(second)
    if wanted is not None and (-1 not in wanted or not may_be_zero(wanted)):
        return True
    if before is None or after is None or 0 in before:
        return False
    return may_be_zero(before) == may_be_zero(after)


def _only_reshapes(o: Optimizer, node: Operation) -> bool:
    if node.type != "Transpose":
        return node.type in RESHAPES
    order, shape = permutation_of(o, node), o.shape(node.inputs[0])
    if order is None or shape is None or len(order) != len(shape):
        return False
    moved = [axis for axis in order if shape[axis] != 1]
    return moved == sorted(moved)


def _works_on(o: Optimizer, step: Operation, x: Tensor, reshaped: Tensor) -> bool:
    """Tells whether an elementwise node does the same before the reshape as after it."""
    before, after = o.shape(x), o.shape(reshaped)
    if step.type == "BiasAdd" and (step.get_attr("data_format") != b"NHWC" or len(before or ()) < 2):
        return False
    for constant in map(o.constant_of, step.inputs):
        if constant is None or constant.ndim == 0:
            continue
        if not before or not after or constant.ndim > len(after) or constant.size != constant.shape[-1]:
            return False
        if (constant.size != 1 or step.type == "BiasAdd") and not before[-1] == after[-1] == constant.size:
            return False
    return True


def _flat(o: Optimizer, tensor: Tensor) -> Tensor:
    constant = o.constant_of(tensor)
    return tensor if constant is None or constant.ndim < 2 else o.constant(constant.reshape(-1), tensor.dtype)


def _keep_reduced_axes(m: Match, o: Optimizer) -> Tensor | None:
    """A reduction can leave its axes in place, where a reshape would put them back."""
    node, before = m["reduction"], o.shape(m["x"])
    if not before or not o.is_read_once(node.outputs[0]):
        return None
    axes = m["axes"].reshape(-1).tolist()
    kept = tuple(1 if {axis, axis - len(before)} & {*axes} else size for axis, size in enumerate(before))
    return o.copy(node, node.inputs, keep_dims=True) if o.shape(m.output) == kept else None


_ANY = (*RESHAPES, "Transpose")
_REDUCED = op[REDUCTIONS]("x", Const("axes"), keep_dims=False, name="reduction")
RULES = [
    Rewrite("reshapes", op[_ANY](op[*_ANY, *_ELEMENTWISE](), ...), _merge),
    Rewrite("reshapes", op["ExpandDims", "Reshape"](_REDUCED, None), _keep_reduced_axes),
]
