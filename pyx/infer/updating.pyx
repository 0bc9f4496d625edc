"""Keeps a graph's shapes right after an edit, and merges recorded shapes into inferred ones."""

from graphcore._core.base.faults cimport forgive_refusal, poll_signals, restated, take_error
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport known
from graphcore._core.infer.frame cimport no_facts
from graphcore._core.ir.checking cimport describe_node
from graphcore._core.ir.order cimport has_back_edge, is_back_edge, ordered
from graphcore._core.ir.rows cimport CHANGED, VALUE_USED, Edge
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.traits cimport ENTER
from graphcore._core.wire.attrs cimport HINTS_KEY, NO_KIND, SHAPE_KIND
from graphcore._core.wire.fields cimport is_integer
from graphcore._core.wire.scan cimport CONTROL


cdef enum State:
    UNTOUCHED
    DUE
    STALE  # it is due, and its hints no longer hold, since one before it has proved wrong

ctypedef int (*UncheckedStep)(ShapeUpdater updater, int32_t node) noexcept nogil
ctypedef Shape (*UncheckedRead)(Context context, Span tensor_shape) noexcept nogil


cdef class ShapeUpdater:
    def __cinit__(self, Refiner refiner not None):
        self.refiner, self.graph, self.context = refiner, refiner.ir, refiner.context

    cdef int set_facts(self, int32_t tensor, Facts facts) except -1 nogil:
        if self.graph.journal.depth:
            self.changes.push(FactsChange(tensor, self.refiner.facts[tensor]))
        self.refiner.facts[tensor] = facts
        return 0

    cdef int update(self, Rows[int32_t]* changed) except -1:
        self.refiner.add_facts()
        self.refiner.is_lenient, self.narrowed, self.states.count = True, False, 0
        self.states.pad(ordered(self.graph), UNTOUCHED)
        for i in range(changed.count):
            self.states[self.graph.position(changed.items[i])] = DUE
        try:
            infer_due_nodes(self)
        except ValueError:
            if not self.narrowed:
                raise
            # A hint may fit its own node, and only contradict a later one.
            for position in range(self.states.count):
                self.states[position] = STALE if self.states[position] else UNTOUCHED
            infer_due_nodes(self)
        return 0

    cdef int infer_body(self) except -1:
        self.refiner.start(self.graph.nodes.count)
        for position in range(ordered(self.graph) if self.graph.is_checked else 0):
            if (<UncheckedStep>infer_in_body)(self, self.graph.node_at(position)) == -1:
                forgive_refusal()
        self.refiner.finish()
        return 0

    cdef void rewind(self, int32_t changes) noexcept:
        while self.changes.count > changes:
            self.changes.count -= 1
            change = &self.changes[self.changes.count]
            self.refiner.facts[change.tensor] = change.before


cdef int infer_due_nodes(ShapeUpdater u) except -1:
    cdef int32_t node = ABSENT
    u.refiner.start(u.graph.nodes.count)
    try:
        with nogil:
            for position in range(u.states.count):
                if u.states[position] != UNTOUCHED:
                    poll_signals(position)
                    node = u.graph.node_at(position)
                    update_node(u, node)
    except ValueError as error:
        place = describe_node(u.graph, node) + u.refiner.describe_failure()
        raise restated(error, place) from error.__cause__
    finally:
        u.refiner.finish()
    return 0


cdef int update_node(ShapeUpdater u, int32_t node) except -1 nogil:
    row = &u.graph.nodes[node]
    u.before.count = 0
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        u.before.push(u.refiner.facts[tensor])
        u.set_facts(tensor, no_facts())
    run_rule(u, node)
    cdef bint is_stale = not apply_hints(u, node)
    cdef bint matters = is_stale or row.flags & VALUE_USED or u.graph.has_trait(node, ENTER)
    for port in range(0 if matters else row.num_outputs):
        facts, old = u.refiner.facts[row.first_output + port], u.before[port]
        # Rules look through short vectors of integers without asking for their values.
        matters |= is_integer(row.signature.output_dtypes[port]) and u.context.rank(facts.shape) <= 1
        matters |= not u.context.identical(facts.shape, old.shape)
        matters |= not u.context.identical_handles(facts.handle, old.handle)
    if not matters:
        return 0
    edge = u.graph.first_use(node)
    while edge != ABSENT:
        state = &u.states[u.graph.position(u.graph.uses[edge].reader)]
        if u.graph.edges[edge].port != CONTROL:
            state[0] = max(state[0], <uint8_t>(STALE if is_stale else DUE))
        edge = u.graph.uses[edge].next
    return 0


