"""Moves the readers of tensors and control edges."""

cimport cython

from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span, span
from graphcore._core.passes.draft cimport CHANGED, DROPPED


cdef inline Span identity(const Wire* wire) noexcept nogil:
    """All but how it is spelled."""
    return span(wire, 3 * sizeof(int32_t))


@cython.final
cdef class Redirects:
    def __cinit__(self, Draft draft not None):
        self.draft, self.sources = draft, NameMap()

    cdef int add(self, Wire old, Wire new) except -1 nogil:
        id = self.sources.intern_copy(identity(&old), self.draft.attrs.arena)
        self.targets.pad(id + 1, new)
        self.targets[id] = new
        self.has_any.pad(old.node + 1, False)
        self.has_any[old.node] = True
        return 0

    cdef int32_t find(self, Wire wire) noexcept nogil:
        if 0 <= wire.node < self.has_any.count and self.has_any[wire.node]:
            return self.sources.find(identity(&wire))
        return ABSENT

    cdef bint follow(self, Wire* wire) except -1 nogil:
        cdef int32_t steps = 0
        first = id = self.find(wire[0])
        while id != ABSENT:
            steps += 1
            if steps > self.targets.count:
                fail_on(self.draft.nodes[wire.node].name, "Node {name} is part of a cycle.")
            wire[0] = self.targets[id]
            id = self.find(wire[0])
        id = first
        for _ in range(steps - 1):  # so that no chain is walked twice
            next = self.find(self.targets[id])
            self.targets[id] = wire[0]
            id = next
        return steps > 0

    cdef int apply(self) except -1 nogil:
        cdef int32_t kept
        for node in range(self.draft.nodes.count if self.targets.count else 0):
            row = &self.draft.nodes[node]
            if row.flags & DROPPED:
                continue
            kept = 0
            for i in range(row.num_inputs):
                wire = self.draft.input(node, i)
                if self.follow(&wire):
                    row.flags |= CHANGED
                if wire.node != ABSENT:
                    self.draft.wires[row.first_input + kept] = wire
                    kept += 1
            row.num_inputs = kept
        return 0
