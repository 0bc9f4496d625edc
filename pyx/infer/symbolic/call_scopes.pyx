"""Keeps the shapes that inference finds inside functions."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport span
from graphcore._core.ir.graph cimport IrGraph


cdef class CallScopes:
    def __cinit__(self):
        self.sites, self.arena = NameMap(), Arena()

    cdef int32_t enter(self, const Frame* frame, const Span* function) except -1 nogil:
        site = Site(function, frame.caller.scope, frame.call_node)
        id = self.sites.intern_copy(span(&site, sizeof(site)), self.arena)
        if id == self.rows.count:
            self.rows.push(CallScope(site, frame.ir, self.shapes.count, frame.depth, 0))
            self.shapes.pad(<int64_t>self.shapes.count + (<IrGraph>frame.ir).outputs.count, Shape.UNKNOWN)
        self.clock += 1
        self.rows[id].entered = self.clock
        return id

    cdef void keep_shapes(self, const Frame* frame) noexcept nogil:
        for tensor in range((<IrGraph>frame.ir).outputs.count):
            self.shapes[self.rows[frame.scope].first_shape + tensor] = frame.facts[tensor].shape

    cdef bint was_entered_since(
        self, int64_t time, const Frame* caller, int32_t node, const Span* function
    ) noexcept nogil:
        site = Site(function, caller.scope, node)
        id = self.sites.find(span(&site, sizeof(site)))
        return id != ABSENT and self.rows[id].entered > time
