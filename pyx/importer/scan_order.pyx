"""The order in which nodes are imported."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.ops.traits cimport MERGE, NEXT_ITERATION, traits_of
from graphcore._core.wire.scan cimport Input


cdef inline bint from_next_iteration(Order order, const Input* input) noexcept nogil:
    return input.source >= 0 and order.traits[order.scan.nodes[input.source].op] & NEXT_ITERATION


cdef bint enters_loop(Order order, int32_t node) noexcept nogil:
    """Is it a Merge that can start without its back edges?"""
    wiring = &order.scan.wirings[node]
    if order.traits[order.scan.nodes[node].op] & MERGE:
        for i in range(wiring.first_input, wiring.first_input + wiring.num_data):
            if not from_next_iteration(order, &order.scan.inputs[i]):
                return True
    return False


cdef int32_t first_missing(Order order, int32_t index, int32_t start) noexcept nogil:
    """The position of the first input from `start` on that the node must still wait for, or ABSENT."""
    cdef int skips_back_edges = -1
    wiring = &order.scan.wirings[index]
    for position in range(start, wiring.num_inputs):
        input = &order.scan.inputs[wiring.first_input + position]
        if input.source < 0 or order.placed[input.source] != WAITING:
            continue
        if position >= wiring.num_data or not from_next_iteration(order, input):
            return position
        if skips_back_edges == -1:
            skips_back_edges = enters_loop(order, index)
        if not skips_back_edges:
            return position
    return ABSENT


cdef inline int32_t awaited(Order order, int32_t node) noexcept nogil:
    return order.scan.inputs[order.scan.wirings[node].first_input + order.waits[node].progress].source


cdef int park(Order order, int32_t node, int32_t position) except -1 nogil:
    order.waits.pad(order.placed.count, Wait(ABSENT, ABSENT, 0))
    order.waits[node].progress = position
    source = awaited(order, node)
    order.waits[node].next_waiter = order.waits[source].first_waiter
    order.waits[source].first_waiter = node
    return 0


cdef int push(Rows[int32_t]* heap, int32_t node) except -1 nogil:
    at = heap.push(node)
    while at and heap.items[(at - 1) // 2] > node:
        heap.items[at] = heap.items[(at - 1) // 2]
        at = (at - 1) // 2
    heap.items[at] = node
    return 0


cdef int32_t pop(Rows[int32_t]* heap) noexcept nogil:
    cdef long long at = 0, child = 1
    heap.count -= 1
    least, last = heap.items[0], heap.items[heap.count]
    while child < heap.count:
        if child + 1 < heap.count and heap.items[child + 1] < heap.items[child]:
            child += 1
        if last <= heap.items[child]:
            break
        heap.items[at] = heap.items[child]
        at, child = child, 2 * child + 1
    heap.items[at] = last
    return least


cdef class Order:
    def __cinit__(self, Scan scan not None):
        self.scan = scan

    cdef int start(self) except -1 nogil:
        self.placed.count = self.traits.count = self.waits.count = self.ready.count = self.cursor = 0
        self.remaining = self.scan.nodes.count
        self.placed.pad(self.remaining, WAITING)
        for op in range(self.scan.ops.keys.count):
            self.traits.push(traits_of(self.scan.ops.name(op)))
        return 0

    cdef int32_t search(self) except -2 nogil:
        if self.ready.count:
            return pop(&self.ready)
        while self.cursor < self.placed.count:
            self.cursor += 1
            position = first_missing(self, self.cursor - 1, 0)
            if position == ABSENT:
                return self.cursor - 1
            park(self, self.cursor - 1, position)
        return ABSENT

    cdef int wake(self, int32_t node) except -1 nogil:
        waiter = self.waits[node].first_waiter
        self.waits[node].first_waiter = ABSENT
        while waiter != ABSENT:
            following = self.waits[waiter].next_waiter
            if self.placed[waiter] == WAITING:
                position = first_missing(self, waiter, self.waits[waiter].progress)
                if position == ABSENT:
                    push(&self.ready, waiter)
                else:
                    park(self, waiter, position)
            waiter = following
        return 0

    cdef int32_t node_in_cycle(self) noexcept nogil:
        cdef int32_t slow = 0
        while self.placed[slow] != WAITING:
            slow += 1
        fast = awaited(self, slow)
        while fast != slow:
            slow, fast = awaited(self, slow), awaited(self, awaited(self, fast))
        return slow
