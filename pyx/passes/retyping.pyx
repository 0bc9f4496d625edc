"""Small changes to one node of a draft."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_of, bytes_span, literal
from graphcore._core.wire.attrs cimport HINTS_KEY, LIST_FIELD, STRING_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport base_dtype
from graphcore._core.wire.writer cimport Writer


cdef int change_op(Draft draft, int32_t node, const char* op) except -1:
    row = &draft.nodes[node]
    hints = draft.attrs.find(row.first_attr, row.num_attrs, HINTS_KEY)
    draft.reset(node, literal(op))
    if hints != ABSENT:
        draft.attrs.replace(&row.first_attr, &row.num_attrs, HINTS_KEY, hints)
    return 0


cdef int set_types(Draft draft, int32_t node, const char* key, dtypes) except -1:
    out = Writer()
    start = out.begin(LIST_FIELD)
    for dtype in dtypes:
        out.number_field(TYPE_KIND, base_dtype(dtype))
    out.end(start)
    return draft.set_attr(node, literal(key), out.written())


cdef int set_text(Draft draft, int32_t node, const char* key, Span text) except -1:
    out = Writer()
    out.bytes_field(STRING_KIND, text)
    return draft.set_attr(node, literal(key), out.written())


cdef bytes text_attr(Draft draft, int32_t node, const char* key):
    attr = draft.attr(node, key)
    return b"" if attr == NULL or attr.kind != STRING_KIND or attr.is_list else bytes_of(attr.spans[0])


cdef long long number_attr(Draft draft, int32_t node, const char* key) noexcept:
    attr = draft.attr(node, key)
    return 0 if attr == NULL or attr.is_list or attr.numbers.items == NULL else attr.numbers.items[0]


cdef int32_t add_helper(Draft draft, int32_t owner, bytes name, const char* op) except -1:
    scoped = bytes_of(draft.nodes[owner].name) + b"/" + name
    free = bytes_span(scoped)
    draft.free_name(&free)
    node = draft.add(free, literal(op))
    draft.set_device(node, draft.nodes[owner].device)
    return node


cdef int32_t add_identity(Draft draft, int32_t owner, bytes name, Wire source, int dtype) except -1:
    node = add_helper(draft, owner, name, "Identity")
    draft.add_input(node, source)
    draft.set_number(node, "T", TYPE_KIND, base_dtype(dtype))
    return node
