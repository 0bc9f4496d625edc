cimport cython
from libc.stdint cimport uint8_t

from graphcore._core.base.span cimport Span
from graphcore._core.wire.writer cimport Writer


@cython.final
cdef class Scanner:
    # A cursor in UTF-8 text. Between calls it rests on the start of a token, or on the end.
    cdef memoryview text  # keeps the bytes alive
    cdef const uint8_t* start  # after any byte order mark
    cdef const uint8_t* at
    cdef const uint8_t* end

    cdef inline bint sees(self, uint8_t mark) noexcept:
        return self.at != self.end and self.at[0] == mark

    cdef inline bint accept(self, uint8_t mark) noexcept:
        """Moves past the mark if it comes next."""
        if not self.sees(mark):
            return False
        self.at += 1
        self.skip_blanks()
        return True

    cdef void skip_blanks(self) noexcept  # and comments
    cdef Span word(self) noexcept  # takes a name, a number or else one character; empty at the end
    cdef int string(self, Writer out) except -1  # takes adjacent quoted strings, and writes their bytes
    cdef int quoted(self, Writer out) except -1
    cdef int escape(self, Writer out) except -1
    cdef int named_escape(self, Writer out) except -1

    # Each raises TextError.
    cdef int fail(self, const uint8_t* place, str reason) except -1
    cdef int expected(self, const uint8_t* place, str wanted) except -1


cdef str shown(Span word)  # quoted and shortened, for an error
