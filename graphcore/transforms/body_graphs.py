"""Opens the function of a loop or branch as a graph of its own, to follow a resize into it."""

from graphcore._core.ops.traits import CASE_OPS, IF_OPS, WHILE_OPS
from graphcore._core.passes.edits import put_nodes
from graphcore._core.passes.functions import varying_arguments
from graphcore._core.passes.inline import inline_calls
from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.messages import FunctionDef, GraphDef, NameAttrList, NodeDef
from graphcore.tensors import make_tensor_proto
from graphcore.transforms.size_changes import SizeChanges, skip_identities

LOOPS = tuple(sorted(WHILE_OPS))
BRANCHES = tuple(sorted(IF_OPS | CASE_OPS))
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
    source = skip_identities(tensor).op
    return source.inputs[0] if source.type == "TensorListFromTensor" else tensor


def open_body(caller: SizeChanges, op: Operation, function: NameAttrList) -> SizeChanges | None:
    """The function with its calls inlined, as in a loop's first iteration. None if it is not sound."""
    header = caller.graph._function_definition(function.name, header_only=True)
    if header is None:
        return None
    graph, graph_def, given = Graph(), GraphDef(), arguments_of(op)
    graph._copy_rows(caller.graph, with_nodes=False)
    call = NodeDef(
        name=CALL, op="StatefulPartitionedCall", input=[f"argument_{at}" for at in range(len(given))]
    )
    call.attr["f"].func.CopyFrom(function)
    call.attr["Tin"].list.type.extend(tensor.dtype.as_datatype_enum for tensor in given)
    call.attr["Tout"].list.type.extend(
        arg.type for arg in FunctionDef.FromString(header).signature.output_arg
    )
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
        any_shape = graph_def.node.add(name=f"{name}/any_shape", op="Const")
        any_shape.attr["value"].tensor.CopyFrom(make_tensor_proto(-1))
        any_shape.attr["dtype"].type = any_shape.attr["value"].tensor.dtype
        unstack = graph_def.node.add(name=name, op=source.type, input=[placeholder.name, any_shape.name])
        unstack.attr["element_dtype"].type = placeholder.attr["dtype"].type
        unstack.attr["shape_type"].type = any_shape.attr["dtype"].type
    return {placeholder.name: rows}
