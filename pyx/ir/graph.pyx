"""The row store."""

cimport cython

from graphcore._core.base.faults cimport fail
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport literal, text_of
from graphcore._core.wire.scan cimport CONTROL, parse_input, source_name

from graphcore._core.ops.registry import GRAPH_DEF_VERSION


@cython.final
cdef class IrGraph:
    def __cinit__(self, Catalog catalog not None):
        self.catalog = catalog
        self.names = NameMap()
        self.devices = NameMap()
        self.devices.intern(literal(""))
        self.versions = Versions(GRAPH_DEF_VERSION, 0)
        self.bad_consumers = frozenset()

    cdef int check_size(self, int64_t tensors) except -1 nogil:
        limit = FREE_TENSORS + TENSORS_PER_NODE * <int64_t>self.nodes.count
        if self.outputs.count + tensors > limit:
            fail("the graph would have {} tensors; the limit is {}", self.outputs.count + tensors, limit)
        return 0

    cdef int add_control_edge(self, int32_t first, int32_t source) except -1 nogil:
        if source >= self.last_control_edges.count:
            self.last_control_edges.pad(source + 1, ABSENT)
        edge = self.last_control_edges[source]
        if not (first <= edge < self.edges.count and self.edges[edge].source == source):
            self.last_control_edges[source] = self.edges.push(Edge(source, False))
        return 0

    cdef int32_t find_attr(self, int32_t node, int32_t key) noexcept nogil:
        row = &self.nodes[node]
        given = self.catalog.attrs.find(row.first_attr, row.num_attrs, key)
        if given == ABSENT:
            for i in range(row.signature.op.num_attrs):
                if row.signature.op.attrs[i].key == key:
                    return row.signature.attrs[i]
        return given

    cdef int32_t find_tensor(self, Span name) noexcept nogil:
        parsed = parse_input(name)
        node = self.names.find(source_name(&parsed))
        if node == ABSENT or parsed.port == CONTROL or parsed.port >= self.nodes[node].signature.num_outputs:
            return ABSENT
        return self.nodes[node].first_output + parsed.port

    cdef Node* change(self, int32_t node) except NULL nogil:
        """A row to edit, within a transaction. Runs of edges and attrs are replaced, never edited."""
        self.changes.push(NodeChange(node, self.nodes[node]))
        return &self.nodes[node]

    cdef int add_control_input(self, int32_t node, int32_t source) except -1 nogil:
        for i in range(self.nodes[node].num_controls):
            if self.control_input(node, i) == source:
                return 0
        row = self.change(node)
        first, past = row.first_edge, row.first_edge + row.signature.num_inputs + row.num_controls
        self.edges.reserve(past - first + 1)
        if past != self.edges.count:
            row.first_edge = self.edges.count
            for edge in range(first, past):
                self.edges.push(self.edges[edge])
        self.edges.push(Edge(source, False))
        row.num_controls += 1
        return 0

    cdef str node_name(self, int32_t node):
        return text_of(self.names.name(node))

    cdef str tensor_name(self, int32_t tensor):
        return f"{self.node_name(self.outputs[tensor].node)}:{self.port(tensor)}"

    cdef mark(self):
        return (
            self.nodes.count, self.edges.count, self.outputs.count, self.extras.count,
            self.devices.keys.count, self.changes.count, self.versions, self.bad_consumers,
            self.debug_info.size,
        )

    cdef rewind(self, mark):
        nodes, self.edges.count, self.outputs.count, self.extras.count = mark[:4]
        devices, changes, self.versions, self.bad_consumers, self.debug_info.size = mark[4:]
        while self.changes.count > changes:
            self.changes.count -= 1
            self.nodes[self.changes[self.changes.count].index] = self.changes[self.changes.count].before
        self.nodes.count = nodes
        self.names.truncate(nodes)
        self.devices.truncate(devices)
