from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.span cimport Span


cdef struct Uniform:
    bint is_known  # all its elements are one value, which a double holds exactly
    double value  # of a string, its id in `strings`
    bint is_single
    bint is_scalar


cdef Uniform read_uniform(Span tensor_proto, NameMap strings, Arena arena) except *
