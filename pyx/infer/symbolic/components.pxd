"""The order in which nodes are visited once some of them form cycles."""

from libc.stdint cimport int32_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.ir.graph cimport IrGraph


cdef struct Components:  # strongly connected; each comes after those that it reads
    int32_t* nodes  # in the graph's order within a component, so that only back edges point ahead
    int32_t* ends  # in `nodes`, by component
    int32_t count


# Of the nodes from the position `first` to before `past`. The result lies in the arena.
cdef int find_components(
    IrGraph ir, int32_t first, int32_t past, Arena arena, Components* found
) except -1 nogil
