"""Cancels an ExpandDims with the Squeeze nodes before it, as they stand between 1-D convolutions.

The elementwise nodes and pads between them then work on tensors that keep the axis.
"""

from functools import partial

import numpy as np

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Operation, Tensor
from graphcore.patterns import Const, Match, op
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.families import BINARY, MOST_AXES, PADS, UNARY

_LARGEST_REGION = 32
_MOVABLE = (*UNARY, *BINARY, *PADS, "BiasAdd")


class _Region:
    """It has the nodes between the squeezes and an ExpandDims, in order."""

    def __init__(self, o: Optimizer, axis: int, rank: int) -> None:
        self.o, self.axis, self.rank, self.visits = o, axis, rank, 0
        self.nodes: dict[Operation, None] = {}
        self.squeezes: set[Operation] = set()

    def add(self, tensor: Tensor) -> bool:
        """Tells whether the tensor can be had with the axis."""
        o, node = self.o, self.o.producer(tensor)
        if node in self.nodes:
            return True
        if node is None or len(o.shape(tensor) or ()) != self.rank - 1:
            return False
        if node.type == "Squeeze":
            self.squeezes.add(node)
            return node.get_attr("squeeze_dims") in ([self.axis], [self.axis - self.rank])
        self.visits += 1
        if node.type not in _MOVABLE or self.visits > _LARGEST_REGION:
            return False
        if node.type in PADS:
            amounts = o.constant_of(node.inputs[1])
            fits = amounts is not None and amounts.shape == (self.rank - 1, 2) and self.add(node.inputs[0])
        else:
            varying = [one for one in node.inputs if not self._is_usable_constant(one)]
            fits = (node.type != "BiasAdd" or self._keeps_bias_last(node)) and bool(varying)
            fits = fits and all(map(self.add, varying))
        self.nodes[node] = None
        return fits

    def _keeps_bias_last(self, bias_add: Operation) -> bool:
        return bool(bias_add.get_attr("data_format") == b"NHWC") and self.axis < self.rank - 1

    def _is_usable_constant(self, tensor: Tensor) -> bool:
        """A constant that reaches past the new axis needs a copy which has that axis."""
        constant = self.o.constant_of(tensor)
        return constant is not None and (constant.ndim < self.rank - self.axis or self.o.may_copy(tensor))

    def _operand(self, tensor: Tensor) -> Tensor:
        constant = self.o.constant_of(tensor)
        if constant is None:
            return tensor.op.inputs[0]
        if constant.ndim < self.rank - self.axis:
            return tensor
        return self.o.constant(np.expand_dims(constant, self.axis - self.rank), tensor.dtype)

    def nodes_saved(self, root: Operation) -> int:
        def is_internal(node: Operation) -> bool:
            readers = self.o.readers(node.outputs[0])
            return readers is not None and all(one is root or one in self.nodes for one in readers)

        return 1 + sum(map(is_internal, self.squeezes)) - sum(not is_internal(node) for node in self.nodes)

    def with_axis(self, node: Operation) -> Tensor:
        """Builds the node on what its inputs were before they were squeezed, and squeezes the result."""
        o = self.o
        if node.type in PADS:
            x, given, *rest = node.inputs
            amounts = np.insert(np.asarray(o.constant_of(given)), self.axis, 0, 0)
            inputs = [x.op.inputs[0], o.constant(amounts, given.dtype), *rest]
        else:
            inputs = list(map(self._operand, node.inputs))
        return build("Squeeze", input=o.copy(node, inputs), axis=[self.axis])


def _cancel(m: Match, o: Optimizer) -> Tensor | None:
    x: Tensor = m.op.inputs[0]
    rank = len(o.shape(m.output) or ())
    if not 2 <= rank <= MOST_AXES or m["axis"].size != 1:
        return None
    region = _Region(o, m["axis"].item() % rank, rank)
    if not region.add(x) or region.nodes_saved(m.op) < 1:
        return None
    for node in region.nodes:
        o.put(node, partial(region.with_axis, node))
    return x.op.inputs[0]


RULES = [Rewrite("squeezes", op.ExpandDims(op["Squeeze", *_MOVABLE](), Const("axis")), _cancel)]
