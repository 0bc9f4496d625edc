"""What the building functions share: calling an op, opening a scope, and giving an op a plain signature."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TypeVar

from graphcore._core.building.conversion import as_tensor, graph_of
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Tensor

_Result = TypeVar("_Result")


def call(op: str, /, **arguments: Any) -> Tensor:
    """Adds an op that has one output."""
    tensor: Tensor = op_function(op)(**arguments)
    return tensor


def to_tensor(value: object, name: str | None = None, dtype: object = None) -> Tensor:
    """Makes a constant of a plain value. It is meant for use within `scoped`."""
    return as_tensor(graph_of(value), value, name, None if dtype is None else as_dtype(dtype))


@contextmanager
def scoped(name: str | None, default_name: str, *values: object) -> Iterator[str]:
    """Opens a name scope in the graph of the values. An error takes back the nodes that were added in it."""
    graph = graph_of(values)
    with graph._transaction(), graph.as_default(), graph.name_scope(name or default_name) as scope:
        yield scope


def positional(op: str, default_name: str | None = None, /, **renamed: str) -> Callable[..., Any]:
    """Makes a function that takes an op's inputs, attrs and name in order. `renamed` has other keywords."""

    def function(*arguments: Any, **keywords: Any) -> Any:
        parameters = _parameters(op)
        given = {renamed.get(key, key): value for key, value in keywords.items()}
        if len(arguments) > len(parameters) or not given.keys().isdisjoint(parameters[: len(arguments)]):
            raise TypeError(f"{op} takes each of these at most once: {', '.join(parameters)}.")
        given.update(zip(parameters, arguments, strict=False))
        return op_function(op)(**given | {"name": given.get("name") or default_name})

    function.__name__, function.__doc__ = op, f"Adds a {op} node."
    return function


def older_order(
    parameters: str, is_value: Callable[[str, Any], bool] = lambda text, input: False
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Lets a function also take its arguments in TensorFlow 1's order, which has `name` earlier.

    `is_value` takes a text and the first argument, and tells whether that text is a value and not a name.
    """
    older = parameters.split()
    early = older.index("name")

    def decorate(function: Callable[..., _Result]) -> Callable[..., _Result]:
        late = function.__code__.co_varnames.index("name")

        def is_older(arguments: tuple[Any, ...]) -> bool:
            if not all(isinstance(one, str | None) for one in arguments[late:]):
                return True  # The newer order would have something else than a name as its name.
            name, following, *_ = *arguments[early:], None
            if name is None:
                return isinstance(following, str) and is_value(following, arguments[0])
            return isinstance(name, str) and not is_value(name, arguments[0])

        @wraps(function)
        def in_either_order(*arguments: Any, **keywords: Any) -> _Result:
            if early < len(arguments) <= len(older) and is_older(arguments):
                return function(**dict(zip(older, arguments, strict=False)), **keywords)
            return function(*arguments, **keywords)

        return in_either_order

    return decorate


def is_index_dtype(text: str, input: object) -> bool:
    return text in ("int16", "int32", "int64", "uint16")


def either(value: Any, older: Any) -> Any:
    """Picks the one that was given of two spellings of a parameter."""
    if value is not None and older is not None:
        raise ValueError(f"Two spellings of one parameter were given, with {value!r} and {older!r}.")
    return older if value is None else value


@cache
def _parameters(op: str) -> tuple[str, ...]:
    return tuple(op_function(op).__signature__.parameters)
