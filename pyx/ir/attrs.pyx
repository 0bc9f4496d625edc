"""Reads and sets the attrs of one node."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport after, bytes_of, bytes_span, literal, starts_with
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ops.definition cimport default_attr
from graphcore._core.wire.attrs cimport (
    COLOCATION_KEY, FUNC_KIND, HINTS_KEY, LIST_FIELD, LIST_FUNC_FIELD, STRING_KIND, TYPE_KIND,
)
from graphcore._core.wire.fields cimport base_dtype
from graphcore._core.wire.writer cimport Writer

cdef Writer number_value = Writer()  # It is used only while the GIL is held.


cdef inline int32_t given_id(IrGraph graph, int32_t node, int32_t key) noexcept nogil:
    return graph.attrs.find(graph.nodes[node].first_attr, graph.nodes[node].num_attrs, key)


cdef int32_t find_attr(IrGraph graph, int32_t node, int32_t key) noexcept nogil:
    given = given_id(graph, node, key)
    return default_attr(graph.op(node), key) if given == ABSENT else given


cdef const Attr* given_attr(IrGraph graph, int32_t node, const char* key, int kind) noexcept nogil:
    id = given_id(graph, node, graph.attrs.keys.find(literal(key)))
    if id == ABSENT or graph.attrs.rows[id].kind != kind:
        return NULL
    return &graph.attrs.rows[id]


cdef int64_t number_attr(IrGraph graph, int32_t node, const char* key) noexcept nogil:
    id = given_id(graph, node, graph.attrs.keys.find(literal(key)))
    if id == ABSENT or graph.attrs.rows[id].is_list or graph.attrs.rows[id].numbers.items == NULL:
        return 0
    return graph.attrs.rows[id].numbers.items[0]


cdef bytes text_attr(IrGraph graph, int32_t node, const char* key):
    attr = given_attr(graph, node, key, STRING_KIND)
    return b"" if attr == NULL or attr.is_list else bytes_of(attr.spans[0])


cdef list list_attr(IrGraph graph, int32_t node, const char* key, int kind):
    attr, items = given_attr(graph, node, key, kind), []
    for i in range(0 if attr == NULL else attr.numbers.count):
        items.append(attr.numbers.items[i] if attr.spans == NULL else bytes_of(attr.spans[i]))
    return items


cdef const Attr* colocation(AttrTable attrs, const Node* row) noexcept nogil:
    id = attrs.find(row.first_attr, row.num_attrs, COLOCATION_KEY)
    if id == ABSENT or attrs.rows[id].kind != STRING_KIND or not attrs.rows[id].is_list:
        return NULL
    return &attrs.rows[id]


cdef bint colocated_name(Span group, Span* name) noexcept nogil:
    name[0] = after(group, min(literal("loc:@").size, group.size))
    return starts_with(group, "loc:@")


cdef int set_value(IrGraph graph, int32_t node, const char* key, Span attr_value) except -1 nogil:
    id = graph.attrs.keys.intern_copy(literal(key), graph.attrs.arena)
    return graph.set_attr(node, id, graph.attrs.compose(id, attr_value))


cdef int set_number(IrGraph graph, int32_t node, const char* key, int kind, int64_t number) except -1:
    number_value.size = 0
    number_value.number_field(kind, number)
    return set_value(graph, node, key, number_value.written())


cdef int set_dtype(IrGraph graph, int32_t node, const char* key, int dtype) except -1:
    return set_number(graph, node, key, TYPE_KIND, base_dtype(dtype))


cdef int set_bytes(IrGraph graph, int32_t node, const char* key, int kind, bytes value) except -1:
    out = Writer()
    out.bytes_field(kind, bytes_span(value))
    return set_value(graph, node, key, out.written())


cdef int set_list(IrGraph graph, int32_t node, const char* key, int kind, items) except -1:
    out = Writer()
    start = out.begin(LIST_FIELD)
    for item in items:
        if kind == TYPE_KIND:
            out.number_field(kind, base_dtype(item))
        else:
            out.bytes_field(LIST_FUNC_FIELD if kind == FUNC_KIND else kind, bytes_span(item))
    out.end(start)
    return set_value(graph, node, key, out.written())


cdef int remove_attr(IrGraph graph, int32_t node, const char* key) except -1 nogil:
    return graph.set_attr(node, graph.attrs.keys.find(literal(key)), ABSENT)


cdef int clear_hints(IrGraph graph, int32_t node) except -1 nogil:
    row = &graph.nodes[node]
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        if graph.outputs[tensor].hint != Shape.ERROR:
            graph.change(node)
            graph.set_hint(tensor, Shape.ERROR)
    return graph.set_attr(node, HINTS_KEY, ABSENT)
