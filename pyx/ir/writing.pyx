"""Serialises a graph."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport literal, span
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ir.graph cimport Node
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.wire.attrs cimport HINTS_KEY, LIST_FIELD, SHAPE_KIND
from graphcore._core.wire.fields cimport (
    ENTRY_KEY, ENTRY_VALUE, GRAPH_DEBUG_INFO, GRAPH_LIBRARY, GRAPH_NODE, GRAPH_VERSIONS, NODE_ATTR,
    NODE_DEVICE, NODE_INPUT, NODE_NAME, NODE_OP, VERSION_BAD_CONSUMERS, VERSION_MIN_CONSUMER,
    VERSION_PRODUCER,
)
from graphcore._core.wire.reader cimport BYTES, next_field, read
from graphcore._core.wire.writer cimport varint_size


cdef enum:
    LARGEST_COPIED_ATTR = 1 << 14


@cython.final
cdef class Exporter:
    def __cinit__(self, Workspace graph not None):
        self.graph, self.ir = graph, graph.ir
        self.out, self.node = Writer(), Writer()
        self.mark_key = self.ir.catalog.attrs.keys.find(literal(MARK))

    cdef int write_graph(self) except -1 nogil:
        for node in range(self.ir.nodes.count):
            poll_signals(node)
            self.write_node(node, True)
        start = self.out.begin(GRAPH_LIBRARY)
        self.ir.catalog.library.write(self.out)
        if self.out.size == start:
            self.out.size -= 2
        else:
            self.out.end(start)
        start = self.out.begin(GRAPH_VERSIONS)
        if self.ir.versions.producer:
            self.out.number_field(VERSION_PRODUCER, self.ir.versions.producer)
        if self.ir.versions.min_consumer:
            self.out.number_field(VERSION_MIN_CONSUMER, self.ir.versions.min_consumer)
        with gil:
            write_bad_consumers(self)
        self.out.end(start)
        if self.ir.debug_info.size and not self.with_defaults:
            self.out.bytes_field(GRAPH_DEBUG_INFO, self.ir.debug_info)
        return 0

    cdef int write_node(self, int32_t node, bint as_field) except -1 nogil:
        row = &self.ir.nodes[node]
        self.node.size = self.large_attrs.count = 0
        self.node.bytes_field(NODE_NAME, self.ir.names.name(node))
        self.node.bytes_field(NODE_OP, row.signature.op.name)
        write_inputs(self, row)
        if row.device:
            self.node.bytes_field(NODE_DEVICE, self.ir.devices.name(row.device))
        write_attrs(self, row)
        if node < self.marks.count and self.marks[node].size:
            entry = self.node.begin(NODE_ATTR)
            self.node.bytes_field(ENTRY_KEY, literal(MARK))
            self.node.bytes_field(ENTRY_VALUE, self.marks[node])
            self.node.end(entry)
        if row.extras != ABSENT:
            write_extras(self.node, self.ir.extras[row.extras])
        size = self.node.size
        for i in range(self.large_attrs.count):
            size += 1 + varint_size(self.large_attrs[i].size) + self.large_attrs[i].size
        if as_field:
            self.out.field_head(GRAPH_NODE, size)
        self.out.raw(self.node.written())
        for i in range(self.large_attrs.count):
            self.out.field_head(NODE_ATTR, self.large_attrs[i].size)
            self.splices.push(Splice(self.out.size, self.large_attrs[i]))
        return 0

    cdef bytes joined(self):
        cdef int64_t size = 0, count = 2 * <int64_t>self.splices.count + 1
        for i in range(count):
            size += piece(self, i).size
        result = PyBytes_FromStringAndSize(NULL, size)
        cdef char* at = PyBytes_AS_STRING(result)
        with nogil:
            for i in range(count):
                if piece(self, i).size:
                    memcpy(at, piece(self, i).data, piece(self, i).size)
                    at += piece(self, i).size
        return result

    cdef list pieces(self):
        return [borrowed_view(piece(self, i), self) for i in range(2 * <int64_t>self.splices.count + 1)]


cdef int write_bad_consumers(Exporter e) except -1:
    for version in sorted(e.ir.bad_consumers):
        e.out.number_field(VERSION_BAD_CONSUMERS, version)
    return 0


cdef Span piece(Exporter e, int64_t index) noexcept nogil:
    """What was written and the splices, by turns."""
    if index % 2:
        return e.splices[index // 2].bytes
    start = e.splices[index // 2 - 1].at if index else 0
    end = e.splices[index // 2].at if index // 2 < e.splices.count else e.out.size
    return span(e.out.data + start, end - start)


cdef int write_inputs(Exporter e, const Node* row) except -1 nogil:
    for i in range(row.signature.num_inputs):
        edge = e.ir.edges[row.first_edge + i]
        if edge.source == ABSENT:
            continue
        start = e.node.begin(NODE_INPUT)
        e.node.raw(e.ir.names.name(e.ir.outputs[edge.source].node))
        if e.ir.port(edge.source) or (edge.spells_port and e.spells_ports):
            e.node.raw(literal(":"))
            e.node.decimal(e.ir.port(edge.source))
        e.node.end(start)
    return write_control_inputs(e, row) if row.num_controls else 0


cdef int compare_names(const void* first, const void* second) noexcept nogil:
    a, b = (<const Span*>first)[0], (<const Span*>second)[0]
    order = memcmp(a.data, b.data, min(a.size, b.size))
    return order if order else (a.size > b.size) - (a.size < b.size)


cdef int write_control_inputs(Exporter e, const Node* row) except -1 nogil:
    cdef Rows[Span] names
    first = row.first_edge + row.signature.num_inputs
    for at in range(first, first + row.num_controls):
        if e.ir.edges[at].source != ABSENT:
            names.push(e.ir.names.name(e.ir.edges[at].source))
    # TensorFlow shows them sorted in a GraphDef, but as they came in a single node.
    if names.count > 1 and e.with_defaults and not e.spells_ports:
        qsort(names.items, names.count, sizeof(Span), compare_names)
    for i in range(names.count):
        start = e.node.begin(NODE_INPUT)
        e.node.raw(literal("^"))
        e.node.raw(names[i])
        e.node.end(start)
    return 0


cdef inline int write_attr(Exporter e, int32_t id) except -1 nogil:
    entry = e.ir.catalog.attrs.rows[id].entry
    if entry.size > LARGEST_COPIED_ATTR:
        return e.large_attrs.push(entry)
    return e.node.bytes_field(NODE_ATTR, entry)


cdef bint records_shapes(Exporter e, const Node* row) noexcept nogil:
    for tensor in range(row.first_output, row.first_output + row.signature.num_outputs):
        if e.recorded != NO_SHAPES and e.ir.outputs[tensor].hint != Shape.ERROR:
            return True
    if row.signature.op.origin == OPAQUE or e.recorded != ALL_SHAPES:
        return False
    return row.signature.num_outputs > 0


cdef int write_attrs(Exporter e, const Node* row) except -1 nogil:
    records = records_shapes(e, row)
    for at in range(row.first_attr, row.first_attr + row.num_attrs):
        id = e.ir.catalog.attrs.lists[at]
        key = e.ir.catalog.attrs.rows[id].key
        if not (records and key == HINTS_KEY) and not (e.hides_marks and key == e.mark_key):
            write_attr(e, id)
    op = row.signature.op
    for i in range(op.num_attrs if e.with_defaults else 0):
        if e.ir.catalog.attrs.find(row.first_attr, row.num_attrs, op.attrs[i].key) == ABSENT:
            write_attr(e, row.signature.attrs[i])
    return write_shapes(e, row) if records else 0


cdef int write_shapes(Exporter e, const Node* row) except -1 nogil:
    entry = e.node.begin(NODE_ATTR)
    e.node.bytes_field(ENTRY_KEY, e.ir.catalog.attrs.keys.name(HINTS_KEY))
    value = e.node.begin(ENTRY_VALUE)
    shapes = e.node.begin(LIST_FIELD)
    for tensor in range(row.first_output, row.first_output + row.signature.num_outputs):
        shape = e.ir.outputs[tensor].hint if e.recorded == HINTS else e.graph.refiner.facts[tensor].shape
        start = e.node.begin(SHAPE_KIND)
        e.graph.refiner.context.write_proto(Shape.UNKNOWN if shape == Shape.ERROR else shape, e.node)
        e.node.end(start)
    e.node.end(shapes)
    e.node.end(value)
    return e.node.end(entry)


cdef int write_extras(Writer out, Span node_def) except -1 nogil:
    r = read(node_def)
    start = r.at
    while next_field(&r):
        if r.tag >> 3 > NODE_ATTR or r.tag & 7 != BYTES:
            out.raw(span(start, r.at - start))
        start = r.at
    return 0
