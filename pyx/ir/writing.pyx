"""Serialises nodes and function bodies."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

from graphcore._core.base.allocator cimport prefer_huge_pages
from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport literal, span
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport ARGUMENT, MISSING, NAMED_OUTPUTS, Edge, Node
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.wire.attrs cimport HINTS_KEY, LIST_FIELD, SHAPE_KIND
from graphcore._core.wire.fields cimport (
    ENTRY_KEY, ENTRY_VALUE, FUNCTION_CONTROL_RET, FUNCTION_NODE, FUNCTION_RET, NODE_ATTR, NODE_DEVICE,
    NODE_INPUT, NODE_NAME, NODE_OP,
)
from graphcore._core.wire.reader cimport BYTES, next_field, read
from graphcore._core.wire.writer cimport varint_size


cdef enum:
    LARGEST_COPY = 1 << 14  # Longer runs of bytes are spliced in.


cdef class GraphWriter:
    def __cinit__(self, IrGraph graph not None):
        self.graph, self.spells_ports = graph, not graph.is_checked
        self.out, self.node, self.nested = Writer(), Writer(), []
        self.mark_key = graph.attrs.keys.find(literal(MARK))

    cdef int write_node(self, int32_t node, int field) except -1 nogil:
        row = &self.graph.nodes[node]
        self.node.size = self.large_attrs.count = 0
        self.node.bytes_field(NODE_NAME, self.graph.names.name(node))
        self.node.bytes_field(NODE_OP, row.signature.op.name)
        for i in range(row.num_data):
            if self.graph.source(node, i) != ABSENT:
                write_input(self, NODE_INPUT, self.graph.input(node, i))
        if row.num_inputs > row.num_data:
            write_control_inputs(self, node)
        if row.device:
            self.node.bytes_field(NODE_DEVICE, self.graph.catalog.devices.name(row.device))
        write_attrs(self, row)
        if node < self.marks.count and self.marks[node].size:
            entry = self.node.begin(NODE_ATTR)
            self.node.bytes_field(ENTRY_KEY, literal(MARK))
            self.node.bytes_field(ENTRY_VALUE, self.marks[node])
            self.node.end(entry)
        if row.extras != ABSENT:
            copy_fields(self.graph.catalog.extras[row.extras], (2 << NODE_ATTR) - 1, self.node)
        size = self.node.size
        for attr in self.large_attrs:
            size += 1 + varint_size(attr.size) + attr.size
        if field:
            self.out.field_head(field, size)
        self.out.raw(self.node.written())
        for attr in self.large_attrs:
            self.write_field(NODE_ATTR, attr)
        return 0

    cdef int write_nodes(self, int field) except -1 nogil:
        cdef int32_t count = ordered(self.graph), oldest = 0, start = 0
        if self.skipped:
            find_newest(self.graph, count - self.skipped, &oldest, &start)
        for position in range(start, count):
            poll_signals(position)
            node = self.graph.node_at(position)
            if node < oldest:
                continue
            flags = self.graph.nodes[node].flags
            if self.graph.is_operation(node) or not (self.in_function or flags & MISSING):
                self.write_node(node, field)
        return 0

    cdef int write_function(self, Span definition) except -1:
        cdef Body body = self.graph
        self.in_function = True
        write_header(definition, self.out)
        self.write_nodes(FUNCTION_NODE)
        for node in body.returns:
            if body.is_removed(node) or body.nodes[node].num_inputs == 0:
                continue
            self.node.size = 0
            self.node.bytes_field(ENTRY_KEY, body.names.name(node))
            if body.nodes[node].num_data:
                write_input(self, ENTRY_VALUE, body.input(node, 0))
            else:
                self.node.bytes_field(ENTRY_VALUE, body.names.name(body.source(node, 0)))
            field = FUNCTION_RET if body.nodes[node].num_data else FUNCTION_CONTROL_RET
            self.out.bytes_field(field, self.node.written())
        return 0

    cdef int write_field(self, int field, Span bytes) except -1 nogil:
        self.out.field_head(field, bytes.size)
        return append(self, bytes)

    cdef int write_nested(self, int field, GraphWriter inner) except -1:
        self.nested.append(inner)
        self.out.field_head(field, inner.size())
        for i in range(count_pieces(inner)):
            append(self, piece(inner, i))
        return 0

    cdef int64_t size(self) noexcept nogil:
        cdef int64_t size = self.out.size
        for splice in self.splices:
            size += splice.bytes.size
        return size

    cdef bytes joined(self):
        result = PyBytes_FromStringAndSize(NULL, self.size())
        cdef char* at = PyBytes_AS_STRING(result)
        prefer_huge_pages(at, self.size())
        with nogil:
            for i in range(count_pieces(self)):
                if piece(self, i).size:
                    memcpy(at, piece(self, i).data, piece(self, i).size)
                    at += piece(self, i).size
        return result

    cdef list pieces(self):
        return [borrowed_view(piece(self, i), self) for i in range(count_pieces(self))]


cdef inline int append(GraphWriter w, Span bytes) except -1 nogil:
    return w.splices.push(Splice(w.out.size, bytes)) if bytes.size > LARGEST_COPY else w.out.raw(bytes)


cdef inline int64_t count_pieces(GraphWriter w) noexcept nogil:
    return 2 * <int64_t>w.splices.count + 1


cdef Span piece(GraphWriter w, int64_t index) noexcept nogil:
    """Gives one piece of the output. Written bytes and splices take turns."""
    if index % 2:
        return w.splices[index // 2].bytes
    start = w.splices[index // 2 - 1].at if index else 0
    end = w.splices[index // 2].at if index // 2 < w.splices.count else w.out.size
    return span(w.out.data + start, end - start)


cdef void find_newest(IrGraph graph, int32_t count, int32_t* oldest, int32_t* start) noexcept nogil:
    """Finds the least id and position among so many of the newest nodes. An edit may have moved them."""
    oldest[0] = start[0] = graph.nodes.count
    while count > 0 and oldest[0] > 0:
        oldest[0] -= 1
        if not graph.is_removed(oldest[0]):
            start[0], count = min(start[0], graph.position(oldest[0])), count - 1


cdef int write_input(GraphWriter w, int field, Edge edge) except -1 nogil:
    cdef int32_t port = edge.port
    start, source = w.node.begin(field), &w.graph.nodes[edge.node]
    w.node.raw(w.graph.names.name(edge.node))
    cdef bint has_index = port or (edge.is_spelled and w.spells_ports)
    if w.in_function and source.flags & NAMED_OUTPUTS:
        write_port_name(<Body>w.graph, edge, w.node)
        has_index = False
    elif w.in_function and not source.flags & ARGUMENT:
        arg, has_index = source.signature.op.outputs, True
        while port >= w.graph.catalog.arg_length(source.signature, arg):
            port -= w.graph.catalog.arg_length(source.signature, arg)
            arg += 1
        w.node.raw(literal(":"))
        w.node.raw(arg.name)
    if has_index:
        w.node.raw(literal(":"))
        w.node.decimal(port)
    return w.node.end(start)


cdef int write_port_name(Body body, Edge edge, Writer out) except -1 nogil:
    """An output that the definition did not read lies in the same list as the next one that it did."""
    cdef Edge named = edge
    name = body.port_name(edge)
    if name.data != NULL:
        return out.raw(name)
    while name.data == NULL and named.port < body.nodes[edge.node].num_outputs:
        named.port += 1
        name = body.port_name(named)
    while name.size and c"0" <= name.data[name.size - 1] <= c"9":
        name.size -= 1
    out.raw(name)
    return out.decimal(edge.port)


cdef int compare_names(const void* first, const void* second) noexcept nogil:
    a, b = (<const Span*>first)[0], (<const Span*>second)[0]
    order = memcmp(a.data, b.data, min(a.size, b.size))
    return order if order else (a.size > b.size) - (a.size < b.size)


cdef int write_control_inputs(GraphWriter w, int32_t node) except -1 nogil:
    cdef Rows[Span] names
    for i in range(w.graph.nodes[node].num_data, w.graph.nodes[node].num_inputs):
        if w.graph.source(node, i) != ABSENT:
            names.push(w.graph.names.name(w.graph.source(node, i)))
    # TensorFlow shows them sorted in a GraphDef, but as they came in a single node.
    if names.count > 1 and w.with_defaults and not w.spells_ports:
        qsort(names.items, names.count, sizeof(Span), compare_names)
    for name in names:
        start = w.node.begin(NODE_INPUT)
        w.node.raw(literal("^"))
        w.node.raw(name)
        w.node.end(start)
    return 0


cdef inline int write_attr(GraphWriter w, int32_t id) except -1 nogil:
    entry = w.graph.attrs.rows[id].entry
    return w.large_attrs.push(entry) if entry.size > LARGEST_COPY else w.node.bytes_field(NODE_ATTR, entry)


cdef bint records_shapes(GraphWriter w, const Node* row) noexcept nogil:
    for tensor in range(row.first_output, row.first_output + (0 if w.pool is None else row.num_outputs)):
        hint = w.graph.outputs[tensor].hint
        if hint != Shape.ERROR or (w.shapes.count and row.signature.op.origin != OPAQUE):
            return True
    return False


cdef int write_attrs(GraphWriter w, const Node* row) except -1 nogil:
    records = records_shapes(w, row)
    for id in w.graph.attrs.lists.run(row.first_attr, row.num_attrs):
        key = w.graph.attrs.rows[id].key
        if not (records and key == HINTS_KEY) and not (w.hides_marks and key == w.mark_key):
            write_attr(w, id)
    op = row.signature.op
    for i in range(op.num_attrs if w.with_defaults else 0):
        given = w.graph.attrs.find(row.first_attr, row.num_attrs, op.attrs[i].key)
        if given == ABSENT and op.attrs[i].default_value != ABSENT:
            write_attr(w, op.attrs[i].default_value)
    return write_shapes(w, row) if records else 0


cdef int write_shapes(GraphWriter w, const Node* row) except -1 nogil:
    entry = w.node.begin(NODE_ATTR)
    w.node.bytes_field(ENTRY_KEY, w.graph.attrs.keys.name(HINTS_KEY))
    value = w.node.begin(ENTRY_VALUE)
    shapes = w.node.begin(LIST_FIELD)
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        shape = w.shapes[tensor] if w.shapes.count else w.graph.outputs[tensor].hint
        start = w.node.begin(SHAPE_KIND)
        w.pool.write_proto(Shape.UNKNOWN if shape == Shape.ERROR else shape, w.node)
        w.node.end(start)
    w.node.end(shapes)
    w.node.end(value)
    return w.node.end(entry)


cdef int write_header(Span function_def, Writer out) except -1 nogil:
    return copy_fields(function_def, 1 << FUNCTION_NODE | 1 << FUNCTION_RET | 1 << FUNCTION_CONTROL_RET, out)


cdef int copy_fields(Span message, unsigned int left_out, Writer out) except -1 nogil:
    """Copies the fields of a message, less those whose number is a bit of `left_out`."""
    r = read(message)
    start = r.at
    while next_field(&r):
        if r.tag & 7 != BYTES or r.tag >> 3 > 31 or not left_out >> (r.tag >> 3) & 1:
            out.raw(span(start, r.at - start))
        start = r.at
    return 0
