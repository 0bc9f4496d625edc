"""What one call of `Session.run` can do without running the model: read and assign variables, and fold."""

from collections.abc import MutableMapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphcore import errors
from graphcore._core.base.limits import MAX_ARRAY_BYTES
from graphcore._core.ops.traits import (
    ASSIGNMENT_OPS,
    INPUT_OPS,
    MEASURING_OPS,
    PLACEHOLDER_OPS,
    TABLE_INITIALISER_OPS,
    VARIABLE_OPS,
)
from graphcore._core.passes.state_queries import state_key
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat.graph_keys import GraphKeys
from graphcore.files.checkpoints import read_checkpoint
from graphcore.model.bindings import StateKey
from graphcore.model.variables import Variable
from graphcore.tensors import evaluation
from graphcore.tensors.evaluation.walking import RUNNABLE_OPS, run_op, static_measure, values_behind
from graphcore.tensors.layout import Array

# A variable has an array, or the error that reading it raises. A restored table has a list of arrays.
State: TypeAlias = MutableMapping[StateKey, Any]
Outputs: TypeAlias = dict[Operation, Sequence[Array]]

_UPDATES = {
    "AssignAdd": np.add,
    "AssignAddVariableOp": np.add,
    "AssignSub": np.subtract,
    "AssignSubVariableOp": np.subtract,
}
_WRITES = ASSIGNMENT_OPS | _UPDATES.keys()
_REFERENCE_WRITES = frozenset(["Assign", "AssignAdd", "AssignSub"])  # Each passes its reference on.
_READS = frozenset(["ReadVariableOp", "IsVariableInitialized", "VarIsInitializedOp"])
_FOLDED_OPS = RUNNABLE_OPS | MEASURING_OPS
_KNOWN_OPS = _FOLDED_OPS | VARIABLE_OPS | _WRITES | _READS | {"RestoreV2"}


def not_run(reason: str) -> NotImplementedError:
    return NotImplementedError(
        "graphcore does not run graphs: a session gives only constants, restored variables and what can be "
        f"worked out from those. {reason}"
    )


def key_of(op: Operation) -> StateKey:
    return state_key(op.graph, op._id - 1)


