cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.wire.writer cimport Writer


cdef extern from * nogil:
    const char* MARK '"_graphcore_mark"'  # the attr that says what a saved node is to its model


cdef enum Recorded:  # what goes into `_output_shapes`
    NO_SHAPES
    HINTS
    ALL_SHAPES


cdef struct Splice:  # weights, which are not copied until the end
    int64_t at
    Span bytes


@cython.final
cdef class Exporter:
    # Writes a graph's rows as a GraphDef. The caller holds the graph meanwhile.
    cdef Workspace graph
    cdef IrGraph ir
    cdef bint with_defaults
    cdef bint spells_ports
    cdef Recorded recorded
    cdef bint hides_marks
    cdef int32_t mark_key  # or ABSENT
    cdef Rows[Span] marks  # by node: the AttrValue of a mark to write, or nothing
    cdef Writer out
    cdef Writer node
    cdef Rows[Splice] splices
    cdef Rows[Span] large_attrs  # of the current node

    cdef int write_graph(self) except -1 nogil
    cdef int write_node(self, int32_t node, bint as_field) except -1 nogil
    cdef bytes joined(self)
    cdef list pieces(self)
