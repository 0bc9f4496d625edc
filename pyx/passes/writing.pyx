"""Serialises a draft."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.faults cimport fail_on, poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, literal, span
from graphcore._core.passes.draft cimport CHANGED, DROPPED, RENAMED
from graphcore._core.wire.attrs cimport LIST_FIELD, STRING_KIND
from graphcore._core.wire.fields cimport (
    ENTRY_KEY, ENTRY_VALUE, FUNCTION_CONTROL_RET, FUNCTION_NODE, FUNCTION_RET, GRAPH_LIBRARY, GRAPH_NODE,
    NODE_ATTR, NODE_DEVICE, NODE_INPUT, NODE_NAME, NODE_OP,
)
from graphcore._core.wire.reader cimport BYTES, next_field, read
from graphcore._core.wire.scan cimport CONTROL
from graphcore._core.wire.writer cimport varint_size


cdef extern from "base/memory.h" namespace "graphcore" nogil:
    void prefer_huge_pages(void* start, size_t size)


@cython.final
cdef class Output:
    cdef Draft draft
    cdef Writer out
    cdef Writer node  # all but its attrs, which go straight to `out`
    cdef Rows[int32_t] last_controlled  # by node: the newest node written with it as a control input


cpdef written(Draft draft):
    cdef Output o = Output()
    o.draft, o.out, o.node = draft, Writer(), Writer()
    with nogil:
        o.out.grow(draft.source.size + 1)
        prefer_huge_pages(o.out.data, o.out.capacity)
        o.last_controlled.pad(draft.nodes.count, ABSENT)
        o.out.raw(draft.header)
        for i in range(draft.order.count if draft.order.count else draft.nodes.count):
            poll_signals(i)
            node = draft.order[i] if draft.order.count else i
            if draft.is_written(node):
                write_node(o, node)
        if draft.is_body:
            write_returns(draft, o.out)
        else:
            write_rest_of_graph(draft, o.out)
    return borrowed_view(o.out.written(), o.out)


cdef int write_wire(Draft draft, Wire wire, Writer out) except -1 nogil:
    if wire.port == CONTROL:
        out.raw(literal("^"))
    out.raw(draft.nodes[wire.node].name)
    if wire.output != ABSENT:
        out.raw(literal(":"))
        out.raw(draft.output_names.name(wire.output))
    if wire.port > 0 or wire.spells_port:
        out.raw(literal(":"))
        out.decimal(wire.port)
    return 0


cdef inline bint has_moved(Draft draft, int32_t node) noexcept nogil:
    return node != ABSENT and draft.nodes[node].flags & (DROPPED | RENAMED)


cdef int mend_colocation(Output o, int32_t node) except -1 nogil:
    cdef bint is_stale = False
    groups = o.draft.colocation(node)
    for i in range(groups.numbers.count if groups != NULL else 0):
        is_stale |= has_moved(o.draft, o.draft.group_node(groups.spans[i]))
    if not is_stale:
        return 0
    o.node.size = 0
    start = o.node.begin(LIST_FIELD)
    for i in range(groups.numbers.count):
        other = o.draft.group_node(groups.spans[i])
        if other == ABSENT:
            o.node.bytes_field(STRING_KIND, groups.spans[i])
        elif not o.draft.nodes[other].flags & DROPPED:
            item = o.node.begin(STRING_KIND)
            o.node.raw(literal("loc:@"))
            o.node.raw(o.draft.nodes[other].name)
            o.node.end(item)
    if o.node.size == start:
        return o.draft.remove_attr(node, "_class")
    o.node.end(start)
    return o.draft.set_attr(node, literal("_class"), o.node.written())


cdef bint is_as_it_came(Draft draft, int32_t node) noexcept nogil:
    for i in range(draft.nodes[node].num_inputs):
        if has_moved(draft, draft.input(node, i).node):
            return False
    return not draft.nodes[node].flags & CHANGED


cdef int write_node(Output o, int32_t node) except -1 nogil:
    cdef int field = FUNCTION_NODE if o.draft.is_body else <int>GRAPH_NODE
    mend_colocation(o, node)
    row = &o.draft.nodes[node]
    if is_as_it_came(o.draft, node):
        return o.out.bytes_field(field, row.source)
    o.node.size = 0
    o.node.bytes_field(NODE_NAME, row.name)
    o.node.bytes_field(NODE_OP, row.op)
    write_inputs(o, node)
    if row.device.size:
        o.node.bytes_field(NODE_DEVICE, row.device)
    copy_fields(row.source, (2 << NODE_ATTR) - 1, o.node)
    cdef int64_t size = o.node.size
    for at in range(row.first_attr, row.first_attr + row.num_attrs):
        entry = o.draft.attrs.rows[o.draft.attrs.lists[at]].entry
        size += 1 + varint_size(entry.size) + entry.size
    o.out.field_head(field, size)
    o.out.raw(o.node.written())
    for at in range(row.first_attr, row.first_attr + row.num_attrs):
        o.out.bytes_field(NODE_ATTR, o.draft.attrs.rows[o.draft.attrs.lists[at]].entry)
    return 0


cdef int require_present(Draft draft, Wire wire) except -1 nogil:
    if draft.nodes[wire.node].flags & DROPPED:
        fail_on(draft.nodes[wire.node].name, "The edit removes node {name}, which is still read.")
    return 0


cdef int write_inputs(Output o, int32_t node) except -1 nogil:
    for i in range(o.draft.nodes[node].num_inputs):
        wire = o.draft.input(node, i)
        if wire.port == CONTROL:
            if o.draft.nodes[wire.node].flags & DROPPED or o.last_controlled[wire.node] == node:
                continue
            o.last_controlled[wire.node] = node
        require_present(o.draft, wire)
        start = o.node.begin(NODE_INPUT)
        write_wire(o.draft, wire, o.node)
        o.node.end(start)
    return 0


cdef int copy_fields(Span message, unsigned int left_out, Writer out) except -1 nogil:
    r = read(message)
    start = r.at
    while next_field(&r):
        if r.tag & 7 != BYTES or r.tag >> 3 > 31 or not left_out >> (r.tag >> 3) & 1:
            out.raw(span(start, r.at - start))
        start = r.at
    return 0


cdef int write_returns(Draft body, Writer out) except -1 nogil:
    for i in range(body.returns.count):
        row = &body.nodes[body.returns[i]]
        if row.flags & DROPPED:
            continue
        if row.num_inputs != 1:
            fail_on(row.name, "The edit leaves a function's result {name} without one source.")
        wire = body.input(body.returns[i], 0)
        require_present(body, wire)
        entry = out.begin(FUNCTION_RET if row.num_data else FUNCTION_CONTROL_RET)
        out.bytes_field(ENTRY_KEY, row.name)
        value = out.begin(ENTRY_VALUE)
        if row.num_data:
            write_wire(body, wire, out)
        else:
            out.raw(body.nodes[wire.node].name)
        out.end(value)
        out.end(entry)
    return 0


cdef int write_rest_of_graph(Draft draft, Writer out) except -1 nogil:
    cdef const char* kept = NULL
    copy_fields(draft.source, 1 << GRAPH_NODE | draft.library_is_open << GRAPH_LIBRARY, out)
    if not draft.library_is_open:
        return 0
    if draft.kept_functions.count:
        draft.kept_functions.pad(draft.library.functions.count, True)
        kept = draft.kept_functions.items
    start = out.begin(GRAPH_LIBRARY)
    draft.library.write(out, kept)
    return out.end(start)
