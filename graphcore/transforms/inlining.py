"""Replaces calls by the nodes of their functions."""

from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.inline import inline_calls
from graphcore._core.passes.instances import Instances
from graphcore.graph import Graph
from graphcore.transforms.drafts import draft_of, faults_in_functions, graph_of


def inline_functions(graph: Graph) -> Graph:
    """A copy in which calls, nested ones and those in branches and loops too, are plain nodes.

    Node `n` of the function that `call` calls becomes `call/n`, and `call` passes on the results.
    Side effects keep their order. ValueError for a recursive function, or past the limit on growth.
    """
    draft = draft_of(graph)
    inline_calls(Instances(draft, graph._op_list()))
    drop_unused_functions(draft)
    return graph_of(draft, graph, causes=faults_in_functions(graph, "inline"))
