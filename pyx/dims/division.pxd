"""Simplifies Python's `//` and `%`. A divisor is taken not to be 0, since the graph would not run."""

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.terms cimport Terms


cdef Dim quotient_of(Terms t, Dim a, Dim b) except Dim.ERROR nogil
cdef Dim remainder_of(Terms t, Dim a, Dim b) except Dim.ERROR nogil
