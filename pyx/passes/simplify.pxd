"""Takes the decisions that fixed tensors settle, in one pass over a graph or a body.

A node that has no choice left becomes an Identity, under its own name if its first output keeps its meaning.
"""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.passes.conditions cimport Conditions, Place
from graphcore._core.passes.ranges cimport Ranges


cdef struct Fate:  # of a node
    int32_t taken  # of a Switch that has become an Identity: the output that it now gives; else ABSENT
    int32_t index_node  # of such a Merge: the constant that gives its second output; else ABSENT
    bint is_inert  # a fixed constant or a copy of one, which no node need wait for


cdef class Simplifier:
    cdef IrGraph graph
    cdef NodeSet roots  # what `sweep` keeps, if it can still run
    cdef Conditions conditions
    cdef Ranges ranges
    cdef Rows[Fate] fates
    cdef dict given  # ranges, by argument
    cdef NodeSet fixed  # constants
    cdef NodeSet second_read  # the nodes whose second output is read
    cdef object shape_of  # (node, port) -> sizes that compare equal if they are, or None
    cdef dict moved  # the new names of tensors
    cdef bint changed

    cdef int settle(self) except -1
    cdef int sweep(self) except -1  # drops what only the dropped choices needed

    cdef int settle_call(self, int32_t node) except -1  # of any node; for a subclass that enters functions
    cdef bint is_scalar(self, int32_t node, int32_t index) except -1  # of an input
    cdef int note(self, int32_t node) except -1  # works out its place and range; a new node needs that
    cdef int keep_place(self, int32_t node, Place before) except -1  # after it has lost inputs
