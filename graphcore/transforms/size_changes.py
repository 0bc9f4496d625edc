"""Compares shapes before and after a resize, in a graph and in the bodies of its loops and branches."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from graphcore._core.ops.traits import CASE_OPS, IF_OPS, WHILE_OPS
from graphcore._core.passes.edits import put_nodes
from graphcore._core.passes.functions import varying_arguments
from graphcore._core.passes.inline import inline_calls
from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.messages import AttrValue, FunctionDef, GraphDef, NameAttrList, NodeDef
from graphcore.symbolic_shapes import Shape, Shapes, Size, survey_shapes
from graphcore.tensors import make_tensor_proto
from graphcore.tensors.static_values import small_value
from graphcore.transforms.constant_nodes import constant_node
from graphcore.transforms.size_requests import LARGE

Sizes: TypeAlias = tuple[int | None, ...]
Change: TypeAlias = tuple[int | None, int | None]  # It is one size, before and after.

_COPIES = ("Identity", "IdentityN", "Enter", "StopGradient")
LOOPS = tuple(sorted(WHILE_OPS))
BRANCHES = tuple(sorted(IF_OPS | CASE_OPS))
CALL = "call"  # In an opened body this node gives the results, and the other nodes are in its scope.


class Finding(NamedTuple):
    """A node that would run at the new sizes, and give a wrong result."""

    op: Operation
    problem: str  # It says what the node does wrong, as the predicate of a sentence.
    sources: tuple[Tensor, ...]  # These constants hold the old size.


@dataclass(eq=False)
class SizeChanges:
    """The shapes of a graph before and after a resize.

    A graph with loops must be a private copy, since `values` adds nodes to it.
    """

    graph: Graph
    old_inputs: dict[str, Shape]
    new_inputs: dict[str, Shape]
    caller: "SizeChanges | None" = None
    # It maps a body's arguments to the caller's tensors.
    arguments: dict[Tensor, Tensor] = field(default_factory=dict)

    @cached_property
    def before(self) -> Shapes:
        return survey_shapes(self.graph, self.old_inputs).shapes

    @cached_property
    def after(self) -> Shapes:
        return survey_shapes(self.graph, self.new_inputs).shapes

    def operations(self, types: Iterable[str]) -> list[Operation]:
        return [op for op_type in types for op in self.graph._operations_of_type(op_type)]

    def has_changed(self, tensor: Tensor) -> bool:
        name = tensor.name
        return self.before[name] != self.after[name]

    def sizes(self, tensor: Tensor) -> tuple[Sizes, Sizes] | None:
        """Returns the old and new sizes, with a large number for open ones, or None for an unknown rank."""
        old, new = self.before[tensor.name], self.after[tensor.name]
        return None if old is None or new is None else (tuple(map(_number, old)), tuple(map(_number, new)))

    def changed_axes(self, tensor: Tensor) -> list[tuple[int, int]]:
        """Returns the old and new size of each axis that is known to change."""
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
        """Finds each integer scalar's old and new value, which inference shows as the shape of a Fill."""
        found: dict[Tensor, Change] = {}
        probes = {}
        for tensor in dict.fromkeys(scalars):
            if tensor.op.type == "Const" and (value := small_value(tensor)) is not None:
                found[tensor] = int(value), int(value)
            else:
                probes[tensor] = self._probe(tensor)
        if probes:
            probed = SizeChanges(self.graph, self.old_inputs, self.new_inputs)
            for tensor, probe in probes.items():
                old, new = probed.sizes(probe) or ((None,), (None,))
                found[tensor] = old[0], new[0]
        return found

    def _probe(self, scalar: Tensor) -> Tensor:
        zero = self.graph.create_op("Const", [], attrs=constant_node(make_tensor_proto(0.0)).attr).outputs[0]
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


def functions_of(op: Operation) -> list[NameAttrList]:
    """Returns a loop's body, or each branch."""
    attrs = op.node_def.attr
    names = [name for name in ("body", "then_branch", "else_branch") if name in attrs]
    return [attrs[name].func for name in names] or list(attrs["branches"].list.func)


def arguments_of(op: Operation) -> tuple[Tensor, ...]:
    return op.inputs if op.type in LOOPS else op.inputs[1:]


def unstacked(tensor: Tensor) -> Tensor:
    """Returns the tensor whose rows a tensor list holds. Any other tensor stands for itself."""
    source = skip_identities(tensor).op
    return source.inputs[0] if source.type == "TensorListFromTensor" else tensor


def open_body(caller: SizeChanges, op: Operation, function: NameAttrList) -> SizeChanges | None:
    """Opens a function with its calls inlined, as in a loop's first iteration. It gives None on a fault."""
    header = caller.graph._function_definition(function.name, header_only=True)
    if header is None:
        return None
    graph, graph_def, given = Graph(), GraphDef(), arguments_of(op)
    graph._copy_rows(caller.graph, with_nodes=False)
    inputs = [f"argument_{at}" for at in range(len(given))]
    call = NodeDef(name=CALL, op="StatefulPartitionedCall", input=inputs)
    results = FunctionDef.FromString(header).signature.output_arg
    call.attr["f"].func.CopyFrom(function)
    call.attr["Tin"].list.type.extend(tensor.dtype.as_datatype_enum for tensor in given)
    call.attr["Tout"].list.type.extend(arg.type for arg in results)
    fed: dict[str, Tensor] = {}
    try:
        varying = varying_arguments(graph._module, functions_of(op)[0].name) if op.type in LOOPS else set()
        for position, tensor in enumerate(given):
            fed |= _add_argument(graph_def, call.input[position], tensor, position not in varying)
        graph_def.node.append(call)
        put_nodes(graph._module, graph_def.SerializeToString())
        inline_calls(graph._module)
        graph._commit("The function does not fit its arguments")
    except (KeyError, ValueError):
        return None
    old = {name: caller.before[tensor.name] for name, tensor in fed.items()}
    new = {name: caller.after[tensor.name] for name, tensor in fed.items()}
    arguments = {graph.get_tensor_by_name(f"argument_{at}:0"): tensor for at, tensor in enumerate(given)}
    return SizeChanges(graph, old, new, caller, arguments)


def _add_argument(graph_def: GraphDef, name: str, tensor: Tensor, is_invariant: bool) -> dict[str, Tensor]:
    """Adds nodes that show inference what the caller knows. Maps placeholders to the caller's tensors."""
    source = skip_identities(tensor).op
    if source.type == "VarHandleOp" or (source.type == "Const" and is_invariant and tensor.dtype.is_integer):
        graph_def.node.add(name=name, op=source.type, attr=source.node_def.attr).attr.pop("_class", None)
        return {}
    rows = unstacked(tensor)
    placeholder = graph_def.node.add(name=name if rows is tensor else f"{name}/rows", op="Placeholder")
    placeholder.attr["dtype"].type = rows.dtype.base_dtype.as_datatype_enum
    if rows is not tensor:
        any_shape = constant_node(make_tensor_proto(-1), f"{name}/any_shape")
        graph_def.node.append(any_shape)
        unstack = graph_def.node.add(name=name, op=source.type, input=[placeholder.name, any_shape.name])
        unstack.attr["element_dtype"].type = placeholder.attr["dtype"].type
        unstack.attr["shape_type"].type = any_shape.attr["dtype"].type
    return {placeholder.name: rows}
