"""Replaces calls by the nodes of their functions."""

from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.inline import inline_calls
from graphcore.graph import Graph
from graphcore.transforms.edit import Edit, fault_in_functions


def inline_functions(graph: Graph) -> Graph:
    """A copy in which calls, nested ones and those in branches and loops too, are plain nodes.

    Node `n` of the function that `call` calls becomes `call/n`, and `call` passes on the results.
    Side effects keep their order. ValueError for a recursive function, or past the limit on growth.
    """
    edit = Edit(graph)
    inline_calls(edit.module)
    drop_unused_functions(edit.module)
    return edit.finish(cause=fault_in_functions(graph, "inline"))
