"""What the editing methods of Graph, Operation and Tensor hand over to."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from graphcore._core.editing.editor import Editing
from graphcore._core.editing.edits import (
    bypass,
    remove,
    rename,
    replace_uses,
    set_array_value,
    set_attr,
    set_control_inputs,
    set_device,
    set_input,
)
from graphcore.model.following import keep_signatures
from graphcore.op_attrs import Attrs

if TYPE_CHECKING:
    from graphcore.graph import Graph

__all__ = [
    "Attrs",
    "bypass",
    "edit",
    "remove",
    "rename",
    "replace_uses",
    "set_array_value",
    "set_attr",
    "set_control_inputs",
    "set_device",
    "set_input",
]


@contextmanager
def edit(graph: Graph) -> Iterator[Graph]:
    editing, root = Editing(graph), graph._root
    with editing, graph.as_default():
        keep_signatures(root)
        root._keep_collections()
        blocks = vars(root).setdefault("_open_blocks", [])
        blocks.append(editing)
        try:
            yield graph
        finally:
            if editing in blocks:
                _close(blocks, editing)


def _close(blocks: list[Editing], editing: Editing) -> None:
    """Coroutines can end their blocks in any order, but the journal is a stack. So both blocks are undone."""
    overlaps = blocks[-1] is not editing
    while (inner := blocks.pop()) is not editing:
        inner.__exit__(RuntimeError, None, None)
    if overlaps:
        raise RuntimeError("An edit block has ended before one inside it, so both are undone.")
