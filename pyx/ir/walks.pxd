"""Holds sets of nodes, and finds what they lead to."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge


cdef enum:  # These say what a walk follows.
    DATA_EDGES = 1
    CONTROL_EDGES = 2
    ALL_EDGES = DATA_EDGES | CONTROL_EDGES
    COLOCATION = 4  # Only a walk upstream follows colocation.


@cython.final
cdef class NodeSet:
    # Add some nodes, then spread. A later spread goes on from the nodes added since. No removed node gets in.
    cdef IrGraph graph
    cdef Rows[uint8_t] bits  # Each node has one bit.
    cdef Rows[int32_t] members  # The members keep the order in which they came.
    cdef int32_t spread  # This many members have been walked from.
    cdef NodeSet within  # If this is set, a walk adds only nodes that are in it.

    cdef inline bint has(self, int32_t node) noexcept nogil:
        return node >> 3 < self.bits.count and self.bits[node >> 3] >> (node & 7) & 1

    cdef inline int add(self, int32_t node) except -1 nogil:
        if not self.has(node) and not self.graph.is_removed(node):
            if node >> 3 >= self.bits.count:
                self.bits.pad((self.graph.nodes.count >> 3) + 1, 0)
            self.bits[node >> 3] |= 1 << (node & 7)
            self.members.push(node)
        return 0

    cdef int add_sources(self, int32_t node, int follows) except -1 nogil
    cdef int add_readers(self, int32_t node, int follows) except -1 nogil
    cdef int spread_upstream(self, int follows) except -1 nogil
    cdef int spread_downstream(self, int follows) except -1 nogil
    cdef int remove_others(self) except -1 nogil  # A body's arguments and returns stay.


cdef NodeSet needed_by(IrGraph graph, names, int follows)  # Gives the nodes of these names, and all upstream.
cdef NodeSet with_traits(IrGraph graph, int32_t traits)
# Gives the nodes that nothing reads, and those of cycles that lead to no such node.
cdef NodeSet ends_of(IrGraph graph)
# Raises KeyError if a node reads a name that no node has.
cdef int require_no_missing(NodeSet nodes) except -1
cdef bint is_read(IrGraph graph, int32_t node) except -1 nogil  # Any kind of edge counts.
# These two sort the readers by id, and list one once for each of its inputs.
cdef int list_readers(IrGraph graph, Edge tensor, Rows[int32_t]* readers) except -1 nogil
cdef dict readers_by_port(IrGraph graph, int32_t node)
