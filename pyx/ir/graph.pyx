"""Holds a graph's rows, and the mutators that change them."""

from cpython.unicode cimport PyUnicode_1BYTE_DATA, PyUnicode_New
from libc.string cimport memcpy

from graphcore._core.base.bits cimport is_ascii
from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport FREE_TENSORS, TENSORS_PER_NODE
from graphcore._core.base.span cimport bytes_of, literal, text_of, text_span
from graphcore._core.ir.journal cimport (
    EDGE_ROW, GROWTH, HIDDEN_NAME, NODE_ROW, OUTPUT_ROW, SHOWN_NAME, ChangeKind,
)
from graphcore._core.ir.rows cimport CHANGED, EQUIVALENT, GROWN, NAMED_OUTPUTS
from graphcore._core.ops.traits cimport MERGE, NEXT_ITERATION
from graphcore._core.wire.scan cimport CONTROL, parse_input, source_name


cdef str spell_tensor(Span node_name, int32_t port):
    if not (0 <= port <= 9 and is_ascii(node_name.data, node_name.size)):
        return f"{text_of(node_name)}:{port}"
    cdef str text = <str>PyUnicode_New(node_name.size + 2, 127)  # This spares two strings on the way.
    characters = <char*>PyUnicode_1BYTE_DATA(text)
    memcpy(characters, node_name.data, node_name.size)
    characters[node_name.size], characters[node_name.size + 1] = c":", c"0" + port
    return text


cdef enum:
    LONG_RUN = 16  # A run with room for this many edges is followed by an edge that marks its end.
    END_PORT = -2


