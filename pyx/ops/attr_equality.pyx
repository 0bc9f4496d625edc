"""Tells whether two attrs hold one value.

A tensor may be encoded in any way, a function's attrs may come in any order, and all NaNs in a float attr
are equal. A shape, and a list of several kinds, must match byte for byte.
"""

from graphcore._core.base.span cimport Span, bytes_span, same
from graphcore._core.ops.dtypes cimport dtype_row, element_size
from graphcore._core.ops.tensor_values cimport decode_tensor
from graphcore._core.wire.attrs cimport FLOAT_KIND, FUNC_KIND, MIXED_KIND, TENSOR_KIND, AttrTable
from graphcore._core.wire.fields cimport FUNC_ATTR, FUNC_NAME, TENSOR_DTYPE
from graphcore._core.wire.reader cimport bytes_field, next_bytes, number_field, read


cdef bint same_value(const Attr* a, const Attr* b) except -1 nogil:
    if a.kind != b.kind or a.is_list != b.is_list or a.numbers.count != b.numbers.count:
        return False
    if a.kind == MIXED_KIND:
        return same(a.entry, b.entry)
    for i in range(a.numbers.count):
        if a.spans == NULL:
            x, y = a.numbers.items[i], b.numbers.items[i]
            # Without its sign, a NaN has larger bits than infinity.
            if x != y and not (a.kind == FLOAT_KIND and min(x & 0x7FFFFFFF, y & 0x7FFFFFFF) > 0x7F800000):
                return False
        elif not (
            same(a.spans[i], b.spans[i])
            or (a.kind == TENSOR_KIND and same_tensor(a.spans[i], b.spans[i]))
            or (a.kind == FUNC_KIND and same_function(a.spans[i], b.spans[i]))
        ):
            return False
    return True


cdef bint same_tensor(Span a, Span b) except -1 with gil:
    """Compares the bits of the elements, without filling in a list that is shorter than its shape."""
    dtype = <int>number_field(a, TENSOR_DTYPE)
    try:
        shape, x = decode_tensor(a, dtype, None)
        other_shape, y = decode_tensor(b, dtype, None)
    except ValueError:
        return False
    zero = bytes(element_size(dtype)) or [b""]
    few, many = sorted([x or zero, y or zero], key=len)
    if shape != other_shape or not dtype_row(dtype).encoding.field or many[:len(few)] != few:
        return False
    return many[len(few):] == many[len(few) - len(zero):-len(zero)]  # The last element repeats.


cdef bint same_function(Span a, Span b) except -1 with gil:
    table = AttrTable()
    x, y = attrs_by_key(a, table), attrs_by_key(b, table)
    if not same(bytes_field(a, FUNC_NAME), bytes_field(b, FUNC_NAME)) or x.keys() != y.keys():
        return False
    return all([same_value(&table.rows[x[key]], &table.rows[y[key]]) for key in x])


cdef dict attrs_by_key(Span function, AttrTable table):
    found = {}
    r = read(function)
    while next_bytes(&r, FUNC_ATTR):
        attr = table.add(r.bytes)
        found[table.rows[attr].key] = attr
    return found


def values_equal(first, second):
    """Compares two AttrValue messages."""
    table = AttrTable()
    x, y = first.SerializeToString(deterministic=True), second.SerializeToString(deterministic=True)
    a, b = table.compose(0, bytes_span(x)), table.compose(0, bytes_span(y))
    return same_value(&table.rows[a], &table.rows[b])
