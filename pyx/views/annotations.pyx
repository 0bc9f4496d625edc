"""The attrs of a stored node on which no dtype or shape depends, such as `_class`."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_of, starts_with
from graphcore._core.wire.attrs cimport COLOCATION_KEY, STRING_KIND


cdef list colocation_entries(IrGraph ir, int32_t node):
    id = ir.find_attr(node, COLOCATION_KEY)
    entries = []
    if id != ABSENT and ir.catalog.attrs.rows[id].kind == STRING_KIND:
        attr = ir.catalog.attrs.rows[id]
        for i in range(attr.numbers.count):
            if starts_with(attr.spans[i], "loc:@"):
                entries.append(bytes_of(attr.spans[i]))
    return entries


cdef int annotate(IrGraph ir, int32_t node, Span name, Span attr_value) except -1:
    attrs = ir.catalog.attrs
    key = attrs.keys.intern_copy(name, attrs.arena)
    attr = attrs.compose(key, attr_value)
    if attr == ir.find_attr(node, key):
        return 0
    row = ir.change(node)
    old_run, row.first_attr = row.first_attr, attrs.lists.count
    attrs.lists.reserve(row.num_attrs)
    for at in range(old_run, old_run + row.num_attrs):
        attrs.lists.push(attrs.lists[at])
    attrs.replace(&row.first_attr, &row.num_attrs, key, attr)
    return 0
