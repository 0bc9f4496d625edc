"""An attr as the Python value that `Operation.get_attr` returns."""

from libc.stdint cimport INT32_MAX

from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.span cimport Span, bytes_of, text_of
from graphcore._core.views.dtype cimport dtype_of
from graphcore._core.wire.attrs cimport (
    BOOL_KIND, FLOAT_KIND, FUNC_KIND, INT_KIND, MIXED_KIND, PLACEHOLDER_KIND, SHAPE_KIND, STRING_KIND,
    TENSOR_KIND, TYPE_KIND, Attr,
)
from graphcore._core.wire.reader cimport float_from_bits

cdef dict MESSAGES = {SHAPE_KIND: "TensorShapeProto", TENSOR_KIND: "TensorProto", FUNC_KIND: "NameAttrList"}
cdef object messages = None


cdef object message_class(str name):
    global messages
    if messages is None:
        from graphcore import messages as imported

        messages = imported
    return getattr(messages, name)


cdef bint is_message(value, str name) except -1:
    return type(value) is message_class(name) or messages.is_message(value, name)


cdef object attr_value(AttrTable attrs, int32_t id):
    cdef Span whole
    attr = attrs.rows[id]
    if attr.kind == MIXED_KIND:  # As in TensorFlow, the first kind of item wins.
        attrs.value_of(id, &whole)
        field, items = parsed("AttrValue", whole, attrs).list.ListFields()[0]
        return [dtype_of(number) for number in items] if field.name == "type" else list(items)
    if attr.is_list or attr.numbers.count == 0:
        return [item_of(attrs, &attr, index) for index in range(attr.numbers.count)]
    return item_of(attrs, &attr, 0)


cdef object item_of(AttrTable attrs, const Attr* attr, int32_t index):
    if attr.kind == TYPE_KIND:
        return dtype_of(attr.numbers.items[index])
    if attr.kind == INT_KIND:
        return attr.numbers.items[index]
    if attr.kind == BOOL_KIND:
        return attr.numbers.items[index] != 0
    if attr.kind == FLOAT_KIND:
        return float_from_bits(attr.numbers.items[index])
    if attr.kind == STRING_KIND:
        return bytes_of(attr.spans[index])
    if attr.kind == PLACEHOLDER_KIND:
        return text_of(attr.spans[index])
    return parsed(MESSAGES[attr.kind], attr.spans[index], attrs)


cdef object parsed(str message, Span content, owner):
    if content.size > INT32_MAX:
        raise ValueError(
            f"the attr has {content.size:,} bytes, and a message holds at most 2 GiB; "
            "graphcore.read_constant has no such limit"
        )
    return message_class(message).FromString(borrowed_view(content, owner) if content.size else b"")
