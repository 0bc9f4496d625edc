"""`variable_scope` and `get_variable`: variables that are found again by their name."""

import inspect
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from graphcore import dtypes
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat import initializers
from graphcore.compat.variables import Variable
from graphcore.graph import Graph, get_default_graph

AUTO_REUSE = "AUTO_REUSE"
# It has a branch for each part of a name. Under None, a name that was opened has the next suffix to try.
_Tree: TypeAlias = dict[str | None, Any]


@dataclass
class VariableScope:
    name: str = ""
    reuse: object = False
    initializer: Any = None
    dtype: object = dtypes.float32

    def reuse_variables(self) -> None:
        self.reuse = True


class _Store(threading.local):
    """What one thread knows of a graph. It holds no variable, since that would keep the graph alive."""

    def __init__(self) -> None:
        self.scope = VariableScope()
        self.opened: _Tree = {}
        # Each scope that was entered as an object has a list of the changes to undo when it is left.
        self.changes: list[list[tuple[_Tree, str | None, Any]]] = []
        self.positions: dict[str, int] = {}  # These index the collection _MADE.

    def open(self, name: str, is_unique: bool) -> str:
        """Notes the name of a scope. If it must be unique, it gets a suffix where that is needed."""
        wanted = name
        first = branch = self._branch(name)
        while is_unique and branch.get(None):
            name = f"{wanted}_{first[None]}"
            self._set(first, None, first[None] + 1)
            branch = self._branch(name)
        self._set(branch, None, branch.get(None) or 1)
        return name

    def forget_inside(self, name: str) -> None:
        above, slash, last = name.rpartition("/")
        parent = self._branch(above) if slash else self.opened
        self._set(parent, last, {None: self._branch(name).get(None)})

    def undo_changes(self) -> None:
        for branch, key, old in reversed(self.changes.pop()):
            branch[key] = old

    def _branch(self, name: str) -> _Tree:
        branch = self.opened
        for part in name.split("/"):
            branch = branch.setdefault(part, {})
        return branch

    def _set(self, branch: _Tree, key: str | None, value: object) -> None:
        if self.changes:
            self.changes[-1].append((branch, key, branch.get(key)))
        branch[key] = value

    def update_positions(self, made: list[Variable]) -> None:
        """A copy, an edit, a rollback or another thread changes the list's length, or else its last item."""
        last = len(made) - 1
        if len(self.positions) != len(made) or (made and self.positions.get(made[last]._shared_as) != last):
            self.positions = {one._shared_as: position for position, one in enumerate(made)}


_MADE = ("__variable_store",)  # A key that is no string stays out of meta graphs.
_stores: WeakKeyDictionary[Graph, _Store] = WeakKeyDictionary()


def _store() -> _Store:
    graph = get_default_graph()
    return _stores.get(graph) or _stores.setdefault(graph, _Store())


def get_variable_scope() -> VariableScope:
    return _store().scope


@contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: object = None,
    initializer: Any = None,
    *,
    reuse: object = None,
    dtype: object = None,
) -> Iterator[VariableScope]:
    """Opens a name scope too. What is not given is taken over from the enclosing scope."""
    store = _store()
    outer = base = store.scope
    if isinstance(name_or_scope, VariableScope):
        base, name, last = name_or_scope, name_or_scope.name, name_or_scope.name.rpartition("/")[2]
    else:
        if name_or_scope is None and reuse:
            raise ValueError("A scope with a default_name is always new, so it cannot reuse variables.")
        if not isinstance(given := default_name if name_or_scope is None else name_or_scope, str):
            raise TypeError(f"A variable scope needs a name or a default_name, not {given!r}.")
        last = given
        name = store.open(f"{outer.name}/{last}" if outer.name else last, name_or_scope is None)
    if base is name_or_scope:
        store.open(name, False)
        store.changes.append([])
    store.scope = VariableScope(
        name, reuse or base.reuse, initializer or base.initializer, dtype or base.dtype
    )
    graph = get_default_graph()
    try:
        with graph.name_scope(last or (graph.get_name_scope() and f"{graph.get_name_scope()}/")):
            yield store.scope
    finally:
        store.scope = outer
        # Default names start anew once a scope is left, so that entering it again finds the same variables.
        if base is name_or_scope:
            store.undo_changes()
        else:
            store.forget_inside(name)


def get_variable(
    name: str,
    shape: Any = None,
    dtype: object = None,
    initializer: Any = None,
    *,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
) -> Variable:
    """Makes the variable of this name in the open scope, or finds it if the scope reuses variables."""
    store, graph = _store(), get_default_graph()
    scope, made = store.scope, graph.get_collection_ref(_MADE)
    name, shape = f"{scope.name}/{name}" if scope.name else name, TensorShape(shape)
    store.update_positions(made)
    if name in store.positions:
        found: Variable = made[store.positions[name]]
        if not scope.reuse:
            raise ValueError(f"Variable {name!r} exists already. To share it, pass reuse=True to its scope.")
        if not shape.is_compatible_with(found.shape) or (dtype and found.dtype.base_dtype != dtype):
            raise ValueError(f"{found!r} exists with another shape or dtype.")
        return found
    if scope.reuse and scope.reuse != AUTO_REUSE:
        raise ValueError(f"Variable {name!r} does not exist, so it cannot be reused.")
    initial = scope.initializer if initializer is None else initializer
    if initial is None or callable(initial):
        wanted = as_dtype(dtype or scope.dtype).base_dtype
        initial = _initial_value(name, initial, shape, wanted)
        if shape.rank is not None:  # A function without arguments decides the dtype, as a value does.
            dtype = wanted
    elif shape.rank is not None:
        raise ValueError(f"Variable {name!r} has a value as its initializer, so it takes no shape.")
    with graph.name_scope(None):
        options: dict[str, Any] = {"name": name, "dtype": dtype, "use_resource": use_resource}
        variable = Variable(initial, trainable, collections, validate_shape, **options)
    variable._shared_as, store.positions[name] = name, len(made)
    made.append(variable)
    return variable


def _shared_variables() -> dict[str, Variable]:
    """Returns those that `get_variable` has made in the default graph, by their names."""
    return {one._shared_as: one for one in get_default_graph().get_collection(_MADE)}


def _initial_value(name: str, initializer: Any, shape: TensorShape, dtype: dtypes.DType) -> Any:
    if initializer is None:
        initializer = (
            initializers.glorot_uniform_initializer if dtype.is_floating else initializers.zeros_initializer
        )
    if initializer in vars(initializers).values():
        initializer = initializer()  # Scripts pass `zeros_initializer` itself, as TensorFlow allows.
    if shape.is_fully_defined():
        # TensorFlow 1 passes this to each initializer that names it, so such a one needs no default.
        extra = {"partition_info": None} if _takes_partition_info(initializer) else {}
        return lambda: initializer(shape.as_list(), dtype=dtype, **extra)
    if shape.rank is not None or inspect.signature(initializer).parameters:
        raise ValueError(f"The new variable {name!r} needs a full shape, not {shape}.")
    return initializer


def _takes_partition_info(initializer: Any) -> bool:
    code = getattr(initializer, "__code__", None) or getattr(initializer.__call__, "__code__", None)
    return code is not None and "partition_info" in code.co_varnames[: code.co_argcount]
