"""An edit works on a copy of a graph's rows, which becomes the new graph. The simplest edits are here."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from graphcore._core.passes import devices
from graphcore._core.passes.edits import put_nodes
from graphcore._core.passes.frozen_handles import has_frozen_edges
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.inline import inline_calls
from graphcore.graph import Graph
from graphcore.model.transfer import carry_over

TYPE_CHECKING = False  # Importing protobuf is slow.
if TYPE_CHECKING:
    from graphcore._core.views.elements import Tensor
    from graphcore.messages import NodeDef

_OUR_FAULT = "The edit would break the graph"
NEEDS_REPAIR = "The graph was frozen with its assignments in it: use repair first, or the option --repair."


def require_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a Graph, not {type(graph).__name__}. graphcore.load makes one.")
    graph._require_sound()  # Within an `edit` block, this brings the signatures up to date.


class Edit:
    """Passes change `module`, whose nodes have the ids that they have in the original."""

    repairs = False  # No other edit can change a node that takes a constant for a variable.

    def __init__(self, original: Graph) -> None:
        require_graph(original)
        self._original, self._edited = original, Graph()
        self._edited._copy_rows(original)
        self.module = self._edited._module

    def __contains__(self, node_name: str) -> bool:
        return node_name in self.module.graph

    def put(self, *node_defs: NodeDef) -> None:
        """Adds nodes. If the graph has one of the same name, the new one takes its place and its readers."""
        from graphcore.messages import GraphDef

        put_nodes(self.module, GraphDef(node=node_defs).SerializeToString(deterministic=True))

    def require_no_ref_readers(self, replaced: Iterable[Tensor], verb: str) -> None:
        """A placeholder or a constant cannot stand for a tensor that a remaining node takes by reference."""
        for tensor in (one for one in replaced if one.dtype != one.dtype.base_dtype):
            for op in (one for one in tensor.consumers() if one.name in self):
                if any(arg.is_ref for arg in op.op_def.input_arg):
                    reader = f"node {op.name!r} ({op.type})"
                    raise ValueError(f"Cannot {verb} {tensor.name!r}: {reader} needs it as a reference.")

    def finish(
        self,
        moved: Mapping[str, str] | None = None,
        unfed: Collection[str] = (),
        *,
        cause: str | None = None,
        shape_cause: str | None = None,
    ) -> Graph:
        """Checks and infers what has changed, and gives the graph what is left of the original's model.

        `moved` has the new name of each tensor that changed its name, and `unfed` the tensors that are no
        longer inputs, all spelled "a:0". A refusal starts with `cause`, or with `shape_cause` if shapes do
        not fit. Give these only where the user's graph or request can be at fault.
        """
        try:
            self._edited._commit(cause or _OUR_FAULT, shape_cause)
        except ValueError as error:
            if not self.repairs and has_frozen_edges(self._original._module):
                raise ValueError(NEEDS_REPAIR) from error
            raise
        carry_over(self._original, self._edited, moved or {}, unfed)
        return self._edited


def fault_in_functions(graph: Graph, verb: str) -> str | None:
    """Returns the `cause` for an edit that inlines. An import does not check all that is in functions."""
    cause = f"Cannot {verb}: the graph has a fault that shows once its calls are inlined"
    return cause if graph._function_names() else None


def clear_devices(graph: Graph) -> Graph:
    """Returns a copy in which no node, in the graph or its functions, asks for a device. Colocation stays."""
    edit = Edit(graph)
    devices.clear_devices(edit.module)
    return edit.finish()


def inline_functions(graph: Graph) -> Graph:
    """Returns a copy in which calls, nested ones and those in branches and loops too, are plain nodes.

    Node `n` of the function that `call` calls becomes `call/n`, and `call` passes on the results.
    Side effects keep their order. ValueError for a recursive function, or past the limit on growth.
    """
    edit = Edit(graph)
    inline_calls(edit.module)
    drop_unused_functions(edit.module)
    return edit.finish(cause=fault_in_functions(graph, "inline"))
