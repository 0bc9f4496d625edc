"""Pairs the nodes of two graphs or functions by name, and finds where they differ. Neither need be valid."""

from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span, same, text_of
from graphcore._core.ir.attrs cimport find_attr
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.module cimport Module, read_function
from graphcore._core.ir.rows cimport NAMED_OUTPUTS
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.ops.attr_equality cimport same_value
from graphcore._core.wire.fields cimport FUNCTION_SIGNATURE, LIBRARY_FUNCTION, OP_NAME
from graphcore._core.wire.reader cimport bytes_field, next_bytes, read
from graphcore._core.wire.scan cimport CONTROL

from graphcore._core.ir.module import unchecked_module


cdef class Comparison:
    cdef Module tables  # Both sides use these tables, so that equal attrs have equal ids.
    cdef frozenset ignored

    def __cinit__(self, ignored_attrs):
        self.tables, self.ignored = Module(), frozenset(ignored_attrs)

    def ignores(self, attr_name):
        return attr_name in self.ignored

    def read_graph(self, graph_def):
        cdef Module module = unchecked_module(graph_def, self.tables)
        return Side(module, module.graph)

    def compare(self, Side a not None, Side b not None):
        """Lists (name, op) of the nodes that only `a` has, then only `b`, and (name, op, changes) of others.

        A change is (part, attr name, before, after). An attr's values are serialised AttrValues, which may
        be two spellings of one value, or None.
        """
        old, new = a.graph, b.graph
        if old.catalog is not self.tables.catalog or new.catalog is not self.tables.catalog:
            raise ValueError("the sides are of another comparison")
        paired, namesakes = NodeSet(new), {}  # `namesakes` lists the later nodes of a name, last first.
        for i in reversed(range(new.namesakes.count)):
            namesakes.setdefault(new.find(new.names.name(new.namesakes[i])), []).append(new.namesakes[i])
        removed, changed = [], []
        for node in range(old.nodes.count):
            poll_signals(node)
            if not old.is_operation(node):
                continue
            other = new.find(old.names.name(node))
            if other != ABSENT and (paired.has(other) or not new.is_operation(other)):
                rest = namesakes.get(other)
                other = rest.pop() if rest else ABSENT
            if other == ABSENT:
                removed.append(label(old, node))
                continue
            paired.add(other)
            changes = None if same_node(old, node, new, other) else self.changes(old, node, new, other)
            if changes:
                changed.append((*label(new, other), changes))
        unpaired = [node for node in range(new.nodes.count) if not paired.has(node)]
        added = [label(new, node) for node in unpaired if new.is_operation(node)]
        return removed, added, changed

    cdef list changes(self, IrGraph a, int32_t node, IrGraph b, int32_t other):
        parts = zip(("op", "inputs", "control inputs", "device"), described(a, node), described(b, other))
        changes = [(part, None, before, after) for part, before, after in parts if before != after]
        attrs, old = a.attrs, a.nodes[node]
        for id in a.attr_ids(node):
            self.note_attr(attrs.rows[id].key, id, find_attr(b, other, attrs.rows[id].key), changes)
        for id in b.attr_ids(other):
            key = attrs.rows[id].key
            if attrs.find(old.first_attr, old.num_attrs, key) == ABSENT:
                self.note_attr(key, find_attr(a, node, key), id, changes)
        return changes

    cdef int note_attr(self, int32_t key, int32_t old, int32_t new, list changes) except -1:
        attrs = self.tables.catalog.attrs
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
        self.tables.catalog.attrs.value_of(attr, &found)
        return borrowed_view(found, self)


cdef class Side:
    """A side holds the nodes of a graph or of a function."""

    cdef Module module
    cdef IrGraph graph

    def __cinit__(self, Module module not None, IrGraph graph not None):
        self.module, self.graph = module, graph

    @property
    def library(self):
        return borrowed_view(self.module.unread_library, self)

    @property
    def versions(self):
        return borrowed_view(self.module.unread_versions, self)

    def functions(self):
        """Gives each function's FunctionDef and nodes, by name."""
        found = {}
        r = read(self.module.unread_library)
        while next_bytes(&r, LIBRARY_FUNCTION):
            body = read_function(self.module.catalog, self.module.journal, r.bytes)
            name = text_of(bytes_field(bytes_field(r.bytes, FUNCTION_SIGNATURE), OP_NAME))
            found[name] = borrowed_view(r.bytes, self), Side(self.module, body)
        return found


cdef tuple label(IrGraph graph, int32_t node):
    return graph.node_name(node), text_of(graph.op(node).name)


cdef tuple described(IrGraph graph, int32_t node):
    """Gives a node's op, data inputs, control inputs and device as text."""
    row, data = graph.nodes[node], []
    for edge in graph.data_inputs(node):
        ending = text_of((<Body>graph).port_name(edge)) if isinstance(graph, Body) else f":{edge.port}"
        data.append(graph.node_name(edge.node) + ending.removesuffix(":0"))
    controls = sorted({graph.node_name(graph.source(node, i)) for i in range(row.num_data, row.num_inputs)})
    return text_of(graph.op(node).name), data, controls, text_of(graph.catalog.devices.name(row.device))


cdef bint same_node(IrGraph a, int32_t old, IrGraph b, int32_t new) except -1:
    x, y = a.nodes[old], b.nodes[new]
    if a.op(old) != b.op(new) or x.device != y.device:
        return False
    if x.num_inputs != y.num_inputs or x.num_attrs != y.num_attrs:
        return False
    for i in range(x.num_inputs):
        first, second = a.input(old, i), b.input(new, i)
        if first.port != second.port or not same(a.names.name(first.node), b.names.name(second.node)):
            return False
        if a.nodes[first.node].flags & NAMED_OUTPUTS and first.port != CONTROL:
            if not same((<Body>a).port_name(first), (<Body>b).port_name(second)):
                return False
    for i in range(x.num_attrs):
        mine, theirs = a.attrs.lists[x.first_attr + i], a.attrs.lists[y.first_attr + i]
        if mine != theirs and not same(a.attrs.rows[mine].entry, a.attrs.rows[theirs].entry):
            return False
    return True
