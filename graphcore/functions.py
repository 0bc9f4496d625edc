"""The functions that `Graph.functions` lists."""

from collections.abc import Iterator, Mapping
from weakref import WeakValueDictionary

from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph
from graphcore.messages import FunctionDef, TensorShapeProto

_ANY_SHAPE = TensorShapeProto(unknown_rank=True)


class FunctionGraph(Graph):
    """The body of a function, with the shapes that it was traced for. An edit reaches all its callers."""

    def __init__(self, model: Graph, name: str) -> None:
        super().__init__()
        self.name = name
        with model._transaction():
            self._open_body(model, name)
            self._infer_traced()
            # The body had this many rows when its callers were inferred. It is None if they are out of date.
            self._rows_known_to_callers: int | None = self._num_rows

    def _traced_arguments(self) -> tuple[list[bytes], list[tuple[int, bytes] | None]]:
        header = FunctionDef.FromString(self._function_definition(self.name, header_only=True) or b"")
        arguments = header.signature.input_arg
        shapes = [_traced_shape(header, index).SerializeToString() for index in range(len(arguments))]
        handles = [
            next(((one.dtype, one.shape.SerializeToString()) for one in argument.handle_data), None)
            for argument in arguments
        ]
        return shapes, handles

    @property
    def inputs(self) -> list[Tensor]:
        """The function's arguments."""
        return self._interface()[0]

    @property
    def outputs(self) -> list[Tensor]:
        """The tensors that the function returns."""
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
        self._model = model = model._root
        self._opened: WeakValueDictionary[str, FunctionGraph]
        self._opened = vars(model).setdefault("_opened_functions", WeakValueDictionary())

    def __getitem__(self, name: str) -> FunctionGraph:
        with self._model._transaction():
            body = self._shown(name)
            if body is None:
                if name not in self:
                    raise KeyError(name)
                body = self._opened[name] = FunctionGraph(self._model, name)
        return body

    def _shown(self, name: str) -> FunctionGraph | None:
        """Gives the function's view only if somebody holds it."""
        body = self._opened.get(name)
        return body if body is not None and body._is_current else None

    def _editable(self) -> Iterator[FunctionGraph]:
        return (body for body in self.values() if body._is_checked)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._model._function_definition(name, header_only=True) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._model._function_names())

    def __len__(self) -> int:
        return self._model._num_functions

    def __repr__(self) -> str:
        return f"<{len(self)} functions>"
