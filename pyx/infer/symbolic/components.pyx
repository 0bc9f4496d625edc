"""Tarjan's search for strongly connected components, along inputs and without recursion."""

from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from graphcore._core.base.names cimport ABSENT
from graphcore._core.ir.order cimport is_back_edge


cdef enum:
    UNSEEN = 0
    FINISHED = 0x7FFFFFFF


cdef struct Step:  # a node on the path being searched
    int32_t node
    int32_t progress  # through its inputs
    int32_t height  # of the pending nodes, itself included


cdef int ascending(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef inline int32_t awaited(IrGraph ir, int32_t position, int32_t index) noexcept nogil:
    """The position of the node behind an input. A control edge that points ahead does not count."""
    node = ir.node_at(position)
    if ir.source(node, index) == ABSENT or index >= ir.nodes[node].num_data and is_back_edge(ir, node, index):
        return ABSENT
    return ir.position(ir.source(node, index))


cdef int find_components(
    IrGraph ir, int32_t first, int32_t past, Arena arena, Components* found
) except -1 nogil:
    cdef int64_t count = past - first
    cdef int32_t depth = 0, height = 0, placed = 0, node, source
    found.nodes = <int32_t*>arena.allocate(count * sizeof(int32_t))
    found.ends = <int32_t*>arena.allocate(count * sizeof(int32_t))
    found.count = 0
    top = arena.mark()
    path = <Step*>arena.allocate(count * sizeof(Step))
    pending = <int32_t*>arena.allocate(count * sizeof(int32_t))
    lowest = <int32_t*>arena.allocate(count * sizeof(int32_t))  # the least height that a node reaches
    memset(lowest, UNSEEN, count * sizeof(int32_t))
    for root in range(first, past):
        source = root
        while depth or lowest[root - first] == UNSEEN:
            if source >= first and lowest[source - first] == UNSEEN:
                pending[height] = source
                height += 1
                lowest[source - first], path[depth] = height, Step(source, 0, height)
                depth += 1
            step = &path[depth - 1]
            node = step.node
            if source >= first:
                lowest[node - first] = min(lowest[node - first], lowest[source - first])
            if step.progress < ir.nodes[ir.node_at(node)].num_inputs:
                source = awaited(ir, node, step.progress)
                step.progress += 1
                continue
            depth -= 1
            source = node
            if lowest[node - first] == step.height:
                members = height - step.height + 1
                for i in range(members):
                    found.nodes[placed + i] = pending[step.height - 1 + i]
                    lowest[found.nodes[placed + i] - first] = FINISHED
                if members > 1:
                    qsort(found.nodes + placed, members, sizeof(int32_t), ascending)
                height, placed = step.height - 1, placed + members
                found.ends[found.count] = placed
                found.count += 1
    arena.rewind(top)
    for i in range(count):  # the search went by positions
        found.nodes[i] = ir.node_at(found.nodes[i])
    return 0
