from libc.stdint cimport int64_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.wire.writer cimport Writer


cdef struct Extent:  # A slice has one for each axis.
    int64_t start
    int64_t length


# Puts the extents of a TensorSliceProto into `extents`, with the length of each whole axis filled in, and its
# key in the index into `key`. Raises ValueError if the slice does not lie within the shape.
cdef int read_slice_spec(Span stored, bytes name, tuple shape, Rows[Extent]* extents, Writer key) except -1
