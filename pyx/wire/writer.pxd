cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from graphcore._core.base.span cimport Span, span


@cython.final
cdef class Writer:
    # A growing run of bytes, with protobuf's encodings.
    cdef uint8_t* data
    cdef int64_t size  # lowering it drops the newest bytes
    cdef int64_t capacity

    cdef inline Span written(self) noexcept nogil:
        return span(self.data, self.size)

    cdef inline int raw(self, Span bytes) except -1 nogil:
        if bytes.size > self.capacity - self.size:
            self.grow(bytes.size)
        if bytes.size:
            memcpy(self.data + self.size, bytes.data, bytes.size)
        self.size += bytes.size
        return 0

    cdef int grow(self, int64_t more) except -1 nogil
    cdef int decimal(self, int64_t number) except -1 nogil
    cdef int varint(self, uint64_t number) except -1 nogil
    cdef int number_field(self, int field, int64_t number) except -1 nogil
    cdef int field_head(self, int field, int64_t size) except -1 nogil
    cdef int bytes_field(self, int field, Span bytes) except -1 nogil
    # A field of a size not yet known: `begin` returns what `end` needs.
    cdef int64_t begin(self, int field) except -1 nogil
    cdef int end(self, int64_t start) except -1 nogil


cdef int varint_size(uint64_t number) noexcept nogil
