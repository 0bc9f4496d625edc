"""Parses the entries of a checkpoint's index."""

cimport cython

from graphcore._core.base.span cimport span
from graphcore._core.ops.dtypes cimport OPAQUE, dtype_row
from graphcore._core.ops.tensor_values cimport sizes_in
from graphcore._core.views.dtype cimport as_dtype, dtype_of
from graphcore._core.wire.fields cimport DT_LAST, base_dtype
from graphcore._core.wire.reader cimport BYTES, FIXED32, VARINT, holds, message_field, next_field, read
from graphcore._core.wire.validation cimport SHAPE_PROTO, require_intact, validate


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Entry:
    cpdef DType dtype(self):
        """Raises TypeError if the index gives a number that is no dtype."""
        number = base_dtype(self.dtype_number)
        return dtype_of(number) if 0 < number <= DT_LAST else as_dtype(self.dtype_number)


cdef Entry parse_entry(Span message, Arena arena):
    cdef Entry entry = Entry.__new__(Entry)
    cdef Span shape
    parse_fields(message, arena, entry, &shape)
    entry.shape = sizes_in(shape)
    entry.is_opaque = dtype_row(entry.dtype_number).traits & OPAQUE != 0
    return entry


cdef int parse_fields(Span message, Arena arena, Entry entry, Span* shape) except -1:
    cdef int64_t shape_parts = 0
    shape[0] = span(message.data, 0)
    r = read(message)
    while next_field(&r):
        if holds(&r, DTYPE, VARINT):
            entry.dtype_number = <int32_t>r.number
        elif holds(&r, SHAPE, BYTES):
            validate(r.bytes, SHAPE_PROTO, 1)
            shape[0], shape_parts = r.bytes, shape_parts + 1
        elif holds(&r, SHARD_ID, VARINT):
            entry.shard_id = <int32_t>r.number
        elif holds(&r, OFFSET, VARINT):
            entry.offset = <int64_t>r.number
        elif holds(&r, SIZE, VARINT):
            entry.size = <int64_t>r.number
        elif holds(&r, CHECKSUM, FIXED32):
            entry.checksum = <uint32_t>r.number
        elif holds(&r, SLICES, BYTES):
            entry.is_partitioned = True
    require_intact(&r)
    if shape_parts > 1:
        message_field(message, SHAPE, arena, shape)
    return 0