cdef int run_rule(ShapeUpdater u, int32_t node) except -1 nogil:
    """A Merge does not see its back edges, just as in an import."""
    cdef Rows[Edge] edges
    if not has_back_edge(u.graph, node):
        return u.refiner.infer(&u.refiner.graph, node)
    first = u.graph.nodes[node].first_edge
    for i in range(u.graph.nodes[node].num_data):
        edges.push(u.graph.edges[first + i])
    for i in range(edges.count):
        if is_back_edge(u.graph, node, i):
            u.graph.edges[first + i].node = ABSENT
    outcome = (<UncheckedStep>infer_node)(u, node)
    for i in range(edges.count):
        u.graph.edges[first + i] = edges[i]
    return outcome


cdef int infer_node(ShapeUpdater u, int32_t node) except -1 nogil:
    return u.refiner.infer(&u.refiner.graph, node)


cdef Shape recorded_shape(ShapeUpdater u, int32_t attr, int32_t port) noexcept nogil:
    """ERROR if the attr has no sound shape for that output."""
    if port >= u.graph.attrs.rows[attr].numbers.count:
        return Shape.ERROR
    shape = (<UncheckedRead>read_shape)(u.context, u.graph.attrs.rows[attr].spans[port])
    if shape == Shape.ERROR:
        with gil:
            take_error()
    return shape


cdef bint apply_hints(ShapeUpdater u, int32_t node) except -1 nogil:
    """Moves a node's `_output_shapes` to its outputs, and merges its hints in. False if they do not hold."""
    cdef bint hold = u.states[u.graph.position(node)] != STALE
    row, attr = &u.graph.nodes[node], recorded_attr(u.graph, node)
    if attr != ABSENT:
        u.graph.set_attr(node, HINTS_KEY, ABSENT)
        row.flags &= ~CHANGED
    for port in range(row.num_outputs):
        tensor = row.first_output + port
        if attr != ABSENT:
            u.graph.set_hint(tensor, recorded_shape(u, attr, port))
        hint = u.graph.outputs[tensor].hint
        hold &= hint == Shape.ERROR or not u.context.conflict(u.refiner.facts[tensor].shape, hint)
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        if hold:
            u.narrowed |= narrow(u.context, &u.refiner.facts[tensor], u.graph.outputs[tensor].hint)
        elif u.graph.outputs[tensor].hint != Shape.ERROR:
            u.graph.set_hint(tensor, Shape.ERROR)
    return hold


cdef int infer_in_body(ShapeUpdater u, int32_t node) except -1 nogil:
    """The body is shared with the model's own graph, so its rows stay as they are."""
    if u.graph.is_operation(node):
        u.refiner.infer(&u.refiner.graph, node)
    row, attr = &u.graph.nodes[node], recorded_attr(u.graph, node)
    for port in range(0 if attr == ABSENT else row.num_outputs):
        facts, hint = &u.refiner.facts[row.first_output + port], recorded_shape(u, attr, port)
        if hint != Shape.ERROR and not u.context.conflict(facts.shape, hint):
            narrow(u.context, facts, hint)
    return 0


cdef Shape read_shape(Context context, Span tensor_shape) except Shape.ERROR nogil:
    return context.from_proto(tensor_shape)


cdef int32_t recorded_attr(IrGraph graph, int32_t node) noexcept nogil:
    """An unknown op keeps the attr as it is, since other runtimes have nothing else to go by."""
    row = &graph.nodes[node]
    id = graph.attrs.find(row.first_attr, row.num_attrs, HINTS_KEY)
    if id == ABSENT or row.signature.op.origin == OPAQUE:
        return ABSENT
    attr = &graph.attrs.rows[id]
    return id if attr.kind == NO_KIND or (attr.is_list and attr.kind == SHAPE_KIND) else <int32_t>ABSENT


cdef bint knows_more(Shapes pool, Shape first, Shape second) noexcept nogil:
    if pool.rank(first) != pool.rank(second):
        return pool.has_rank(first) and not pool.has_rank(second)
    for axis in range(pool.rank(first)):
        if known(pool.at(first, axis)) and not known(pool.at(second, axis)):
            return True
    return False


cdef bint narrow(Shapes pool, Facts* facts, Shape hint) except -1 nogil:
    if hint == Shape.ERROR or not knows_more(pool, hint, facts.shape):
        return False
    # Tensors share a recorded shape, but must not share its unknowns.
    facts.shape = pool.merge(facts.shape, pool.with_fresh_unknowns(hint))
    return True
