"""Sorts a graph's nodes."""

from libc.stdint cimport uint8_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.ops.traits cimport NEXT_ITERATION


cdef enum State:
    UNSEEN
    ON_PATH
    LISTED


cdef struct Visit:
    int32_t node
    int32_t progress  # This many of the node's inputs were visited.
    bint enters_loop


cdef inline int32_t count_listed(IrGraph graph) noexcept nogil:
    return graph.order.count if graph.positions.count else graph.nodes.count


cdef inline bint is_live(IrGraph graph, int32_t node) noexcept nogil:
    return 0 <= node < graph.nodes.count and not graph.is_removed(node)


cdef int32_t ordered(IrGraph graph) except -1 nogil:
    if graph.order_is_stale:
        sort(graph)
    return count_listed(graph)


cdef bint closes_loop(IrGraph graph, int32_t node) noexcept nogil:
    for edge in graph.data_inputs(node):
        if graph.has_trait(edge.node, NEXT_ITERATION):
            return True
    return False


cdef bint enters_loop(IrGraph graph, int32_t node) noexcept nogil:
    """Tells whether a node is a Merge that can start without its edges from NextIteration nodes."""
    for i in range(graph.nodes[node].num_data if graph.has_trait(node, MERGE) else 0):
        if not graph.has_trait(graph.source(node, i), NEXT_ITERATION):
            return True
    return False


cdef int32_t list_in_order(IrGraph graph, Rows[int32_t]* order) except -2 nogil:
    cdef Rows[uint8_t] states
    cdef Rows[Visit] path
    cdef int32_t in_cycle = ABSENT, listed = count_listed(graph)
    states.pad(graph.nodes.count, UNSEEN)
    order.reserve(listed)
    # A rollback may have brought back nodes that the old order lacks, so the rows follow it.
    for position in range(listed + graph.positions.count):
        node = graph.node_at(position) if position < listed else position - listed
        while True:
            if is_live(graph, node) and states[node] == UNSEEN:
                states[node] = ON_PATH
                path.push(Visit(node, 0, enters_loop(graph, node)))
            if path.count == 0:
                break
            visit = &path[path.count - 1]
            if visit.progress == graph.nodes[visit.node].num_inputs:
                states[visit.node] = LISTED
                order.push(visit.node)
                path.count -= 1
                continue
            node = graph.source(visit.node, visit.progress)
            visit.progress += 1
            if visit.enters_loop and visit.progress <= graph.nodes[visit.node].num_data:
                node = <int32_t>ABSENT if graph.has_trait(node, NEXT_ITERATION) else node
            if node != ABSENT and states[node] == ON_PATH and in_cycle == ABSENT:
                in_cycle = node
    return in_cycle


cdef bint rows_are_in_order(IrGraph graph) noexcept nogil:
    for node in range(graph.nodes.count):
        if graph.is_removed(node):
            return False
        for edge in graph.inputs(node):
            if edge.node >= node:
                return False
    return True


cdef int32_t sort(IrGraph graph) except -2 nogil:
    cdef Rows[int32_t] order
    cdef int32_t in_cycle = ABSENT
    if graph.positions.count == 0 and rows_are_in_order(graph):
        graph.order_is_stale = False
        return ABSENT
    if graph.is_checked:
        in_cycle = list_in_order(graph, &order)
    for position in range(0 if graph.is_checked else count_listed(graph)):
        if is_live(graph, graph.node_at(position)):
            order.push(graph.node_at(position))
    set_order(graph, &order)
    graph.order_is_stale = False
    return in_cycle


cdef int set_order(IrGraph graph, Rows[int32_t]* order) except -1 nogil:
    cdef bint follows_rows = order.count == graph.nodes.count
    graph.positions.count = 0
    graph.positions.pad(graph.nodes.count, ABSENT)
    for position in range(order.count):
        graph.positions[order.items[position]] = position
        follows_rows &= order.items[position] == position
    graph.order_is_stale = True
    if follows_rows:
        graph.order.release()
        graph.positions.release()
        return 0
    return graph.order.copy_from(order[0])
