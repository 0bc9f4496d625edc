"""Renames functions, for `copy_graph` and `diff`. Importing this imports protobuf."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from graphcore._core.views.graph import GraphRows
from graphcore.messages import AttrValue, FunctionDef, GraphDef, NameAttrList
from graphcore.model.function_equality import functions_equal
from graphcore.names import numbered

GRADIENT_HALVES = ("forward_function_name", "backward_function_name")  # These attrs name a function as text.


def without_function_clashes(source: GraphRows, target: GraphRows) -> bytes:
    """Serialises `source`, renaming each function whose name `target` uses for a different function."""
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
        for callee in _names_in(function):
            callers.setdefault(callee, []).append(function.signature.name)
    for pair in graph_def.library.gradient:  # A function can have only one gradient.
        callers.setdefault(pair.gradient_func, []).append(pair.function_name)
    names: dict[str, str] = {}
    for name in clashing:  # The list grows, since a function differs once its callee is renamed.
        if name not in names:
            free = (one for one in numbered(name) if one not in taken)
            names[name] = next(one for one in free if target._function_definition(one) is None)
            taken[names[name]] = None
            clashing += shared.intersection(callers.get(name, ()))
    rename_functions(graph_def, names)
    return bytes(graph_def.SerializeToString(deterministic=True))


def _names_in(function: FunctionDef) -> set[str]:
    """Gives the function's ops, and the functions that it or its nodes name in attrs."""
    attrs = [item for owner in (function, *function.node_def) for item in owner.attr.items()]
    return {
        *(node.op for node in function.node_def),
        *(one.name for one in _references(value for _, value in attrs)),
        *(value.s.decode(errors="replace") for key, value in attrs if key in GRADIENT_HALVES),
    }


def rename_functions(graph_def: GraphDef, names: Mapping[str, str]) -> None:
    """Renames these functions, and every use of them."""
    library = graph_def.library
    nodes = [*graph_def.node, *(node for function in library.function for node in function.node_def)]
    attrs = [item for owner in (*nodes, *library.function) for item in owner.attr.items()]
    for key, value in attrs:
        if key in GRADIENT_HALVES and (name := value.s.decode(errors="replace")) in names:
            value.s = names[name].encode()
    places: list[tuple[Iterable[Any], str]] = [
        (nodes, "op"),
        (_references(value for _, value in attrs), "name"),
        ((function.signature for function in library.function), "name"),
        (library.gradient, "function_name"),
        ((*library.gradient, *library.registered_gradients), "gradient_func"),
    ]
    for messages, field in places:
        for message in messages:
            if (name := getattr(message, field)) in names:
                setattr(message, field, names[name])


def functions_in(value: AttrValue) -> Sequence[NameAttrList]:
    return [value.func] if value.HasField("func") else value.list.func


def _references(values: Iterable[AttrValue]) -> Iterator[NameAttrList]:
    """Yields the functions that these attrs name, and those that the functions' own attrs name."""
    for value in values:
        for reference in functions_in(value):
            yield reference
            yield from _references(reference.attr.values())


def functions_mention(graph: GraphRows, op_types: Collection[str]) -> bool:
    """Tells whether a function may have one of these ops, without parsing it."""
    definitions = (graph._function_definition(name) or b"" for name in graph._function_names())
    return any(op_type.encode() in text for text in definitions for op_type in op_types)
