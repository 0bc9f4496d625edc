cimport cython
from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.passes.draft cimport Draft, Wire


@cython.final
cdef class Redirects:
    # Moves the readers of many tensors in one pass: `add` each, then `apply`. Chains are followed, so
    # a node that is to read the old tensor gets that input after `apply`.
    cdef Draft draft
    cdef NameMap sources  # keyed by a wire's node, port and output
    cdef Rows[Wire] targets  # by id in `sources`
    cdef Rows[uint8_t] has_any  # by node

    # Both are data, or both control. A control wire of the node ABSENT removes the edge.
    cdef int add(self, Wire old, Wire new) except -1 nogil
    cdef bint follow(self, Wire* wire) except -1 nogil  # to where it ends; says whether it moved
    cdef int apply(self) except -1 nogil  # to every node that is not dropped, returns included
    cdef int32_t find(self, Wire wire) noexcept nogil
