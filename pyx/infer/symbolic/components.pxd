"""The order in which nodes are visited once some of them form cycles."""

from libc.stdint cimport int32_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.definition cimport MERGE


cdef struct Components:  # strongly connected; each comes after those that it reads
    int32_t* nodes  # in ascending order within a component, so that only back edges point ahead
    int32_t* ends  # in `nodes`, by component
    int32_t count


cdef inline bint is_back_edge(IrGraph ir, int32_t node, int32_t source) noexcept nogil:
    return source >= ir.nodes[node].first_output


cdef inline bint has_back_edge(IrGraph ir, int32_t node) noexcept nogil:
    cdef int32_t index
    if ir.nodes[node].signature.op.role == MERGE:
        for index in range(ir.nodes[node].signature.num_inputs):
            if is_back_edge(ir, node, ir.input(node, index)):
                return True
    return False


# Of the nodes from `first` to before `past`. The result lies in the arena.
cdef int find_components(
    IrGraph ir, int32_t first, int32_t past, Arena arena, Components* found
) except -1 nogil
