"""From a Graph to a draft, and back."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from graphcore._core.passes.draft import Draft
from graphcore._core.passes.writing import written
from graphcore.errors import InvalidArgumentError
from graphcore.graph import Graph
from graphcore.model.carrying import carry_over

TYPE_CHECKING = False  # protobuf is slow to import
if TYPE_CHECKING:
    from graphcore._core.views.elements import Tensor
    from graphcore.messages import NodeDef

PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")


def draft_of(graph: Graph) -> Draft:
    """The graph as it is saved, hints included. Node ids are the graph's own."""
    require_graph(graph)
    return Draft(graph._stored_bytes())


def require_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a Graph, not {type(graph).__name__}. graphcore.load makes one.")


def stand_in(tensor: Tensor, node_def: NodeDef) -> tuple[str, bool, NodeDef]:
    """A node to take a tensor's place, as `feeding.Feeds` takes it."""
    node_def.device = tensor.device
    return tensor.name, len(tensor.op.outputs) == 1, node_def


def graph_of(
    draft: Draft,
    original: Graph,
    moved: Mapping[str, str] | None = None,
    unfed: Collection[str] = (),
    content: memoryview | None = None,
) -> Graph:
    """Checks the edited graph as `load` would, and gives it what is left of the original's model.

    `moved` has the new name of each tensor that changed its name, and `unfed` the tensors that are no
    longer inputs, all spelled "a:0". `content` is the draft as written, if the caller has done that.
    """
    graph = Graph()
    opaque = [name for name in original._opaque_tensors() if name.rpartition(":")[0] in draft]
    try:
        graph._fill(written(draft) if content is None else content, original._op_list(), opaque)
    except InvalidArgumentError as error:
        raise ValueError(f"The edit would break the graph: {error}") from None
    carry_over(original, graph, moved or {}, unfed)
    return graph
