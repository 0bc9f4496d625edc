cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module


cdef struct BodyState:
    int32_t body  # It is ABSENT for a function that has been removed.
    int64_t revision


@cython.final
cdef class CallIndex:
    # It knows what runs each function. Before it answers, it reads each graph again that has changed.
    cdef Module module
    cdef Rows[BodyState] states  # Each function was last read in this state.
    cdef dict callees, callers  # These map a function to a set of functions.
    cdef dict nodes  # It maps a function to the nodes of the main graph that run it.
    cdef int64_t revision  # The main graph had this revision when `nodes` was last right.

    # Lists these functions and all that lead to them. Recursion aside, each comes before its callers.
    cdef list callees_first(self, set functions)
    # As `mark_callers`, for the main graph.
    cdef int mark_nodes(self, set changed, set reshaped) except -1
    # Says that the main graph has only been checked and inferred since `mark_nodes`.
    cdef void keep_nodes(self) noexcept


cdef list callees_first(Module module, set functions)  # Asks a new index.
# Marks the nodes that run one of the changed functions. Those that run a reshaped one lose their shapes.
cdef int mark_callers(IrGraph graph, set changed, set reshaped) except -1
# Gives the functions that a graph runs, at any depth, if they are wanted or run one that is.
cdef set callees_leading_to(Module module, IrGraph graph, is_wanted)
