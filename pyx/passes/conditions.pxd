"""Says in which of TensorFlow 1's branches and loops each node runs."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge


cdef struct Place:
    int32_t depth  # The depth is 0 for a node that always runs, once.
    int32_t loop  # This is an Enter of the innermost loop, or ABSENT.
    # The gate is an output of a Switch, or a control edge from the loop's Enter or Merge. Depth 0 has none.
    Edge gate


@cython.final
cdef class Conditions:
    cdef IrGraph graph
    cdef Rows[Place] places  # Each node has one place.

    # Finds the place of a node whose inputs were visited, back edges aside.
    cdef int visit(self, int32_t node) except -1
    cdef Place of_edge(self, Edge edge) noexcept
    cdef Place deepest_input(self, int32_t node) noexcept
    # Makes a node run only in that place, by a control edge. It may add nodes, which it does not visit.
    cdef int confine(self, int32_t node, Place place) except -1


cdef Conditions conditions_of(IrGraph graph)
