"""Puts a placeholder or a constant in the place of a tensor."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge
from graphcore._core.passes.conditions cimport Conditions, Place


cdef struct Feed:
    Edge tensor
    int32_t node  # This node stands in for the tensor.
    Place place  # The tensor was computed in this place.


@cython.final
cdef class Feeds:
    # The constructor adds the stand-ins and moves the readers to them.
    cdef IrGraph graph
    cdef Conditions conditions  # They describe the graph as it was.
    cdef Rows[Feed] rows
    cdef list names  # These name the tensors.
    cdef dict stand_ins  # It maps the node and port of each moved edge to its stand-in.

    # Call this after the last node is removed. Stand-ins take the names of the nodes that they replace, if
    # they can. It gives the new name of each tensor that could not keep its own.
    cdef dict finish(self)


cdef str loop_name(IrGraph graph, Place place)
