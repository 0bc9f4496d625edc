"""Finds loops over the rows of a tensor whose count is a constant.

`map_fn`, `scan` and recurrent layers make them. Given more rows, they drop the rest without an error.
"""

from collections.abc import Iterator

from graphcore._core.views.elements import Operation
from graphcore.graph import Graph
from graphcore.symbolic_shapes import Shapes
from graphcore.tensors.static_values import small_value

_UNSTACK = "TensorListFromTensor"
_MAXIMUM_ITERATIONS = 1  # among the inputs of a While, as TensorFlow builds it


def may_iterate(graph: Graph) -> bool:
    definitions = (graph._function_definition(name) or b"" for name in graph._function_names())
    return bool(graph._operations_of_type(_UNSTACK)) or any(_UNSTACK.encode() in text for text in definitions)


def short_loops(
    graph: Graph, before: Shapes, after: Shapes, following: set[str]
) -> Iterator[tuple[Operation, int, tuple[str, ...]]]:
    """Each with its count, and the constants that hold it. `following` names the nodes after the inputs."""
    for unstack in graph._operations_of_type(_UNSTACK):
        old, new = before[unstack.inputs[0].name], after[unstack.inputs[0].name]
        if not old or not new or not isinstance(old[0], int) or new[0] in (old[0], None):
            continue
        for loop in unstack.outputs[0].consumers():
            if loop.type in ("While", "StatelessWhile") and (limits := _limits(loop, old[0], following)):
                yield loop, old[0], limits


def _limits(loop: Operation, count: int, following: set[str]) -> tuple[str, ...]:
    numbers = [tensor for tensor in loop.inputs if tensor.dtype.is_integer and tensor.shape.rank == 0]
    if any(tensor.op.name in following for tensor in numbers):  # it measures its input, but may be capped
        numbers = [tensor for tensor in numbers if tensor is loop.inputs[_MAXIMUM_ITERATIONS]]
    constants = (tensor for tensor in numbers if tensor.op.name not in following)
    return tuple(dict.fromkeys(tensor.name for tensor in constants if small_value(tensor) == count))