cdef class IrGraph:
    def __cinit__(self, Catalog catalog not None, Journal journal not None):
        self.catalog, self.attrs, self.journal = catalog, catalog.attrs, journal
        self.names = NameMap()

    def __contains__(self, str name not None):
        node = self.find(text_span(name))
        return node != ABSENT and self.is_operation(node)

    def name_of(self, int32_t node):
        if not 0 <= node < self.nodes.count:
            raise IndexError(f"the graph has no node {node}")
        return self.node_name(node)

    def node_names(self, int32_t start=0):
        return [self.node_name(node) for node in range(start, self.nodes.count) if self.is_operation(node)]

    def unused_name(self, str name not None):
        wanted = text_span(name)
        self.free_name(&wanted)
        return text_of(wanted)

    cdef int require_room(self, int64_t tensors) except -1 nogil:
        limit = FREE_TENSORS + TENSORS_PER_NODE * <int64_t>self.nodes.count
        if self.outputs.count + tensors > limit:
            fail("the graph would have {} tensors; the limit is {}", self.outputs.count + tensors, limit)
        return 0

    cdef int32_t find(self, Span name) noexcept nogil:
        node = self.names.find(name)
        return <int32_t>ABSENT if node == ABSENT or self.is_removed(node) else node

    cdef int32_t find_tensor(self, Span name) noexcept nogil:
        parsed = parse_input(name)
        node = self.find(source_name(&parsed))
        if node == ABSENT or not 0 <= parsed.port < self.nodes[node].num_outputs:
            return ABSENT
        return self.nodes[node].first_output + parsed.port

    cdef int32_t node_named(self, str name) except -1:
        if name not in self:
            raise KeyError(name)
        return self.find(text_span(name))

    cdef Edge edge_named(self, str name) except *:
        input = parse_input(text_span(name))
        return Edge(self.node_named(text_of(source_name(&input))), input.port, input.port == CONTROL)

    cdef str node_name(self, int32_t node):
        return text_of(self.names.name(node))

    cdef str tensor_name(self, int32_t tensor):
        return spell_tensor(self.names.name(self.outputs[tensor].node), self.port(tensor))

    cdef str edge_name(self, Edge edge):
        return spell_tensor(self.names.name(edge.node), edge.port)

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

    cdef int link_uses(self) except -1 nogil:
        if self.linked == 0:
            self.first_uses.count = self.uses.count = 0
        self.first_uses.pad(self.nodes.count, ABSENT)
        self.uses.pad(self.edges.count, Use(ABSENT, ABSENT, ABSENT))
        for node in range(self.linked, self.nodes.count):
            row = &self.nodes[node]
            for edge in range(row.first_edge, 0 if row.flags & REMOVED else row.first_edge + row.num_inputs):
                link(self, node, edge)
        self.linked = self.nodes.count
        return 0

    cdef void unrank(self, int32_t node) noexcept nogil:
        entry = self.ranks[node]
        if entry.previous != ABSENT:
            self.ranks[entry.previous].next = entry.next
        if entry.next == ABSENT:
            self.last_ranked = entry.previous
        else:
            self.ranks[entry.next].previous = entry.previous

    cdef int note_growth(self) except -1 nogil:
        if self.journal.depth:
            change = note(self, GROWTH, self.nodes.count)
            change.node.first_edge, change.node.first_output = self.edges.count, self.outputs.count
        self.revision += 1
        return 0

    cdef int32_t add(self, Span name, const Op* op) except -1 nogil:
        key = self.names.key(name)
        self.note_growth()
        take_name(self, key)
        row = Node(self.catalog.blanks[op.id], self.edges.count, 0, 0, 0, 0, 0, 0, 0, ABSENT, 0)
        node = self.append(&row, key)
        self.names.index()
        self.change(node)
        return node

    cdef int32_t add_copy(self, Span name, IrGraph origin, int32_t node) except -1 nogil:
        original = origin.nodes[node]
        copy = self.add(name, original.signature.op)
        row = &self.nodes[copy]
        row.signature, row.device, row.extras = original.signature, original.device, original.extras
        row.first_attr, row.num_attrs = original.first_attr, original.num_attrs
        return copy

    cdef int remove(self, int32_t node) except -1 nogil:
        row = self.change(node)
        unlink_inputs(self, node)
        row.flags |= REMOVED
        self.order_is_stale = True
        return 0

    cdef int rename(self, int32_t node, Span name) except -1 nogil:
        note_former_name(self, node)
        self.hide_name(node)
        key = self.names.key(name)
        take_name(self, key)
        if self.journal.depth:
            note(self, HIDDEN_NAME, node).name = self.names.keys[node]
        self.names.keys[node] = key
        self.names.show(node)
        self.revision += 1
        return 0

    cdef int hide_name(self, int32_t node) except -1 nogil:
        if self.names.hide(node) and self.journal.depth:
            note(self, SHOWN_NAME, node).name = self.names.keys[node]
        return 0

    cdef int set_op(self, int32_t node, const Op* op) except -1 nogil:
        row = self.change(node)
        if row.signature.op != op:
            note_loop_edges(self, node)
        row.signature = self.catalog.blanks[op.id]
        row.flags &= ~NAMED_OUTPUTS
        return 0

    cdef int set_attr(self, int32_t node, int32_t key, int32_t attr) except -1 nogil:
        if attr == self.attrs.find(self.nodes[node].first_attr, self.nodes[node].num_attrs, key):
            return 0
        row = self.change(node)
        return self.attrs.replace(&row.first_attr, &row.num_attrs, key, attr)

    cdef int clear_attrs(self, int32_t node) except -1 nogil:
        row = self.change(node)
        row.num_attrs, row.extras = 0, ABSENT
        return 0

    cdef int add_input(self, int32_t node, Edge edge) except -1 nogil:
        row = self.change(node)
        if not has_room(self, row):
            move_edges(self, node)
        at = row.first_edge + row.num_inputs
        if edge.port != CONTROL:
            if row.num_data < row.num_inputs:  # The first control edge makes way for the data edge.
                unlink(self, node, row.first_edge + row.num_data)
                write_edge(self, node, at, self.edges[row.first_edge + row.num_data])
            at = row.first_edge + row.num_data
            row.num_data += 1
        row.num_inputs += 1
        return write_edge(self, node, at, edge)

    cdef int set_input(self, int32_t node, int32_t index, Edge edge) except -1 nogil:
        old = self.input(node, index)
        if old.node == edge.node and old.port == edge.port:
            return 0
        at = self.change(node).first_edge + index
        unlink(self, node, at)
        return write_edge(self, node, at, edge)

    cdef int keep_inputs(self, int32_t node, int32_t count) except -1 nogil:
        if count < self.nodes[node].num_inputs:
            row = self.change(node)
            for edge in range(row.first_edge + count, row.first_edge + row.num_inputs):
                unlink(self, node, edge)
            row.num_inputs, row.num_data = count, min(count, row.num_data)
            self.rewirings += 1
        return 0

    cdef int replace_uses(self, Edge old, Edge new) except -1 nogil:
        edge = self.first_use(old.node)
        while edge != ABSENT:
            use = self.uses[edge]
            if self.edges[edge].port == old.port:
                self.set_input(use.reader, edge - self.nodes[use.reader].first_edge, new)
            edge = use.next
        return 0

    cdef int bypass(self, int32_t node) except -1 nogil:
        edge = self.first_use(node)
        while edge != ABSENT:
            use, port = self.uses[edge], self.edges[edge].port
            if port != CONTROL:
                self.set_input(use.reader, edge - self.nodes[use.reader].first_edge, self.input(node, port))
            edge = use.next
        return 0

    cdef int set_hint(self, int32_t tensor, Shape hint) except -1 nogil:
        return self.set_output(tensor, Output(self.outputs[tensor].node, self.outputs[tensor].dtype, hint))

    cdef int set_output(self, int32_t tensor, Output output) except -1 nogil:
        if self.journal.depth:
            note(self, OUTPUT_ROW, tensor).output = self.outputs[tensor]
        self.outputs[tensor] = output
        return 0

    cdef Node* edit(self, int32_t node) except NULL nogil:
        if self.journal.depth:
            note(self, NODE_ROW, node).node = self.nodes[node]
        self.revision += 1
        return &self.nodes[node]

    cdef Node* change(self, int32_t node) except NULL nogil:
        row = self.edit(node)
        if not row.flags & CHANGED:
            self.changed.push(node)
            row.flags |= CHANGED
        row.flags &= ~EQUIVALENT
        return row

    cdef void detach(self, const Change* change) noexcept:
        if change.kind == NODE_ROW:
            unlink_inputs(self, change.index)
        while change.kind == GROWTH and self.linked > change.index:
            unlink_inputs(self, self.linked - 1)
            self.linked -= 1
        while change.kind == GROWTH and self.ranks.count > change.index:
            self.unrank(self.ranks.count - 1)
            self.ranks.count -= 1

    cdef void undo(self, const Change* change) noexcept:
        self.revision = change.revision
        self.rewirings += 1
        self.order_is_stale |= self.positions.count > 0
        if change.kind == NODE_ROW:
            self.nodes[change.index] = change.node
        elif change.kind == EDGE_ROW:
            self.edges[change.index] = change.edge
        elif change.kind == OUTPUT_ROW:
            self.outputs[change.index] = change.output
        elif change.kind == GROWTH:
            self.edges.count, self.outputs.count = change.node.first_edge, change.node.first_output
            self.nodes.count = change.index
            self.names.truncate(change.index)
            self.positions.count = min(self.positions.count, change.index)
        else:
            self.names.hide(change.index)
            self.names.keys[change.index] = change.name
            if change.kind == SHOWN_NAME:
                self.names.show(change.index)

    cdef int reattach(self, const Change* change) except -1:
        node = change.index
        if change.kind != NODE_ROW or node >= self.nodes.count:
            return 0
        self.changed.push(node)  # The row may be marked again, and the next check indexes its colocation.
        row = &self.nodes[node]
        if row.flags & REMOVED or row.num_inputs == 0 or is_linked(self, node, row.first_edge):
            return 0
        for edge in range(row.first_edge, row.first_edge + row.num_inputs):
            attach(self, node, edge)
        return 0

    cdef int copy_from(self, IrGraph origin) except -1:
        self.names = origin.names.copy()
        self.is_checked, self.order_is_stale = origin.is_checked, origin.order_is_stale
        self.revision = origin.revision
        self.nodes.copy_from(origin.nodes)
        self.edges.copy_from(origin.edges)
        self.outputs.copy_from(origin.outputs)
        self.namesakes.copy_from(origin.namesakes)
        self.order.copy_from(origin.order)
        self.positions.copy_from(origin.positions)
        return self.changed.copy_from(origin.changed)


