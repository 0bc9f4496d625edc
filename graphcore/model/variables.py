"""The variables that `Graph.variables` lists."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.views.elements import Operation
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import DType
from graphcore.model.bindings import Binding
from graphcore.model.record import model_of

if TYPE_CHECKING:
    from graphcore.graph import Graph
    from graphcore.tensors.layout import Array


class Variable:
    """A variable of a graph, which knows where its value is stored."""

    def __init__(self, op: Operation, binding: Binding | None) -> None:
        self.name = op.name
        self.dtype: DType = op.get_attr("dtype")
        self.shape = TensorShape(op.get_attr("shape")) if op.type == "VarHandleOp" else op.outputs[0].shape
        self._binding = binding

    @property
    def value(self) -> Array | None:
        """A new array from the model's own checkpoint, or None if that holds no value for this variable.

        A checkpoint that has gone or changed since the model was loaded is an error.
        """
        binding = self._binding
        if binding is None or binding.origin.checkpoint is None:
            return None
        try:
            if binding.fault:
                raise ValueError(f"{binding.fault}.")
            values = binding.origin.checkpoint.open()
            if not values.has(binding):
                return None
            return values.find(binding.entries, self.dtype, self.shape).read()
        except ValueError as error:
            raise ValueError(f"Cannot read variable {self.name!r}: {error}") from None

    def __repr__(self) -> str:
        return f"<Variable {self.name!r} shape={self.shape} dtype={self.dtype.name}>"


def variables_of(graph: Graph) -> dict[str, Variable]:
    bindings = model_of(graph).bindings
    return {
        name: Variable(graph._operation_at(node), bindings.get(key))
        for node, name, op, key in state_queries.state_holders(graph)
        if node >= 0 and op in VARIABLE_OPS
    }
