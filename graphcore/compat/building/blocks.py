"""What the open `with` blocks do to new nodes, whether built or imported."""

from collections.abc import Iterable

from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.messages import AttrValue


def control_inputs_for(graph: Graph, inputs: Iterable[Tensor] = ()) -> list[Operation]:
    """What a node must wait for, less what its inputs already make it wait for."""
    if not graph._scopes.controls:
        return []
    producers = {tensor.op._id for tensor in inputs}
    return [
        op
        for block in graph._scopes.controls
        if block.waiting.isdisjoint(producers)
        for op in block.ops
        if op._id not in producers
    ]


def apply_blocks(graph: Graph, first: int, imported: bool = False) -> None:
    """To the nodes from index `first` on, which have their control inputs and devices already.

    Colocation with a node that has no device clears that of an imported node, but not of a built one.
    """
    scopes = graph._scopes
    indices = range(first, graph._num_rows)
    for block in scopes.controls:
        _remember(graph, block.waiting, range(indices.start + 1, indices.stop + 1))
    if scopes.colocated:
        _colocate(map(graph._operation_at, indices), scopes.colocated, imported)
    if scopes.container:
        container = AttrValue(s=scopes.container.encode()).SerializeToString()
        for op in filter(_lacks_container, map(graph._operation_at, indices)):
            op._annotate("container", container)
    for overrides in scopes.gradients:
        for op in map(graph._operation_at, indices):
            if op.type in overrides:
                op._annotate(
                    "_gradient_op_type", AttrValue(s=overrides[op.type].encode()).SerializeToString()
                )


def _remember(graph: Graph, waiting: set[int], ids: range) -> None:
    graph._undo.append(lambda: waiting.difference_update(ids))
    waiting.update(ids)


def _colocate(ops: Iterable[Operation], targets: tuple[Operation, ...], imported: bool) -> None:
    groups = sorted({group for target in targets for group in target.colocation_groups()})
    attr_value = AttrValue(list={"s": groups}).SerializeToString()
    device = next((target.device for target in reversed(targets) if target.device), "")
    for op in ops:
        op._annotate("_class", attr_value)
        if device or imported:
            op._set_device(device)


def _lacks_container(op: Operation) -> bool:
    op_def = op.op_def
    has_attr = any(attr.name == "container" for attr in op_def.attr)
    return op_def.is_stateful and has_attr and not op.get_attr("container")