class Step:
    """Runs each operation at most once, after its inputs and control inputs.

    A fed value may be fetched, assigned or used as a checkpoint's path. Nothing is computed from it.
    `folded` has the outputs that earlier steps have worked out from constants and shapes alone.
    """

    def __init__(self, state: State, feeds: dict[Tensor, Array], folded: Outputs | None = None) -> None:
        self._state, self._feeds, self._folded = state, feeds, folded or {}
        self.newly_folded: Outputs = {}
        # Shapes are inferred from the values of constants, which a feed may have replaced.
        self._shapes_hold = all(fed.op.type in INPUT_OPS or fed.op.type in VARIABLE_OPS for fed in feeds)
        # An error is kept in place of the outputs, since an initializer that needs them does not fail.
        self._results: dict[Operation, Sequence[Array] | Exception] = {}
        self._table_initializers: set[Operation] | None = None
        # The output of each of these shares the buffer of a reference variable, so it shows later writes.
        self._aliases: dict[Operation, Operation] = {}

    def value_of(self, tensor: Tensor) -> Array:
        """Gives a feed, or an output of an operation that has run."""
        if tensor in self._feeds:
            return self._feeds[tensor]
        if outputs := self._outputs(op := tensor.op):
            return self.read(self._aliases[op]) if op in self._aliases else outputs[tensor.value_index]
        if op.type not in VARIABLE_OPS or op.type == "VarHandleOp":
            raise not_run(f"It has no value for {tensor.name!r} ({op.type}).")
        return self.read(op)  # A reference gives each reader the value that the variable has by then.

    def read(self, variable: Operation) -> Array:
        value = self._state.get(key_of(variable))
        if value is None:
            value = Variable(variable).value  # A graph from `load` has the values that it came with.
        if value is None:
            message = f"Variable {variable.name!r} is uninitialized. Restore it, or run its initializer."
            raise errors.FailedPreconditionError(None, variable, message)
        if isinstance(value, Exception):
            raise value.with_traceback(None)
        return value

    def run(self, op: Operation) -> None:
        values_behind(op, self._needs, self._run_once)
        self._outputs(op)

    def _fills_table(self, op: Operation) -> bool:
        if self._table_initializers is None:
            listed = op.graph.get_collection(GraphKeys.TABLE_INITIALIZERS)
            self._table_initializers = {one for one in listed if isinstance(one, Operation)}
        return op.type in TABLE_INITIALISER_OPS or (op in self._table_initializers and op.type not in _WRITES)

    def _needs(self, op: Operation) -> list[Operation]:
        """Lists the operations to run before this one. The last of the list runs first."""
        if self._feeds and op.type in PLACEHOLDER_OPS and op.outputs[0] in self._feeds:
            self._results.setdefault(op, ())  # Any other fed operation still runs if it is waited for.
        if op in self._folded:
            self._results[op] = self._folded[op]
        if op in self._results:
            return []
        if self._fills_table(op) or self._static_measures(op):
            return op.control_inputs[::-1]
        if op.type not in _KNOWN_OPS:  # What lies behind it may be a loop.
            return []
        inputs = op.inputs
        if (op.type in _WRITES or op.type in _READS) and inputs[0].op.type not in _REFERENCE_WRITES:
            inputs = inputs[1:]
        return [*op.control_inputs, *(one.op for one in inputs if one not in self._feeds)][::-1]

    def _run_once(self, op: Operation, needs_are_folded: list[bool]) -> bool:
        """Tells whether the operation's outputs follow from constants and shapes alone."""
        if op not in self._results:
            try:
                self._results[op] = outputs = self._compute(op)
            except (NotImplementedError, errors.OpError) as error:
                self._results[op] = error
                return False
            if op.type in _FOLDED_OPS and all(needs_are_folded) and not self._fills_table(op):
                self.newly_folded[op] = outputs
        return op in self.newly_folded or op in self._folded

    def _outputs(self, op: Operation) -> Sequence[Array]:
        if isinstance(result := self._results[op], Exception):
            raise result.with_traceback(None)
        return result

    def _compute(self, op: Operation) -> Sequence[Array]:
        kind, fills_table = op.type, self._fills_table(op)
        if kind not in _KNOWN_OPS and not fills_table:
            raise not_run(f"It cannot run {op.name!r} ({kind}).")
        for earlier in op.control_inputs:
            self._outputs(earlier)
        if kind in VARIABLE_OPS or fills_table:  # No look-up is ever evaluated, so a table needs no contents.
            return ()
        if kind in _WRITES:
            variable = self._variable_of(op)
            if kind in _REFERENCE_WRITES:
                self._aliases[op] = variable
            return [self.read(variable)] if self._assign(op, variable) else ()
        if kind in _READS:
            variable = self._variable_of(op)
            return [self.read(variable) if kind == "ReadVariableOp" else np.array(self._has_value(variable))]
        if measures := self._static_measures(op):
            return measures
        inputs = list(map(self.value_of, op.inputs))
        if kind == "RestoreV2":
            return _restored(op, *inputs)
        for fed in filter(self._feeds.__contains__, op.inputs):
            if kind != "Identity":
                raise not_run(f"It computes nothing from the fed tensor {fed.name!r}.")
            self._feeds.setdefault(op.outputs[0], inputs[0])
        if kind == "Identity" and op.inputs[0].op.type in VARIABLE_OPS and not op.control_inputs:
            self._aliases[op] = op.inputs[0].op  # This is the snapshot through which all ops read it.
        try:
            return run_op(op, inputs, MAX_ARRAY_BYTES)
        except evaluation.CannotEvaluate as error:
            message = f"Cannot evaluate {op.name!r} ({kind}): {error}."
            if isinstance(error, evaluation.WouldFail):
                raise errors.InvalidArgumentError(None, op, message) from None
            raise not_run(message) from None

    def _static_measures(self, op: Operation) -> list[Array]:
        """Gives the outputs of an op such as Shape, if the shapes of its inputs decide them all."""
        if op.type not in MEASURING_OPS:
            return []
        if not self._shapes_hold and not all(one in self._feeds for one in op.inputs):
            return []
        known = [one for one in map(static_measure, op.outputs) if one is not None]
        return known if len(known) == len(op.outputs) else []

    def _variable_of(self, op: Operation) -> Operation:
        """Finds the variable that an operation reads or writes."""
        handle = op.inputs[0]
        if handle.op.type in _REFERENCE_WRITES and handle not in self._feeds:
            self._outputs(handle.op)
            return self._aliases[handle.op]
        return _variable_behind(handle)

    def _has_value(self, variable: Operation) -> bool:
        return key_of(variable) in self._state or Variable(variable).value is not None

    def _assign(self, op: Operation, variable: Operation) -> bool:
        """Tells whether the variable's new value is known."""
        try:
            value = self.value_of(op.inputs[1])
        except (NotImplementedError, errors.FailedPreconditionError) as error:
            if not op.name.startswith(f"{variable.name}/"):
                raise
            # Scripts often run the random initializers before they restore, and never read those values.
            reason = f"Variable {variable.name!r} has been initialized, but not to a known value. {error}"
            self._state[key_of(variable)] = NotImplementedError(reason)
            return False
        if op.type in _UPDATES:
            shape = TensorShape(self.read(variable).shape)
        elif op.type == "Assign" and not op.get_attr("validate_shape"):
            shape = TensorShape(None)
        elif op.type == "Assign" and isinstance(held := self._state.get(key_of(variable)), np.ndarray):
            shape = TensorShape(held.shape)  # It may differ from the declared one.
        else:
            shape = Variable(variable).shape
        if not shape.is_compatible_with(value.shape):
            message = (
                f"Variable {variable.name!r} has the shape {shape}, and cannot take one of {value.shape}."
            )
            raise errors.InvalidArgumentError(None, op, message)
        if op.type in _UPDATES:
            value = np.asarray(_UPDATES[op.type](self.read(variable), value))
        self._state[key_of(variable)] = value
        return True


def _restored(op: Operation, prefix: Array, names: Array, slices: Array) -> list[Array]:
    checkpoint, values = read_checkpoint(prefix.item()), []
    for tensor, name, part in zip(op.outputs, map(bytes.decode, names.flat), slices.flat, strict=True):
        if name not in checkpoint:
            raise errors.NotFoundError(None, op, f"{checkpoint.prefix} has no entry {name!r}.")
        if (stored := checkpoint.dtype(name)) != tensor.dtype:
            message = f"{name!r} in {checkpoint.prefix} is {stored.name}, not {tensor.dtype.name}."
            raise errors.InvalidArgumentError(None, op, message)
        values.append(checkpoint.read(name, part.decode()))
    return values


def _variable_behind(handle: Tensor) -> Operation:
    op = handle.op
    while op.type in ("Identity", "RefIdentity") and not op.control_inputs:
        op = op.inputs[0].op
    if op.type not in VARIABLE_OPS:
        raise not_run(f"It cannot tell which variable {handle.name!r} stands for.")
    return op
