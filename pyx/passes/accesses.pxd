"""Lists the nodes of one scope that read or write some variables, in an order in which they can run."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.passes.conditions cimport Place
from graphcore._core.passes.regions cimport Region, Regions
from graphcore._core.passes.resources cimport Resource, Step


cdef enum Kind:
    IDLE  # The value that the node reads reaches no output, or is read again by the node's own readers.
    VIEW  # The node reads a tensor that shares its memory with a ref variable, such as a Reshape of it.
    READ
    ADD
    WRITE


@cython.final
cdef class Carrier:  # A carrier is a tensor that stands for a variable.
    cdef Resource variable
    # The tensor has the value of this node and port once the variable is gone. It is None if that is unknown.
    cdef tuple origin
    cdef bint orders  # The tensor may wait for more than the variable's own node.
    cdef Access maker  # This access gives the tensor, if an Identity does, or gives the view that it is.
    cdef bint is_view


@cython.final
cdef class Access:
    cdef int32_t node
    cdef int32_t index  # This input of the node takes the variable.
    cdef Carrier carrier
    cdef Resource variable
    cdef Kind kind
    cdef Step step  # This is None if the node takes a plain value.
    cdef Place place
    cdef bint is_placed_by_variable  # No other input ties the node to its branch or loop.
    cdef Region region
    cdef tuple key  # The accesses are sorted by this.
    # Only `mark_unordered` sets these two.
    cdef bint is_unordered  # The node does not follow the last write, and keeps the input that it has.
    cdef bint starts_anew  # The accesses from this one on do not see the writes before it.


@cython.final
cdef class Accesses:
    cdef IrGraph graph
    cdef Regions regions
    cdef NodeSet observed  # The values of these nodes can reach an output. None stands for all nodes.
    cdef dict steps  # It maps each node to its step.
    cdef dict summaries  # They come from `summarise`.
    cdef dict positions  # It maps each node that runs functions to the `first_positions` of its inputs.
    cdef dict first_of_node  # It maps each node to its first access, so that its place is found only once.
    cdef dict carriers  # It maps each node and port that stands for a variable to its carrier.
    cdef dict initial  # It maps each variable to the node and port that first have its value.
    cdef list pending  # The readers of these nodes are visited in turn.
    cdef set visited  # It holds the ids of edges.
    cdef list rows


# Gives each of a tracer's scopes a dict, which maps the variables that it or its functions read or write to
# READ or WRITE.
cdef dict summarise(list scopes)
cdef dict first_positions(tuple resources)  # Maps each resource to the first position that has it.
