"""What inlining must know before it copies anything: which nodes are calls, and how large they grow."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module


cdef enum:  # traits of a node
    STATEFUL = 1
    FOLLOWS_STATE = 2  # it is stateful, or something upstream is
    CONDITIONAL = 4  # it may be dead, or in a loop's frame
    RETURNED = 8  # a result or a control output of its function needs it


@cython.final
cdef class Outline:  # of a graph or a body, as it was before inlining
    cdef Body body  # None for a graph
    cdef Rows[uint8_t] traits  # by node
    cdef bint is_stateful
    cdef list calls  # pairs of a node and its callee
    cdef int64_t parts  # nodes and edges, once every call is inlined
    cdef int64_t size  # bytes, likewise


@cython.final
cdef class Expansion:
    cdef Module module
    cdef bint keeps_compiled_calls
    cdef dict outlines  # by callee; their bodies are never changed
    cdef int64_t parts_left
    cdef int64_t size_left

    # Outlines it and all that it calls. ValueError for recursion, or if the calls so far grow too large.
    cdef Outline plan(self, IrGraph graph)
