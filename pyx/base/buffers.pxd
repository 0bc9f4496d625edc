cimport cython
from libc.stdint cimport int64_t, uint8_t

from graphcore._core.base.span cimport Span


@cython.final
cdef class Block:
    # A large allocation that Python sees as a writable buffer.
    cdef uint8_t* data
    cdef int64_t size


cdef Span view_span(memoryview view) except *
cdef object borrowed_view(Span bytes, owner)  # a read-only memoryview that keeps the owner alive
