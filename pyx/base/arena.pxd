cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span


cdef struct ArenaMark:
    int32_t blocks  # with those that have been handed over
    size_t next  # addresses as numbers, so that Python can hold a mark
    size_t end


@cython.final
cdef class Arena:
    # Memory that never moves. It is freed newest first, by rewinding to a mark.
    cdef Rows[void*] blocks
    cdef int32_t handed_over  # blocks
    cdef uint8_t* next
    cdef uint8_t* end

    cdef inline void* allocate(self, int64_t size) except NULL nogil:
        size = (size + 7) & ~7
        if size >= self.end - self.next:
            self.add_block(size)
        self.next += size
        return self.next - size

    cdef int add_block(self, int64_t size) except -1 nogil
    cdef int keep(self, Span* bytes) except -1 nogil  # repoints the span at a copy
    cdef ArenaMark mark(self) noexcept nogil
    cdef void rewind(self, ArenaMark mark) noexcept nogil
    cdef void clear(self) noexcept nogil
    # Moves all memory so far to a new arena, which others can keep alive. No rewind frees it any more.
    cdef Arena hand_over(self)
