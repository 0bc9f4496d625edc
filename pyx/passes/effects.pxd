"""Says what a node does beside computing its outputs, and which control edges this calls for."""

from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.ops.definition cimport Op


cdef bint holds_state(const Op* op) noexcept  # The op only names a variable, a table or the like.
cdef bint touches_state(const Op* op) noexcept  # The time at which the op runs matters.
cdef bint draws_at_random(const Op* op) noexcept  # No other node can tell when the op ran.

# Removes the control edges that order nothing, and IdentityN nodes that only bundle tensors.
# Gives the nodes with side effects, of which `harmless` are known to have none.
cdef NodeSet prune_control_edges(IrGraph graph, NodeSet harmless)
