cimport cython
from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.rows cimport Rows


@cython.final
cdef class NodeSet:
    # A bit for each node. Python sees it as an int, and so has &, | and ~ for free.
    cdef Rows[uint8_t] bits

    cdef inline bint has(self, int32_t node) noexcept nogil:
        return self.bits[node >> 3] >> (node & 7) & 1

    cdef inline void add(self, int32_t node) noexcept nogil:
        self.bits[node >> 3] |= 1 << (node & 7)

    cdef object packed(self)


cdef NodeSet unpacked(members, int32_t num_nodes)  # bits past the last node are dropped
