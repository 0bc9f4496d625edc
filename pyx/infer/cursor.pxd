from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, literal, same
from graphcore._core.dims.handles cimport Handle, Handles
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.frame cimport Facts, Frame, facts_of
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge, Node
from graphcore._core.ops.catalog cimport Catalog, Signature
from graphcore._core.wire.attrs cimport BOOL_KIND, INT_KIND, STRING_KIND, TENSOR_KIND, Attr, Ints


cdef class Cursor(Handles):
    # Points at one node of a frame, and reads its inputs and attrs. Every index is checked.
    cdef Catalog catalog
    cdef Frame* frame
    cdef int32_t node
    cdef const Node* row
    cdef const Signature* signature
    cdef const Edge* edges
    cdef Facts* results  # of its outputs
    cdef int32_t num_inputs
    cdef int32_t num_outputs
    cdef Rows[Shape] given  # symbolic precision: by tensor of the graph, the shape it is fed with, or ERROR

    cdef inline void move_to(self, Frame* frame, int32_t node) noexcept nogil:
        self.frame = frame
        self.node = node
        self.row = &(<IrGraph>frame.ir).nodes[node]
        self.signature = self.row.signature
        self.edges = (<IrGraph>frame.ir).edges.items + self.row.first_edge
        self.results = facts_of(frame, self.row.first_output)
        self.num_inputs = self.signature.num_inputs
        self.num_outputs = self.signature.num_outputs

    cdef inline int32_t source(self, int64_t index) except -2 nogil:
        """The tensor that an input reads; ABSENT for a back edge that is still open."""
        if not 0 <= index < self.num_inputs:
            fail("it has no input {}", index)
        return (<IrGraph>self.frame.ir).tensor(self.edges[index])

    cdef inline Shape input(self, int64_t index) except Shape.ERROR nogil:
        cdef int32_t tensor = self.source(index)
        return facts_of(self.frame, tensor).shape if tensor >= 0 else Shape.UNKNOWN

    cdef inline Handle input_handle(self, int64_t index) except Handle.ERROR nogil:
        cdef int32_t tensor = self.source(index)
        return facts_of(self.frame, tensor).handle if tensor >= 0 else Handle.NONE

    cdef inline const Attr* attr(self, const char* name) except NULL nogil:
        """A declared attr, or else one that the node has anyway."""
        cdef int32_t i
        cdef Span key = literal(name)
        for i in range(self.signature.op.num_attrs):
            if same(key, self.signature.op.attrs[i].name) and self.signature.op.attrs[i].kind != TENSOR_KIND:
                return &self.catalog.attrs.rows[self.signature.attrs[i]]
        return self.own_attr(key)

    cdef inline const Attr* single_attr(self, const char* name, int kind) except NULL nogil:
        cdef const Attr* attr = self.attr(name)
        if attr.kind != kind or attr.is_list:
            self.refuse_kind(attr, kind, False)
        return attr

    cdef inline int64_t attr_int(self, const char* name) except? -0x7000000000000000 nogil:
        return self.single_attr(name, INT_KIND).numbers.items[0]

    cdef inline bint attr_bool(self, const char* name) except -1 nogil:
        return self.single_attr(name, BOOL_KIND).numbers.items[0] != 0

    cdef inline const Span* attr_text(self, const char* name) except NULL nogil:
        return self.single_attr(name, STRING_KIND).spans

    cdef inline bint attr_is(self, const char* name, const char* text) except -1 nogil:
        return same(literal(text), self.attr_text(name)[0])

    cdef bint has_attr(self, const char* name) noexcept nogil
    cdef double attr_float(self, const char* name) except? -1e300 nogil
    cdef int attr_dtype(self, const char* name) except -1 nogil
    cdef Shape attr_shape(self, const char* name) except Shape.ERROR nogil
    cdef int32_t attr_length(self, const char* name) except -1 nogil  # of any list
    cdef const Ints* attr_ints(self, const char* name) except NULL nogil
    cdef const Ints* attr_dtypes(self, const char* name) except NULL nogil
    cdef Shape attr_shape_at(self, const char* name, int64_t index) except Shape.ERROR nogil
    cdef const Attr* list_attr(self, const char* name, int kind) except NULL nogil
    cdef const Attr* own_attr(self, Span key) except NULL nogil
    cdef int refuse_kind(self, const Attr* attr, int kind, bint is_list) except -1 with gil

    cdef int64_t item(self, const Ints* numbers, int64_t index) except? -0x7000000000000000 nogil
    cdef int input_dtype(self, int64_t index) except -1 nogil  # never a ref dtype
    cdef int output_dtype(self, int64_t index) except -1 nogil
    # Where an argument of the op's definition starts, and how many tensors it stands for.
    cdef int32_t input_start(self, const char* name) except -1 nogil
    cdef int32_t input_length(self, const char* name) except -1 nogil
    cdef int32_t output_start(self, const char* name) except -1 nogil
    cdef int32_t output_length(self, const char* name) except -1 nogil
    cdef bint op_is(self, const char* name) noexcept nogil
    cdef bint produced_by(self, int32_t tensor, const char* op_name) noexcept nogil  # and not fed
