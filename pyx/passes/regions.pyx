"""Nests the Switch/Merge branches and loops of one graph."""

from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport MAX_SWITCH_NESTING
from graphcore._core.base.names cimport ABSENT
from graphcore._core.ir.attrs cimport number_attr, text_attr
from graphcore._core.ir.order cimport is_back_edge, ordered
from graphcore._core.ir.rows cimport Edge
from graphcore._core.ops.traits cimport ENTER, EXIT, LOOP_COND, NEXT_ITERATION, VARIABLE
from graphcore._core.passes.conditions cimport conditions_of
from graphcore._core.wire.scan cimport CONTROL


cdef enum:  # A node has one of these until it has a rank.
    UNSEEN = -1
    WAITING = -2


cdef class Loop:
    def __cinit__(self):
        self.enters, self.next_iterations, self.condition = [], [], ABSENT


cdef class Region:
    def __cinit__(self, Region outer, choice, int32_t port, int32_t switch, Loop loop):
        self.choice, self.port, self.switch, self.loop = choice, port, switch, loop
        self.path = self.loops = self.key = ()
        if outer is None:
            return
        self.path, self.loops, self.key = outer.path + (self,), outer.loops, outer.key
        if len(self.path) > MAX_SWITCH_NESTING:
            refuse_nesting()
        if loop is not None and port == 0:
            self.loops, self.key = outer.loops + (loop,), outer.key + (loop.rank, 0)
        elif loop is not None:  # The body comes after all of the header.
            self.key = outer.key[:-1] + (1,)


cdef int refuse_nesting() except -1:
    return fail("Branches and loops are nested more than {} deep.", MAX_SWITCH_NESTING)


cdef class Regions:
    def __cinit__(self, IrGraph graph not None):
        self.graph, self.conditions = graph, conditions_of(graph)
        self.loops, self.branches, self.choices = {}, {}, {}
        self.root = Region(None, None, 0, ABSENT, None)
        find_loops(self)
        rank_nodes(self)

    cdef Region at(self, Place place):
        if place.depth == 0:
            return self.root
        self.depth += 1
        if self.depth > MAX_SWITCH_NESTING:
            refuse_nesting()
        is_header = place.gate.port == CONTROL
        region = header_of(self, loop_of(self, place.loop)) if is_header else branch_of(self, place.gate)
        self.depth -= 1
        return region

    cdef tuple sort_key(self, Region region, int32_t node):
        return region.key + (self.ranks[node],)


cdef Loop loop_of(Regions regions, int32_t enter):
    frame = text_attr(regions.graph, enter, "frame_name")
    if frame not in regions.loops:
        regions.loops[frame] = Loop()
    return regions.loops[frame]


cdef int find_loops(Regions regions) except -1:
    graph = regions.graph
    for position in range(ordered(graph)):
        node = graph.node_at(position)
        enter = regions.conditions.places[node].loop
        if enter == ABSENT or not graph.has_trait(node, ENTER | NEXT_ITERATION | LOOP_COND):
            continue
        loop = loop_of(regions, enter)
        if graph.has_trait(node, LOOP_COND):
            loop.condition = node
        else:
            (loop.enters if graph.has_trait(node, ENTER) else loop.next_iterations).append(node)
    return 0


cdef int rank_nodes(Regions regions) except -1:
    cdef Rows[int32_t] stack
    cdef Loop loop
    cdef int32_t count = 0
    graph, ranks, left = regions.graph, &regions.ranks, set()
    ranks.pad(graph.nodes.count, UNSEEN)
    for position in range(ordered(graph)):
        stack.push(graph.node_at(position))
        while stack.count:
            node = stack.pop()
            if ranks.items[node] == WAITING:
                ranks.items[node], count = count, count + 1
            if ranks.items[node] != UNSEEN:
                continue
            ranks.items[node] = WAITING
            stack.push(node)
            for i in range(graph.nodes[node].num_inputs):
                if ranks.items[graph.source(node, i)] == UNSEEN and not is_back_edge(graph, node, i):
                    stack.push(graph.source(node, i))
            enter = regions.conditions.deepest_input(node).loop if graph.has_trait(node, EXIT) else ABSENT
            if enter != ABSENT and loop_of(regions, enter) not in left:
                loop = loop_of(regions, enter)
                left.add(loop)
                for other in loop.enters:
                    if ranks.items[<int32_t>other] == UNSEEN:
                        stack.push(other)
    for loop in regions.loops.values():
        loop.rank = max([ranks.items[<int32_t>other] for other in loop.enters])
    return 0


cdef Region header_of(Regions regions, Loop loop):
    if loop.header is None:
        outside = regions.conditions.deepest_input(loop.enters[0])
        for enter in loop.enters:
            place = regions.conditions.deepest_input(enter)
            if place.depth > outside.depth:
                outside = place
        loop.header = Region(regions.at(outside), loop, 0, ABSENT, loop)
        loop.body = Region(loop.header, loop.header, 1, ABSENT, loop)
    return loop.header


cdef Region branch_of(Regions regions, Edge gate):
    graph, key = regions.graph, (gate.node, gate.port)
    if key in regions.branches:
        return regions.branches[key]
    outer, predicate = regions.at(regions.conditions.places[gate.node]), graph.input(gate.node, 1)
    if graph.has_trait(predicate.node, LOOP_COND) and outer.loops:
        loop = <Loop>outer.loops[-1]
        return loop.body if gate.port else loop.header
    origin = predicate
    while graph.is_op(origin.node, "Identity"):
        origin = graph.input(origin.node, 0)
    if graph.has_trait(origin.node, VARIABLE):  # Two reads of it may differ.
        origin = predicate
    ports = number_attr(graph, gate.node, "num_outs")  # The last port of a _SwitchN takes all other indices.
    choice = regions.choices.setdefault((outer.choice, outer.port, origin.node, origin.port, ports), object())
    region = regions.branches[key] = Region(outer, choice, gate.port, gate.node, None)
    return region


cdef bint are_exclusive(Region first, Region second) except -1:
    cdef Region one, other
    for one, other in zip(first.path, second.path):
        if one.choice is not other.choice or one.port != other.port:
            return one.choice is other.choice
    return False


cdef int count_shared_loops(Region first, Region second) except -1:
    return sum([one is other for one, other in zip(first.loops, second.loops)])
