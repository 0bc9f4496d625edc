"""Sessions hold a graph and the values of its variables. They give the values that need no input."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, NoReturn, Self

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.operand import Operand
from graphcore.compat import environment, nest
from graphcore.graph import DefaultBlock, DefaultStack, Graph, get_default_graph
from graphcore.messages import ConfigProto, GraphDef, is_message

if TYPE_CHECKING:
    from graphcore.tensors.kept_values import KeptValues

_default_sessions = DefaultStack()


class Session:
    """In a `with` block it is the default session, and its graph the default graph."""

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None
    ) -> None:
        if not isinstance(target, str | bytes):
            raise TypeError(f"target must be a str, not {type(target).__name__}. A graph goes in graph=.")
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph must be a Graph, not {type(graph).__name__}.")
        if config is not None and not is_message(config, "ConfigProto"):
            raise TypeError(f"config must be a ConfigProto, not {type(config).__name__}.")
        self.sess_str = target
        self.graph = get_default_graph() if graph is None else graph
        self._adds_shapes = config is not None and config.graph_options.infer_shapes
        self._blocks = ExitStack()
        self._state: dict[Any, Any] = {}  # This is a `session_steps.State`.
        self._folded: tuple[object, KeptValues] | None = None  # These hold while the graph has that memo.
        self._closed = False

    @property
    def graph_def(self) -> GraphDef:
        return self.graph.as_graph_def(add_shapes=self._adds_shapes)

    def as_default(self) -> AbstractContextManager[Self, None]:
        """Makes it the default session. Its graph does not become the default graph."""
        return DefaultBlock(_default_sessions, self)

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: object = None,
        run_metadata: object = None,
    ) -> Any:
        """Gives constants, variables and what folds from those, and runs initializers and assignments.

        Anything else raises NotImplementedError. A failure leaves every variable as it was.
        """
        from graphcore.compat.session_steps import Step

        self._require_open()
        changes: dict[Any, Any] = {}
        feeds = dict(self._fed(*pair) for pair in _feed_pairs(feed_dict.items())) if feed_dict else {}
        folded = None if feeds else self._folded_values()  # A feed may take the place of any constant.
        step = Step(ChainMap(changes, self._state), feeds, folded.values if folded else None)
        ends: list[Operation] = []
        elements: list[Operation | Tensor] = []
        leaves = nest.flatten(fetches)
        for element in map(self._element, leaves):
            if not self.graph.is_fetchable(element):
                raise ValueError(f"{element.name!r} has been marked as not fetchable.")
            elements.append(element)
            if element not in feeds:
                ends.append(element if isinstance(element, Operation) else element.op)
                step.run(ends[-1])

        # Values are taken once all has run, so a fetched variable shows every write of this call.
        def fetch(wanted: Any, element: Operation | Tensor) -> Any:
            if isinstance(element, Operation):
                return None
            is_read = _is_variable(wanted) and element not in feeds
            value = step.read(element.op) if is_read else step.value_of(element)
            return value.copy() if value.ndim else value[()]

        fetched = nest.pack_sequence_as(fetches, list(map(fetch, leaves, elements)))
        self._state |= changes
        if folded:
            folded.add(step.newly_folded, ends)
        return fetched

    def _folded_values(self) -> "KeptValues":
        """They lie here and not in the memo, since a view of a weight would keep its graph alive for ever."""
        memo, folded = self.graph._memo(), self._folded
        if folded is None or folded[0] is not memo:
            from graphcore.tensors.kept_values import KeptValues

            self._folded = folded = memo, KeptValues()
        return folded[1]

    def make_callable(self, fetches: Any, feed_list: Iterable[Any] | None = None) -> Callable[..., Any]:
        fed = list(feed_list or ())
        return lambda *values: self.run(fetches, dict(zip(fed, values, strict=True)))

    def partial_run(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError("graphcore does not run graphs")

    partial_run_setup = partial_run

    def list_devices(self) -> list[Any]:
        return environment.list_local_devices()

    def close(self) -> None:
        """Drops the values of the variables."""
        self._state, self._folded, self._closed = {}, None, True

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError("The session is closed.")

    def _element(self, named: object) -> Operation | Tensor:
        try:
            return self.graph.as_graph_element(named)
        except KeyError as error:
            raise ValueError(*error.args) from None

    def _fed(self, named: Any, value: Any) -> tuple[Tensor, Any]:
        import numpy as np

        from graphcore.tensors.layout import as_array, numpy_dtype

        try:
            tensor = self.graph.as_graph_element(named, allow_operation=False)
        except (KeyError, ValueError) as error:
            raise TypeError(f"Only a tensor of the graph can be fed. {error.args[0]}") from None
        assert isinstance(tensor, Tensor)
        if not self.graph.is_feedable(tensor):
            raise ValueError(f"{tensor.name!r} has been marked as not feedable.")
        if isinstance(value, Operand):
            raise TypeError(f"{tensor.name!r} must be fed a value, not {value!r}.")
        declared = named if _is_variable(named) else tensor
        dtype = declared.dtype.base_dtype
        try:
            array = np.array(value, numpy_dtype(dtype)) if dtype.size else as_array(value, dtype).copy()
            if dtype.is_integer and isinstance(value, int) and int(array) != value:  # numpy 1 wraps it.
                raise OverflowError(f"{value} does not fit in {dtype.name}")
        except OverflowError as error:
            raise TypeError(f"Cannot feed {tensor.name!r}: {error}.") from None
        if not declared.shape.is_compatible_with(array.shape):
            raise ValueError(f"{tensor.name!r} has the shape {declared.shape}, but was fed {array.shape}.")
        return tensor, array

    def __enter__(self) -> Self:
        self._blocks.enter_context(self.graph.as_default())
        return self._blocks.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._blocks.close()
        self.close()


def _is_variable(value: object) -> bool:
    return isinstance(value, Operand) and not isinstance(value, Tensor)


def _feed_pairs(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    """A key may be a tuple of tensors, whose value has an item for each."""
    for key, value in pairs:
        if isinstance(key, tuple):
            yield from _feed_pairs(zip(key, value, strict=True))
        else:
            yield key, value


class InteractiveSession(Session):
    """The default session until it is closed. A graph that it is given is the default for as long."""

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None
    ) -> None:
        super().__init__(target, graph, config)
        self._blocks.enter_context(self.as_default())
        if graph is not None:
            self._blocks.enter_context(graph.as_default())

    def close(self) -> None:
        self._blocks.close()
        super().close()


def get_default_session() -> Session | None:
    return _default_sessions.items[-1] if _default_sessions.items else None


def run_in(session: Session | None, element: Any, feed_dict: Mapping[Any, Any] | None) -> Any:
    """Serves `eval` and `run` of tensors, variables and operations."""
    session = session or get_default_session()
    if session is None:
        raise ValueError(f"There is no default session for {element.name!r}. Pass one as session=.")
    if session.graph is not element.graph:
        raise ValueError(f"{element.name!r} is not in the graph of the session.")
    return session.run(element, feed_dict)
