"""Finds the nodes that hold a graph to the old sizes of its inputs."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from graphcore._core.base.limits import MAX_HIDDEN_SIZES
from graphcore._core.ops.traits import INPUT_OPS
from graphcore._core.passes.invalidate_shapes import dependents
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.symbolic_size import SymbolicSize
from graphcore.graph import Graph
from graphcore.model.function_names import functions_mention
from graphcore.names import short_name
from graphcore.symbolic_shapes import Refusal, Requirement, Shape, Shapes, Survey, survey_shapes
from graphcore.tensors import make_tensor_proto
from graphcore.tensors.static_values import small_value
from graphcore.transforms.constant_nodes import constant_node
from graphcore.transforms.edit import Edit, inline_functions
from graphcore.transforms.loop_counts import ARRAY_READS
from graphcore.transforms.silent_size_errors import SEARCHED_OPS, find_silent_errors
from graphcore.transforms.size_changes import SizeChanges
from graphcore.transforms.size_requests import Request

# These random ops, unlike most others, take the shape of their output as their first input.
_MASK_OPS = ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
_STATELESS_MASK_OPS = ("StatelessRandomUniform", "StatelessRandomNormal")
# Inference reads shapes in the attrs of arrays and lists, and the search adds nodes to a graph with loops.
_LOOP_OPS = ("LoopCond", "TensorArray", "TensorArrayV2", "TensorArrayV3", "TensorListStack")


class Pin(NamedTuple):
    """A node that is right only at the old sizes."""

    node: str
    reason: str
    sources: tuple[str, ...]  # These inputs of the node do not follow the resized ones.


class PinnedSizeError(ValueError):
    """The graph would not run at the sizes that were asked for, or would compute something else."""

    def __init__(self, message: str, pins: tuple[Pin, ...] = ()) -> None:
        super().__init__(message)
        self.pins = pins


def infer_resized_shapes(graph: Graph, wanted: dict[str, Shape], copy: Callable[[], Graph] | None) -> Shapes:
    """Infers every shape from those of some placeholders, or raises PinnedSizeError.

    `copy` makes a private copy of the graph without the recorded shapes that the new ones outdate. It is None
    if they only narrow the old ones.
    """
    is_outdated, sizes = copy is not None, Request(graph, wanted)
    if copy and (graph._function_names() or any(map(graph._operations_of_type, _LOOP_OPS))):
        graph, copy = copy(), None
    survey = survey_shapes(graph, sizes.asked)
    fails = any(_faults(graph, survey, sizes))
    if copy and fails:
        graph = copy()
    flat = graph
    if fails or (is_outdated and functions_mention(graph, SEARCHED_OPS)):
        with contextlib.suppress(ValueError):  # If a function is recursive, calls are named instead.
            flat = inline_functions(graph)
    pins = _Search(flat, sizes).pins() if fails else []
    if is_outdated:
        changes = SizeChanges(flat, sizes.former, sizes.asked)
        if flat is graph:
            changes.after = survey.shapes
        listed = {pin.node for pin in pins}
        for op, problem, sources in find_silent_errors(changes):
            if op.name not in listed:
                can_be_fixed = all(tensor.graph is flat for tensor in sources)  # None is in a function.
                names = tuple(tensor.name for tensor in sources) if can_be_fixed else ()
                pins.append(Pin(op.name, f"node {op.name!r} ({op.type}) {problem}", names))
    if not pins and not fails:
        return survey.shapes
    positions = {op.name: position for position, op in enumerate(flat.get_operations())}
    pins.sort(key=lambda pin: positions[pin.node])
    asked = ", ".join(f"{name!r} as {_shown(shape)}" for name, shape in sizes.asked.items())
    lines = [f"  {pin.reason}{_sources_shown(flat, pin)}" for pin in pins]
    count = "1 node pins" if len(pins) == 1 else f"{len(pins)} nodes pin"
    heading = f"The graph would {'not run' if fails else 'compute something else'} with {asked}."
    advice = " ".join(_advice(graph, flat, pins))
    raise PinnedSizeError("\n".join([f"{heading} {count} the old sizes:", *lines, advice]), tuple(pins))


def _advice(graph: Graph, flat: Graph, pins: list[Pin]) -> Iterator[str]:
    sources = [flat.get_tensor_by_name(name).op for pin in pins for name in pin.sources]
    names = [*(pin.node for pin in pins), *(op.name for op in sources)]
    if any(graph._find_operation(name) is None for name in names):
        yield "These are the names after inline_functions, so do that first."
    if any(op.type in INPUT_OPS for op in sources):
        yield "Resize the inputs that they read too."
    if any(op.type not in INPUT_OPS for op in sources):
        yield "Mend the constants that they read with fix_inputs, such as with -1 for a Reshape's open size."
        yield "If a new value does not fit the old sizes, first resize the inputs to an unknown rank."
    if not all(pin.sources for pin in pins):
        yield "For a node that lists no tensor and still remains, edit its function in graph.functions."


def _faults(graph: Graph, survey: Survey, sizes: Request) -> Iterator[Refusal | Requirement]:
    """A node that could not run at the old sizes either is no fault of the new ones."""
    broken = {refusal[:3] for refusal in survey_shapes(graph).refusals} if survey.refusals else set()
    yield from (refusal for refusal in survey.refusals if refusal[:3] not in broken)
    yield from (need for need in survey.requirements if not sizes.allow(need.sizes, need.broadcast))


class _Search:
    """A hardcoded size hides those after it. The search replaces each one to find the next."""

    def __init__(self, graph: Graph, sizes: Request) -> None:
        self._graph, self._sizes, self._edit = graph, sizes, Edit(graph)
        self._dependents = dependents(self._edit.module, [short_name(name) for name in sizes.asked])
        self._found: dict[tuple[str, str | None, str | None], Pin] = {}

    def pins(self) -> list[Pin]:
        before, survey = survey_shapes(self._graph).shapes, survey_shapes(self._graph, self._sizes.asked)
        for fault in _faults(self._graph, survey, self._sizes):
            self._add(fault)
        if self._found and self._sizes.old:
            self._find_hidden_sizes(before)
        return list(self._found.values())

    def _find_hidden_sizes(self, before: Shapes) -> None:
        reshapes = [op for op in self._graph._operations_of_type("Reshape") if self._open_size(op, before)]
        probe, given = self._edit.finish(), dict(self._sizes.traced)
        for _ in range(MAX_HIDDEN_SIZES):
            survey, count = survey_shapes(probe, given), len(given)
            for need in survey.requirements:
                # A read from an array only repeats what the node that filled the array needs.
                is_repeat = self._operation(need.node).type in ARRAY_READS
                if not is_repeat and not self._sizes.allow(need.sizes, need.broadcast):
                    self._add(need, is_hidden=True)
                    given = self._shapes_that_satisfy(need, survey.shapes) | given
            if len(given) == count:
                break
        for op in reshapes:
            now, old = survey.shapes[op.inputs[0].name], before[op.inputs[0].name]
            if now is not None and None not in now:
                pair = math.prod(now), math.prod(old)  # type: ignore[arg-type]
                if isinstance(pair[0], SymbolicSize) and not self._sizes.allow(pair):
                    self._add(Requirement(op.name, None, None, pair, False), is_hidden=True)

    def _open_size(self, reshape: Operation, before: Shapes) -> bool:
        """Replaces an old size in a Reshape's constant by -1, and tells whether it found one."""
        data, target = reshape.inputs
        old_input, old_output = before[data.name], before[reshape.outputs[0].name]
        if data.op.name not in self._dependents or target.op.name in self._dependents:
            return False
        if not old_input or not old_output or None in (*old_input, *old_output) or 0 in old_output:
            return False
        written, old_sizes = small_value(target), self._sizes.old.values()
        if written is None or written.ndim != 1:
            return False
        if -1 in written and not (written[0] == old_input[0] and written[0] in old_sizes):
            return False
        sizes: list[Any] = list(old_output)
        equal = (axis for axis, size in enumerate(sizes) if size in old_sizes)
        multiple = (
            axis for axis, size in enumerate(sizes) if any(old and size % old == 0 for old in old_sizes)
        )
        sizes[0 if -1 in written else next(equal, next(multiple, 0))] = -1
        name = self._edit.module.graph.unused_name(f"{reshape.name}/opened")
        constant = constant_node(make_tensor_proto(sizes, target.dtype), name)
        node_def = reshape.node_def
        node_def.input[1] = constant.name
        self._edit.put(constant, node_def)
        return True

    def _shapes_that_satisfy(self, need: Requirement, shapes: Shapes) -> dict[str, Shape]:
        """Returns input shapes that meet a requirement, by putting its expression in place of its number."""
        number, expression = sorted(need.sizes, key=lambda size: isinstance(size, SymbolicSize))
        inputs = {tensor.name: shapes[tensor.name] or () for tensor in self._inputs(need)}
        sizes = ((axis - len(shape), size) for shape in inputs.values() for axis, size in enumerate(shape))
        axes = {axis for axis, size in sizes if size == expression}
        mended: dict[str, Shape] = {}
        for name, shape in inputs.items():
            held = [axis for axis, size in enumerate(shape) if size == number]
            wrong = [axis for axis in held if axis - len(shape) in axes] or (
                [] if expression in shape else held[:1]
            )
            if wrong:
                mended[name] = tuple(expression if axis in wrong else size for axis, size in enumerate(shape))
        return mended

    def _add(self, fault: Refusal | Requirement, is_hidden: bool = False) -> None:
        if isinstance(fault, Refusal):
            reason = fault.message
        else:
            inside = f": in function {fault.function!r}, node {fault.inner_node!r}" if fault.function else ""
            first, second = sorted(fault.sizes, key=lambda size: isinstance(size, int))
            need = "keeps an old size too" if is_hidden else f"needs {first} == {second}"
            reason = f"node {fault.node!r} ({self._operation(fault.node).type}){inside} {need}"
        fixed = (tensor for tensor in self._inputs(fault) if tensor.op.name not in self._dependents)
        sources = tuple(_random_shape_input(tensor).name for tensor in fixed)
        self._found.setdefault(fault[:3], Pin(fault.node, reason, sources))

    def _inputs(self, fault: Refusal | Requirement) -> tuple[Tensor, ...]:
        return () if fault.function else self._operation(fault.node).inputs

    def _operation(self, name: str) -> Operation:
        return self._graph.get_operation_by_name(name)


def _random_shape_input(tensor: Tensor) -> Tensor:
    """A constant cannot stand for a dropout's mask, so this gives the random op's sizes in its place."""
    source: Tensor | None = tensor
    while source is not None and tensor.shape.rank and source.op.type != "Merge":
        if source.op.type in _MASK_OPS or source.op.type.removesuffix("V2") in _STATELESS_MASK_OPS:
            return source.op.inputs[0]
        source = next((each for each in source.op.inputs if each.shape == tensor.shape), None)
    return tensor


def _shown(shape: Shape) -> str:
    return "any shape" if shape is None else f"[{', '.join(map(str, shape))}]"


def _sources_shown(graph: Graph, pin: Pin) -> str:
    shown = []
    for name in pin.sources:
        tensor = graph.get_tensor_by_name(name)
        is_short = tensor.shape.rank in (0, 1) and (tensor.shape.num_elements() or 0) <= 8
        value = small_value(tensor) if tensor.dtype.is_integer and is_short else None
        shown.append(f"{name!r} of shape {tensor.shape}" if value is None else f"{name!r} = {value.tolist()}")
    return f"; it reads {', '.join(shown)}" if shown else ""
