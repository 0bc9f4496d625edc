"""Variables as a graph has them. A session holds their values."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Self, TypeGuard, TypeVar, cast

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.operand import Operand
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat import switches
from graphcore.compat.building.basics import convert_to_tensor, group, identity
from graphcore.compat.building.op_calls import call, scoped
from graphcore.compat.graph_keys import GraphKeys
from graphcore.compat.sessions import Session, run_in
from graphcore.dtypes import DType
from graphcore.graph import Graph, get_default_graph
from graphcore.messages import VariableDef
from graphcore.model.variables import unused_shared_name
from graphcore.names import without_port

_Part = TypeVar("_Part", Tensor, Operation)


class Variable(Operand):
    """A variable's node, with its initializer. `initial_value` may be a function that gives the value."""

    _snapshot: Tensor | None = None
    _initial_value: Tensor | None = None
    _slice = b""  # This is the serialised SaveSliceInfoDef of a part of a partitioned variable.
    _shared_as = ""  # `get_variable` finds it by this name.

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        caching_device: object = None,
        name: str | None = None,
        variable_def: VariableDef | None = None,
        dtype: object = None,
        expected_shape: object = None,
        import_scope: str | None = None,
        *,
        use_resource: bool | None = None,
        shape: object = None,
    ) -> None:
        if variable_def is not None:
            self._read_proto(variable_def, get_default_graph(), f"{import_scope}/" if import_scope else "")
            return
        if initial_value is None:
            raise ValueError("A variable needs an initial_value.")
        if isinstance(collections, str):
            raise ValueError(f"collections is a list of keys, not the single key {collections!r}.")
        is_resource = switches.resource_variables_enabled() if use_resource is None else use_resource
        with scoped(name, "Variable", initial_value) as scope, get_default_graph().control_dependencies(None):
            graph = get_default_graph()
            with graph.name_scope("Initializer" if is_resource or callable(initial_value) else scope):
                value = initial_value() if callable(initial_value) else initial_value
                value = self._initial_value = convert_to_tensor(value, dtype, "initial_value")
            if shape is None and validate_shape and not value.shape.is_fully_defined():
                raise ValueError(f"The initial value {value!r} has an open shape. Pass validate_shape=False.")
            if shape is None and (validate_shape or is_resource):
                shape = value.shape
            attrs = {"dtype": value.dtype.base_dtype, "shape": shape}
            if is_resource:
                names = {"shared_name": unused_shared_name(graph, scope[:-1]), "debug_name": scope}
                handle = call("VarHandleOp", **attrs, **names, name=scope)
                call("VarIsInitializedOp", resource=handle, name="IsInitialized/VarIsInitializedOp")
                initializer: Any = call("AssignVariableOp", resource=handle, value=value, name="Assign")
                self._snapshot = call(
                    "ReadVariableOp", resource=handle, dtype=attrs["dtype"], name="Read/ReadVariableOp"
                )
            else:
                handle = call("VariableV2", **attrs, name=scope)
                initializer = call("Assign", ref=handle, value=value, validate_shape=validate_shape).op
                with graph.colocate_with(handle):
                    self._snapshot = identity(handle, "read")
        self._stand_for(handle, initializer, trainable is None or trainable)
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * self.trainable, self)

    def _stand_for(self, handle: Tensor, initializer: Operation, trainable: bool) -> None:
        self._handle, self.initializer, self.trainable = handle, initializer, trainable
        self.op, self.graph = handle.op, handle.graph

    def _read_proto(self, stored: VariableDef, graph: Graph, prefix: str) -> None:
        initializer = graph.get_operation_by_name(prefix + without_port(stored.initializer_name))
        self._stand_for(
            graph.get_tensor_by_name(prefix + stored.variable_name), initializer, stored.trainable
        )
        if name := stored.snapshot_name:
            self._snapshot = graph._find_tensor(prefix + name)
        if name := stored.initial_value_name:
            self._initial_value = graph._find_tensor(prefix + name)
        if stored.HasField("save_slice_info_def"):
            self._slice = stored.save_slice_info_def.SerializeToString()

    @classmethod
    def from_proto(cls, variable_def: VariableDef, import_scope: str | None = None) -> Self:
        return cls(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: None = None) -> VariableDef:
        stored = VariableDef(
            variable_name=self.name,
            initializer_name=self.initializer.name if _exists(self.initializer) else None,
            snapshot_name=self._snapshot.name if _exists(self._snapshot) else None,
            initial_value_name=self._initial_value.name if _exists(self._initial_value) else None,
            is_resource=self._is_resource,
            trainable=self.trainable,
        )
        if self._slice:
            stored.save_slice_info_def.ParseFromString(self._slice)
        return stored

    # Scripts read these in loops over all variables, and these getters run no Python code.
    name = cast(str, property(attrgetter("_handle.name")))
    shape = cast(TensorShape, property(attrgetter("_handle._held_shape")))
    dtype = cast(DType, property(attrgetter("_handle._held_dtype")))

    @property
    def handle(self) -> Tensor:
        return self._handle

    @property
    def initial_value(self) -> Tensor:
        return self._initial_value if _exists(self._initial_value) else self.initializer.inputs[1]

    @property
    def _is_resource(self) -> bool:
        return self.op.type == "VarHandleOp"

    @property
    def device(self) -> str:
        return self.op.device

    def get_shape(self) -> TensorShape:
        return self.shape

    def value(self) -> Tensor:
        """Gives a tensor that reads the variable."""
        if self._is_resource:
            return call("ReadVariableOp", resource=self._handle, dtype=self.dtype)
        return self._snapshot if _exists(self._snapshot) else self._handle

    def read_value(self) -> Tensor:
        if not self._is_resource:
            return identity(self._handle, "read")
        with self.graph.name_scope("Read"):
            value = self.value()
        return identity(value)

    def assign(
        self, value: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        return _change("Assign", self, value, name, read_value, use_locking=use_locking)

    def assign_add(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        return _change("AssignAdd", self, delta, name, read_value, use_locking=use_locking)

    def assign_sub(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        return _change("AssignSub", self, delta, name, read_value, use_locking=use_locking)

    def eval(self, session: Session | None = None) -> Any:
        return run_in(session, self, None)

    def load(self, value: Any, session: Session | None = None) -> None:
        """Gives the variable a value in a session, without adding a node."""
        run_in(session, self.initializer, {self.initializer.inputs[1]: value})

    def _as_graph_element(self) -> Tensor:
        return self._handle

    def __getstate__(self) -> dict[str, Any]:
        return {key: None if getattr(one, "_is_removed", False) else one for key, one in vars(self).items()}

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


ImportedVariable = Variable  # Released pickles use this name.


def _exists(part: _Part | None) -> TypeGuard[_Part]:
    """An edit may have removed a variable's read, its initializer or its initial value."""
    return part is not None and not part._is_removed


def assign(
    ref: Variable | Tensor,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    after: Tensor = _change(
        "Assign", ref, value, name, validate_shape=validate_shape, use_locking=use_locking
    )
    return after


def assign_add(
    ref: Variable | Tensor, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    after: Tensor = _change("AssignAdd", ref, value, _update_name(ref, name), use_locking=use_locking)
    return after


def assign_sub(
    ref: Variable | Tensor, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    after: Tensor = _change("AssignSub", ref, value, _update_name(ref, name), use_locking=use_locking)
    return after


def _update_name(ref: Variable | Tensor, name: str | None) -> str | None:
    """TensorFlow drops the name for a resource variable, so a later node can still have it."""
    return None if ref.op.type == "VarHandleOp" else name


def _change(
    op: str, ref: Variable | Tensor, value: Any, name: str | None, reads: bool = True, **attrs: object
) -> Any:
    """Adds a write. It gives a tensor of the value after it if `reads`, and else the operation."""
    handle = ref.handle if isinstance(ref, Variable) else ref
    if handle.op.type != "VarHandleOp":
        written = call(op, ref=handle, value=value, name=name, **attrs)
        return written if reads else written.op
    graph, dtype = handle.graph, handle.op.get_attr("dtype")
    with graph._transaction(), graph.as_default():
        value = convert_to_tensor(value, dtype)
        handle._held_shape.assert_is_compatible_with(value.shape)
        write = call(f"{op}VariableOp", resource=handle, value=value, name=name)
        with graph.control_dependencies([write] * reads):
            return call("ReadVariableOp", resource=handle, dtype=dtype) if reads else write


def is_variable_initialized(variable: Variable) -> Tensor:
    if variable._is_resource:
        return call("VarIsInitializedOp", resource=variable.handle)
    return call("IsVariableInitialized", ref=variable.handle)


def global_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    return group([variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Operation:
    return group(get_default_graph().get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


all_variables = global_variables
initialize_variables = variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_all_tables = tables_initializer
