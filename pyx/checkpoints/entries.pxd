cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.span cimport Span
from graphcore._core.views.dtype cimport DType


cdef enum:  # These are the fields of BundleEntryProto.
    DTYPE = 1
    SHAPE = 2
    SHARD_ID = 3
    OFFSET = 4
    SIZE = 5
    CHECKSUM = 6
    SLICES = 7


@cython.final
@cython.no_gc
cdef class Entry:
    # What the index says of one tensor, or of one piece of a partitioned tensor.
    cdef readonly int32_t dtype_number
    cdef readonly tuple shape
    cdef readonly int32_t shard_id
    cdef int64_t offset
    cdef readonly int64_t size
    cdef uint32_t checksum
    cdef readonly bint is_partitioned
    cdef readonly bint is_opaque  # Its dtype has no numpy form.

    cpdef DType dtype(self)


# Each parses a BundleEntryProto, with scratch space from the arena. Damage raises ValueError.
cdef Entry parse_entry(Span message, Arena arena)
# Makes no Python object: it leaves `entry.shape` alone, and gives the serialised shape instead.
cdef int parse_fields(Span message, Arena arena, Entry entry, Span* shape) except -1
