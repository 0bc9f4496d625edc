"""Keeps a Switch/Merge loop or branch whole when one of its nodes is given an input from outside it."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge
from graphcore._core.passes.conditions cimport Conditions, Place


@cython.final
cdef class Frames:
    cdef IrGraph graph
    cdef Conditions conditions
    cdef int32_t covered  # It knows where this many nodes run.
    cdef bint is_stale  # A node has moved to another place, and those after it may have too.

    cdef int catch_up(self) except -1
    # A place may name a gate that has been removed since. This finds it anew, for a node and its inputs.
    cdef int refresh(self, int32_t node) except -1
    cpdef note_controls(self, int32_t node)  # Call this after changing the node's control inputs.
    # Has the newly built nodes behind an edge read what lies outside their loop through Enter nodes.
    # Tells whether the edge is made of constants alone.
    cdef bint admit(self, Edge edge) except -1
    # Call this after setting one input of a node. `before` is where that input used to come from.
    cdef int keep_in_place(self, int32_t node, int32_t index, Place before, bint is_constant) except -1
    cdef int restore(self, int32_t node) except -1  # Has a node with all new inputs run where it did before.
    cdef void note_move(self, int32_t node, Place before) noexcept  # Sets `is_stale` if it runs elsewhere.


cdef Frames frames_of(Workspace graph)  # Gives None if the graph has no such loops or branches.
