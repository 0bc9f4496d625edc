"""In which of TensorFlow 1's branches and loops each node runs."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge


cdef struct Place:
    int32_t depth  # 0 for what always runs, once
    int32_t loop  # an Enter of the innermost loop, or ABSENT
    Edge gate  # an output of a Switch, or a control edge from the loop's Enter or Merge; unset at depth 0


@cython.final
cdef class Conditions:
    cdef IrGraph graph
    cdef Rows[Place] places  # by node

    cdef int visit(self, int32_t node) except -1  # after its inputs, back edges aside
    cdef Place of_edge(self, Edge edge) noexcept
    cdef Place deepest_input(self, int32_t node) noexcept
    # Makes a node run only in that place, by a control edge. It may add nodes, which it does not visit.
    cdef int confine(self, int32_t node, Place place) except -1


cdef Conditions conditions_of(IrGraph graph)
cdef bint closes_loop(IrGraph graph, int32_t node) noexcept  # it has a back edge
