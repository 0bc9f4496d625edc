"""The `with` blocks that decide a new node's name, device, colocation and control inputs."""

from __future__ import annotations

from _thread import _local

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.graph import GraphRows

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from contextlib import AbstractContextManager
    from typing import Any, TypeAlias

    from graphcore.devices import DeviceSpec

    DeviceFunction: TypeAlias = Callable[[Operation], str | DeviceSpec | None]

_FIRST_CHARACTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.")
_NAME_CHARACTERS = _FIRST_CHARACTERS | frozenset("_-/>\\")
_TRUE_ATTR = b"\x28\x01"  # AttrValue(b=True)


class Controls:
    """The control inputs that one `control_dependencies` block adds to new nodes."""

    def __init__(self, ops: Iterable[Operation]) -> None:
        self.ops = tuple(ops)
        self.waiting: set[int] = set()  # The ids of the block's new operations, whose readers wait too.


class Scopes(_local):
    """The settings of one thread's open blocks. Each tuple lists the outermost block first."""

    name = ""
    devices: tuple[DeviceSpec | DeviceFunction, ...] = ()
    controls: tuple[Controls, ...] = ()
    colocated: tuple[Operation, ...] = ()
    container = ""
    gradients: tuple[Mapping[str, str], ...] = ()


class Block:
    """Sets fields of `Scopes` for a `with` block. `enter` gives their values, and that of the `as`."""

    def __init__(self, scopes: Scopes, enter: Callable[[], tuple[Mapping[str, object], Any]]) -> None:
        self._scopes, self._enter = scopes, enter
        self._outer: list[dict[str, object]] = []

    def __enter__(self) -> Any:
        fields, result = self._enter()
        self._outer.append({field: getattr(self._scopes, field) for field in fields})
        vars(self._scopes).update(fields)
        return result

    def __exit__(self, *exception: object) -> None:
        vars(self._scopes).update(self._outer.pop())


class ScopedGraph(GraphRows):
    def __init__(self) -> None:
        self._scopes = Scopes()
        # Names are unique whatever their case, so these hold them in lower case.
        self._name_counts: dict[str, int] = {}
        self._taken_names: set[str] = set()
        self._nodes_named = 0

    def name_scope(self, name: str | None) -> AbstractContextManager[str, None]:
        """Puts new names under a unique scope. "a/" is taken as it is, and "" or None leaves all scopes."""

        def enter() -> tuple[dict[str, str], str]:
            text = name.decode() if isinstance(name, bytes) else name
            if not text:
                return {"name": ""}, ""
            if not _NAME_CHARACTERS.issuperset(text) or not (
                self._scopes.name or text[0] in _FIRST_CHARACTERS
            ):
                raise ValueError(f"{text!r} is not a valid name for a scope.")
            scope = text[:-1] if text.endswith("/") else self.unique_name(text)
            return {"name": scope}, scope + "/"

        return Block(self._scopes, enter)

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
                self._count_name(key, suffix + 1)
                if count:
                    self._count_name(f"{key}_{suffix}", 1)
        return f"{name}_{suffix}" if count else name

    def _count_name(self, key: str, count: int) -> None:
        counts, before = self._name_counts, self._name_counts.get(key)
        self._undo.append(lambda: counts.pop(key, None) if before is None else counts.update({key: before}))
        counts[key] = count

    def _take_node_names(self) -> None:
        start = self._nodes_named
        if start == self._num_rows:
            return
        new = set(map(str.lower, self._node_names(start))) - self._taken_names

        def undo() -> None:
            self._taken_names -= new
            self._nodes_named = start

        self._undo.append(undo)
        self._taken_names |= new
        self._nodes_named = self._num_rows

    def device(
        self, device_name_or_function: str | DeviceSpec | DeviceFunction | None
    ) -> AbstractContextManager[None, None]:
        """Fills in the device of new nodes; inner blocks win. None sets the outer blocks aside."""

        def enter() -> tuple[dict[str, object], None]:
            from graphcore.devices import DeviceSpec

            device = device_name_or_function
            if device is None:
                return {"devices": ()}, None
            if isinstance(device, str):
                device = DeviceSpec.from_string(device)
            elif not callable(device) and not isinstance(device, DeviceSpec):
                raise TypeError(f"A device is a name, a DeviceSpec or a function, not {device!r}.")
            return {"devices": (*self._scopes.devices, device)}, None

        return Block(self._scopes, enter)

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

    def control_dependencies(
        self, control_inputs: Iterable[Operation | Tensor | str] | None
    ) -> AbstractContextManager[None, None]:
        """Makes new nodes wait for these. None sets the outer blocks aside."""
        if control_inputs is None:
            return Block(self._scopes, lambda: ({"controls": ()}, None))
        ops = dict.fromkeys(map(self._operation_of, control_inputs))

        def enter() -> tuple[dict[str, object], None]:
            outer = {op for block in self._scopes.controls for op in block.ops}
            block = Controls(op for op in ops if op not in outer)
            for op in block.ops:
                op._annotate("_has_manual_control_dependencies", _TRUE_ATTR)  # as TensorFlow marks them
            return {"controls": (*self._scopes.controls, block)}, None

        return Block(self._scopes, enter)

    def colocate_with(
        self, op: Operation | Tensor | None, ignore_existing: bool = False
    ) -> AbstractContextManager[None, None]:
        """Keeps new nodes on the device of `op`, setting outer `device` blocks aside."""

        def enter() -> tuple[dict[str, object], None]:
            if op is None and not ignore_existing:
                raise ValueError("To end colocation, give ignore_existing=True along with None.")
            outer = () if ignore_existing else self._scopes.colocated
            return {
                "devices": (),
                "colocated": outer if op is None else (*outer, self._operation_of(op)),
            }, None

        return Block(self._scopes, enter)

    def container(self, container_name: str) -> AbstractContextManager[str, None]:
        """Fills in the `container` attr of new stateful nodes, such as variables and queues."""
        return Block(self._scopes, lambda: ({"container": container_name}, container_name))

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[None, None]:
        """Marks new nodes of these ops, so that TensorFlow takes the gradient of another op for them."""
        if not isinstance(op_type_map, dict) or not all(
            isinstance(name, str) for pair in op_type_map.items() for name in pair
        ):
            raise TypeError(f"Expected a dict from op names to op names, not {op_type_map!r}.")
        return Block(self._scopes, lambda: ({"gradients": (*self._scopes.gradients, op_type_map)}, None))

    def switch_to_thread_local(self) -> None:
        """Has no effect: each thread always has its own blocks."""

    def _operation_of(self, element: object) -> Operation:
        found = self.as_graph_element(element)
        return found.op if isinstance(found, Tensor) else found

    def as_graph_element(
        self, obj: object, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Operation | Tensor:
        """The tensor or operation of this graph that `obj` is, or names."""
        if not (allow_tensor or allow_operation):
            raise ValueError("At least one of allow_tensor and allow_operation must be true.")
        if hasattr(obj, "_as_graph_element") and (element := obj._as_graph_element()) is not None:
            obj = element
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
