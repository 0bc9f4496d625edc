"""Finds the axes of a weight that number the output channels of the layer which reads it."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from math import prod

from graphcore._core.base.limits import MAX_WEIGHT_READERS
from graphcore._core.ops.traits import CALL_OPS, CASE_OPS, IF_OPS, WHILE_OPS
from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.tensors.static_values import small_value

# Each axis of a tensor that was made from the weight has a size, and the weight's axes that it runs along.
_Layout = list[tuple[int, set[int]]]
_FILTER_AXES = {
    **dict.fromkeys(("Conv", "Conv2D", "Conv3D"), (-1,)),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), (-2,)),
    **dict.fromkeys(("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput"), (-2, -1)),
}
_TRANSPOSE_ATTRS = {
    "MatMul": ("transpose_a", "transpose_b"),
    **dict.fromkeys(("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), ("adj_x", "adj_y")),
}
_RESHAPES = ("Reshape", "ExpandDims", "Squeeze")
_PARTS = ("ConcatV2", "Slice", "Split", "SplitV", "StridedSlice")  # These change sizes, but not axes.


class ChannelFinder:
    """Follows a weight through casts, reshapes, transposes, slices, elementwise ops and calls."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._body = cache(graph.functions.__getitem__)
        # A call may take every weight of a model, so its inputs are listed only once.
        self._inputs = cache(lambda function: self._body(function).inputs)
        self._positions = cache(lambda op: {one: at for at, one in reversed([*enumerate(op.inputs)])})

    def axes_of(self, function: str | None, name: str, shape: Sequence[int]) -> set[int] | None:
        """Gives None if it finds no layer that it knows."""
        with suppress(LookupError, ValueError):  # A function may be faulty, or lack shapes.
            owner = self._graph if function is None else self._body(function)
            weight = owner.get_operation_by_name(name).outputs[0]
            layout = [(size, {axis}) for axis, size in enumerate(shape)]
            for op, position, found in islice(self._readers(weight, layout), MAX_WEIGHT_READERS):
                if (axes := _channel_axes(op, position, len(found))) is not None:
                    return {source for axis in axes for source in found[axis][1]}
        return None

    def _readers(self, weight: Tensor, layout: _Layout) -> Iterator[tuple[Operation, int, _Layout]]:
        pending, seen = deque([(weight, layout)]), {weight}
        while pending:
            tensor, layout = pending.popleft()
            for op in tensor.consumers():
                position = self._positions(op)[tensor]
                yield op, position, layout
                passed = [(inner, layout) for inner in self._arguments(op, position)]
                for result, new_layout in passed or _results(op, position, layout):
                    if result not in seen:
                        seen.add(result)
                        pending.append((result, new_layout))

    def _arguments(self, op: Operation, position: int) -> list[Tensor]:
        """Gives what an input of a call, a branch or a loop is called inside."""
        if op.type in IF_OPS or op.type in CASE_OPS:
            keys = ("then_branch", "else_branch")
            branches = op.get_attr("branches") if op.type in CASE_OPS else map(op.get_attr, keys)
            return [self._inputs(branch.name)[position - 1] for branch in branches]
        if op.type in WHILE_OPS or op.type in CALL_OPS:
            return [self._inputs(op.get_attr("body" if op.type in WHILE_OPS else "f").name)[position]]
        return [self._inputs(op.type)[position]] if op.type in self._graph.functions else []


def _results(op: Operation, position: int, layout: _Layout) -> list[tuple[Tensor, _Layout]]:
    """Gives the outputs that still have the weight's elements, each with its layout."""
    if op.type == "Transpose":
        order = small_value(op.inputs[1])
        return [] if order is None else [(op.outputs[0], [layout[axis] for axis in order])]
    if op.type in _RESHAPES:
        shape = op.outputs[0].shape
        return [(op.outputs[0], _reshaped(layout, shape.as_list()))] if shape.is_fully_defined() else []
    if op.type in _PARTS:
        parts = (one for one in op.outputs if one.shape.rank == len(layout) and one.shape.is_fully_defined())
        return [(part, _resized(layout, part.shape.as_list())) for part in parts]
    sizes = [size for size, _ in layout]
    outputs = [op.outputs[position]] if op.type == "IdentityN" else op.outputs[:2]
    passes_on = op.type in ("Identity", "IdentityN", "Cast")  # Inside a function, these may lack shapes.
    return [(output, layout) for output in outputs if passes_on or output.shape == sizes]


def _resized(layout: _Layout, sizes: Sequence[int | None]) -> _Layout:
    return [(size or 1, sources) for size, (_, sources) in zip(sizes, layout, strict=True)]


def _reshaped(layout: _Layout, sizes: Sequence[int | None]) -> _Layout:
    """A new axis runs along each old one whose range of strides it overlaps."""
    old, new = [size for size, _ in layout], [size or 1 for size in sizes]
    ranges = [(prod(old[axis + 1 :]), prod(old[axis:]), sources) for axis, (_, sources) in enumerate(layout)]
    result = []
    for axis, size in enumerate(new):
        step = prod(new[axis + 1 :])
        overlapped = [sources for low, high, sources in ranges if max(low, step) < min(high, step * size)]
        result.append((size, set[int]().union(*overlapped)))
    return result


def _channel_axes(op: Operation, position: int, rank: int) -> Sequence[int] | None:
    """Gives the axes of an input that the op does not sum over, if it is a layer and this is its weight."""
    if op.type in _FILTER_AXES:
        return _FILTER_AXES[op.type] if position == 1 else None
    if op.type in _TRANSPOSE_ATTRS:
        is_last = bool(position) != op.get_attr(_TRANSPOSE_ATTRS[op.type][position])
        return [*range(rank - 2), -1 if is_last else -2]
    if op.type == "Einsum":
        sources, _, target = op.get_attr("equation").decode().partition("->")
        labels = sources.split(",")[position]
        labels = labels.replace("...", "." * (rank + 3 - len(labels)))
        return [axis for axis, label in enumerate(labels) if label in target]
    if op.type == "GatherV2":
        axis = small_value(op.inputs[2])
        return None if axis is None else [axis.item()]
    return [0] if op.type in ("Gather", "GatherNd") else None
