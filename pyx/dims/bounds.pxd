"""What can be proved about the value of an expression, wherever it has one."""

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.intervals cimport Bounds
from graphcore._core.dims.terms cimport Kind, Terms


cdef enum:
    MAX_PROOF_STEPS = 48  # atoms that the search for one bound may replace
    MODEST_SIZE = 32


cdef int tighten(Terms t, Dim dim) except -1 nogil  # fills in the row's `tight`, once
cdef Dim settle(Terms t, Dim dim) except Dim.ERROR nogil  # tightens; one that cannot vary becomes its number
cdef Dim bounded_atom(Terms t, Kind kind, const Dim* operands, int count) except Dim.ERROR nogil
cdef Bounds bounds_if_modest(Terms t, Dim dim) noexcept nogil  # no name is above MODEST_SIZE

# False means "not proved".
cdef bint at_most(Terms t, Dim a, Dim b) except -1 nogil
cdef bint always_differ(Terms t, Dim a, Dim b) except -1 nogil
