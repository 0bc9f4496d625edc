"""Brings tensors into Switch/Merge loops and branches."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport literal
from graphcore._core.ir.attrs cimport find_attr, number_attr, set_bytes, set_dtype, set_number, text_attr
from graphcore._core.ir.checking cimport set_signature, signature_of
from graphcore._core.ir.order cimport list_in_order
from graphcore._core.ir.rows cimport BUILT, control_edge, data_edge, same_edge
from graphcore._core.ir.walks cimport ALL_EDGES, NodeSet
from graphcore._core.ops.traits cimport (
    ANY_SWITCH, CONSTANT, ENTER, EXIT, MERGE, NEXT_ITERATION, PLACEHOLDER, STARTS_CONDITION,
)
from graphcore._core.passes.edits cimport add_helper, add_identity
from graphcore._core.wire.attrs cimport BOOL_KIND, FRAME_NAME_KEY, STRING_KIND
from graphcore._core.wire.scan cimport CONTROL


cdef Frames frames_of(Workspace graph):
    cdef Frames frames = graph.frames
    if frames is None or frames.is_stale:
        frames = None
        for id in range(graph.catalog.ops.count):
            if graph.catalog.ops[id].traits & STARTS_CONDITION:
                frames = Frames(graph.ir)
                break
        graph.frames = frames
    if frames is not None:
        frames.catch_up()
    return frames


cdef class Frames:
    def __cinit__(self, IrGraph graph not None):
        cdef Rows[int32_t] order
        self.graph, self.conditions, self.covered = graph, Conditions(graph), graph.nodes.count
        self.conditions.places.pad(self.covered, self.conditions.of_edge(control_edge(self.covered)))
        list_in_order(graph, &order)  # After `_add_control_input`, the graph's own order will not do.
        for node in order:
            self.conditions.visit(node)

    cdef int catch_up(self) except -1:
        while self.covered < self.graph.nodes.count:
            self.conditions.visit(self.covered)
            self.covered += 1
        return 0

    cdef int refresh(self, int32_t node) except -1:
        for edge in self.graph.inputs(node):
            if is_outdated(self, edge.node):
                visit_outdated(self, edge.node)
        return self.conditions.visit(node) if is_outdated(self, node) else 0

    cpdef note_controls(self, int32_t node):
        if not self.is_stale:
            self.catch_up()
            before = self.conditions.places[node]
            self.refresh(node)
            self.conditions.visit(node)
            self.note_move(node, before)
            self.is_stale |= self.graph.has_trait(node, ENTER)  # The loop's results may have moved with it.

    cdef bint admit(self, Edge edge) except -1:
        cdef bint is_constant = True
        graph, built = self.graph, NodeSet(self.graph)
        built.add(edge.node)
        for node in built.members:
            if graph.nodes[node].flags & BUILT:
                built.add_sources(node, ALL_EDGES)
            if not graph.nodes[node].flags & BUILT or not graph.nodes[node].num_inputs:
                is_constant &= graph.has_trait(node, CONSTANT) and not graph.nodes[node].num_inputs
        # A node is built after its inputs, so it has a larger id.
        for member in sorted([built.members[i] for i in range(built.members.count)]):
            # A placeholder keeps the flag, by which a function refuses a new one.
            if graph.nodes[<int32_t>member].flags & BUILT and not graph.has_trait(member, PLACEHOLDER):
                graph.edit(member).flags &= ~BUILT
                enter_inputs(self, member)
        return is_constant

    cdef int keep_in_place(self, int32_t node, int32_t index, Place before, bint is_constant) except -1:
        graph, place = self.graph, self.conditions.places[node]
        enter_inputs(self, node)
        edge = graph.input(node, index)
        now = self.conditions.places[node]
        if graph.has_trait(node, MERGE | EXIT):  # These run on any one input, and may lie outside its place.
            now = self.conditions.of_edge(edge)
        if now.depth < before.depth and (is_constant or before.loop != ABSENT):
            edge = entered(self, node, edge, before.loop)
            gated = add_identity(graph, node, b"input", edge, graph.outputs[graph.tensor(edge)].dtype)
            set_signature(graph, gated, signature_of(graph, gated))
            confine(self, gated, before)
            self.conditions.visit(gated)
            graph.set_input(node, index, data_edge(gated, 0))
            self.conditions.visit(node)
        self.note_move(node, place)
        self.is_stale |= index == 1 and graph.has_trait(node, ANY_SWITCH)  # It has another predicate now.
        if graph.has_trait(node, ENTER):  # A loop's results run where its inputs come from.
            self.is_stale |= not is_same_place(self, before, self.conditions.deepest_input(node))
        return 0

    cdef void note_move(self, int32_t node, Place before) noexcept:
        self.is_stale |= not is_same_place(self, before, self.conditions.places[node])

    cdef int restore(self, int32_t node) except -1:
        self.catch_up()
        before = self.conditions.places[node]
        if self.graph.has_trait(node, ENTER | EXIT | MERGE):
            self.is_stale = True
            return 0
        if self.conditions.deepest_input(node).depth < before.depth:
            confine(self, node, before)
        enter_inputs(self, node)
        self.note_move(node, before)
        return 0


cdef int confine(Frames frames, int32_t node, Place place) except -1:
    """The new nodes get their outputs at once, since a block may look at them before its check."""
    graph, first = frames.graph, frames.graph.nodes.count
    frames.conditions.confine(node, place)
    for new in range(first, graph.nodes.count):
        set_signature(graph, new, signature_of(graph, new))
    return frames.catch_up()


cdef bint is_outdated(Frames frames, int32_t node, bint looks_outward=False) noexcept:
    """Tells whether the node's gate, or that of a loop around it, has been removed.

    With `looks_outward`, the gates of all the branches around it count too.
    """
    graph, conditions = frames.graph, frames.conditions
    place = conditions.of_edge(control_edge(node))
    for _ in range(place.depth):
        if place.depth == 0:
            break
        if graph.is_removed(place.gate.node) or (place.loop != ABSENT and graph.is_removed(place.loop)):
            return True
        if looks_outward and place.gate.port != CONTROL:
            place = conditions.places[place.gate.node]
        elif place.loop != ABSENT:
            place = conditions.deepest_input(place.loop)
        else:
            break
    return False


cdef int visit_outdated(Frames frames, int32_t last) except -1:
    """Visits a node again, after the outdated ones that lead to it."""
    cdef int32_t node, index
    cdef bint looks_outward = False
    graph, seen, path = frames.graph, {last}, [(last, 0)]
    while path:
        node, index = path.pop()
        if index == graph.nodes[node].num_inputs:
            frames.conditions.visit(node)
            continue
        path.append((node, index + 1))
        source = graph.source(node, index)
        looks_outward |= graph.has_trait(node, MERGE | EXIT)  # It takes its place from further out.
        if source in seen or graph.has_trait(source, NEXT_ITERATION):
            continue
        if is_outdated(frames, source, looks_outward):
            seen.add(source)
            path.append((source, 0))
    return 0


cdef bint is_same_place(Frames frames, Place a, Place b) noexcept:
    """One branch or loop can have many Switch or Enter nodes, so this compares them from the inside out."""
    graph, conditions = frames.graph, frames.conditions
    for _ in range(a.depth + 1):
        if a.depth != b.depth or a.gate.port != b.gate.port:
            break
        if a.gate.node == b.gate.node and a.loop == b.loop:
            return True
        if a.gate.port != CONTROL:
            if not same_edge(graph.input(a.gate.node, 1), graph.input(b.gate.node, 1)):
                break
            a, b = conditions.places[a.gate.node], conditions.places[b.gate.node]
        elif a.loop == ABSENT or b.loop == ABSENT or gate_kind(graph, a) != gate_kind(graph, b):
            break
        elif find_attr(graph, a.loop, FRAME_NAME_KEY) != find_attr(graph, b.loop, FRAME_NAME_KEY):
            break
        else:
            a, b = conditions.deepest_input(a.loop), conditions.deepest_input(b.loop)
    return False


cdef int gate_kind(IrGraph graph, Place place) noexcept:
    """A Merge, a constant Enter and any other Enter each run in other iterations of their loop."""
    gate = place.gate.node
    return 2 if graph.has_trait(gate, MERGE) else number_attr(graph, gate, "is_constant")


cdef int32_t nesting(Frames frames, int32_t loop) noexcept:
    """Counts the loops around the readers of an Enter node, or gives 0 for ABSENT."""
    cdef int32_t count = 0
    while loop != ABSENT and count <= frames.covered:  # An unfinished edit may have made a cycle.
        loop, count = frames.conditions.deepest_input(loop).loop, count + 1
    return count


cdef int enter_inputs(Frames frames, int32_t node) except -1:
    """Brings each data input into the innermost loop that any input is in."""
    cdef int32_t loop = ABSENT
    graph = frames.graph
    frames.refresh(node)
    for edge in graph.inputs(node):
        if nesting(frames, frames.conditions.of_edge(edge).loop) > nesting(frames, loop):
            loop = frames.conditions.of_edge(edge).loop
    for index in range(0 if loop == ABSENT else graph.nodes[node].num_data):
        graph.set_input(node, index, entered(frames, node, graph.input(node, index), loop))
    return frames.conditions.visit(node)


cdef Edge entered(Frames frames, int32_t reader, Edge edge, int32_t loop) except *:
    graph, outer_loops = frames.graph, []
    for _ in range(nesting(frames, loop) - nesting(frames, frames.conditions.of_edge(edge).loop)):
        outer_loops.append(loop)
        loop = frames.conditions.deepest_input(loop).loop
    for loop in reversed(outer_loops):
        enter = add_helper(graph, reader, b"Enter", "Enter")
        set_dtype(graph, enter, "T", graph.outputs[graph.tensor(edge)].dtype)
        set_bytes(graph, enter, "frame_name", STRING_KIND, text_attr(graph, loop, "frame_name"))
        set_number(graph, enter, "is_constant", BOOL_KIND, True)
        parallel = graph.attrs.keys.find(literal("parallel_iterations"))
        graph.set_attr(enter, parallel, find_attr(graph, loop, parallel))
        graph.add_input(enter, edge)
        set_signature(graph, enter, signature_of(graph, enter))
        frames.catch_up()
        edge = data_edge(enter, 0)
    return edge
