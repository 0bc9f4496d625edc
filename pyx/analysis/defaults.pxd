from libc.stdint cimport int32_t

from graphcore._core.base.span cimport Span
from graphcore._core.ops.catalog cimport Catalog
from graphcore._core.wire.attrs cimport Attr


cdef bint same_value(const Attr* a, const Attr* b) noexcept nogil  # messages must match byte for byte
cdef int32_t default_of(Catalog catalog, Span op_name, int32_t key) except -2 nogil  # an attr, or ABSENT