cdef Change* note(IrGraph graph, ChangeKind kind, int32_t index) except NULL nogil:
    change = graph.journal.changes.extend(1)
    change.graph, change.kind, change.index, change.revision = <void*>graph, kind, index, graph.revision
    return change


cdef int note_former_name(IrGraph graph, int32_t node) except -1 with gil:
    if graph.former_names is None:
        graph.former_names = {}
    names, name = graph.former_names, bytes_of(graph.names.name(node))
    if name not in names:
        names[name] = node
        graph.journal.on_rollback(lambda: names.pop(name))
    return 0


cdef int take_name(IrGraph graph, Key name) except -1 nogil:
    """A removed node gives up its name to the next node that wants it."""
    holder = graph.names.find_key(name)
    return graph.hide_name(holder) if holder != ABSENT and graph.is_removed(holder) else 0


cdef inline void link(IrGraph graph, int32_t reader, int32_t edge) noexcept nogil:
    source = graph.edges[edge].node
    if source != ABSENT:
        graph.uses[edge] = Use(reader, ABSENT, graph.first_uses[source])
        if graph.first_uses[source] != ABSENT:
            graph.uses[graph.first_uses[source]].previous = edge
        graph.first_uses[source] = edge


cdef inline bint is_linked(IrGraph graph, int32_t reader, int32_t edge) noexcept nogil:
    return reader < graph.linked and edge < graph.uses.count and graph.uses[edge].reader != ABSENT


