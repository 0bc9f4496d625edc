"""Updates a meta graph's records of Switch/Merge loops and branches, which TensorFlow's gradients need.

A context lists the tensors that are computed in it or in a context within it, and those that it takes from
outside. A path is a tuple of contexts, each within the one before it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from graphcore._core.ops.traits import ENTER_OPS, EXIT_OPS, SWITCH_OPS
from graphcore._core.views.elements import Operation, Tensor
from graphcore.messages import WhileContextDef
from graphcore.names import without_port

if TYPE_CHECKING:
    from graphcore.graph import Graph

Path: TypeAlias = tuple[Any, ...]


def mend_contexts(graph: Graph, contexts: Iterable[Any]) -> None:
    """The contexts must call the graph's nodes by their present names."""
    paths = list(_paths(contexts, ()))
    for *_, context in paths:
        if _is_loop(context):
            _follow_frame(graph, context)
        elif not context.pivot_name:
            _choose_pivot(graph, context)
    if in_loops := [path for path in paths if any(map(_is_loop, path))]:
        for op, path in _unlisted_nodes(graph, in_loops).items():
            for context in path:
                context.values_def.values.extend(tensor.name for tensor in op.outputs)


def _paths(contexts: Iterable[Any], outer: Path) -> Iterator[Path]:
    """Yields the path of each context before those of the contexts within it."""
    for context in contexts:
        yield (path := (*outer, context))
        yield from _paths((inner for one in context.nested_contexts for _, inner in one.ListFields()), path)


def _is_loop(context: Any) -> bool:
    return context.DESCRIPTOR is WhileContextDef.DESCRIPTOR


def _follow_frame(graph: Graph, loop: Any) -> None:
    """Gradients enter the frame that the context names, and an import gives frames new names."""
    for name in loop.loop_enter_names[:1]:
        if (enter := graph._find_operation(without_port(name))) and enter.type in ENTER_OPS:
            loop.context_name = enter.get_attr("frame_name")


def _choose_pivot(graph: Graph, branch: Any) -> None:
    """A cut drops a pivot that nothing reads. Any tensor that only this branch computes can stand for it."""
    computed = (one.name for one in _tensors(graph, _own_names(branch)) if one.op.type not in SWITCH_OPS)
    branch.pivot_name = next(computed, branch.pred_name)


def _own_names(context: Any) -> list[str]:
    return [name for name in context.values_def.values if name not in context.values_def.external_values]


def _tensors(graph: Graph, names: Iterable[str]) -> Iterator[Tensor]:
    return (tensor for tensor in map(graph._find_tensor, names) if tensor is not None)


def _unlisted_nodes(graph: Graph, paths: list[Path]) -> dict[Operation, Path]:
    """Finds the nodes that edits have put into loops. Each belongs to the innermost context of its inputs."""
    places: dict[Tensor, Path] = {}
    for path in paths:
        context = path[-1]
        # A branch lists its Switch nodes only as what stands for the tensors from outside.
        entered = (inner for outer, inner in context.values_def.external_values.items() if inner != outer)
        places |= dict.fromkeys(_tensors(graph, [*_own_names(context), *entered]), path)
    listed = {tensor.op for tensor in places}
    frames = {path[-1].context_name.encode(): path for path in paths if _is_loop(path[-1])}
    found: dict[Operation, Path] = {}
    pending = list(places.items())

    def place(op: Operation, path: Path) -> None:
        if op not in listed and len(path) > len(found.get(op, ())) and any(map(_is_loop, path)):
            found[op] = path
            pending.extend((tensor, path) for tensor in op.outputs)

    for enter in graph._find(None, ENTER_OPS):
        place(enter, frames.get(enter.get_attr("frame_name"), ()))
        listed.add(enter)
    while pending:
        tensor, path = pending.pop()
        waiting = () if tensor.op.type in SWITCH_OPS else tensor.op._control_outputs
        for reader in (*tensor.consumers(), *waiting):
            place(reader, path[:-1] if tensor.op.type in EXIT_OPS else path)
    return found
