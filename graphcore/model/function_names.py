"""Keeps the functions of two graphs apart where they share a name. Importing this imports protobuf."""

from collections.abc import Iterable, Iterator

from graphcore.function_equality import functions_equal
from graphcore.graph import Graph
from graphcore.messages import AttrValue, FunctionDef, GraphDef, NameAttrList, NodeDef

_NAMING_ATTRS = ("forward_function_name", "backward_function_name")  # these name a function as text


def with_functions_apart(source: Graph, target: Graph) -> bytes:
    """The source's GraphDef, with a new name for each function whose name `target` has for another one."""
    content = source._stored_bytes()
    taken = {name: target._function_definition(name) for name in source._function_names()}
    ours = {name: source._function_definition(name) or b"" for name in taken}
    shared = {name for name, theirs in taken.items() if theirs is not None}
    clashing = [
        name
        for name in shared
        if ours[name] != taken[name] and not functions_equal(ours[name], taken[name] or b"")
    ]
    if not clashing:
        return content
    graph_def = GraphDef.FromString(content)
    callers: dict[str, list[str]] = {}
    for function in graph_def.library.function:
        for callee in {node.op for node in function.node_def} | {
            one.name for one in _references(function.node_def)
        }:
            callers.setdefault(callee, []).append(function.signature.name)
    names: dict[str, str] = {}
    for name in clashing:  # grows, since a function differs once one that it calls is renamed
        if name not in names:
            suffix = 1
            while f"{name}_{suffix}" in taken or target._function_definition(f"{name}_{suffix}") is not None:
                suffix += 1
            names[name] = f"{name}_{suffix}"
            taken[names[name]] = None
            clashing += shared.intersection(callers.get(name, ()))
    _rename_in(graph_def.node, names)
    for function in graph_def.library.function:
        _rename_function(function, names)
    for gradient in graph_def.library.gradient:
        gradient.function_name = names.get(gradient.function_name, gradient.function_name)
    for gradient in (*graph_def.library.gradient, *graph_def.library.registered_gradients):
        gradient.gradient_func = names.get(gradient.gradient_func, gradient.gradient_func)
    return bytes(graph_def.SerializeToString(deterministic=True))


def _rename_function(function: FunctionDef, names: dict[str, str]) -> None:
    function.signature.name = names.get(function.signature.name, function.signature.name)
    for value in (function.attr[key] for key in _NAMING_ATTRS if key in function.attr):
        if new := names.get(value.s.decode(errors="replace")):
            value.s = new.encode()
    _rename_in(function.node_def, names)


def _rename_in(nodes: Iterable[NodeDef], names: dict[str, str]) -> None:
    for node in nodes:
        node.op = names.get(node.op, node.op)
    for reference in _references(nodes):
        reference.name = names.get(reference.name, reference.name)


def _references(nodes: Iterable[NodeDef]) -> Iterator[NameAttrList]:
    values: list[AttrValue] = [value for node in nodes for value in node.attr.values()]
    for value in values:  # grows with the attrs of the functions that are named
        for reference in [value.func] if value.HasField("func") else value.list.func:
            values += reference.attr.values()
            yield reference
