"""A Python value as the attr that an op declares."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_of, span
from graphcore._core.views.attr_values cimport is_message, message_class
from graphcore._core.views.dtype cimport DType, as_dtype, dtype_of
from graphcore._core.views.tensor_shape cimport TensorShape, as_shape
from graphcore._core.wire.attrs cimport (
    BOOL_KIND, FLOAT_KIND, FUNC_KIND, INT_KIND, LIST_FIELD, LIST_FUNC_FIELD, SHAPE_KIND, STRING_KIND,
    TENSOR_KIND, TYPE_KIND,
)
from graphcore._core.wire.fields cimport DIM_SIZE, FUNC_NAME, SHAPE_DIM, SHAPE_UNKNOWN_RANK, base_dtype
from graphcore._core.wire.writer cimport Writer

from numbers import Integral, Real

from graphcore.compat.strings import as_bytes

cdef Writer scratch = Writer()  # No Python code runs while this holds a value.


cdef bytes number_value(int kind, int64_t number):
    scratch.size = 0
    scratch.number_field(kind, number)
    return bytes_of(scratch.written())


cdef bytes bytes_value(int kind, bytes content):
    scratch.size = 0
    scratch.field_head(kind, len(content))
    return bytes_of(scratch.written()) + content


cdef bytes serialised(message, str kind, str role):
    if not is_message(message, kind):
        raise TypeError(f"{role!r} must be a message of the kind {kind}, not {type(message).__name__}.")
    return message.SerializeToString()


cdef bytes encode_attr(AttrTable table, const DeclaredAttr* declared, value):
    """The check of the node does the rest: minimums, and the strings that are allowed."""
    if not declared.is_list:
        return encode_item(table, declared, value)
    if not isinstance(value, (list, tuple)):
        raise TypeError(f"expected a list, not {value!r}")
    return bytes_value(LIST_FIELD, b"".join([encode_item(table, declared, item) for item in value]))


cdef bytes encode_undeclared_attr(AttrTable table, value):
    cdef DeclaredAttr declared
    if is_message(value, "AttrValue"):
        return value.SerializeToString()
    declared.is_list, declared.allowed = isinstance(value, (list, tuple)), ABSENT
    kinds = {kind_of(item) for item in (value if declared.is_list else [value])}
    if len(kinds) > 1 and kinds != {INT_KIND, FLOAT_KIND}:
        raise TypeError(f"the items of {value!r} are not of one kind")
    declared.kind = max(kinds, default=INT_KIND)
    if declared.kind == TENSOR_KIND:
        from graphcore.tensors import make_tensor_proto

        value = list(map(make_tensor_proto, value)) if declared.is_list else make_tensor_proto(value)
    return encode_attr(table, &declared, value)


cdef int kind_of(value) except -1:
    kinds = (
        (bool, BOOL_KIND), (Integral, INT_KIND), (Real, FLOAT_KIND), ((str, bytes), STRING_KIND),
        (DType, TYPE_KIND), ((TensorShape, message_class("TensorShapeProto")), SHAPE_KIND),
        (message_class("NameAttrList"), FUNC_KIND),
    )
    for classes, kind in kinds:
        if isinstance(value, classes):
            return kind
    return TENSOR_KIND


cdef bytes encode_item(AttrTable table, const DeclaredAttr* declared, value):
    cdef float real
    if declared.kind == TYPE_KIND:
        return number_value(TYPE_KIND, allowed_dtype(table, declared, value))
    if declared.kind == INT_KIND:
        if type(value) is not int and (isinstance(value, (str, bytes)) or int(value) != value):
            raise TypeError(f"expected an integer, not {value!r}")
        if not -2**63 <= int(value) < 2**63:
            raise ValueError(f"{value} does not fit in 64 bits")
        return number_value(INT_KIND, int(value))
    if declared.kind == BOOL_KIND:
        if not isinstance(value, bool):
            raise TypeError(f"expected True or False, not {value!r}")
        return number_value(BOOL_KIND, value)
    if declared.kind == FLOAT_KIND:
        if not isinstance(value, (float, Real)):
            raise TypeError(f"expected a number, not {value!r}")
        real = <double>float(value)
        return bytes([FLOAT_KIND << 3 | 5]) + bytes_of(span(&real, sizeof(real)))
    if declared.kind == STRING_KIND:
        return bytes_value(STRING_KIND, as_bytes(value))
    if declared.kind == SHAPE_KIND:
        return bytes_value(SHAPE_KIND, shape_bytes(as_shape(value)._sizes))
    if declared.kind == FUNC_KIND:
        if isinstance(value, (str, bytes)):
            content = bytes_value(FUNC_NAME, as_bytes(value))
        else:
            content = serialised(value, "NameAttrList", "func")
        return bytes_value(LIST_FUNC_FIELD if declared.is_list else <int>FUNC_KIND, content)
    if isinstance(value, str):
        from graphcore.files.text import text_to_message

        value = text_to_message(value, message_class("TensorProto"), merges=True)
    return bytes_value(declared.kind, serialised(value, "TensorProto", "tensor"))


cdef int allowed_dtype(AttrTable table, const DeclaredAttr* declared, value) except -1:
    dtype = base_dtype(as_dtype(value).as_datatype_enum)
    if declared.allowed == ABSENT or table.rows[declared.allowed].numbers.count == 0:
        return dtype
    allowed = table.rows[declared.allowed].numbers
    for i in range(allowed.count):
        if allowed.items[i] == dtype:
            return dtype
    choices = ", ".join([dtype_of(allowed.items[i]).name for i in range(allowed.count)])
    raise TypeError(f"{dtype_of(dtype).name} is none of {choices}")


cdef bytes shape_bytes(tuple sizes):
    if sizes is None:
        return number_value(SHAPE_UNKNOWN_RANK, True)
    dims = [b"" if size == 0 else number_value(DIM_SIZE, -1 if size is None else size) for size in sizes]
    return b"".join([bytes_value(SHAPE_DIM, dim) for dim in dims])
