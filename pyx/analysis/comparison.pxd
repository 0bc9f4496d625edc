from libc.stdint cimport int32_t

from graphcore._core.ir.graph cimport IrGraph


# The two graphs must share their tables. Nodes that differ here may still be two spellings of one node.
cdef bint same_node(IrGraph a, int32_t old, IrGraph b, int32_t new) except -1
cdef tuple label(IrGraph graph, int32_t node)  # Gives the node's name and op.
