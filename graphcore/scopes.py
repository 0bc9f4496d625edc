"""The `with` blocks that decide a new node's name, device and control inputs."""

from __future__ import annotations

from _thread import _local

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.graph import GraphRows

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, TypeAlias

    from graphcore.devices import DeviceSpec

    DeviceFunction: TypeAlias = Callable[[Operation], str | DeviceSpec | None]

_FIRST_CHARACTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.")
_NAME_CHARACTERS = _FIRST_CHARACTERS | frozenset("_-/>\\")


class Scopes(_local):
    """What one thread's open blocks ask for. Each tuple has the outermost first."""

    name = ""
    devices: tuple[DeviceSpec | DeviceFunction, ...] = ()
    controls: tuple[tuple[Operation, ...], ...] = ()


class Block:
    """Sets one field of `Scopes` for a `with` block. `enter` gives its value, and that of the `as`."""

    def __init__(self, scopes: Scopes, field: str, enter: Callable[[], tuple[object, Any]]) -> None:
        self._scopes, self._field, self._enter = scopes, field, enter
        self._outer: list[object] = []

    def __enter__(self) -> Any:
        value, result = self._enter()
        self._outer.append(getattr(self._scopes, self._field))
        setattr(self._scopes, self._field, value)
        return result

    def __exit__(self, *exception: object) -> None:
        setattr(self._scopes, self._field, self._outer.pop())


class ScopedGraph(GraphRows):
    def __init__(self) -> None:
        self._scopes = Scopes()
        # Names are unique whatever their case, so these hold them in lower case.
        self._name_counts: dict[str, int] = {}
        self._taken_names: set[str] = set()
        self._nodes_named = 0

    def name_scope(self, name: str | None) -> Block:
        """Puts new names under a unique scope. "a/" is taken as it is, and "" or None leaves all scopes."""

        def enter() -> tuple[str, str]:
            text = name.decode() if isinstance(name, bytes) else name
            if not text:
                return "", ""
            if not _NAME_CHARACTERS.issuperset(text) or not (
                self._scopes.name or text[0] in _FIRST_CHARACTERS
            ):
                raise ValueError(f"{text!r} is not a valid name for a scope.")
            scope = text[:-1] if text.endswith("/") else self.unique_name(text)
            return scope, scope + "/"

        return Block(self._scopes, "name", enter)

    def get_name_scope(self) -> str:
        return self._scopes.name

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """The name within the current scope, with a suffix such as "_1" if it is taken."""
        if self._scopes.name:
            name = f"{self._scopes.name}/{name}"
        key = name.lower()
        with self._transaction():
            self._take_node_names()
            count = self._name_counts.get(key, int(key in self._taken_names))
            suffix = count
            while count and (
                f"{key}_{suffix}" in self._name_counts or f"{key}_{suffix}" in self._taken_names
            ):
                suffix += 1
            if mark_as_used:
                self._count_name(key, count + 1)
                if count:
                    self._count_name(f"{key}_{suffix}", 1)
        return f"{name}_{suffix}" if count else name

    def _count_name(self, key: str, count: int) -> None:
        counts, before = self._name_counts, self._name_counts.get(key)
        self._undo.append(lambda: counts.pop(key, None) if before is None else counts.update({key: before}))
        counts[key] = count

    def _take_node_names(self) -> None:
        start = self._nodes_named
        if start == self._num_nodes:
            return
        new = set(map(str.lower, self._node_names(start))) - self._taken_names

        def undo() -> None:
            self._taken_names -= new
            self._nodes_named = start

        self._undo.append(undo)
        self._taken_names |= new
        self._nodes_named = self._num_nodes

    def device(self, device_name_or_function: str | DeviceSpec | DeviceFunction | None) -> Block:
        """Fills in the device of new nodes; inner blocks win. None sets the outer blocks aside."""

        def enter() -> tuple[object, None]:
            from graphcore.devices import DeviceSpec

            device = device_name_or_function
            if device is None:
                return (), None
            if isinstance(device, str):
                device = DeviceSpec.from_string(device)
            elif not callable(device) and not isinstance(device, DeviceSpec):
                raise TypeError(f"A device is a name, a DeviceSpec or a function, not {device!r}.")
            return (*self._scopes.devices, device), None

        return Block(self._scopes, "devices", enter)

    def _placed(self, device: str, op: Operation | None = None) -> str:
        """The device within the open blocks. Without `op`, there must be no function among them."""
        if not device and not self._scopes.devices:
            return ""
        from graphcore.devices import DeviceSpec, canonical_name

        device = canonical_name(device)
        for outer in reversed(self._scopes.devices):
            if isinstance(outer, DeviceSpec):
                device = outer.make_merged_spec(DeviceSpec.from_string(device)).to_string()
            elif op is not None:
                op._set_device(device)
                self._in_callback = True
                try:
                    chosen = outer(op)
                finally:
                    self._in_callback = False
                device = chosen if isinstance(chosen, str) else canonical_name(chosen)
        return device

    def control_dependencies(self, control_inputs: Iterable[Operation | Tensor | str] | None) -> Block:
        """Makes new nodes wait for these. None sets the outer blocks aside."""
        if control_inputs is None:
            return Block(self._scopes, "controls", lambda: ((), None))
        elements = map(self.as_graph_element, control_inputs)
        ops = tuple(dict.fromkeys(found.op if isinstance(found, Tensor) else found for found in elements))
        return Block(self._scopes, "controls", lambda: ((*self._scopes.controls, ops), None))

    def as_graph_element(
        self, obj: object, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Operation | Tensor:
        """The tensor or operation of this graph that `obj` is, or names."""
        if not (allow_tensor or allow_operation):
            raise ValueError("At least one of allow_tensor and allow_operation must be true.")
        if hasattr(obj, "_as_graph_element"):
            obj = obj._as_graph_element() or obj
        if isinstance(obj, bytes):
            obj = obj.decode()
        if isinstance(obj, str):
            if ":" in obj and allow_tensor:
                return self._tensor_named(obj)
            if ":" in obj:
                raise ValueError(f"{obj!r} is the name of a tensor, but an operation is needed.")
            if not allow_operation:
                raise ValueError(f"{obj!r} is no name of a tensor, which has a port, as in {obj + ':0'!r}.")
            return self._operation_named(obj)
        if (isinstance(obj, Tensor) and allow_tensor) or (isinstance(obj, Operation) and allow_operation):
            if obj.graph is not self:
                raise ValueError(f"{obj!r} belongs to another graph.")
            return obj
        wanted = " or ".join(["a tensor"] * allow_tensor + ["an operation"] * allow_operation)
        raise TypeError(f"Expected {wanted}, or its name, not {type(obj).__name__}.")

    def _operation_named(self, name: str) -> Operation:
        op = self._find_operation(name)
        if op is None:
            raise KeyError(f"The graph has no operation named {name!r}.")
        return op

    def _tensor_named(self, name: str) -> Tensor:
        tensor = self._find_tensor(name)
        if tensor is not None:
            return tensor
        op_name, _, port = name.partition(":")
        if not port.isdecimal():
            raise ValueError(f"{name!r} is no name of a tensor: a port must follow the colon, as in 'x:0'.")
        count = len(self._operation_named(op_name).outputs)
        raise KeyError(f"The graph has no tensor named {name!r}: {op_name!r} has {count} outputs.")
