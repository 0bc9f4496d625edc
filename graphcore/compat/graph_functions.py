"""Methods of the default graph, as the functions that TensorFlow has for them."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from graphcore._core.views.elements import Operation, Tensor
from graphcore.compat import scopes
from graphcore.compat.building.conversion import graph_of
from graphcore.devices import DeviceSpec
from graphcore.graph import get_default_graph

_Block = AbstractContextManager[None, None]


@contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[object] | None = None
) -> Iterator[str]:
    """`Graph.name_scope` of `name`, or else `default_name`, in the graph of the tensors among `values`."""
    if not isinstance(default_name, str | None):
        raise TypeError(f"default_name must be a str, not {type(default_name).__name__}.")
    if name is None and default_name is None and values is not None:
        raise ValueError("With values, a scope needs a name or a default_name.")
    graph = graph_of(list(values or ()))
    with graph.name_scope(default_name if name is None else name) as scope:
        if graph is get_default_graph():
            yield scope
        else:
            with graph.as_default():
                yield scope


def device(device_name_or_function: "str | DeviceSpec | scopes.DeviceFunction | None") -> _Block:
    return get_default_graph().device(device_name_or_function)


def control_dependencies(
    control_inputs: Iterable[Operation | Tensor | str] | None,
) -> _Block:
    return get_default_graph().control_dependencies(control_inputs)


def colocate_with(op: Operation | Tensor | None, ignore_existing: bool = False) -> _Block:
    return get_default_graph().colocate_with(op, ignore_existing)


def container(container_name: str) -> AbstractContextManager[str, None]:
    return get_default_graph().container(container_name)


def add_to_collection(name: Hashable, value: object) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[Hashable], value: object) -> None:
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Hashable, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Hashable) -> list[Any]:
    return get_default_graph().get_collection_ref(key)


def set_random_seed(seed: int | None) -> None:
    get_default_graph().seed = seed
