"""In which branches and loops each node runs."""

cimport cython

from graphcore._core.base.names cimport ABSENT
from graphcore._core.passes.draft cimport DROPPED, control_wire, tensor_wire
from graphcore._core.passes.effects cimport may_skip_outputs
from graphcore._core.passes.flow cimport is_enter, is_exit, is_merge, is_next_iteration, is_switch
from graphcore._core.passes.retyping cimport add_helper, add_identity, number_attr
from graphcore._core.wire.attrs cimport TYPE_KIND
from graphcore._core.wire.fields cimport DT_BOOL
from graphcore._core.wire.scan cimport CONTROL


cdef inline Place outermost() noexcept:
    return Place(0, ABSENT, control_wire(ABSENT))


cdef bint closes_loop(Draft draft, int32_t node) noexcept:
    for i in range(draft.nodes[node].num_data):
        if is_next_iteration(draft, draft.input(node, i).node):
            return True
    return False


@cython.final
cdef class Conditions:
    def __cinit__(self, Draft draft not None):
        self.draft = draft

    cdef int visit(self, int32_t node) except -1:
        self.places.pad(self.draft.nodes.count, outermost())
        place = self.deepest_input(node)
        if is_enter(self.draft, node):
            place = Place(place.depth + 1, node, control_wire(node))
        elif is_exit(self.draft, node) and place.loop != ABSENT:
            place = self.deepest_input(place.loop)
        elif is_merge(self.draft, node) and closes_loop(self.draft, node):
            place.gate = control_wire(node)
        elif is_merge(self.draft, node) and self.draft.nodes[node].num_data > 1:
            for i in range(self.draft.nodes[node].num_data):
                arriving = self.of_wire(self.draft.input(node, i))
                if arriving.depth < place.depth:
                    place = arriving
            if place.gate.port != CONTROL:
                place = self.places[place.gate.node]
        self.places[node] = place
        return 0

    cdef Place of_wire(self, Wire wire) noexcept:
        if wire.node >= self.places.count:
            return outermost()
        place = self.places[wire.node]
        if wire.port != CONTROL and may_skip_outputs(self.draft, wire.node):
            return Place(place.depth + 1, place.loop, wire)
        return place

    cdef Place deepest_input(self, int32_t node) noexcept:
        deepest = outermost()
        for i in range(self.draft.nodes[node].num_inputs):
            wire = self.draft.input(node, i)
            if not self.draft.nodes[wire.node].flags & DROPPED:
                place = self.of_wire(wire)
                if place.depth > deepest.depth:
                    deepest = place
        return deepest

    cdef int confine(self, int32_t node, Place place) except -1:
        draft, gate = self.draft, place.gate
        if gate.port == CONTROL:
            return draft.add_input(node, gate)
        dtype = number_attr(draft, gate.node, "T")
        if is_switch(draft, gate.node) and not draft.is_op(draft.input(gate.node, 1).node, "LoopCond"):
            predicate = draft.input(gate.node, 1)
            if self.of_wire(predicate).depth == place.depth - 1:  # so the Switch's data need not be kept
                switch, dtype = add_helper(draft, node, b"switch", "Switch"), DT_BOOL
                draft.set_number(switch, "T", TYPE_KIND, dtype)
                draft.add_input(switch, predicate)
                draft.add_input(switch, predicate)
                gate = tensor_wire(switch, gate.port)
        return draft.add_input(node, control_wire(add_identity(draft, node, b"pivot", gate, dtype)))


cdef Conditions conditions_of(Draft graph):
    conditions = Conditions(graph)
    for node in range(graph.nodes.count):
        conditions.visit(node)
    return conditions
