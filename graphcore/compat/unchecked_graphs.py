"""From a GraphDef message, ours or TensorFlow's, to an unchecked module, and back."""

from collections.abc import Iterable

from graphcore._core.ir.graph_defs import unchecked_graph_def
from graphcore._core.ir.module import Module, unchecked_module
from graphcore._core.wire.serialising import graph_def_bytes
from graphcore.messages import GraphDef, is_message
from graphcore.names import without_port


def module_of_message(graph_def: GraphDef, parameter: str, is_light: bool = False) -> Module:
    if not is_message(graph_def, "GraphDef"):
        raise TypeError(f"{parameter} must be a GraphDef, not {type(graph_def).__name__}.")
    return unchecked_module(graph_def_bytes(graph_def, is_light))


def outline_of(graph_def: GraphDef) -> GraphDef:
    """Returns a copy that has only the names, edges and colocation of the nodes."""
    outline = type(graph_def)()
    for node in graph_def.node:
        bare = outline.node.add(name=node.name, input=node.input)
        if "_class" in node.attr:
            bare.attr["_class"].CopyFrom(node.attr["_class"])
    return outline


def with_nodes(original: GraphDef, names: set[str]) -> GraphDef:
    """Returns a copy of the original that has only these nodes."""
    graph_def = type(original)()
    for node in original.node:
        if node.name in names:
            graph_def.node.add().CopyFrom(node)
    graph_def.library.CopyFrom(original.library)
    graph_def.versions.CopyFrom(original.versions)
    return graph_def


def message_of(module: Module, original: GraphDef) -> GraphDef:
    """Returns a message of the original's class. Its library and versions are present, even if empty."""
    graph_def = type(original).FromString(unchecked_graph_def(module))
    graph_def.library.SetInParent()
    graph_def.versions.SetInParent()
    return graph_def


def node_names(module: Module, names: Iterable[str], parameter: str) -> list[str]:
    """A name that is not in the graph raises AssertionError, which TensorFlow's callers catch."""
    if isinstance(names, str | bytes):
        raise TypeError(f"{parameter} must be a list of names, not the single name {names!r}.")
    listed = list(names)
    for name in listed:
        if not isinstance(name, str) or name not in module.graph:
            from graphcore.suggestions import suggestion

            advice = suggestion(without_port(str(name)), module.graph.node_names())
            raise AssertionError(f"{name} is not in graph: {parameter} takes the names of nodes.{advice}")
    return listed