cdef inline void unlink(IrGraph graph, int32_t reader, int32_t edge) noexcept nogil:
    if not is_linked(graph, reader, edge):
        return
    use = graph.uses[edge]
    graph.uses[edge].reader = ABSENT
    if use.previous == ABSENT:
        graph.first_uses[graph.edges[edge].node] = use.next
    else:
        graph.uses[use.previous].next = use.next
    if use.next != ABSENT:
        graph.uses[use.next].previous = use.previous


cdef void unlink_inputs(IrGraph graph, int32_t node) noexcept nogil:
    row = &graph.nodes[node]
    if row.num_inputs and is_linked(graph, node, row.first_edge):
        for edge in range(row.first_edge, row.first_edge + row.num_inputs):
            unlink(graph, node, edge)


cdef int write_edge(IrGraph graph, int32_t reader, int32_t at, Edge edge) except -1 nogil:
    """Fills a slot that is in no use list."""
    if graph.journal.depth:
        note(graph, EDGE_ROW, at).edge = graph.edges[at]
    graph.edges[at] = edge
    graph.rewirings += 1
    return attach(graph, reader, at)


cdef inline int note_direction(IrGraph graph, int32_t source, int32_t reader) except -1 nogil:
    graph.order_is_stale |= graph.position(source) >= graph.position(reader)
    if graph.ranks.count and graph.rank(source) >= graph.rank(reader):
        graph.misplaced.push(reader)
    return 0


cdef int note_loop_edges(IrGraph graph, int32_t node) except -1 nogil:
    """Only an edge from a NextIteration to a Merge may go against the order, and the node changes its op."""
    for i in range(graph.nodes[node].num_inputs if graph.has_trait(node, MERGE) else 0):
        if graph.source(node, i) != ABSENT:
            note_direction(graph, graph.source(node, i), node)
    edge = graph.first_use(node) if graph.has_trait(node, NEXT_ITERATION) else ABSENT
    while edge != ABSENT:
        note_direction(graph, node, graph.uses[edge].reader)
        edge = graph.uses[edge].next
    return 0


cdef int attach(IrGraph graph, int32_t reader, int32_t at) except -1 nogil:
    """Puts an edge into its use list, and notes if it goes against the order."""
    note_direction(graph, graph.edges[at].node, reader)
    if reader < graph.linked and not graph.is_removed(reader):
        graph.first_uses.pad(graph.nodes.count, ABSENT)
        graph.uses.pad(graph.edges.count, Use(ABSENT, ABSENT, ABSENT))
        link(graph, reader, at)
    return 0


cdef inline bint has_room(IrGraph graph, const Node* row) noexcept nogil:
    """Without the mark, a node that loses and gains an edge at a power of two would move each time."""
    count = row.num_inputs
    if not row.flags & GROWN:
        return False
    if count & (count - 1):
        return True
    return count >= LONG_RUN and graph.edges[row.first_edge + count].port != END_PORT


cdef int move_edges(IrGraph graph, int32_t node) except -1 nogil:
    """Moves a node's edges to the end of the table, with room up to the next power of two."""
    cdef int64_t room = 1
    row, start = &graph.nodes[node], graph.edges.count
    while room <= row.num_inputs:
        room *= 2
    graph.note_growth()
    graph.edges.pad(start + room, Edge(ABSENT, 0, False))
    if room >= LONG_RUN:
        graph.edges.push(Edge(ABSENT, END_PORT, False))
    was_stale = graph.order_is_stale
    for i in range(row.num_inputs):
        unlink(graph, node, row.first_edge + i)
        write_edge(graph, node, start + i, graph.edges[row.first_edge + i])
    row.first_edge, graph.order_is_stale = start, was_stale
    row.flags |= GROWN
    return 0
