"""The rows of a graph that is being edited."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.span cimport after, bytes_span, literal, span, starts_with, text_of, text_span
from graphcore._core.wire.attrs cimport COLOCATION_KEY, STRING_KIND
from graphcore._core.wire.scan cimport HAS_COLOCATION, parse_input, source_name


@cython.final
cdef class Draft:
    """A serialised GraphDef, laid open for editing. Bad bytes raise DamagedMessage."""

    def __cinit__(self, graph_def=None, Draft outer=None):
        """Given `outer` in place of bytes, it is an empty body of that graph's."""
        self.names, self.output_names = NameMap(), NameMap()
        if outer is not None:
            self.attrs, self.library, self.owners = outer.attrs, outer.library, outer.owners
            self.is_body = True
            return
        self.attrs = AttrTable()
        self.library = Library(self.attrs.arena)
        view = memoryview(graph_def)
        self.owners, self.source = [view], view_span(view)
        scan = Scan(self.attrs)
        with nogil:
            scan.read_graph(self.source)
            self.source_library = scan.library
            self.take_nodes(scan)
            for node in range(scan.nodes.count):
                self.take_inputs(node, scan, node)

    def __contains__(self, str name not None):
        node = self.find(text_span(name))
        return node != ABSENT and self.is_written(node) and self.name_of(node) == name

    def node_names(self):
        return [self.name_of(node) for node in range(self.nodes.count) if self.is_written(node)]

    def unused_name(self, str name not None):
        wanted = text_span(name)
        self.free_name(&wanted)
        return text_of(wanted)

    def put(self, bytes node_def not None):
        """Adds a serialised NodeDef. If a node has its name, it takes that node's place and readers."""
        self.owners.append(node_def)
        scan = Scan(self.attrs)
        scan.read_node(bytes_span(node_def))
        row = scanned_row(scan, 0)
        node = self.find(row.name)
        if node == ABSENT or self.name_of(node) != text_of(row.name):
            node = self.add(row.name, row.op)
        row.flags |= self.nodes[node].flags & RENAMED
        self.nodes[node] = row
        self.take_inputs(node, scan, 0)

    cdef int take_nodes(self, Scan scan) except -1 nogil:
        if scan.repeats.count:
            fail_on(scan.names.name(scan.repeats[0]), "Two nodes are named {name}.")
        with gil:
            self.names = scan.names
        self.wires.reserve(scan.inputs.count)
        rows, holders = self.nodes.extend(scan.nodes.count), self.holders.extend(scan.nodes.count)
        for node in range(scan.nodes.count):
            rows[node], holders[node] = scanned_row(scan, node), node
        return 0

    cdef int take_inputs(self, int32_t node, Scan scan, int32_t scanned) except -1 nogil:
        cdef Wire wire
        cdef int32_t data = self.wires.count, control = data + scan.nodes[scanned].num_data
        row = &self.nodes[node]
        row.first_input, row.num_data = data, scan.nodes[scanned].num_data
        row.num_inputs = row.room = scan.nodes[scanned].num_inputs
        self.wires.extend(row.room)
        for i in range(scan.nodes[scanned].num_inputs):
            self.resolve(&scan.inputs[scan.nodes[scanned].first_input + i], &wire)
            if wire.port == CONTROL:
                self.wires[control] = wire
                control += 1
            else:
                self.wires[data] = wire
                data += 1
        return 0

    cdef int resolve(self, const Input* input, Wire* wire) except -1 nogil:
        cdef const uint8_t* colon = NULL
        name = source_name(input)
        wire[0] = Wire(ABSENT, input.port, ABSENT, input.spells_port)
        if self.is_body and name.size:
            colon = <const uint8_t*>memchr(name.data, c":", name.size)
        if colon != NULL:
            wire.output = self.output_names.intern(after(name, colon + 1 - name.data))
            name.size = colon - name.data
        wire.node = self.find(name)
        if wire.node == ABSENT:
            wire.node = self.add(name, literal(""))
            self.nodes[wire.node].flags = MISSING
        return 0

    cdef int32_t find(self, Span name) noexcept nogil:
        id = self.names.find(name)
        return ABSENT if id == ABSENT else self.holders[id]

    cdef int free_name(self, Span* name) except -1 nogil:
        cdef int64_t suffix = 0
        self.attrs.scratch.size = 0
        self.attrs.scratch.raw(name[0])
        while self.names.find(self.attrs.scratch.written()) != ABSENT:
            suffix += 1
            self.attrs.scratch.size = name.size
            self.attrs.scratch.raw(literal("_"))
            self.attrs.scratch.decimal(suffix)
        name[0] = self.attrs.scratch.written()
        return self.attrs.arena.keep(name)

    cdef int rename(self, int32_t node, Span name) except -1 nogil:
        self.nodes[node].name = name
        self.nodes[node].flags |= RENAMED | CHANGED
        return hold_name(self, node)

    cdef int32_t add(self, Span name, Span op) except -1 nogil:
        node = self.nodes.push(DraftNode(name, op, span(NULL, 0), span(NULL, 0), 0, 0, 0, 0, 0, 0, CHANGED))
        hold_name(self, node)
        return node

    cdef int32_t add_copy(self, Span name, Draft origin, int32_t node) except -1 nogil:
        original = origin.nodes[node]
        copy = self.add(name, original.op)
        row = &self.nodes[copy]
        row.device, row.source = original.device, original.source
        row.first_attr, row.num_attrs = self.attrs.lists.count, original.num_attrs
        row.flags |= original.flags & COLOCATED
        for at in range(original.first_attr, original.first_attr + original.num_attrs):
            id = self.attrs.lists[at]
            self.attrs.lists.push(id)
        return copy

    cdef void reset(self, int32_t node, Span op) noexcept nogil:
        self.clear_inputs(node)
        self.nodes[node].op = op
        self.nodes[node].source.size = self.nodes[node].num_attrs = 0

    cdef void set_device(self, int32_t node, Span device) noexcept nogil:
        self.nodes[node].device = device
        self.nodes[node].flags |= CHANGED

    cdef int add_input(self, int32_t node, Wire wire) except -1 nogil:
        row = &self.nodes[node]
        if row.num_inputs == row.room:
            start = self.wires.count
            row.room = 2 * row.room + 2
            self.wires.extend(row.room)
            for i in range(row.num_inputs):
                self.wires[start + i] = self.wires[row.first_input + i]
            row.first_input = start
        run = &self.wires[row.first_input]
        run[row.num_inputs] = wire
        if wire.port != CONTROL:
            run[row.num_inputs] = run[row.num_data]
            run[row.num_data] = wire
            row.num_data += 1
        row.num_inputs += 1
        row.flags |= CHANGED
        return 0

    cdef void set_input(self, int32_t node, int32_t index, Wire wire) noexcept nogil:
        self.wires[self.nodes[node].first_input + index] = wire
        self.nodes[node].flags |= CHANGED

    cdef void remove_input(self, int32_t node, int32_t index) noexcept nogil:
        row = &self.nodes[node]
        row.num_data -= index < row.num_data
        row.num_inputs -= 1
        row.flags |= CHANGED
        for at in range(row.first_input + index, row.first_input + row.num_inputs):
            self.wires[at] = self.wires[at + 1]

    cdef void clear_inputs(self, int32_t node) noexcept nogil:
        self.nodes[node].num_inputs = self.nodes[node].num_data = 0
        self.nodes[node].flags |= CHANGED

    cdef const Attr* attr(self, int32_t node, const char* key) noexcept nogil:
        row = &self.nodes[node]
        id = self.attrs.find(row.first_attr, row.num_attrs, self.attrs.keys.find(literal(key)))
        if id == ABSENT:
            return NULL
        return &self.attrs.rows[id]

    cdef int set_attr(self, int32_t node, Span key, Span attr_value) except -1 nogil:
        key_id = self.attrs.keys.intern_copy(key, self.attrs.arena)
        row = &self.nodes[node]
        row.flags |= CHANGED | COLOCATED if key_id == COLOCATION_KEY else CHANGED
        id = self.attrs.compose(key_id, attr_value)
        return self.attrs.replace(&row.first_attr, &row.num_attrs, key_id, id)

    cdef int set_number(self, int32_t node, const char* key, int kind, long long number) except -1 nogil:
        self.attrs.scratch.size = 0
        self.attrs.scratch.number_field(kind, number)
        value = self.attrs.scratch.written()
        self.attrs.arena.keep(&value)
        return self.set_attr(node, literal(key), value)

    cdef int remove_attr(self, int32_t node, const char* key) except -1 nogil:
        found = self.attr(node, key)
        if found != NULL:
            row = &self.nodes[node]
            row.flags |= CHANGED
            self.attrs.replace(&row.first_attr, &row.num_attrs, found.key, ABSENT)
        return 0

    cdef const Attr* colocation(self, int32_t node) noexcept nogil:
        if not self.nodes[node].flags & COLOCATED:
            return NULL
        id = self.attrs.find(self.nodes[node].first_attr, self.nodes[node].num_attrs, COLOCATION_KEY)
        if id == ABSENT or self.attrs.rows[id].kind != STRING_KIND or not self.attrs.rows[id].is_list:
            return NULL
        return &self.attrs.rows[id]

    cdef int32_t group_node(self, Span group) noexcept nogil:
        return self.find(after(group, literal("loc:@").size)) if starts_with(group, "loc:@") else ABSENT

    cdef int32_t node_named(self, str name) except -1:
        node = self.find(text_span(name))
        if node == ABSENT or not self.is_written(node):
            raise KeyError(name)
        return node

    cdef Wire wire_named(self, str name) except *:
        input = parse_input(text_span(name))
        return Wire(self.node_named(text_of(source_name(&input))), input.port, ABSENT, False)

    cdef str name_of(self, int32_t node):
        return text_of(self.nodes[node].name)


cdef inline DraftNode scanned_row(Scan scan, int32_t index) noexcept nogil:
    node = &scan.nodes[index]
    return DraftNode(
        scan.names.name(index), scan.ops.name(node.op), scan.devices.name(node.device), node.bytes,
        0, 0, 0, 0, node.first_attr, node.num_attrs, COLOCATED if node.flags & HAS_COLOCATION else 0,
    )


cdef int hold_name(Draft draft, int32_t node) except -1 nogil:
    id = draft.names.intern(draft.nodes[node].name)
    draft.holders.pad(id + 1, node)
    draft.holders[id] = node
    return 0
