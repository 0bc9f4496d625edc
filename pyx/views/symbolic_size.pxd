cimport cython

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.expressions cimport Expressions


@cython.final
cdef class SymbolicSize:
    cdef object formula  # see formulas.pxd; never a bare number
    cdef str text  # made on first use


cdef object size_view(Expressions algebra, Dim dim)  # None, an int, or the one SymbolicSize for the id
