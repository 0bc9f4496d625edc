cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.wire.writer cimport Writer


cdef extern from * nogil:
    const char* MARK '"_graphcore_mark"'  # This attr says what a saved node is to its model.


cdef struct Splice:  # A splice points at weights, which are never copied here.
    int64_t at
    Span bytes


@cython.final
cdef class GraphWriter:
    # Writes the rows of a graph or a body. The caller holds the graph meanwhile.
    cdef IrGraph graph
    cdef int32_t skipped  # So many of the first nodes are left out.
    cdef bint with_defaults
    cdef bint spells_ports  # "a:0" stays as it came.
    cdef bint in_function  # Inputs are spelled as in a FunctionDef.
    cdef Shapes pool  # If this is set, hints are written as `_output_shapes`.
    cdef Rows[Shape] shapes  # If this is filled, each tensor's shape here is written in place of its hint.
    cdef bint hides_marks
    cdef int32_t mark_key  # The key is ABSENT if no node has a mark.
    cdef Rows[Span] marks  # Each node has the AttrValue of a mark to write, or nothing.

    cdef Writer out
    cdef Writer node
    cdef Rows[Splice] splices
    cdef Rows[Span] large_attrs  # They belong to the current node.
    cdef list nested  # Splices point into these writers.

    # With the field 0, it writes the bare NodeDef.
    cdef int write_node(self, int32_t node, int field) except -1 nogil
    cdef int write_nodes(self, int field) except -1 nogil
    # Writes a body, with the header of this definition.
    cdef int write_function(self, Span definition) except -1
    cdef int write_field(self, int field, Span bytes) except -1 nogil
    cdef int write_nested(self, int field, GraphWriter inner) except -1
    cdef int64_t size(self) noexcept nogil
    cdef bytes joined(self)
    cdef list pieces(self)


cdef int write_header(Span function_def, Writer out) except -1 nogil  # Writes all but the nodes and returns.
