cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.wire.attrs cimport Attr
from graphcore._core.wire.writer cimport Writer


cdef enum Namespace:
    NODES  # their names, and the scopes that those lie in
    FRAMES
    RESOURCES


@cython.final
cdef class NameIndex:
    # The names that a graph has taken. Only a merge needs it, so it is filled on demand.
    cdef IrGraph ir
    cdef int32_t covered  # nodes
    cdef NameMap scopes
    cdef NameMap frames
    cdef NameMap resources
    # How far each name's suffixes are known to be taken, so that many imports stay linear.
    cdef NameMap stems
    cdef Rows[int64_t] next_suffixes
    cdef Arena arena
    cdef Writer candidate

    cdef int catch_up(self) except -1 nogil
    cdef bint is_taken(self, Namespace space, Span name) noexcept nogil
    # The least N >= start for which "stem_N" is free. That name is left in `candidate`.
    cdef int64_t free_suffix(self, Namespace space, Span stem, int64_t start) except -1 nogil


cdef int add_scopes(NameMap scopes, Span name) except -1 nogil
cdef bint names_something(const Attr* attr) noexcept nogil  # of a frame_name or shared_name
