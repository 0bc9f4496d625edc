"""Walks of a draft. They pass over dropped nodes."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.passes.draft cimport Draft


cdef enum:  # what a walk follows
    DATA_EDGES = 1
    CONTROL_EDGES = 2
    ALL_EDGES = DATA_EDGES | CONTROL_EDGES
    COLOCATION = 4  # upstream only


cdef struct Reading:
    int32_t node
    int32_t index  # among that node's inputs


@cython.final
cdef class Readers:
    # Who read each node when this was made: `readings[starts[node]]` up to `starts[node + 1]`.
    cdef Rows[int32_t] starts
    cdef Rows[Reading] readings


@cython.final
cdef class NodeSet:
    # Add some nodes, then spread. A later spread goes on from the nodes added since.
    cdef Draft draft
    cdef Rows[uint8_t] marks  # by node
    cdef Rows[int32_t] members  # in the order they came
    cdef int32_t spread  # how many members have been walked from

    cdef inline bint has(self, int32_t node) noexcept nogil:
        return node < self.marks.count and self.marks[node]

    cdef int add(self, int32_t node) except -1 nogil
    cdef int spread_upstream(self, int follows) except -1 nogil
    cdef int spread_downstream(self, Readers readers, int follows) except -1 nogil
    cdef void drop_others(self) noexcept nogil  # but a body's arguments and returns


cdef NodeSet needed_by(Draft draft, names, int follows)  # the nodes of these names, and all upstream
cdef NodeSet ends_of(Draft draft)  # the nodes that nothing reads, and those of cycles that lead to none
