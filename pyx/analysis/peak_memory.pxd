cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from graphcore._core.analysis.amounts cimport Amount
from graphcore._core.analysis.schedule cimport Schedule
from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.shapes cimport Shape


cdef struct Allocation:
    int64_t scale
    int32_t slot  # The sizes that occur are numbered as they come.
    int32_t step
    int32_t owner  # The memory is freed with this tensor.
    int32_t freed_with  # This is another allocation that the same step frees, or ABSENT.


@cython.final
cdef class Memory:
    # It lists when each activation is allocated and freed. A tensor lives until its last reader.
    cdef Rows[Allocation] allocations
    cdef Rows[int32_t] first_freed  # Each step has an allocation that it frees, or ABSENT.
    cdef list sizes  # Each slot has one.
    cdef list unsized  # These steps have an output of unknown size.

    # These serve only `trace`.
    cdef Schedule s
    cdef Rows[int32_t] owners  # Each origin has the tensor in whose memory it lies, or ABSENT.
    cdef Rows[int32_t] last_steps  # Each owner has one.
    cdef Rows[int32_t] slots  # It maps the slots of all sizes to those of the sizes that occur.
    cdef Shape last_shape  # Neighbours mostly have the same shape, so its count is kept.
    cdef Amount last_count

    # The flags say which steps give activations. It reads nothing of the graph.
    cdef int trace(self, Schedule schedule, Rows[uint8_t]* activations) except -1
    # Gives sums, of which the greatest is the most bytes held at once. Each maps sizes to scales.
    cdef list peaks(self)
