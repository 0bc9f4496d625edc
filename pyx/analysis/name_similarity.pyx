"""Measures quickly and roughly how alike names are, to pick the few that deserve a closer look."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_span


cdef inline int folded(Span name, int64_t at) noexcept:
    """Gives a letter in lower case, or a slash for a position before or after the name."""
    cdef uint8_t letter = name.data[at] if 0 <= at < name.size else c"/"
    return letter + 32 if c"A" <= letter <= c"Z" else letter


cdef bytes lenient_bytes(str name):
    """The names in a checkpoint need not be UTF-8."""
    return name.encode("utf-8", "replace")


@cython.final
cdef class NameSimilarity:
    """Scores a name by the pairs of adjacent letters that it shares with the wanted one."""

    cdef Rows[int32_t] last_seen  # Each pair has the last call that counted it, or 0 if it is not wanted.
    cdef int32_t calls
    cdef int64_t size

    def __cinit__(self, str wanted not None):
        encoded = lenient_bytes(wanted)
        name = bytes_span(encoded)
        self.size, self.calls = name.size, 1
        self.last_seen.pad(1 << 16, 0)
        for at in range(name.size + 1):
            self.last_seen[folded(name, at - 1) << 8 | folded(name, at)] = 1

    def __call__(self, str candidate not None):
        cdef int32_t shared = 0
        encoded = lenient_bytes(candidate)
        name = bytes_span(encoded)
        self.calls += 1
        for at in range(name.size + 1):
            pair = folded(name, at - 1) << 8 | folded(name, at)
            if 0 < self.last_seen[pair] < self.calls:
                self.last_seen[pair] = self.calls
                shared += 1
        return shared - 0.05 * abs(name.size - self.size)
