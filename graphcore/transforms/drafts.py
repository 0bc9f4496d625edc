"""From a Graph to a draft, and back."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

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


def require_no_ref_readers(draft: Draft, replaced: Iterable[Tensor], verb: str) -> None:
    """A placeholder or a constant cannot stand for a tensor that a remaining node takes by reference."""
    for tensor in (one for one in replaced if one.dtype != one.dtype.base_dtype):
        for op in (one for one in tensor.consumers() if one.name in draft):
            if any(arg.is_ref for arg in op.op_def.input_arg):
                raise ValueError(
                    f"Cannot {verb} {tensor.name!r}: node {op.name!r} ({op.type}) needs it as a reference."
                )


def faults_in_functions(graph: Graph, verb: str) -> dict[str, str]:
    """The `causes` for an edit that inlines. An import does not check all that is in functions."""
    kinds = ("name", "op", "removed op", "attr", "dtype", "shape") if graph._function_names() else ()
    return dict.fromkeys(kinds, f"Cannot {verb}: the graph has a fault that shows once its calls are inlined")


def graph_of(
    draft: Draft,
    original: Graph,
    moved: Mapping[str, str] | None = None,
    unfed: Collection[str] = (),
    content: memoryview | None = None,
    causes: Mapping[str, str] | None = None,
) -> Graph:
    """Checks the edited graph as `load` would, and gives it what is left of the original's model.

    `moved` has the new name of each tensor that changed its name, and `unfed` the tensors that are no
    longer inputs, all spelled "a:0". `content` is the draft as written, if the caller has done that.
    `causes` has the start of a refusal for each kind of fault, such as "shape", that the user's graph or
    request can cause. Any other fault is a bug in the edit.
    """
    graph = Graph()
    opaque = [name for name in original._opaque_tensors() if name.rpartition(":")[0] in draft]
    try:
        graph._fill(written(draft) if content is None else content, original._op_list(), opaque, causes)
    except InvalidArgumentError as error:
        raise ValueError(f"The edit would break the graph: {error}") from None
    carry_over(original, graph, moved or {}, unfed)
    return graph
