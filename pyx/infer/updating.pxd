"""Infers shapes again after an edit. Shapes that a GraphDef records in `_output_shapes` are called hints."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.frame cimport Facts
from graphcore._core.infer.refiner cimport Refiner
from graphcore._core.ir.graph cimport IrGraph


cdef struct FactsChange:
    int32_t tensor
    Facts before


@cython.final
cdef class ShapeUpdater:
    # Infers again the nodes that have changed, and those whose inputs then come out otherwise.
    cdef Refiner refiner
    cdef IrGraph graph
    cdef Context context
    cdef Rows[FactsChange] changes  # that the open transactions have made
    cdef Rows[uint8_t] states  # by position
    cdef Rows[Facts] before  # of the current node's outputs
    cdef bint narrowed  # by some hint

    cdef int set_facts(self, int32_t tensor, Facts facts) except -1 nogil
    cdef int update(self, Rows[int32_t]* changed) except -1  # ValueError that names the node
    cdef int infer_body(self) except -1  # for a body's own view, whose arguments have their facts
    cdef void rewind(self, int32_t changes) noexcept


cdef int32_t recorded_attr(IrGraph graph, int32_t node) noexcept nogil  # ABSENT unless it has hints
cdef bint knows_more(Shapes pool, Shape first, Shape second) noexcept nogil
cdef bint narrow(Shapes pool, Facts* facts, Shape hint) except -1 nogil  # says whether the hint told more
