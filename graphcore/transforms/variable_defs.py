"""Describes each variable as TensorFlow's collections do, so that its loaders can make an object of it."""

from collections.abc import Callable
from functools import cached_property

from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.views.elements import Operation
from graphcore.messages import CollectionDef, MetaGraphDef, VariableDef
from graphcore.model.object_graphs import untrainable_entries
from graphcore.model.record import model_of
from graphcore.model.stored_collections import (
    GLOBAL_VARIABLES,
    LOCAL_VARIABLES,
    TRAINABLE_VARIABLES,
    VARIABLE_KEYS,
)
from graphcore.names import without_port
from graphcore.transforms.saved_state import SavedState
from graphcore.transforms.savers import AddedNodes, type_attr


class VariableCollections:
    """It takes the collections of variables out of `collections`, and adds each saved variable to them."""

    def __init__(
        self,
        nodes: AddedNodes,
        state: SavedState,
        collections: dict[str, CollectionDef],
        files: list[MetaGraphDef],
    ) -> None:
        self._nodes, self._graph, self._state = nodes, nodes.graph, state
        self._defs: dict[Operation, VariableDef] = {}
        self.members: dict[str, dict[Operation, None]] = {key: {} for key in VARIABLE_KEYS}
        for key, members in self.members.items():
            for item in collections.pop(key, CollectionDef()).bytes_list.value:
                stored = VariableDef.FromString(item)
                op = self._graph._find_operation(without_port(stored.variable_name))
                if op is not None and op.type in VARIABLE_OPS:
                    self._defs.setdefault(op, stored)
                    members[op] = None
        bindings = model_of(self._graph).bindings
        untrainable = {name for file in files for name in untrainable_entries(file.object_graph_def)}
        for op, saved in state.variables.items():
            # A script initialises local variables after it restores, which would undo the restore.
            self.members[LOCAL_VARIABLES].pop(op, None)
            self.members[GLOBAL_VARIABLES][op] = None
            if op not in self._defs:
                self._defs[op] = VariableDef(variable_name=f"{op.name}:0")
                entries = bindings[state_queries.state_key(self._graph, op._id - 1)].entries
                if saved.value.dtype.is_floating and untrainable.isdisjoint(one.name for one in entries):
                    self.members[TRAINABLE_VARIABLES][op] = None

    def completed(self, is_listed: Callable[[Operation], bool]) -> dict[str, CollectionDef]:
        """Adds the nodes that a description needs and that an edit has removed."""
        items = {op: self._item(op) for op in self._defs if is_listed(op)}
        lists = {key: [items[op] for op in members if op in items] for key, members in self.members.items()}
        return {key: CollectionDef(bytes_list={"value": values}) for key, values in lists.items() if values}

    def _item(self, op: Operation) -> bytes:
        stored = self._defs[op]
        stored.is_resource = op.type == "VarHandleOp"
        stored.trainable |= op in self.members[TRAINABLE_VARIABLES]
        stored.snapshot_name = self._snapshot(op, stored.snapshot_name)
        stored.initializer_name = stored.initializer_name or self._no_initializer
        stored.initial_value_name = stored.initial_value_name or stored.snapshot_name
        if saved := self._state.variables.get(op):
            stored.ClearField("save_slice_info_def")
            if saved.region:
                part = stored.save_slice_info_def
                part.full_name = saved.entry
                part.full_shape[:], part.var_shape[:] = saved.whole_shape, saved.value.shape
                part.var_offset[:] = [axis.start for axis in saved.region]
        return bytes(stored.SerializeToString())

    @cached_property
    def _no_initializer(self) -> str:
        """It stands for the initialisers that have gone. Zeros would hide a missing restore."""
        name = "no_initializer"
        found = self._graph._find_operation(name)
        does_nothing = found and found.type == "NoOp" and not found.control_inputs
        return name if does_nothing else self._nodes.add(name, "NoOp")

    def _snapshot(self, variable: Operation, stored: str) -> str:
        """Names a tensor that has the variable's value."""
        is_resource = variable.type == "VarHandleOp"
        read, dtype_key = ("ReadVariableOp", "dtype") if is_resource else ("Identity", "T")
        usual = f"{variable.name}/Read/ReadVariableOp" if is_resource else f"{variable.name}/read"
        for name in (without_port(stored), usual):
            op = self._graph._find_operation(name)
            while op and op.type == "Identity" and op.inputs[0].op is not variable:
                op = op.inputs[0].op
            if op and op.type == read and op.inputs[0].op is variable:
                return f"{name}:0"
        return self._nodes.add(usual, read, [variable.name], **{dtype_key: type_attr(variable)}) + ":0"
