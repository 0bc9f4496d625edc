"""The variables that `Graph.variables` lists, and giving one a new value."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.views.elements import Operation
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import DType
from graphcore.model import undoable
from graphcore.model.bindings import Binding, Origin, require_one_model
from graphcore.model.record import model_of
from graphcore.model.stored_files import StoredCheckpoint
from graphcore.names import numbered

if TYPE_CHECKING:
    from graphcore.graph import Graph
    from graphcore.tensors.layout import Array


class Variable:
    """A variable of a graph, which knows where its value is stored."""

    def __init__(self, op: Operation) -> None:
        self._op = op
        self.dtype: DType = op.get_attr("dtype")
        self.shape = TensorShape(op.get_attr("shape")) if op.type == "VarHandleOp" else op.outputs[0].shape

    @property
    def name(self) -> str:
        """The name of its node."""
        return self._op.name

    @property
    def value(self) -> Array | None:
        """A new array with what `set_value` gave, or else the model's own checkpoint holds; or else None.

        A checkpoint that has gone or changed since the model was loaded is an error.
        """
        from graphcore.model.stored_values import find_variable

        graph = self._op.graph
        binding = model_of(graph).bindings.get(state_queries.state_key(graph, self._op._id - 1))
        try:
            stored = binding and find_variable(binding, self.dtype, self.shape)
            return stored.read() if stored else None
        except ValueError as error:
            raise ValueError(f"Cannot read variable {self.name!r}: {error}") from None

    def __repr__(self) -> str:
        return f"<Variable {self.name!r} shape={self.shape} dtype={self.dtype.name}>"


class Variables(Mapping[str, Variable]):
    """The variables that a graph has now, by the name of their node."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __getitem__(self, name: str) -> Variable:
        op = self._graph._find_operation(name) if isinstance(name, str) else None
        if op is None or op.type not in VARIABLE_OPS:
            raise KeyError(name)
        return Variable(op)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def _names(self) -> list[str]:
        memo: dict[str, list[str]] = self._graph._memo()
        if "variables" not in memo:
            memo["variables"] = state_queries.variable_names(self._graph)
        return memo["variables"]

    def __repr__(self) -> str:
        return repr(dict(self))


def set_variable_value(graph: Graph, op: Operation, array: object) -> None:
    """Gives a variable a copy of `array` as its value, in place of what its checkpoint or init op gives.

    Floats may be rounded to the variable's dtype, but nothing is truncated, wrapped or broadcast.
    """
    from graphcore.tensors.layout import as_array

    variable = Variable(op)
    refusal = f"Cannot set the value of variable {op.name!r}, of dtype {variable.dtype.name}"
    try:
        value = as_array(array, variable.dtype).copy()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{refusal}: {error}") from None
    if not variable.shape.is_compatible_with(value.shape):
        raise ValueError(f"{refusal} and shape {variable.shape}, to an array of shape {value.shape}.")
    value.flags.writeable = False
    with graph._transaction():
        bindings, key = model_of(graph).bindings, state_queries.state_key(graph, op._id - 1)
        binding = bindings.get(key) or Binding(Origin(None))
        undoable.update(graph, bindings, {key: binding._replace(fault="", value=value)})


def unused_shared_name(graph: Graph, wanted: str) -> str:
    """A renamed or imported variable keeps its shared name, so a free node name is not enough."""
    model = graph._model
    with graph._transaction():
        keys = (key for *_, key in state_queries.state_holders(graph, model.keyed_nodes))
        undoable.update(graph, model.taken_keys, dict.fromkeys(keys, True))
        undoable.set_field(graph, "keyed_nodes", graph._num_rows)
    return next(one for one in numbered(wanted) if ("VarHandleOp", b"", one.encode()) not in model.taken_keys)


def with_checkpoint(graph: Graph, prefix: str) -> Graph:
    """Returns a clone whose variables and tables take their values from another checkpoint."""
    clone, checkpoint = graph.clone(), StoredCheckpoint(prefix)
    bindings = model_of(clone).bindings
    stored = {key: one for key, one in bindings.items() if one.entries and one.value is None}
    names = {key: name for _, name, _, key in state_queries.state_holders(clone) if key in stored}
    require_one_model({name: stored[key] for key, name in names.items()}, "export")
    origin = Origin(checkpoint)
    origin.entry_names.update(*(one.entry_names for one in {binding.origin for binding in stored.values()}))
    bindings |= {key: binding._replace(origin=origin) for key, binding in stored.items()}
    return clone
