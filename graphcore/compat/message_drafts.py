"""From a GraphDef message, ours or TensorFlow's, to a draft, and back."""

from collections.abc import Iterable

from graphcore._core.passes.draft import Draft
from graphcore._core.passes.writing import written
from graphcore.messages import GraphDef, is_message


def draft_of_message(graph_def: GraphDef, parameter: str) -> Draft:
    if not is_message(graph_def, "GraphDef"):
        raise TypeError(f"{parameter} must be a GraphDef, not {type(graph_def).__name__}.")
    return Draft(graph_def.SerializeToString())


def message_of(draft: Draft, original: GraphDef) -> GraphDef:
    """Of the original's class, with its library and versions."""
    graph_def = type(original).FromString(written(draft))
    for field, _ in graph_def.ListFields():
        if field.name not in ("node", "library", "versions"):
            graph_def.ClearField(field.name)
    return graph_def


def with_library_and_versions(graph_def: GraphDef) -> GraphDef:
    """Marks both fields as present even if they are empty, which equality and the text form show."""
    graph_def.library.SetInParent()
    graph_def.versions.SetInParent()
    return graph_def


def node_names(draft: Draft, names: Iterable[str], parameter: str) -> list[str]:
    """A name that is not in the graph raises AssertionError, which TensorFlow's callers catch."""
    if isinstance(names, str | bytes):
        raise TypeError(f"{parameter} must be a list of names, not the single name {names!r}.")
    listed = list(names)
    for name in listed:
        if not isinstance(name, str) or name not in draft:
            from graphcore.suggestions import suggestion

            advice = suggestion(str(name).partition(":")[0], draft.node_names())
            raise AssertionError(f"{name} is not in graph: {parameter} takes the names of nodes.{advice}")
    return listed
