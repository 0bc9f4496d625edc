"""Puts a placeholder or a constant in the place of a tensor."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge
from graphcore._core.passes.conditions cimport Conditions, Place


cdef struct Feed:
    Edge tensor
    int32_t node  # that stands in for it
    Place place  # of the tensor


@cython.final
cdef class Feeds:
    # Making it adds the stand-ins and moves the readers.
    cdef IrGraph graph
    cdef Conditions conditions  # of the graph as it was
    cdef Rows[Feed] rows
    cdef list names  # of the tensors
    cdef dict stand_ins  # by the node and port of each edge that has moved

    # Call it once all is removed that will be. Stand-ins take the names of the nodes that they replace, if
    # they can. It gives the new name of each tensor that could not keep its own.
    cdef dict finish(self)


cdef str loop_name(IrGraph graph, Place place)
