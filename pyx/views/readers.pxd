cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph


cdef struct Reading:
    int32_t node
    int32_t earlier  # reading of the same tensor, or ABSENT


@cython.final
cdef class ReaderIndex:
    cdef Rows[int32_t] last_readings  # by tensor
    cdef Rows[Reading] readings
    cdef int32_t indexed  # how many of the store's nodes these cover

    cdef list readers_of(self, IrGraph ir, int32_t tensor)  # in order, once for each input
    cdef void forget(self) noexcept
