"""Reading the node under inference."""

from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport spells, text_of
from graphcore._core.ops.definition cimport REGISTERED, Arg
from graphcore._core.wire.attrs cimport FLOAT_KIND, NO_KIND, SHAPE_KIND, TYPE_KIND, describe_kind
from graphcore._core.wire.fields cimport base_dtype
from graphcore._core.wire.reader cimport float_from_bits


cdef int32_t find_attr(Cursor c, Span name) noexcept nogil:
    for id in c.catalog.attrs.lists.run(c.row.first_attr, c.row.num_attrs):
        if same(c.catalog.attrs.keys.name(c.catalog.attrs.rows[id].key), name):
            return id
    for i in range(c.signature.op.num_attrs):
        if same(c.signature.op.attrs[i].name, name):
            return c.signature.attrs[i]
    return ABSENT


cdef int32_t locate(Cursor c, const Arg* args, int32_t count, const char* name, bint length) except -1 nogil:
    cdef int32_t start = 0
    for i in range(count):
        if spells(args[i].name, name):
            return c.catalog.arg_length(c.signature, &args[i]) if length else start
        start += c.catalog.arg_length(c.signature, &args[i])
    return fail_on(literal(name), "its op has no argument {name}")


cdef class Cursor(Handles):
    cdef const Attr* own_attr(self, Span key) except NULL nogil:
        id = find_attr(self, key)
        if id == ABSENT:
            fail_on(key, "it has no attr {name}")
        return &self.catalog.attrs.rows[id]

    cdef int refuse_kind(self, const Attr* attr, int kind, bint is_list) except -1 with gil:
        raise ValueError(
            f"attr {text_of(self.catalog.attrs.keys.name(attr.key))!r} must be of type "
            f"{describe_kind(kind, is_list)}, but holds {describe_kind(attr.kind, attr.is_list)}"
        )

    cdef bint has_attr(self, const char* name) noexcept nogil:
        return find_attr(self, literal(name)) != ABSENT

    cdef double attr_float(self, const char* name) except? -1e300 nogil:
        return float_from_bits(self.single_attr(name, FLOAT_KIND).numbers.items[0])

    cdef int attr_dtype(self, const char* name) except -1 nogil:
        return max(self.single_attr(name, TYPE_KIND).numbers.items[0], 0)

    cdef Shape attr_shape(self, const char* name) except Shape.ERROR nogil:
        return self.from_proto(self.single_attr(name, SHAPE_KIND).spans[0])

    cdef const Attr* list_attr(self, const char* name, int kind) except NULL nogil:
        attr = self.attr(name)
        if attr.kind != NO_KIND and (attr.kind != kind or not attr.is_list):
            self.refuse_kind(attr, kind, True)
        return attr

    cdef int32_t attr_length(self, const char* name) except -1 nogil:
        return self.attr(name).numbers.count

    cdef const Ints* attr_ints(self, const char* name) except NULL nogil:
        return &self.list_attr(name, INT_KIND).numbers

    cdef const Ints* attr_dtypes(self, const char* name) except NULL nogil:
        return &self.list_attr(name, TYPE_KIND).numbers

    cdef Shape attr_shape_at(self, const char* name, int64_t index) except Shape.ERROR nogil:
        attr = self.list_attr(name, SHAPE_KIND)
        if not 0 <= index < attr.numbers.count:
            fail_on(literal(name), "attr {name} lists {} shapes, but needs {}", attr.numbers.count, index + 1)
        return self.from_proto(attr.spans[index])

    cdef int64_t item(self, const Ints* numbers, int64_t index) except? -0x7000000000000000 nogil:
        if not 0 <= index < numbers.count:
            fail("a list of {} numbers has no item {}", numbers.count, index)
        return numbers.items[index]

    cdef int input_dtype(self, int64_t index) except -1 nogil:
        self.source(index)
        return base_dtype(self.signature.input_dtypes[index])

    cdef int output_dtype(self, int64_t index) except -1 nogil:
        if not 0 <= index < self.num_outputs:
            fail("it has no output {}", index)
        return base_dtype(self.signature.output_dtypes[index])

    cdef int32_t input_start(self, const char* name) except -1 nogil:
        return locate(self, self.signature.op.inputs, self.signature.op.num_inputs, name, False)

    cdef int32_t input_length(self, const char* name) except -1 nogil:
        return locate(self, self.signature.op.inputs, self.signature.op.num_inputs, name, True)

    cdef int32_t output_start(self, const char* name) except -1 nogil:
        return locate(self, self.signature.op.outputs, self.signature.op.num_outputs, name, False)

    cdef int32_t output_length(self, const char* name) except -1 nogil:
        return locate(self, self.signature.op.outputs, self.signature.op.num_outputs, name, True)

    cdef bint op_is(self, const char* name) noexcept nogil:
        return spells(self.signature.op.name, name)

    cdef bint produced_by(self, int32_t tensor, const char* op_name) noexcept nogil:
        if tensor < 0:
            return False
        if self.frame.caller == NULL and tensor < self.given.count and self.given[tensor] != Shape.ERROR:
            return False
        op = (<IrGraph>self.frame.ir).nodes[(<IrGraph>self.frame.ir).outputs[tensor].node].signature.op
        return op.origin == REGISTERED and spells(op.name, op_name)
