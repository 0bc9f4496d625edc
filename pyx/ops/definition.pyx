"""Decodes an OpDef."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.limits cimport MAX_CHOICES, MAX_DECLARED_ATTRS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport same, span, spells, starts_with
from graphcore._core.wire.attrs cimport (
    BOOL_KIND, FLOAT_KIND, FUNC_KIND, INT_KIND, NO_KIND, SHAPE_KIND, STRING_KIND, TENSOR_KIND, TYPE_KIND,
)
from graphcore._core.wire.fields cimport (
    ARG_IS_REF, ARG_NAME, ARG_NUMBER_ATTR, ARG_TYPE, ARG_TYPE_ATTR, ARG_TYPE_LIST_ATTR, ATTR_ALLOWED,
    ATTR_DEFAULT, ATTR_HAS_MINIMUM, ATTR_MINIMUM, ATTR_NAME, ATTR_TYPE, DEPRECATION_VERSION, DT_LAST, DT_REF,
    OP_ATTR, OP_DEPRECATION, OP_INPUT, OP_IS_STATEFUL, OP_NAME, OP_OUTPUT, base_dtype,
)
from graphcore._core.wire.reader cimport BYTES, VARINT, holds, next_bytes, next_field, number_field, read


cdef int decode_op(Span definition, AttrTable table, Op* op) except -1 nogil:
    """Fills in all but the op's id, index, origin and traits."""
    cdef int32_t declared = 0
    cdef int64_t num_args = 0
    op.definition, op.name, op.is_stateful = definition, span(definition.data, 0), False
    op.removed_in = op.num_attrs = 0
    r = read(definition)
    while next_field(&r):
        declared += holds(&r, OP_ATTR, BYTES)
        num_args += holds(&r, OP_INPUT, BYTES) or holds(&r, OP_OUTPUT, BYTES)
        if holds(&r, OP_NAME, BYTES):
            op.name = r.bytes
        elif holds(&r, OP_IS_STATEFUL, VARINT):
            op.is_stateful = r.number != 0
        elif holds(&r, OP_DEPRECATION, BYTES):
            op.removed_in = <int32_t>number_field(r.bytes, DEPRECATION_VERSION)
    if declared > MAX_DECLARED_ATTRS:
        fail("its definition declares {} attrs; the limit is {}", declared, MAX_DECLARED_ATTRS)
    attrs = <DeclaredAttr*>table.arena.allocate(declared * sizeof(DeclaredAttr))
    op.attrs = attrs
    r = read(definition)
    while next_bytes(&r, OP_ATTR):
        decode_attr(r.bytes, table, &attrs[op.num_attrs])
        op.num_attrs += 1
    args = <Arg*>table.arena.allocate(num_args * sizeof(Arg))
    op.inputs, op.num_inputs = args, decode_args(op, OP_INPUT, args)
    args += op.num_inputs
    op.outputs, op.num_outputs = args, decode_args(op, OP_OUTPUT, args)
    return 0


cdef int32_t default_attr(const Op* op, int32_t key) noexcept nogil:
    for i in range(op.num_attrs):
        if op.attrs[i].key == key:
            return op.attrs[i].default_value
    return ABSENT


cdef int kind_named(Span name) noexcept nogil:
    return (
        TYPE_KIND if spells(name, "type")
        else INT_KIND if spells(name, "int")
        else BOOL_KIND if spells(name, "bool")
        else STRING_KIND if spells(name, "string")
        else FLOAT_KIND if spells(name, "float")
        else SHAPE_KIND if spells(name, "shape")
        else TENSOR_KIND if spells(name, "tensor")
        else FUNC_KIND if spells(name, "func")
        else NO_KIND
    )


cdef int decode_attr(Span attr_def, AttrTable table, DeclaredAttr* attr) except -1 nogil:
    kind = attr.name = span(attr_def.data, 0)
    attr.has_minimum, attr.minimum = False, 0
    r = read(attr_def)
    while next_field(&r):
        if holds(&r, ATTR_NAME, BYTES):
            attr.name = r.bytes
        elif holds(&r, ATTR_TYPE, BYTES):
            kind = r.bytes
        elif holds(&r, ATTR_HAS_MINIMUM, VARINT):
            attr.has_minimum = r.number != 0
        elif holds(&r, ATTR_MINIMUM, VARINT):
            attr.minimum = <int64_t>r.number
    attr.key = table.keys.intern(attr.name)
    attr.is_list = starts_with(kind, "list(") and kind.size > 5
    attr.kind = kind_named(span(kind.data + 5, kind.size - 6) if attr.is_list else kind)
    if attr.kind == NO_KIND:
        fail_on(kind, "its definition gives an attr the type {name}, which does not exist")
    attr.default_value = attr.allowed = ABSENT
    r = read(attr_def)
    while next_field(&r):
        if holds(&r, ATTR_DEFAULT, BYTES):
            attr.default_value = table.compose(attr.key, r.bytes)
        elif holds(&r, ATTR_ALLOWED, BYTES):
            attr.allowed = table.compose(attr.key, r.bytes)
            choices = table.rows[attr.allowed].numbers.count
            if choices > MAX_CHOICES:
                fail_on(attr.name, "attr {name} allows {} values; the limit is {}", choices, MAX_CHOICES)
    return 0


cdef int32_t attr_named(const Op* op, Span name, int kind, bint is_list) except -2 nogil:
    if name.size == 0:
        return ABSENT
    for index in range(op.num_attrs):
        if same(op.attrs[index].name, name) and op.attrs[index].kind == kind:
            if op.attrs[index].is_list == is_list:
                return index
    return fail_on(name, "its definition takes a dtype or a count from {name}, which is no such attr")


cdef int32_t decode_args(const Op* op, int field, Arg* args) except -1 nogil:
    """Decodes the inputs or the outputs, and counts them."""
    cdef int32_t count = 0
    r = read(op.definition)
    while next_bytes(&r, field):
        decode_arg(r.bytes, op, &args[count])
        count += 1
    return count


cdef int decode_arg(Span arg_def, const Op* op, Arg* arg) except -1 nogil:
    type_attr = number_attr = type_list_attr = arg.name = span(arg_def.data, 0)
    arg.dtype, arg.is_ref = 0, False
    r = read(arg_def)
    while next_field(&r):
        if holds(&r, ARG_NAME, BYTES):
            arg.name = r.bytes
        elif holds(&r, ARG_TYPE_ATTR, BYTES):
            type_attr = r.bytes
        elif holds(&r, ARG_TYPE, VARINT):
            arg.dtype = <int32_t>r.number
        elif holds(&r, ARG_NUMBER_ATTR, BYTES):
            number_attr = r.bytes
        elif holds(&r, ARG_TYPE_LIST_ATTR, BYTES):
            type_list_attr = r.bytes
        elif holds(&r, ARG_IS_REF, VARINT):
            arg.is_ref = r.number != 0
    arg.is_ref, arg.dtype = arg.is_ref or arg.dtype > DT_REF, base_dtype(arg.dtype)
    arg.type_attr = attr_named(op, type_attr, TYPE_KIND, False)
    arg.number_attr = attr_named(op, number_attr, INT_KIND, False)
    arg.type_list_attr = attr_named(op, type_list_attr, TYPE_KIND, True)
    if arg.type_attr == ABSENT and arg.type_list_attr == ABSENT and not 0 < arg.dtype <= DT_LAST:
        fail_on(arg.name, "its definition gives {name} no dtype")
    return 0
