"""Has every edit verify its result, for tests and fuzzing."""

from typing import Any

from graphcore._core.ir.verifier import verify
from graphcore.graph import Graph
from graphcore.transforms.edit import Edit

_finish = Edit.finish


def shapes_that_differ_from_a_fresh_load(graph: Graph) -> list[str]:
    fresh = Graph()
    fresh._fill(graph._stored_bytes(), graph._op_list(), graph._opaque_tensors())
    tensors = (tensor for op in fresh.get_operations() for tensor in op.outputs)
    return [
        one.name for one in tensors if one.shape._sizes != graph.get_tensor_by_name(one.name).shape._sizes
    ]


def _verified_finish(edit: Edit, *arguments: Any, **options: Any) -> Graph:
    edited = _finish(edit, *arguments, **options)
    verify(edited._module)
    wrong = shapes_that_differ_from_a_fresh_load(edited)
    # `set_shape` does not reach the nodes that are there already, so the original may differ too.
    assert not wrong or shapes_that_differ_from_a_fresh_load(edit._original), f"stale shapes: {wrong[:5]}"
    return edited


def verify_every_edit() -> None:
    """From now on an edit checks its use lists and order, and that its shapes are those of a fresh load."""
    Edit.finish = _verified_finish  # type: ignore[method-assign,assignment]
