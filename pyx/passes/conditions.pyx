"""Finds in which branches and loops each node runs."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.ir.attrs cimport number_attr, set_dtype
from graphcore._core.ir.order cimport closes_loop, ordered
from graphcore._core.ir.rows cimport control_edge, data_edge
from graphcore._core.ops.traits cimport ANY_SWITCH, ENTER, EXIT, LOOP_COND, MERGE, NEXT_ITERATION, SWITCH
from graphcore._core.passes.edits cimport add_helper, add_identity
from graphcore._core.wire.fields cimport DT_BOOL
from graphcore._core.wire.scan cimport CONTROL


cdef inline Place outermost() noexcept:
    return Place(0, ABSENT, control_edge(ABSENT))


cdef class Conditions:
    def __cinit__(self, IrGraph graph not None):
        self.graph = graph

    cdef int visit(self, int32_t node) except -1:
        if self.places.count < self.graph.nodes.count:
            self.places.pad(self.graph.nodes.count, outermost())
        place = self.deepest_input(node)
        if self.graph.has_trait(node, ENTER):
            place = Place(place.depth + 1, node, control_edge(node))
        elif self.graph.has_trait(node, EXIT) and place.loop != ABSENT:
            place = self.deepest_input(place.loop)
        elif self.graph.has_trait(node, MERGE) and closes_loop(self.graph, node):
            place.gate = control_edge(node)
        elif self.graph.has_trait(node, MERGE) and self.graph.nodes[node].num_data > 1:
            for edge in self.graph.data_inputs(node):
                arriving = self.of_edge(edge)
                if arriving.depth < place.depth:
                    place = arriving
            if place.gate.port != CONTROL:
                place = self.places[place.gate.node]
        self.places[node] = place
        return 0

    cdef Place of_edge(self, Edge edge) noexcept:
        if edge.node >= self.places.count:
            return outermost()
        place = self.places[edge.node]
        if edge.port != CONTROL and self.graph.has_trait(edge.node, ANY_SWITCH):
            return Place(place.depth + 1, place.loop, edge)
        return place

    cdef Place deepest_input(self, int32_t node) noexcept:
        deepest = outermost()
        for edge in self.graph.inputs(node):
            goes_back = self.graph.has_trait(edge.node, NEXT_ITERATION) and self.graph.has_trait(node, MERGE)
            if not goes_back and not self.graph.is_removed(edge.node):
                place = self.of_edge(edge)
                if place.depth > deepest.depth:
                    deepest = place
        return deepest

    cdef int confine(self, int32_t node, Place place) except -1:
        graph, gate = self.graph, place.gate
        if gate.port == CONTROL:
            return graph.add_input(node, gate)
        dtype = number_attr(graph, gate.node, "T")
        if graph.has_trait(gate.node, SWITCH) and not graph.has_trait(graph.source(gate.node, 1), LOOP_COND):
            predicate = graph.input(gate.node, 1)
            # A new Switch of the predicate alone does not keep the old Switch's data alive.
            if self.of_edge(predicate).depth == place.depth - 1:
                switch, dtype = add_helper(graph, node, b"switch", "Switch"), DT_BOOL
                set_dtype(graph, switch, "T", dtype)
                graph.add_input(switch, predicate)
                graph.add_input(switch, predicate)
                gate = data_edge(switch, gate.port)
        return graph.add_input(node, control_edge(add_identity(graph, node, b"pivot", gate, dtype)))


cdef Conditions conditions_of(IrGraph graph):
    conditions = Conditions(graph)
    for position in range(ordered(graph)):
        conditions.visit(graph.node_at(position))
    return conditions
