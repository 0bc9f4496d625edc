cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.wire.writer cimport Writer


cdef extern from * nogil:
    const char* MARK '"_graphcore_mark"'  # the attr that says what a saved node is to its model


cdef struct Splice:  # weights, which are never copied here
    int64_t at
    Span bytes


@cython.final
cdef class GraphWriter:
    # Writes the rows of a graph or a body. The caller holds the graph meanwhile.
    cdef IrGraph graph
    cdef bint with_defaults
    cdef bint spells_ports  # "a:0" stays as it came
    cdef bint in_function  # inputs are spelled as in a FunctionDef
    cdef Shapes pool  # if it is set, hints are written as `_output_shapes`
    cdef Rows[Shape] shapes  # by tensor: if there are any, these are written in place of the hints
    cdef bint hides_marks
    cdef int32_t mark_key  # or ABSENT
    cdef Rows[Span] marks  # by node: the AttrValue of a mark to write, or nothing

    cdef Writer out
    cdef Writer node
    cdef Rows[Splice] splices
    cdef Rows[Span] large_attrs  # of the current node
    cdef list nested  # the writers that splices point into

    cdef int write_node(self, int32_t node, int field) except -1 nogil  # with the field 0, the bare NodeDef
    cdef int write_nodes(self, int field) except -1 nogil
    cdef int write_function(self, Span definition) except -1  # of a body, with that definition's header
    cdef int write_field(self, int field, Span bytes) except -1 nogil
    cdef int write_nested(self, int field, GraphWriter inner) except -1
    cdef int64_t size(self) noexcept nogil
    cdef bytes joined(self)
    cdef list pieces(self)


cdef int write_header(Span function_def, Writer out) except -1 nogil  # all but its nodes and returns
