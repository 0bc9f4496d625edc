"""The graph that functions such as `import_graph_def` work on."""

from __future__ import annotations

from _thread import _local

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

    from graphcore.graph import Graph


class _Entered(_local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []


_entered = _Entered()
_global: dict[None, Graph] = {}  # a dict, because setdefault is atomic


class DefaultGraph:
    """Makes a graph this thread's default, for a `with` block."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __enter__(self) -> Graph:
        _entered.graphs.append(self._graph)
        return self._graph

    def __exit__(self, *exception: object) -> None:
        remove_last(_entered.graphs, self._graph)


def remove_last(stack: list[Any], item: object) -> None:
    """Not always the top: an InteractiveSession may be closed inside a later block."""
    del stack[-1 - stack[::-1].index(item)]


def get_default_graph() -> Graph:
    """The graph of the innermost `as_default` block of this thread, or else the process's own."""
    if _entered.graphs:
        return _entered.graphs[-1]
    if not _global:
        from graphcore.graph import Graph

        _global.setdefault(None, Graph())
    return _global[None]


def reset_default_graph() -> None:
    """Replaces the process's own graph by an empty one."""
    if _entered.graphs:
        raise AssertionError("The default graph cannot be reset inside an as_default block.")
    _global.clear()
