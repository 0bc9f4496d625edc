cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.folder cimport Folder
from graphcore._core.infer.frame cimport Value
from graphcore._core.wire.attrs cimport Ints


@cython.final
cdef class Context(Folder):
    # All that a shape rule sees. From its bases it has arithmetic on sizes (Dims) and on shapes
    # (Shapes), handle data (Handles), and its node's inputs and attrs (Cursor).
    # Outputs start out with an unknown rank. A rule refuses its node through `fail`.
    cdef int32_t producer  # the graph's version

    cdef inline int set_output(self, int64_t index, Shape shape) except -1 nogil:
        if not 0 <= index < self.num_outputs:
            fail("it has no output {}", index)
        self.results[index].shape = shape
        return 0

    cdef inline Shape ranked_input(self, int64_t index, int64_t rank) except Shape.ERROR nogil:
        return self.with_rank(self.input(index), rank)

    cdef Shape output(self, int64_t index) except Shape.ERROR nogil
    cdef int set_outputs(self, Shape shape) except -1 nogil  # all of them
    cdef int set_handle(self, int64_t index, Handle handle) except -1 nogil
    cdef int pass_through(self, int64_t input, int64_t output) except -1 nogil  # shape and handle data

    # The values of inputs. Asking may cost a walk upstream, so ask only for what the answer needs.
    # `constant` is for axes, permutations and other structure: check `.known` before the items.
    # Sizes come through `element`, `scalar`, `size_from` and `shape_from`, which carry expressions.
    cdef const Value* input_value(self, int64_t index) except NULL nogil
    cdef const Ints* constant(self, int64_t index) except NULL nogil
    cdef Dim element(self, int64_t index, int64_t position) except Dim.ERROR nogil  # signed, or unknown
    cdef Dim scalar(self, int64_t index) except Dim.ERROR nogil  # the same, of an input with one element
    cdef Dim size_from(self, int64_t index) except Dim.ERROR nogil  # a scalar; refuses a negative one
    cdef bint real(self, int64_t index, int64_t position, double* number) except -1 nogil  # False if unknown
    cdef bint text(self, int64_t index, int64_t position, Span* text) except -1 nogil  # likewise
    # The shape that a vector spells out, as far as it is known; -1 is an unknown size.
    cdef Shape shape_from(self, int64_t index) except Shape.ERROR nogil
    cdef Shape optional_shape_from(self, int64_t index) except Shape.ERROR nogil  # scalar -1: unknown rank
