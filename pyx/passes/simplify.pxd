"""Takes the decisions that fixed tensors determine, in one pass over a graph or a body.

A node that has no choice left becomes an Identity, under its own name if its first output keeps its meaning.
"""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.passes.conditions cimport Conditions, Place
from graphcore._core.passes.ranges cimport Ranges


cdef struct Fate:  # A fate says what has become of a node.
    int32_t taken  # A Switch that became an Identity now gives this output. Other nodes have ABSENT.
    # A Merge that became one has its second output from this constant. Other nodes have ABSENT.
    int32_t index_node
    bint is_inert  # The node is a fixed constant or a copy of one, so no node need wait for it.


cdef class Simplifier:
    cdef IrGraph graph
    cdef NodeSet roots  # `sweep` keeps these nodes, if they can still run.
    cdef Conditions conditions
    cdef Ranges ranges
    cdef Rows[Fate] fates
    cdef dict given  # It maps arguments to their ranges.
    cdef NodeSet fixed  # These are the constants that were fixed.
    cdef NodeSet second_read  # The second output of these nodes is read.
    cdef object shape_of  # It maps a node and a port to sizes that compare equal if they are, or to None.
    cdef dict moved  # It maps the old names of tensors to their new ones.
    cdef bint changed

    cdef int simplify(self) except -1
    cdef int sweep(self) except -1  # Removes the nodes that only the untaken choices needed.

    # A subclass that enters functions overrides this, and gets every other node.
    cdef int simplify_call(self, int32_t node) except -1
    cdef bint is_scalar(self, int32_t node, int32_t index) except -1  # Tells whether an input is a scalar.
    # Works out a node's place and range. Every new node needs that.
    cdef int note(self, int32_t node) except -1
    # Keeps a node that has lost inputs in its branch or loop.
    cdef int keep_place(self, int32_t node, Place before) except -1
