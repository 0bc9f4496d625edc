"""The context of a shape rule."""

cimport cython
from libc.string cimport memcpy

from graphcore._core.dims.dim cimport known, value
from graphcore._core.infer.folder cimport holds_dims
from graphcore._core.infer.partial_shapes cimport partial_shape, shape_spelled_by
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.traits cimport ENTER
from graphcore._core.wire.fields cimport DT_DOUBLE, DT_FLOAT, DT_STRING


cdef int require_position(const Value* seen, int64_t index, int64_t position) except -1 nogil:
    if not 0 <= position < seen.count:
        fail("input {} has {} elements, but needs at least {}", index, seen.count, position + 1)
    return 0


@cython.final
cdef class Context(Folder):
    cdef Shape output(self, int64_t index) except Shape.ERROR nogil:
        self.output_dtype(index)
        return self.results[index].shape

    cdef int set_outputs(self, Shape shape) except -1 nogil:
        for index in range(self.num_outputs):
            self.results[index].shape = shape
        return 0

    cdef int set_handle(self, int64_t index, Handle handle) except -1 nogil:
        self.output_dtype(index)
        self.results[index].handle = handle
        return 0

    cdef int pass_through(self, int64_t input, int64_t output) except -1 nogil:
        self.set_output(output, self.input(input))
        self.results[output].handle = self.input_handle(input)
        return 0

    cdef const Value* input_value(self, int64_t index) except NULL nogil:
        tensor = self.source(index)
        if tensor >= 0 and not self.symbolic:
            # TensorFlow looks through an Enter only when it feeds the node directly.
            producer = (<IrGraph>self.frame.ir).outputs[tensor].node
            if (<IrGraph>self.frame.ir).has_trait(producer, ENTER):
                tensor = (<IrGraph>self.frame.ir).input_tensor(producer, 0)
        found = self.evaluate(tensor)
        return found if self.sees(found) else <const Value*>&self.unseen

    cdef const Ints* constant(self, int64_t index) except NULL nogil:
        return &self.input_value(index).ints

    cdef Dim element(self, int64_t index, int64_t position) except Dim.ERROR nogil:
        seen = self.input_value(index)
        if not seen.known or not holds_dims(seen.dtype):
            return self.unknown()
        require_position(seen, index, position)
        return <Dim>seen.items[position]

    cdef Dim scalar(self, int64_t index) except Dim.ERROR nogil:
        seen = self.input_value(index)
        if seen.known and seen.count != 1:
            fail("input {} must be one number, but has {}", index, seen.count)
        return self.element(index, 0)

    cdef Dim size_from(self, int64_t index) except Dim.ERROR nogil:
        seen = self.input_value(index)
        if seen.known:
            self.with_rank(seen.shape, 0)
        dim = self.element(index, 0)
        if known(dim) and value(dim) < 0:
            fail("input {} is a size, so it cannot be {}", index, value(dim))
        return dim

    cdef bint real(self, int64_t index, int64_t position, double* number) except -1 nogil:
        seen = self.input_value(index)
        if not seen.known or seen.dtype == DT_STRING:
            return False
        require_position(seen, index, position)
        if not known(<Dim>seen.items[position]):
            return False
        if seen.dtype == DT_FLOAT or seen.dtype == DT_DOUBLE:
            memcpy(number, &seen.items[position], 8)
        else:
            number[0] = <double>seen.items[position]
        return True

    cdef bint text(self, int64_t index, int64_t position, Span* text) except -1 nogil:
        seen = self.input_value(index)
        if not seen.complete or seen.dtype != DT_STRING:
            return False
        require_position(seen, index, position)
        text[0] = (<const Span*>seen.items[position])[0]
        return True

    cdef Shape shape_from(self, int64_t index) except Shape.ERROR nogil:
        vector = self.ranked_input(index, 1)
        shape = Shape.UNKNOWN if self.symbolic else partial_shape(self, self.source(index))
        return shape if self.has_rank(shape) else shape_spelled_by(self, self.input_value(index), vector)

    cdef Shape optional_shape_from(self, int64_t index) except Shape.ERROR nogil:
        if self.with_rank_at_most(self.input(index), 1) != Shape.SCALAR:
            seen = self.input_value(index) if not self.has_rank(self.input(index)) else &self.unseen
            if not seen.known or seen.shape != Shape.SCALAR:
                return self.shape_from(index)
        dim = self.scalar(index)
        if value(dim) != -1 or not (known(dim) or self.symbolic):
            fail("input {} is a scalar in place of a shape, so it must be a constant -1", index)
        return Shape.UNKNOWN
