cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.wire.scan cimport READS_AHEAD, Scan


cdef enum:  # in place of a node's index in the graph
    WAITING = -1
    SKIPPED = -2


cdef struct Wait:
    int32_t first_waiter  # of the nodes that wait for this one
    int32_t next_waiter  # for the same node as this one
    int32_t progress  # through its own inputs


@cython.final
cdef class Order:
    # Yields scanned nodes, always the earliest whose inputs are done. A node waits for each
    # input with `source` >= 0, back edges aside. A graph that is already in order needs no `waits`.
    cdef Scan scan
    cdef Rows[int32_t] placed  # by scanned node
    cdef Rows[int32_t] traits  # by scanned op
    cdef Rows[Wait] waits
    cdef Rows[int32_t] ready  # a min-heap of nodes before the cursor
    cdef int32_t cursor
    cdef int32_t remaining

    cdef inline bint has_backlog(self) noexcept nogil:
        """Tells whether some node before the cursor is not done yet."""
        return self.remaining > self.placed.count - self.cursor

    cdef inline int32_t next(self) except -2 nogil:
        """Gives ABSENT when nodes remain, but none is ready."""
        if self.has_backlog() or self.scan.wirings[self.cursor].flags & READS_AHEAD:
            return self.search()
        self.cursor += 1
        return self.cursor - 1

    cdef inline int finish(self, int32_t node, int32_t placed) except -1 nogil:
        self.placed[node] = placed
        self.remaining -= 1
        return self.wake(node) if self.has_backlog() else 0

    cdef int start(self) except -1 nogil
    cdef int32_t search(self) except -2 nogil
    cdef int wake(self, int32_t node) except -1 nogil
    cdef int32_t node_in_cycle(self) noexcept nogil  # when none is ready, yet some remain
