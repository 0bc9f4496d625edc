cimport cython

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span


cdef struct Function:
    Span definition
    Span signature
    bint is_removed


@cython.final
cdef class Library:
    # A graph's functions. A removed one keeps its id, and its name is hidden.
    cdef Arena arena
    cdef NameMap names
    cdef Rows[Function] functions  # by id in `names`
    cdef NameMap differentiated
    cdef Rows[Span] gradients  # GradientDefs, by id in `differentiated`
    cdef NameMap registered_gradients  # keyed by their whole message

    cdef int merge(self, Span library) except -1 nogil
    cdef int add_function(self, Span definition) except -1 nogil
    cdef Library copy(self, Arena arena)
    cdef mark(self)
    cdef rewind(self, mark)
