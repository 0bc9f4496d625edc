"""The `with` blocks that decide a new node's name, device, colocation and control inputs."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_span
from graphcore._core.views.elements cimport Tensor

from _thread import _local

TRUE_ATTR = b"\x28\x01"  # AttrValue(b=True)
cdef object devices = None


cdef object device_module():
    """Most programs name no device, so it is imported on first need."""
    global devices
    if devices is None:
        from graphcore import devices as imported

        devices = imported
    return devices


@cython.final
cdef class Controls:
    def __cinit__(self, ops):
        self.ops, self.waiting = tuple(ops), set()


@cython.final
cdef class Scopes:
    def __cinit__(self):
        self.name = self.container = ""
        self.devices = self.controls = self.colocated = self.gradients = ()


@cython.final
cdef class Block:
    """Sets fields of `Scopes` for a `with` block. `enter` takes the scopes, and gives the new values."""

    cdef ScopedGraph graph
    cdef object enter, result
    cdef list outer

    def __cinit__(self, ScopedGraph graph not None, enter, result=None):
        self.graph, self.enter, self.result, self.outer = graph, enter, result, []

    def __enter__(self):
        scopes = self.graph.scopes()
        cdef dict fields = self.enter(scopes)
        self.outer.append([(field, getattr(scopes, field)) for field in fields])
        for field, value in fields.items():
            setattr(scopes, field, value)
        return self.result

    def __exit__(self, error_type, error, traceback):
        for field, value in self.outer.pop():
            setattr(self.graph.scopes(), field, value)


@cython.final
cdef class NameScope:
    def __cinit__(self, ScopedGraph graph not None, name):
        self.graph, self.name, self.outer_names = graph, name, []

    cdef str enter(self):
        scopes, scope = self.graph.scopes(), ""
        text = self.name.decode() if isinstance(self.name, bytes) else self.name
        if text:
            if not is_scope_name(str.__str__(text), bool(scopes.name)):
                raise ValueError(f"{text!r} is not a valid name for a scope.")
            scope = text[:-1] if text.endswith("/") else self.graph.unique_name(text)
        self.outer_names.append(scopes.name)
        scopes.name = str.__str__(scope)
        return scope + "/" if text else ""

    cdef int leave(self) except -1:
        self.graph.scopes().name = self.outer_names.pop()
        return 0

    def __enter__(self):
        return self.enter()

    def __exit__(self, error_type, error, traceback):
        self.leave()


cdef bint is_scope_name(str name, bint is_nested) except -1:
    cdef Py_UCS4 character
    for character in name:
        may_start = (character < 128 and character.isalnum()) or character == "."
        if not (may_start or (is_nested and character in "_-/>\\")):
            return False
        is_nested = True
    return True


@cython.final
@cython.no_gc  # A long block keeps many of these, and none is part of a cycle.
cdef class FormerCount:  # Calling it gives a name the count that it had.
    cdef dict counts
    cdef object key, count

    def __call__(self):
        if self.count is None:
            self.counts.pop(self.key, None)
        else:
            self.counts[self.key] = self.count


cdef int count_name(ScopedGraph graph, key, count) except -1:
    if graph.module.journal.depth:
        former = <FormerCount>FormerCount.__new__(FormerCount)
        former.counts, former.key, former.count = graph._name_counts, key, graph._name_counts.get(key)
        graph.module.journal.on_rollback(former)
    graph._name_counts[key] = count
    return 0


cdef object name_forgetter(ScopedGraph graph, int32_t nodes_named):
    """Gives a call that drops the names which were read off the nodes after an edit that is being undone."""
    def undo():
        graph.nodes_named = min(graph.nodes_named, nodes_named)
    return undo


cdef class ScopedGraph(GraphRows):
    def __cinit__(self):
        self.threads, self._name_counts, self.taken_names = _local(), {}, {}

    cdef Scopes scopes(self):
        scopes = getattr(self.threads, "scopes", None)
        if scopes is None:
            scopes = self.threads.scopes = Scopes()
        return scopes

    @property
    def _scopes(self):
        return self.scopes()

    cdef rewind(self, mark):
        GraphRows.rewind(self, mark)
        self.nodes_named = min(self.nodes_named, self.ir.nodes.count)
        while self.taken_names and next(reversed(self.taken_names.values())) >= self.nodes_named:
            self.taken_names.popitem()

    cpdef _require_open(self):
        if self._finalized:
            raise RuntimeError("The graph is finalized, so it cannot be changed.")

    def name_scope(self, name):
        """Puts new names under a unique scope. "a/" is taken as it is, and "" or None leaves all scopes."""
        return NameScope(self, name)

    def get_name_scope(self):
        """Returns the scope that this thread puts new names under, or ""."""
        return self.scopes().name

    cpdef unique_name(self, name, bint mark_as_used=True):
        """The name within the current scope, with a suffix such as "_1" if it is taken."""
        cdef Py_ssize_t suffix
        scope = self.scopes().name
        if scope:
            name = f"{scope}/{name}"
        key = numbered = name.lower()
        self.wait()  # Nothing below lets another thread in.
        while self.nodes_named < self.ir.nodes.count:
            if not self.ir.is_removed(self.nodes_named):
                self.taken_names.setdefault(self.ir.node_name(self.nodes_named).lower(), self.nodes_named)
            self.nodes_named += 1
        count = self._name_counts.get(key)
        if count is not None and count < 0:
            count = -count
            if self.ir.find(text_span(name)) == ABSENT:
                if mark_as_used:
                    count_name(self, key, count)
                return name
        suffix = (key in self.taken_names) if count is None else count
        while suffix:
            ending = f"_{suffix}"
            numbered = key + ending
            if numbered not in self._name_counts and numbered not in self.taken_names:
                break
            suffix += 1
        if mark_as_used:
            count_name(self, key, suffix + 1)
            if suffix:
                count_name(self, numbered, 1)
        return name + ending if suffix else name

    cdef int note_name(self, str name, bint is_taken) except -1:
        if self.nodes_named < self.ir.nodes.count:
            self.module.journal.on_rollback(name_forgetter(self, self.nodes_named))
        key = name.lower()
        count = abs(self._name_counts.get(key, 1))
        return count_name(self, key, count if is_taken else -count)

    def device(self, device_name_or_function):
        """Fills in the device of new nodes; inner blocks win. None sets the outer blocks aside."""

        def enter(Scopes scopes):
            device, spec = device_name_or_function, device_module().DeviceSpec
            if isinstance(device, str):
                device = spec.from_string(device)
            elif device is not None and not callable(device) and not isinstance(device, spec):
                raise TypeError(f"A device is a name, a DeviceSpec or a function, not {device!r}.")
            return {"devices": () if device is None else (*scopes.devices, device)}

        return Block(self, enter)

    cpdef str _placed(self, str device, Operation op=None):
        """The device within the open blocks. Without `op`, there must be no function among them."""
        blocks = self.scopes().devices
        if not device and not blocks:
            return ""
        spec, canonical_name = device_module().DeviceSpec, device_module().canonical_name
        device = device and canonical_name(device)
        for outer in reversed(blocks):
            if isinstance(outer, spec):
                device = (outer.make_merged_spec(spec.from_string(device)) if device else outer).to_string()
            elif op is not None:
                op._set_device(device)
                self.lock.in_callback = True
                try:
                    chosen = outer(op)
                finally:
                    self.lock.in_callback = False
                device = str.__str__(chosen) if isinstance(chosen, str) else canonical_name(chosen)
        return device

    def control_dependencies(self, control_inputs):
        """Makes new nodes wait for these. None sets the outer blocks aside."""
        if control_inputs is None:
            return Block(self, lambda scopes: {"controls": ()})
        ops = {self._operation_of(element): None for element in control_inputs}

        def enter(Scopes scopes):
            outer = {op for block in scopes.controls for op in (<Controls>block).ops}
            added = Controls([op for op in ops if op not in outer])
            for op in added.ops:
                op._annotate("_has_manual_control_dependencies", TRUE_ATTR)  # TensorFlow marks them so.
            return {"controls": (*scopes.controls, added)}

        return Block(self, enter)

    def colocate_with(self, op, ignore_existing=False):
        """Keeps new nodes on the device of `op`, setting outer `device` blocks aside."""

        def enter(Scopes scopes):
            if op is None and not ignore_existing:
                raise ValueError("To end colocation, give ignore_existing=True along with None.")
            outer = () if ignore_existing else scopes.colocated
            return {"devices": (), "colocated": outer if op is None else (*outer, self._operation_of(op))}

        return Block(self, enter)

    def container(self, container_name):
        """Fills in the `container` attr of new stateful nodes, such as variables and queues."""
        return Block(self, lambda scopes: {"container": container_name}, container_name)

    def gradient_override_map(self, op_type_map):
        """Marks new nodes of these ops, so that TensorFlow takes the gradient of another op for them."""
        if not isinstance(op_type_map, dict) or not all(
            [isinstance(name, str) for pair in op_type_map.items() for name in pair]
        ):
            raise TypeError(f"Expected a dict from op names to op names, not {op_type_map!r}.")
        return Block(self, lambda scopes: {"gradients": (*scopes.gradients, op_type_map)})

    def switch_to_thread_local(self):
        """Has no effect: each thread always has its own blocks."""

    cpdef Operation _operation_of(self, element):
        found = self.as_graph_element(element)
        return found.op if isinstance(found, Tensor) else found

    cpdef as_graph_element(self, obj, bint allow_tensor=True, bint allow_operation=True):
        """The tensor or operation of this graph that `obj` is, or names."""
        if not (allow_tensor or allow_operation):
            raise ValueError("At least one of allow_tensor and allow_operation must be true.")
        if not isinstance(obj, (str, Tensor, Operation)) and hasattr(obj, "_as_graph_element"):
            element = obj._as_graph_element()
            obj = obj if element is None else element
        if isinstance(obj, bytes):
            obj = obj.decode()
        if isinstance(obj, str):
            if ":" in obj and allow_tensor:
                return tensor_named(self, obj)
            if ":" in obj:
                raise ValueError(f"{obj!r} is the name of a tensor, but an operation is needed.")
            if not allow_operation:
                raise ValueError(f"{obj!r} is no name of a tensor, which has a port, as in {obj + ':0'!r}.")
            return operation_named(self, obj)
        if (isinstance(obj, Tensor) and allow_tensor) or (isinstance(obj, Operation) and allow_operation):
            if obj.graph is not self:
                raise ValueError(f"{obj!r} belongs to another graph.")
            return obj
        wanted = " or ".join(["a tensor"] * allow_tensor + ["an operation"] * allow_operation)
        raise TypeError(f"Expected {wanted}, or its name, not {type(obj).__name__}.")

    def get_operation_by_name(self, name):
        """Returns the node "a". KeyError if the graph has none of that name."""
        return self.as_graph_element(require_text(name), False, True)

    def get_tensor_by_name(self, name):
        """Returns the tensor "a:0". KeyError if the graph has none of that name."""
        return self.as_graph_element(require_text(name), True, False)


cdef object require_text(name):
    if not isinstance(name, str):
        raise TypeError(f"A name is a str, not {type(name).__name__}.")
    return name


cdef Operation operation_named(ScopedGraph graph, name):
    graph.wait()
    node = graph.ir.find(text_span(<str>name))
    if node < 0:
        raise KeyError(f"The graph has no operation named {name!r}.")
    return graph.operation(node)


cdef Tensor tensor_named(ScopedGraph graph, name):
    graph.wait()
    tensor = graph.tensor(graph.ir.find_tensor(text_span(<str>name)))
    if tensor is not None:
        return tensor
    op_name, _, port = name.partition(":")
    if not port.isdecimal():
        raise ValueError(f"{name!r} is no name of a tensor: a port must follow the colon, as in 'x:0'.")
    count = len(operation_named(graph, op_name).outputs)
    raise KeyError(f"The graph has no tensor named {name!r}: {op_name!r} has {count} outputs.")


def within_scope(list items not None, scope):
    """Gives the items whose names start with a match of `scope`, which is a regular expression."""
    matches, found = None, []
    if not isinstance(scope, str) or not frozenset(scope).isdisjoint(r"\.^$*+?{}[]|()"):
        import re

        matches = re.compile(scope).match
    for item in items:
        name = getattr(item, "name", None)
        if name is not None and (str.startswith(name, scope) if matches is None else matches(name)):
            found.append(item)
    return found
