"""What a node does beside computing its outputs, and the control edges that this calls for."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.ops.definition cimport Op
from graphcore._core.passes.draft cimport Draft
from graphcore._core.passes.instances cimport Instances
from graphcore._core.passes.reach cimport NodeSet


cdef bint holds_state(const Op* op) noexcept  # it only names a variable, a table or the like
cdef bint touches_state(const Op* op) noexcept  # so that it matters when it runs
cdef bint is_random(Draft draft, int32_t node) noexcept  # with a state of its own
cdef bint may_skip_outputs(Draft draft, int32_t node) noexcept  # a Switch of any kind
# Its readers may be dead, or in a loop's frame, and control edges from them say so.
cdef bint starts_condition(Draft draft, int32_t node) noexcept

# Appends the nodes that are not dropped, each after its inputs, back edges aside.
cdef int list_in_order(Draft draft, Rows[int32_t]* order) except -1
# Removes the control edges that order nothing, and IdentityN nodes that only bundle tensors.
# Gives the nodes with side effects, of which `harmless` are known to have none.
cdef NodeSet prune_control_edges(Instances instances, Draft draft, NodeSet harmless)
