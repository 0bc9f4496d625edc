"""Says what is known of a tensor once some are fixed: bounds on its elements, and whose shape it has.

Folding gives the elements of small tensors. This instead finds that a mask of any size is all ones.
"""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge


cdef struct Range:
    bint is_known
    double low  # A bool is 0 or 1, and a string is its id in Ranges.strings.
    double high
    bint is_fixed  # The value follows from a fixed tensor.
    bint is_random
    bint is_single  # The tensor has one element.
    bint is_scalar
    int32_t like_node  # This is the first tensor that is known to have the same shape, or ABSENT.
    int32_t like_port


cdef inline Range unknown_range(int32_t node, int32_t port) noexcept:
    return Range(False, 0, 0, False, False, False, False, node, port)


cdef inline bint is_fixed_number(Range value) noexcept:
    """Tells whether fixing has made all the elements one value."""
    return value.is_known and value.is_fixed and value.low == value.high


cdef inline bint has_same_shape(Range a, Range b) noexcept:
    return a.like_node == b.like_node >= 0 and a.like_port == b.like_port


@cython.final
cdef class Ranges:
    cdef IrGraph graph
    cdef NameMap strings
    cdef Rows[Range] rows  # Each node has the range of its first output.
    cdef dict results  # It maps each call to the ranges of its results.

    cdef int visit(self, int32_t node) except -1  # The node's inputs must have been visited.
    cdef Range of_edge(self, Edge edge) except *
    cdef Range of_input(self, int32_t node, int32_t index) except *
