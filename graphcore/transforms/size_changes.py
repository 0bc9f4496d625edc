"""A graph, or the body of a loop or branch, with its shapes before and after a resize."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, TypeAlias

from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.messages import AttrValue
from graphcore.symbolic_shapes import Shape, Shapes, Size, survey_shapes
from graphcore.tensors import make_tensor_proto
from graphcore.tensors.static_values import small_value
from graphcore.transforms.size_requests import LARGE

Sizes: TypeAlias = tuple[int | None, ...]
Change: TypeAlias = tuple[int | None, int | None]  # one size, before and after

_COPIES = ("Identity", "IdentityN", "Enter", "StopGradient")


class Finding(NamedTuple):
    """A node that would run at the new sizes, and give a wrong result."""

    op: Operation
    problem: str  # what the node does wrong, as the predicate of a sentence
    sources: tuple[Tensor, ...]  # the constants that hold the old size


class SizeChanges:
    """A graph with loops must be a private copy, since `values` adds nodes to it."""

    def __init__(
        self,
        graph: Graph,
        old_inputs: dict[str, Shape],
        new_inputs: dict[str, Shape],
        caller: "SizeChanges | None" = None,
        arguments: dict[Tensor, Tensor] | None = None,
    ) -> None:
        self.graph, self._old_inputs, self._new_inputs = graph, old_inputs, new_inputs
        self.caller = caller
        self.arguments = arguments or {}  # maps a body's arguments to the caller's tensors

    @cached_property
    def before(self) -> Shapes:
        return survey_shapes(self.graph, self._old_inputs).shapes

    @cached_property
    def after(self) -> Shapes:
        return survey_shapes(self.graph, self._new_inputs).shapes

    def operations(self, types: Iterable[str]) -> list[Operation]:
        return [op for op_type in types for op in self.graph._operations_of_type(op_type)]

    def has_changed(self, tensor: Tensor) -> bool:
        name = tensor.name
        return self.before[name] != self.after[name]

    def sizes(self, tensor: Tensor) -> tuple[Sizes, Sizes] | None:
        """The old and new sizes, with a large number for each open one. None if a rank is unknown."""
        old, new = self.before[tensor.name], self.after[tensor.name]
        return None if old is None or new is None else (tuple(map(_number, old)), tuple(map(_number, new)))

    def changed_axes(self, tensor: Tensor) -> list[tuple[int, int]]:
        """The old and new size of each axis that is known to change."""
        old, new = self.sizes(tensor) or ((), ())
        pairs = zip(old, new, strict=True) if len(old) == len(new) else ()
        return [(was, now) for was, now in pairs if was is not None and now is not None and was != now]

    def origin(self, tensor: Tensor) -> tuple["SizeChanges", Tensor]:
        """Follows a tensor back through copies and arguments, and gives it with the graph that has it."""
        tensor = skip_identities(tensor)
        if self.caller is not None and tensor in self.arguments:
            return self.caller.origin(self.arguments[tensor])
        return self, tensor

    def values(self, scalars: Iterable[Tensor]) -> dict[Tensor, Change]:
        """The old and new value of each integer scalar. Inference shows a value as the shape of a Fill."""
        found: dict[Tensor, Change] = {}
        probes = {}
        for tensor in dict.fromkeys(scalars):
            if tensor.op.type == "Const" and (value := small_value(tensor)) is not None:
                found[tensor] = int(value), int(value)
            else:
                probes[tensor] = self._probe(tensor)
        if probes:
            probed = SizeChanges(self.graph, self._old_inputs, self._new_inputs)
            for tensor, probe in probes.items():
                old, new = probed.sizes(probe) or ((None,), (None,))
                found[tensor] = old[0], new[0]
        return found

    def _probe(self, scalar: Tensor) -> Tensor:
        value = make_tensor_proto(0.0)
        attrs = {"dtype": AttrValue(type=value.dtype), "value": AttrValue(tensor=value)}
        zero = self.graph.create_op("Const", [], attrs=attrs).outputs[0]
        sizes = self.graph.create_op("Pack", [scalar], attrs={"N": AttrValue(i=1)}).outputs[0]
        return self.graph.create_op("Fill", [sizes, zero]).outputs[0]


def skip_identities(tensor: Tensor) -> Tensor:
    while tensor.op.type in _COPIES:
        tensor = tensor.op.inputs[tensor.value_index]
    return tensor


def _number(size: Size | None) -> int | None:
    if size is None or isinstance(size, int):
        return size
    try:
        return size.evaluate(dict.fromkeys(size.names, LARGE))
    except (ArithmeticError, ValueError):
        return None
