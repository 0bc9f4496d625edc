"""What a script is told when it asks for a name of TensorFlow's that graphcore lacks."""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable


def not_offered(module: str) -> Callable[[str], object]:
    """The `__getattr__` of a module that has only some of the names of its namesake in TensorFlow."""

    def refuse(name: str) -> object:
        raise AttributeError(
            f"{module} has no {name!r}. graphcore opens, checks, merges and edits TensorFlow graphs; "
            "it does not build, train or run models. To add a single op to a graph, use raw_ops."
        )

    return refuse
