"""Shapes in terms of named sizes."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

from graphcore._core.views.dimension import Dimension
from graphcore._core.views.elements import Tensor
from graphcore._core.views.shape_rows import ShapeRows
from graphcore._core.views.symbolic_size import SymbolicSize
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.lookup import tensor_of_key
from graphcore.wording import some

Size: TypeAlias = int | SymbolicSize
Shape: TypeAlias = tuple[Size | None, ...] | None
GivenShape: TypeAlias = Iterable[SupportsIndex | str | SymbolicSize | None] | TensorShape | None
Inputs: TypeAlias = Mapping[str, GivenShape] | Mapping[Tensor, GivenShape]

_LARGEST_SIZE = 2**63 - 1


class Shapes(ShapeRows, Mapping[str, Shape]):
    """A read-only mapping from each tensor's name to None, or to a tuple of its sizes."""

    def __repr__(self) -> str:
        return f"<shapes of {len(self)} tensors>"

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


class Refusal(NamedTuple):
    """A node that cannot run on the shapes that reach it."""

    node: str  # of the graph; if `function` is set, the call that leads there
    function: str | None
    inner_node: str | None
    message: str


class Requirement(NamedTuple):
    """Two sizes, not both numbers, that a node needs to be equal."""

    node: str
    function: str | None
    inner_node: str | None
    sizes: tuple[Size, Size]
    broadcast: bool  # it is also enough that one of them is 1


class Survey(NamedTuple):
    shapes: Shapes
    refusals: list[Refusal]  # also those in a branch that may not be taken
    requirements: list[Requirement]


def infer_shapes(graph: Graph, inputs: Inputs | None = None, *, nested: bool = False) -> Shapes:
    """The shape of every tensor, given those of some: `{"ids": ["batch", 128]}`.

    A size is a number, a name or None. Recorded shapes are ignored, and the graph stays as it is.
    `nested` adds the tensors inside calls, branches and loops, such as "call/Relu:0" or "while/body/add:0".
    Raises ValueError for an input that does not exist, and for sizes that the graph cannot run on.
    """
    shapes = Shapes(graph, read_inputs(graph, inputs), nested=nested)
    if shapes._failure is not None:
        raise ValueError(shapes._failure)
    return shapes


def survey_shapes(graph: Graph, inputs: Inputs | None = None) -> Survey:
    """Finds what the graph would make of these inputs, whatever shapes it declares for them.

    A node that refuses has unknown outputs, and inference goes on. Findings come in the order of inference.
    """
    shapes = Shapes(graph, read_inputs(graph, inputs), replace=True, watch=True)
    return Survey(
        shapes,
        [Refusal(*row) for row in dict.fromkeys(shapes._refusals)],
        [Requirement(*row) for row in dict.fromkeys(shapes._requirements)],
    )


def named_input_sizes(graph: Graph) -> dict[Tensor, Any]:
    """Gives the shapes of the placeholders or the arguments, with a name of its own for each open size."""
    inputs = (op.outputs[0] for op in graph._operations_of_type("Placeholder"))
    return {
        tensor: [f"n{tensor._id}_{axis}" if size is None else size for axis, size in enumerate(sizes)]
        for tensor in getattr(graph, "inputs", inputs)
        if (sizes := tensor.shape._sizes) is not None
    }


def read_inputs(graph: Graph, inputs: Inputs | None) -> dict[str, Shape]:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"Shapes are inferred for a Graph, such as `load` gives, not a {type(graph).__name__}."
        )
    if inputs is not None and not isinstance(inputs, Mapping):
        raise TypeError(f"The inputs must map tensors to shapes, not be a {type(inputs).__name__}.")
    given: dict[str, Shape] = {}
    for key, shape in (inputs or {}).items():
        name = _tensor_name(graph, key)
        if name in given:
            raise ValueError(f"The input {name!r} is given twice.")
        given[name] = read_shape(name, shape)
    return given


def _tensor_name(graph: Graph, key: object) -> str:
    if isinstance(key, Tensor):
        if key.graph is not graph:
            raise ValueError(f"The input {key.name!r} is a tensor of another graph.")
        return key.name
    if not isinstance(key, str):
        raise TypeError(f"An input is a tensor or its name, not the {type(key).__name__} {key!r}.")
    tensor = graph._find_tensor(str(key))
    if tensor is None:
        tensor = tensor_of_key(graph, str(key))
    if tensor is None:
        shown = some(repr(op.name) for op in graph._operations_of_type("Placeholder"))
        raise ValueError(
            f"The graph has no tensor {key!r}." + f" Its placeholders are {shown}." * bool(shown)
        )
    return tensor.name


def read_shape(name: str, shape: object) -> Shape:
    if shape is None or (isinstance(shape, TensorShape) and shape.rank is None):
        return None
    if isinstance(shape, str | bytes | set | frozenset | Mapping) or not isinstance(shape, Iterable):
        raise TypeError(f"The shape of {name!r} must be a list of sizes, or None, not {shape!r}.")
    return tuple(_read_size(name, size) for size in shape)


def _read_size(name: str, size: object) -> Size | None:
    if isinstance(size, Dimension):
        size = size.value
    if size is None or isinstance(size, SymbolicSize):
        return size
    if isinstance(size, str):
        return SymbolicSize(size)
    if isinstance(size, bool) or not isinstance(size, SupportsIndex):
        raise TypeError(f"A size of {name!r} must be an integer, a name or None, not {size!r}.")
    if not 0 <= operator.index(size) <= _LARGEST_SIZE:
        raise ValueError(f"{name!r} cannot have the size {size}. For an open size, give a name or None.")
    return operator.index(size)
