"""Finds what a user names in a graph. A name that is not there raises KeyError, with the nearest ones."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import TypeAlias, TypeVar

from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.names import is_control, without_caret, without_port
from graphcore.suggestions import suggestion
from graphcore.wording import counted, some

Named: TypeAlias = str | Tensor | Operation  # an element stands for its name, so it outlasts edits
Key = TypeVar("Key", bound=Named)  # a Mapping of str is no Mapping of Named
Item = TypeVar("Item")


class UnknownNameError(KeyError, ValueError):
    """The graph has no node or tensor of a given name."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it


def find_operation(graph: Graph, named: Named) -> Operation:
    """Finds the node of "a", "a:1" or "^a". A port must exist."""
    name = _name(named)
    if ":" in name:
        return find_tensor(graph, name).op
    operation = graph._find_operation(without_caret(name))
    if operation is None:
        raise UnknownNameError(f"The graph has no node {name!r}.{_advice(graph, name)}")
    return operation


def find_tensor(graph: Graph, named: Named, as_output: bool = False) -> Tensor:
    """Finds the tensor "a:1", or "a:0" for "a". A name that no node has may be a signature's key."""
    name = _name(named)
    tensor = None if is_control(name) else graph._find_tensor(name)
    if tensor is not None:
        return tensor
    node_name = without_port(name)
    operation = graph._find_operation(without_caret(node_name))
    if operation is None:
        if isinstance(named, str) and (tensor := tensor_of_key(graph, name, as_output)) is not None:
            return tensor
        advice = _advice(graph, node_name)
    else:
        advice = f" Node {operation.name!r} has {counted(len(operation.outputs), 'output')}."
    raise UnknownNameError(f"The graph has no tensor {name!r}.{advice}")


def find_element(graph: Graph, named: Named) -> Tensor | Operation:
    """Finds the node "a" or the tensor "a:0". A name that no node has may be a signature's key."""
    name = _name(named)
    tensor = find_tensor(graph, name) if ":" in name else None
    if tensor is None and graph._find_operation(name) is None:
        tensor = tensor_of_key(graph, name)
    return find_operation(graph, name) if tensor is None else tensor


def find_output(graph: Graph, named: Named) -> Tensor | Operation:
    """Finds a tensor, or the node itself if it is given as "^a" or has no outputs."""
    name = _name(named)
    operation = graph._find_operation(without_caret(name))
    if is_control(name) or (operation is not None and not operation.outputs):
        return find_operation(graph, name)
    return find_tensor(graph, named, as_output=True)


def tensor_of_key(graph: Graph, key: str, as_output: bool = False) -> Tensor | None:
    """The default signature decides. A key of both an input and an output means the side that is wanted."""
    if not graph._model.has_signatures:
        return None
    signatures = graph.signatures
    default = [signatures["serving_default"]] if "serving_default" in signatures else []
    for searched in (default, signatures.values()):
        for side in ("outputs", "inputs") if as_output else ("inputs", "outputs"):
            names = sorted({infos[key].name for infos in map(attrgetter(side), searched) if key in infos})
            if len(names) > 1:
                raise UnknownNameError(
                    f"Several signatures have the key {key!r}. Name one of {some(map(repr, names))}."
                )
            if names:
                return graph._find_tensor(names[0])
    return None


def by_tensor(graph: Graph, values: Mapping[Key, Item]) -> dict[Tensor, Item]:
    if not isinstance(values, Mapping):
        raise TypeError(f"Expected a dict whose keys name tensors, not {type(values).__name__}.")
    found: dict[Tensor, Item] = {}
    for named, value in values.items():
        tensor = find_tensor(graph, named)
        if tensor in found:
            raise ValueError(f"The tensor {tensor.name!r} is given twice.")
        found[tensor] = value
    return found


def listed(named: Named | Iterable[Named]) -> list[Named]:
    """Returns one name or element, or several, as a list."""
    return [named] if isinstance(named, str | Tensor | Operation) else list(named)


def _advice(graph: Graph, name: str) -> str:
    sides = (infos for each in graph.signatures.values() for infos in (each.inputs, each.outputs))
    return suggestion(
        name, [*dict.fromkeys(key for infos in sides for key in infos if key != name), *graph._node_names()]
    )


def _name(named: object) -> str:
    if isinstance(named, Tensor | Operation):
        return named.name
    if not isinstance(named, str):
        raise TypeError(f"Expected a name, a tensor or an operation, not {type(named).__name__}.")
    return named
