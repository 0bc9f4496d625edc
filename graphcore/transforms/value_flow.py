"""Follows a value back to where it comes from, through branches, loops and calls."""

from collections import defaultdict
from collections.abc import Iterator

from graphcore._core.building.conversion import constant
from graphcore._core.ops.traits import (
    CALL_OPS,
    CASE_OPS,
    CONSTANT_OPS,
    IF_OPS,
    MERGE_OPS,
    SWITCH_OPS,
    WHILE_OPS,
)
from graphcore._core.views.elements import Operation, Tensor
from graphcore.dtypes import resource
from graphcore.functions import FunctionGraph
from graphcore.graph import Graph
from graphcore.patterns import Match, Pattern
from graphcore.transforms.node_copies import build

# Each output of these holds the numbers of the input at its own position, or else of the first input.
_SIDE_BY_SIDE = {"Identity", "IdentityN", "RefIdentity", "Snapshot", "StopGradient"}
_FROM_FIRST = {*SWITCH_OPS, "Cast", "ExpandDims", "ReadVariableOp", "Reshape", "Squeeze"}


class ValueFlow:
    """A read of a variable counts as the variable, and a cast or a reshape as the value that it takes."""

    def __init__(self, graph: Graph) -> None:
        self._bodies = {body.name: body for body in graph.functions._editable()}
        self._parts = [graph, *self._bodies.values()]
        self._callers: defaultdict[Graph, list[Operation]] = defaultdict(list)
        calling = frozenset({*CALL_OPS, *IF_OPS, *CASE_OPS, *WHILE_OPS, *self._bodies})
        for node in (node for part in self._parts for node in part.find(type=calling)):
            for body in self._callees(node):
                self._callers[body].append(node)
        self._positions = {one: at for body in self._bodies.values() for at, one in enumerate(body.inputs)}
        self._sources: dict[Tensor, Tensor] = {}
        self._arguments: dict[Graph, dict[Tensor, Tensor]] = {}

    def match(self, pattern: Pattern) -> Iterator[Match]:
        return (match for part in self._parts for match in part.match(pattern))

    def source(self, tensor: Tensor) -> Tensor:
        """Two tensors with one source hold the same. It leaves a function only by its single caller."""
        path: dict[Tensor, None] = {}
        while tensor not in self._sources and tensor not in path:
            path[tensor] = None
            earlier = self._passed_in(tensor) if tensor in self._positions else _relayed(tensor)
            tensor = tensor if earlier is None else earlier
        source = self._sources.get(tensor, tensor)
        self._sources.update(dict.fromkeys(path, source))
        return source

    def origins(self, tensor: Tensor) -> list[Tensor]:
        """Lists the sources that a tensor may have, whichever branches are taken."""
        found, seen, pending = [], set(), [tensor]
        while pending:
            if (source := self.source(pending.pop())) not in seen:
                seen.add(source)
                choices = self._choices(source)
                pending += choices
                found += [] if choices else [source]
        return found

    def handle_in(self, part: Graph, source: Tensor) -> Tensor | None:
        """Finds what stands for a source in a graph or a body. A constant of another one can be copied."""
        if source.graph is part:
            return source
        if part not in self._arguments:
            arguments = part.inputs if isinstance(part, FunctionGraph) else []
            self._arguments[part] = {self.source(one): one for one in reversed(arguments)}
        can_copy = source.op.type in CONSTANT_OPS and self._has_one_use(part)
        return self._arguments[part].get(source, source if can_copy else None)

    def _has_one_use(self, part: Graph) -> bool:
        for _ in self._parts:
            if len(self._callers[part]) != 1:
                break
            part = self._callers[part][0].graph
        return part is self._parts[0]

    def _callees(self, node: Operation) -> list[FunctionGraph]:
        if node.type in self._bodies:
            return [self._bodies[node.type]]
        keys = ("f", "then_branch", "else_branch", "body", "cond")
        functions = [*(node.attrs[key] for key in keys if key in node.attrs), *node.attrs.get("branches", ())]
        return [self._bodies[function.name] for function in functions if function.name in self._bodies]

    def _passed_in(self, argument: Tensor) -> Tensor | None:
        if len(callers := self._callers[argument.graph]) != 1:
            return None
        caller, position = callers[0], self._positions[argument]
        if caller.type in WHILE_OPS and argument.dtype != resource and not self._stays(caller, position):
            return None
        position += caller.type in IF_OPS or caller.type in CASE_OPS
        return caller.inputs[position] if position < len(caller.inputs) else None

    def _stays(self, loop: Operation, position: int) -> bool:
        body = self._bodies.get(loop.attrs["body"].name)
        results = body.outputs[position : position + 1] if body is not None else []
        while results and results[0].op.type == "Identity":
            results = list(results[0].op.inputs)
        return any(self._positions.get(result) == position for result in results)

    def _choices(self, tensor: Tensor) -> list[Tensor]:
        node, port = tensor.op, tensor.value_index
        if node.type in MERGE_OPS:
            return [] if port else list(node.inputs)
        if node.type in ("Select", "SelectV2"):
            return list(node.inputs[1:]) if node.inputs[0].shape.num_elements() == 1 else []
        if node.type in CALL_OPS or node.type in IF_OPS | CASE_OPS or node.type in self._bodies:
            return [result for body in self._callees(node) for result in body.outputs[port : port + 1]]
        return []


def _relayed(tensor: Tensor) -> Tensor | None:
    node = tensor.op
    if node.type in _SIDE_BY_SIDE:
        return node.inputs[tensor.value_index]
    is_invariant = node.type in ("Enter", "RefEnter") and node.attrs["is_constant"]
    return node.inputs[0] if is_invariant or node.type in _FROM_FIRST else None


def read_in(part: Graph, handle: Tensor, like: Tensor) -> Tensor:
    """Builds the value of what `handle_in` has found, in a clone of that part, with the dtype of `like`."""
    node = handle.op
    is_elsewhere = getattr(handle.graph, "name", None) != getattr(part, "name", None)
    if node.type in CONSTANT_OPS and (is_elsewhere or node.control_inputs):  # Those tie it to its branch.
        value = constant(node.attrs["value"])
    elif handle.dtype == resource:
        dtypes = (one.attrs["dtype"] for one in (node, *handle.consumers()) if _declares_dtype(one))
        value = build("ReadVariableOp", resource=part[handle.name], dtype=next(dtypes, like.dtype))
    elif handle.dtype != handle.dtype.base_dtype:
        value = build("Identity", input=part[handle.name])
    else:
        value = part[handle.name]
    return value if value.dtype == like.dtype.base_dtype else build("Cast", x=value, DstT=like.dtype)


def _declares_dtype(node: Operation) -> bool:
    return node.type == "VarHandleOp" or node.type.endswith("VariableOp")
