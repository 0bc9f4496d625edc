from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.span cimport Span


cdef struct Uniform:
    bint is_known  # All its elements are one value, which a double holds exactly.
    double value  # For a string, this is its id in `strings`.
    bint is_single
    bint is_scalar


cdef Uniform read_uniform(Span tensor_proto, NameMap strings, Arena arena) except *
