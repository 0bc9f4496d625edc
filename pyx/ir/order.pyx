"""Sorts a graph's nodes."""

cimport cython
from libc.stdint cimport INT64_MIN

from graphcore._core.base.names cimport ABSENT
from graphcore._core.ir.rows cimport ON_PATH, SEEN
from graphcore._core.ops.traits cimport NEXT_ITERATION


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
        if graph.source(node, i) != ABSENT and not graph.has_trait(graph.source(node, i), NEXT_ITERATION):
            return True
    return False


cdef int32_t list_in_order(IrGraph graph, Rows[int32_t]* order) except -2 nogil:
    cdef Rows[Visit] path
    cdef int32_t in_cycle = ABSENT, listed = count_listed(graph)
    order.reserve(graph.nodes.count)
    # A rollback may have brought back nodes that the old order lacks, so the rows follow it.
    for position in range(listed + graph.positions.count):
        node = graph.node_at(position) if position < listed else position - listed
        if is_live(graph, node) and not graph.nodes[node].flags & SEEN:
            visit_inputs_first(graph, node, INT64_MIN, &path, order, &in_cycle)
    unmark(graph, order)
    return in_cycle


cdef int32_t list_ancestors(
    IrGraph graph, int32_t node, int64_t lowest, Rows[int32_t]* order
) except -2 nogil:
    cdef Rows[Visit] path
    cdef int32_t in_cycle = ABSENT
    visit_inputs_first(graph, node, lowest, &path, order, &in_cycle)
    unmark(graph, order)
    return in_cycle


cdef inline int visit_inputs_first(
    IrGraph graph, int32_t node, int64_t lowest, Rows[Visit]* path, Rows[int32_t]* order, int32_t* in_cycle
) except -1 nogil:
    """A walk of the whole graph passes over removed nodes. Any other lists them, without their inputs."""
    while True:
        if node != ABSENT:
            graph.nodes[node].flags |= SEEN | ON_PATH
            path.push(Visit(node, 0, enters_loop(graph, node)))
        visit = &path.items[path.count - 1]
        row = &graph.nodes[visit.node]
        if visit.progress == row.num_inputs or graph.is_removed(visit.node):
            row.flags &= ~ON_PATH
            order.push(visit.node)
            path.count -= 1
            if path.count == 0:
                return 0
            node = ABSENT
            continue
        node = graph.source(visit.node, visit.progress)
        visit.progress += 1
        if node == ABSENT:
            continue
        if visit.enters_loop and visit.progress <= row.num_data and graph.has_trait(node, NEXT_ITERATION):
            node = ABSENT
        elif graph.nodes[node].flags & SEEN:
            if graph.nodes[node].flags & ON_PATH and in_cycle[0] == ABSENT:
                in_cycle[0] = node
            node = ABSENT
        elif graph.is_removed(node) if lowest == INT64_MIN else graph.rank(node) < lowest:
            node = ABSENT


cdef void unmark(IrGraph graph, Rows[int32_t]* nodes) noexcept nogil:
    for i in range(nodes.count):
        graph.nodes[nodes.items[i]].flags &= ~SEEN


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
    if graph.journal.depth:
        note_order(graph)
    set_order(graph, &order)
    graph.order_is_stale = in_cycle != ABSENT  # An edit that opens the cycle may leave its nodes misplaced.
    return in_cycle


@cython.final
cdef class FormerOrder:  # Calling it gives the graph that order again.
    cdef IrGraph graph
    cdef Rows[int32_t] order, positions

    def __call__(self):
        self.positions.count = min(self.positions.count, self.graph.nodes.count)
        self.graph.order.copy_from(self.order)
        self.graph.positions.copy_from(self.positions)
        self.graph.order_is_stale = True


cdef int note_order(IrGraph graph) except -1 with gil:
    # Only the outermost transaction is open, and its rollback ends with the first order that was noted.
    for undo in graph.journal.undo if graph.journal.depth == 1 else ():
        if type(undo) is FormerOrder and (<FormerOrder>undo).graph is graph:
            return 0
    cdef FormerOrder former = FormerOrder()
    former.graph = graph
    former.order.copy_from(graph.order)
    former.positions.copy_from(graph.positions)
    return graph.journal.on_rollback(former)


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
