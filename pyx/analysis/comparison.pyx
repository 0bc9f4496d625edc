"""Pairs the nodes of two graphs or functions by name, and finds where they differ. Neither need be valid."""

from libc.stdint cimport int32_t

from graphcore._core.analysis.defaults cimport default_of
from graphcore._core.base.buffers cimport borrowed_view, view_span
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, same, text_of
from graphcore._core.ops.attr_equality cimport same_value
from graphcore._core.ops.catalog cimport Catalog
from graphcore._core.wire.fields cimport FUNCTION_SIGNATURE, LIBRARY_FUNCTION, OP_NAME
from graphcore._core.wire.reader cimport BYTES, bytes_field, holds, next_field, read
from graphcore._core.wire.scan cimport CONTROL, Scan, ScannedNode, source_name


cdef class Comparison:
    """Holds the bytes that its sides were read from."""

    cdef Catalog catalog
    cdef list owners
    cdef frozenset ignored

    def __cinit__(self, ignored_attrs):
        self.catalog, self.owners, self.ignored = Catalog(), [], frozenset(ignored_attrs)

    def ignores(self, attr_name):
        return attr_name in self.ignored

    def read_graph(self, graph_def):
        self.owners.append(memoryview(graph_def))
        side = Side(self)
        side.scan.read_graph(view_span(self.owners[-1]))
        return side

    def compare(self, Side a not None, Side b not None):
        """The (name, op) of nodes that only `a` has, likewise for `b`, and (name, op, changes) of others.

        A change is (part, attr name, before, after). An attr's values are serialised AttrValues, which may
        be two spellings of one value, or None.
        """
        cdef Rows[char] is_paired
        if a.comparison is not self or b.comparison is not self:
            raise ValueError("the sides are of another comparison")
        is_paired.pad(b.scan.nodes.count, False)
        namesakes = b.namesakes()
        removed, changed = [], []
        for node in range(a.scan.nodes.count):
            poll_signals(node)
            other = b.scan.names.find(a.scan.names.name(node))
            if other != ABSENT and is_paired[other]:
                rest = namesakes.get(other)
                other = rest.pop() if rest else ABSENT
            if other == ABSENT:
                removed.append(a.label(node))
                continue
            is_paired[other] = True
            if not same(a.scan.nodes[node].bytes, b.scan.nodes[other].bytes):
                changes = self.changes(a, &a.scan.nodes[node], b, &b.scan.nodes[other])
                if changes:
                    changed.append((*b.label(other), changes))
        return removed, [b.label(node) for node in range(is_paired.count) if not is_paired[node]], changed

    cdef list changes(self, Side a, const ScannedNode* old, Side b, const ScannedNode* new):
        changes = []
        old_op, new_op = a.scan.ops.name(old.op), b.scan.ops.name(new.op)
        if not same(old_op, new_op):
            changes.append(("op", None, text_of(old_op), text_of(new_op)))
        if not same_inputs(a.scan, old, b.scan, new):
            for part, before, after in zip(("inputs", "control inputs"), a.inputs(old), b.inputs(new)):
                if before != after:
                    changes.append((part, None, before, after))
        old_device, new_device = a.scan.devices.name(old.device), b.scan.devices.name(new.device)
        if not same(old_device, new_device):
            changes.append(("device", None, text_of(old_device), text_of(new_device)))
        attrs = self.catalog.attrs
        for at in range(old.first_attr, old.first_attr + old.num_attrs):
            id = attrs.lists[at]
            key = attrs.rows[id].key
            other = attrs.find(new.first_attr, new.num_attrs, key)
            if other == ABSENT:
                other = default_of(self.catalog, new_op, key)
            self.note_attr(key, id, other, changes)
        for at in range(new.first_attr, new.first_attr + new.num_attrs):
            id = attrs.lists[at]
            key = attrs.rows[id].key
            if attrs.find(old.first_attr, old.num_attrs, key) == ABSENT:
                self.note_attr(key, default_of(self.catalog, old_op, key), id, changes)
        return changes

    cdef int note_attr(self, int32_t key, int32_t old, int32_t new, list changes) except -1:
        attrs = self.catalog.attrs
        if old == new or (old != ABSENT and new != ABSENT and same_value(&attrs.rows[old], &attrs.rows[new])):
            return 0
        name = text_of(attrs.keys.name(key))
        if name not in self.ignored:
            changes.append(("attr", name, self.value(old), self.value(new)))
        return 0

    cdef object value(self, int32_t attr):
        cdef Span found
        if attr == ABSENT:
            return None
        self.catalog.attrs.value_of(attr, &found)
        return borrowed_view(found, self)


cdef class Side:
    """The nodes of a graph or of a function."""

    cdef Comparison comparison
    cdef Scan scan

    def __cinit__(self, Comparison comparison not None):
        self.comparison, self.scan = comparison, Scan(comparison.catalog.attrs)

    @property
    def library(self):
        return borrowed_view(self.scan.library, self)

    @property
    def versions(self):
        return borrowed_view(self.scan.versions, self)

    def functions(self):
        """Each function's FunctionDef and nodes, by name."""
        found = {}
        r = read(self.scan.library)
        while next_field(&r):
            if holds(&r, LIBRARY_FUNCTION, BYTES):
                body = Side(self.comparison)
                body.scan.read_function(r.bytes)
                name = text_of(bytes_field(bytes_field(r.bytes, FUNCTION_SIGNATURE), OP_NAME))
                found[name] = borrowed_view(r.bytes, self), body
        return found

    cdef tuple label(self, int32_t node):
        return text_of(self.scan.names.name(node)), text_of(self.scan.ops.name(self.scan.nodes[node].op))

    cdef dict namesakes(self):
        """The later nodes of each name that repeats, last first, by the first such node."""
        found = {}
        for i in range(self.scan.repeats.count - 1, -1, -1):
            node = self.scan.repeats[i]
            found.setdefault(self.scan.names.find(self.scan.names.name(node)), []).append(node)
        return found

    cdef tuple inputs(self, const ScannedNode* node):
        data, controls = [], set()
        for i in range(node.first_input, node.first_input + node.num_inputs):
            input = &self.scan.inputs[i]
            name = text_of(source_name(input))
            if input.port == CONTROL:
                controls.add(name)
            else:
                data.append(f"{name}:{input.port}" if input.port else name)
        return data, sorted(controls)


cdef bint same_inputs(Scan a, const ScannedNode* old, Scan b, const ScannedNode* new) noexcept:
    if old.num_inputs != new.num_inputs:
        return False
    for i in range(old.num_inputs):
        x, y = &a.inputs[old.first_input + i], &b.inputs[new.first_input + i]
        if x.port != y.port or not same(source_name(x), source_name(y)):
            return False
    return True
