"""When a node between a Switch and a Merge runs."""

from libc.stdint cimport int32_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.dims.dim cimport Dim
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.symbolic.joins cimport Joins


cdef enum:  # a fate that is not one of these is the number of the refusal that the node comes after
    MAY_RUN = -1
    UNTAKEN = -2


cdef struct Guard:
    Dim condition  # it holds whenever the node runs
    int32_t depth  # of branches; those of a loop's own Switches do not count
    int32_t fate


cdef struct Guards:  # of one frame
    Guard* nodes  # NULL until a node has any but the open guard
    Guard* tensors
    int32_t num_nodes
    int32_t num_tensors


cdef inline Guard open_guard() noexcept nogil:
    return Guard(Dim.ONE, 0, MAY_RUN)


# These work on the context's node.
cdef Guard inherited_guard(Context c, const Guards* guards) noexcept nogil
cdef Guard tensor_guard(Context c, const Guards* guards, int32_t tensor) noexcept nogil
cdef int set_guard(Context c, Guards* guards, Guard guard, Arena arena) except -1 nogil  # of its outputs too
cdef int guard_branches(Context c, Guards* guards, Guard guard, Arena arena) except -1 nogil  # of a Switch
# Infers a Merge from the inputs that can arrive, back edges aside, and works out its guard.
cdef int merge_inputs(Context c, Joins joins, const Guards* guards, Guard* guard) except -1 nogil
