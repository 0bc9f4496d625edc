"""Splits a buffered stream into lines."""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memchr

from graphcore._core.base.span cimport Span, after, bytes_of, bytes_span, span


cdef class LineReader:
    """The base of GFile, which iterates over lines without running Python code for each.

    The subclass's `_peek` returns the stream's next bytes without consuming them. Before the subclass uses
    the stream in any way, it calls `_drop_peeked` and consumes as many bytes as that returns.
    """

    cdef public bint _is_binary
    cdef bytes peeked
    cdef readonly Py_ssize_t _taken  # This many of the peeked bytes have been given out.

    def __cinit__(self):
        self.peeked = b""

    def readline(self):
        """The next line with its newline, or nothing at the end. Text loses its carriage returns."""
        return self.next_line()

    def __iter__(self):
        return self

    def __next__(self):
        line = self.next_line()
        if not len(line):
            raise StopIteration
        return line

    def _drop_peeked(self):
        taken, self._taken, self.peeked = self._taken, 0, b""
        return taken

    cdef object next_line(self):
        cdef Span part
        if self.take_line(&part):
            return self.decode(part)
        parts = [bytes_of(part)]
        while True:
            self.peeked = self._peek()
            is_whole = self.take_line(&part)
            parts.append(bytes_of(part))
            if is_whole or not part.size:
                line = b"".join(parts)
                return self.decode(bytes_span(line))

    cdef bint take_line(self, Span* part) noexcept:
        """Takes the peeked bytes up to a newline, and returns whether there is one."""
        rest = after(bytes_span(self.peeked), min(self._taken, bytes_span(self.peeked).size))
        newline = <const unsigned char*>memchr(rest.data, c"\n", rest.size)
        part[0] = rest if newline == NULL else span(rest.data, newline + 1 - rest.data)
        self._taken += part.size
        return newline != NULL

    cdef object decode(self, Span line):
        if self._is_binary:
            return bytes_of(line)
        has_returns = memchr(line.data, c"\r", line.size) != NULL
        text = PyUnicode_DecodeUTF8(<const char*>line.data, line.size, NULL)
        return text.replace("\r", "") if has_returns else text
