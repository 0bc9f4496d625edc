"""The functions that `Graph.functions` lists."""

from collections.abc import Iterator, Mapping
from weakref import WeakValueDictionary

from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph
from graphcore.messages import FunctionDef, TensorShapeProto

_ANY_SHAPE = TensorShapeProto(unknown_rank=True)


class FunctionGraph(Graph):
    """The body of a function, with the shapes that it was traced for. It cannot be changed."""

    def __init__(self, model: Graph, name: str) -> None:
        super().__init__()
        header = FunctionDef.FromString(model._function_definition(name, header_only=True) or b"")
        arguments = header.signature.input_arg
        shapes = [_traced_shape(header, index).SerializeToString() for index in range(len(arguments))]
        handles = [
            next(((one.dtype, one.shape.SerializeToString()) for one in argument.handle_data), None)
            for argument in arguments
        ]
        with model._transaction():
            self._open_body(model, name, shapes, handles)
        self.name = name

    @property
    def inputs(self) -> list[Tensor]:
        return self._interface()[0]

    @property
    def outputs(self) -> list[Tensor]:
        return self._interface()[1]

    def __repr__(self) -> str:
        return f"<function {self.name!r} of {self._num_nodes} nodes>"


def _traced_shape(header: FunctionDef, index: int) -> TensorShapeProto:
    recorded = header.arg_attr[index].attr["_output_shapes"].list.shape
    listed = header.attr["_input_shapes"].list.shape[index : index + 1]
    return next(iter([*recorded, *listed]), _ANY_SHAPE)


class Functions(Mapping[str, FunctionGraph]):
    """A body is opened when it is asked for."""

    def __init__(self, model: Graph) -> None:
        self._model = model
        self._opened: WeakValueDictionary[str, FunctionGraph]
        self._opened = vars(model).setdefault("_opened_functions", WeakValueDictionary())

    def __getitem__(self, name: str) -> FunctionGraph:
        if name not in self:
            raise KeyError(name)
        return self._opened.get(name) or self._opened.setdefault(name, FunctionGraph(self._model, name))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._model._function_definition(name, header_only=True) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._model._function_names())

    def __len__(self) -> int:
        return len(self._model._function_names())

    def __repr__(self) -> str:
        return f"<{len(self)} functions>"
