from libc.stdint cimport int32_t

from graphcore._core.analysis.node_set cimport NodeSet
from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.views.elements cimport ViewCache


cdef struct Link:
    int32_t node
    bint is_control


cdef struct Neighbours:  # those of a node are links[starts[node]:starts[node + 1]]
    const int32_t* starts
    const Link* links


cdef class Flow:
    # The edges that a graph had when this was made, node to node and in both directions.
    cdef ViewCache graph
    cdef IrGraph ir
    cdef int32_t count
    cdef Rows[int32_t] source_starts, reader_starts
    cdef Rows[Link] source_links, reader_links
    cdef Rows[int32_t] depths  # the longest path to each node, back edges aside

    cdef NodeSet node_set(self, members)  # also makes sure that the rows may be read
