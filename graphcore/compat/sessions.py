"""Sessions that only hold a graph, for scripts that reach theirs through one."""

from contextlib import AbstractContextManager, ExitStack
from typing import NoReturn, Self

from graphcore.graph import DefaultBlock, DefaultStack, Graph, get_default_graph
from graphcore.messages import ConfigProto, GraphDef, is_message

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

    @property
    def graph_def(self) -> GraphDef:
        return self.graph.as_graph_def(add_shapes=self._adds_shapes)

    def as_default(self) -> AbstractContextManager[Self, None]:
        """Makes it the default session. Its graph does not become the default graph."""
        return DefaultBlock(_default_sessions, self)

    def run(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError("graphcore does not run graphs")

    make_callable = partial_run = partial_run_setup = run

    def close(self) -> None:
        """Has no effect: a session holds no resources."""

    def __enter__(self) -> Self:
        self._blocks.enter_context(self.graph.as_default())
        return self._blocks.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._blocks.close()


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


def get_default_session() -> Session | None:
    return _default_sessions.items[-1] if _default_sessions.items else None
