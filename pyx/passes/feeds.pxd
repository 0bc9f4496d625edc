"""Puts a placeholder or a constant in the place of a tensor."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.passes.conditions cimport Conditions, Place
from graphcore._core.passes.draft cimport Draft, Wire
from graphcore._core.passes.rewiring cimport Redirects


cdef struct Feed:
    Wire tensor
    int32_t node  # that stands in for it
    Place place  # of the tensor


@cython.final
cdef class Feeds:
    # Making it adds the stand-ins and moves the readers.
    cdef Draft draft
    cdef Conditions conditions  # of the graph as it was
    cdef Redirects redirects
    cdef Rows[Feed] rows
    cdef list names  # of the tensors

    # Once all is dropped that will be: stand-ins take the places, and if they can the names, of the nodes
    # that they replace. Gives the new name of each tensor that could not keep its own.
    cdef dict finish(self)


cdef str loop_name(Draft draft, Place place)
