from libc.stdint cimport int32_t

from graphcore._core.ir.graph cimport IrGraph


# The two graphs share their tables. Nodes that it tells apart may still be two spellings of the same.
cdef bint same_node(IrGraph a, int32_t old, IrGraph b, int32_t new) except -1
cdef tuple label(IrGraph graph, int32_t node)  # its name and op
