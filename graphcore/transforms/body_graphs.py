"""Opens the function of a loop or branch as a graph of its own, to follow a resize into it."""

from collections.abc import Iterator

from graphcore._core.views.elements import Operation, Tensor
from graphcore.errors import OpError
from graphcore.graph import Graph
from graphcore.messages import FunctionDef, GraphDef, NameAttrList, NodeDef
from graphcore.tensors import make_tensor_proto
from graphcore.transforms.inlining import inline_functions
from graphcore.transforms.size_changes import SizeChanges, before_copies

LOOPS = ("While", "StatelessWhile")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
CALL = "call"  # the node that gives the function's results, and the scope of the function's nodes


def functions_of(op: Operation) -> list[NameAttrList]:
    """A loop's body, or each branch."""
    attrs = op.node_def.attr
    names = [name for name in ("body", "then_branch", "else_branch") if name in attrs]
    return [attrs[name].func for name in names] or list(attrs["branches"].list.func)


def arguments_of(op: Operation) -> tuple[Tensor, ...]:
    return op.inputs if op.type in LOOPS else op.inputs[1:]


def unstacked(tensor: Tensor) -> Tensor:
    """The tensor whose rows a tensor list holds. Any other tensor stands for itself."""
    source = before_copies(tensor).op
    return source.inputs[0] if source.type == "TensorListFromTensor" else tensor


def open_body(caller: SizeChanges, op: Operation, function: NameAttrList) -> SizeChanges | None:
    """The function with its calls inlined, as in a loop's first iteration. None if it cannot be imported."""
    graph_def = GraphDef(versions=caller.graph.graph_def_versions)
    graph_def.library.function.extend(_needed_functions(caller.graph, function.name))
    if not graph_def.library.function:
        return None
    given = arguments_of(op)
    invariants = _invariants(caller.graph, op) if op.type in LOOPS else set(range(len(given)))
    fed: dict[str, Tensor] = {}
    for position, tensor in enumerate(given):
        fed |= _add_argument(graph_def, f"argument_{position}", tensor, position in invariants)
    call = graph_def.node.add(name=CALL, op="StatefulPartitionedCall")
    call.input.extend(f"argument_{position}" for position in range(len(given)))
    call.attr["f"].func.CopyFrom(function)
    call.attr["Tin"].list.type.extend(tensor.dtype.as_datatype_enum for tensor in given)
    call.attr["Tout"].list.type.extend(arg.type for arg in graph_def.library.function[0].signature.output_arg)
    graph = Graph()
    try:
        graph._fill(graph_def.SerializeToString(), caller.graph._op_list(), [])
        graph = inline_functions(graph)
    except (OpError, ValueError):
        return None
    old = {name: caller.before[tensor.name] for name, tensor in fed.items()}
    new = {name: caller.after[tensor.name] for name, tensor in fed.items()}
    arguments = {graph.get_tensor_by_name(f"argument_{at}:0"): tensor for at, tensor in enumerate(given)}
    return SizeChanges(graph, old, new, caller, arguments)


def _add_argument(graph_def: GraphDef, name: str, tensor: Tensor, is_invariant: bool) -> dict[str, Tensor]:
    """Adds nodes that show inference what the caller knows. Maps placeholders to the caller's tensors."""
    source = before_copies(tensor).op
    if source.type == "VarHandleOp" or (source.type == "Const" and is_invariant and tensor.dtype.is_integer):
        graph_def.node.add(name=name, op=source.type, attr=source.node_def.attr).attr.pop("_class", None)
        return {}
    rows = unstacked(tensor)
    placeholder = graph_def.node.add(name=name if rows is tensor else f"{name}/rows", op="Placeholder")
    placeholder.attr["dtype"].type = rows.dtype.base_dtype.as_datatype_enum
    if rows is not tensor:
        any_shape = graph_def.node.add(name=f"{name}/any_shape", op="Const")
        any_shape.attr["value"].tensor.CopyFrom(make_tensor_proto(-1))
        any_shape.attr["dtype"].type = any_shape.attr["value"].tensor.dtype
        unstack = graph_def.node.add(name=name, op=source.type, input=[placeholder.name, any_shape.name])
        unstack.attr["element_dtype"].type = placeholder.attr["dtype"].type
        unstack.attr["shape_type"].type = any_shape.attr["dtype"].type
    return {placeholder.name: rows}


def _invariants(graph: Graph, loop: Operation) -> set[int]:
    """The positions of the arguments that a loop's body hands back untouched."""
    body = FunctionDef.FromString(graph._function_definition(functions_of(loop)[0].name) or b"")
    copies = {f"{node.name}:output:0": node.input[0] for node in body.node_def if _is_copy(node)}
    found = set()
    pairs = zip(body.signature.input_arg, body.signature.output_arg, strict=False)
    for position, (argument, result) in enumerate(pairs):
        source, left = body.ret.get(result.name, ""), len(copies)
        while source in copies and left:
            source, left = copies[source], left - 1
        if source == argument.name:
            found.add(position)
    return found


def _is_copy(node: NodeDef) -> bool:
    return node.op == "Identity" and bool(node.input)


def _needed_functions(graph: Graph, name: str) -> Iterator[FunctionDef]:
    """The function of that name, and then all that it may call."""
    pending, seen = [name], {name}
    while pending:
        if definition := graph._function_definition(pending.pop()):
            function = FunctionDef.FromString(definition)
            yield function
            callees = {callee for node in function.node_def for callee in _callees(node)} - seen
            seen |= callees
            pending += sorted(callees)


def _callees(node: NodeDef) -> Iterator[str]:
    yield node.op
    for value in node.attr.values():
        yield from (function.name for function in (value.func, *value.list.func) if function.name)
