"""Keeps a graph's shapes right after an edit, and merges recorded shapes into inferred ones."""

from libc.stdint cimport INT64_MIN

from graphcore._core.base.faults cimport forgive_refusal, poll_signals, restated, take_error
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport known, value
from graphcore._core.infer.frame cimport no_facts
from graphcore._core.ir.checking cimport describe_node
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport (
    ARGUMENT, CHANGED, EQUIVALENT, OUTDATED, REDEFINED, RETURN, VALUE_USED, Edge,
)
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.traits cimport ENTER, MERGE, PLACEHOLDER
from graphcore._core.wire.attrs cimport HINTS_KEY, NO_KIND, SHAPE_KIND
from graphcore._core.wire.fields cimport is_integer
from graphcore._core.wire.scan cimport CONTROL


cdef extern from "<algorithm>" namespace "std" nogil:
    void push_heap(Turn* first, Turn* past, bint (*comes_later)(Turn, Turn) noexcept nogil)
    void pop_heap(Turn* first, Turn* past, bint (*comes_later)(Turn, Turn) noexcept nogil)


cdef enum:
    MOST_SIZES = 32  # A longer vector of integers is data rather than a shape.


cdef enum State:
    UNTOUCHED
    DUE  # An input has come out otherwise.
    EDITED
    # In these two the node's hints no longer hold: because it has changed, or because its inputs have.
    STALE_NODE
    STALE_INPUTS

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

    cdef bint update(self, Rows[int32_t]* changed, RecordsShapes stops_at=NULL) except -1:
        self.refiner.add_facts()
        self.refiner.is_lenient, self.narrowed, self.outdates_results = True, False, False
        self.states.pad(self.graph.nodes.count, UNTOUCHED)
        self.reached.count = self.altered.count = self.queue.count = 0
        self.current = INT64_MIN
        try:
            for i in range(changed.count):
                schedule_changed(self, changed.items[i])
            try:
                return infer_due_nodes(self, stops_at)
            except ValueError:
                if not self.narrowed:
                    raise
            # A hint may fit its own node, and only contradict a later one.
            self.queue.count, self.current = 0, INT64_MIN
            for node in self.reached:
                self.states[node] = STALE_INPUTS
                enqueue(self, node)
            return infer_due_nodes(self, stops_at)
        finally:
            for node in self.reached:
                self.states[node] = UNTOUCHED

    cdef int infer_body(self) except -1:
        self.refiner.is_lenient = True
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


cdef int schedule_changed(ShapeUpdater u, int32_t node) except -1 nogil:
    """The check has just journalled the row, so its flags may be changed."""
    row = &u.graph.nodes[node]
    flags = row.flags
    row.flags &= ~(EQUIVALENT | REDEFINED | OUTDATED)
    if flags & (OUTDATED | REDEFINED):
        return schedule(u, node, STALE_INPUTS if flags & OUTDATED else STALE_NODE)
    return 0 if flags & EQUIVALENT else schedule(u, node, EDITED)


cdef inline int schedule(ShapeUpdater u, int32_t node, State state) except -1 nogil:
    if u.graph.rank(node) <= u.current:  # This is a Merge, which does not see its back edges.
        return 0
    if u.states[node] == UNTOUCHED:
        u.reached.push(node)
        enqueue(u, node)
    u.states[node] = max(u.states[node], <uint8_t>state)
    return 0


cdef bint comes_later(Turn a, Turn b) noexcept nogil:
    return a.rank > b.rank


cdef inline int enqueue(ShapeUpdater u, int32_t node) except -1 nogil:
    if u.graph.ranks.count:
        u.queue.push(Turn(u.graph.rank(node), node))
        push_heap(u.queue.items, u.queue.items + u.queue.count, comes_later)
    return 0


cdef inline int32_t next_due(ShapeUpdater u) except -2 nogil:
    """Gives the next node to infer. A graph without ranks has just been sorted, so a scan costs little."""
    if u.graph.ranks.count == 0:
        for position in range(max(u.current + 1, 0), ordered(u.graph) if u.reached.count else 0):
            if u.states[u.graph.node_at(position)] != UNTOUCHED:
                u.current = position
                return u.graph.node_at(position)
    if u.queue.count == 0:
        return ABSENT
    pop_heap(u.queue.items, u.queue.items + u.queue.count, comes_later)
    turn = u.queue.pop()
    u.current = turn.rank
    return turn.node


cdef bint infer_due_nodes(ShapeUpdater u, RecordsShapes stops_at) except -1:
    cdef int32_t node = ABSENT
    cdef int64_t steps = 0
    u.refiner.start(u.graph.nodes.count)
    try:
        with nogil:
            node = next_due(u)
            while node != ABSENT:
                if stops_at != NULL and u.states[node] == STALE_INPUTS and stops_at(u.graph, node):
                    put_off(u)
                    break
                steps += 1
                poll_signals(steps)
                update_node(u, node)
                node = next_due(u)
    except ValueError as error:
        place = describe_node(u.graph, node) + u.refiner.describe_failure()
        raise restated(error, place) from error.__cause__
    finally:
        u.refiner.finish()
    return node == ABSENT


cdef int put_off(ShapeUpdater u) except -1 nogil:
    """Marks the nodes that are still due as changed, so that the next update infers them."""
    for node in u.reached:
        if u.graph.rank(node) >= u.current:
            row, state = u.graph.change(node), u.states[node]
            row.flags |= OUTDATED if state == STALE_INPUTS else REDEFINED if state == STALE_NODE else 0
    return 0


cdef int update_node(ShapeUpdater u, int32_t node) except -1 nogil:
    row = &u.graph.nodes[node]
    if row.flags & (ARGUMENT | RETURN):
        u.outdates_results |= u.states[node] == STALE_INPUTS
        return 0
    u.before.count = 0
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        u.before.push(u.refiner.facts[tensor])
        u.set_facts(tensor, no_facts())
    run_rule(u, node)
    state = effect_on_readers(u, node, not apply_hints(u, node))
    if state == UNTOUCHED:
        return 0
    u.altered.push(node)
    edge = u.graph.first_use(node)
    while edge != ABSENT:
        if u.graph.edges[edge].port != CONTROL:
            schedule(u, u.graph.uses[edge].reader, state)
        edge = u.graph.uses[edge].next
    return 0


cdef State effect_on_readers(ShapeUpdater u, int32_t node, bint is_stale) noexcept nogil:
    """Hints stop being stale at a node whose outputs are surely what they were."""
    row = &u.graph.nodes[node]
    cdef bint differs = u.graph.has_trait(node, ENTER), is_asked_for = row.flags & VALUE_USED
    for port in range(row.num_outputs):
        facts, old = u.refiner.facts[row.first_output + port], u.before[port]
        if is_asked_for:  # No hint rests on floats of an open shape, whose value was never known.
            differs |= is_integer(row.signature.output_dtypes[port]) or u.context.fully_known(old.shape)
        if u.graph.has_trait(node, PLACEHOLDER):  # A narrower one takes only inputs that it took before.
            is_stale &= knows_more(u.context, old.shape, facts.shape)
        is_stale |= u.context.conflict(facts.shape, old.shape)
        differs |= not u.context.identical(facts.shape, old.shape)
        differs |= not u.context.identical_handles(facts.handle, old.handle)
        differs |= is_stale and not u.context.has_rank(facts.shape)
        if is_stale or u.states[node] >= EDITED:
            differs |= may_hold_sizes(u.context, row.signature.output_dtypes[port], facts.shape)
    return STALE_INPUTS if differs and is_stale else DUE if differs or is_asked_for else UNTOUCHED


cdef int run_rule(ShapeUpdater u, int32_t node) except -1 nogil:
    """A Merge does not see its back edges, just as in an import."""
    cdef Rows[Edge] edges
    first = u.graph.nodes[node].first_edge
    for i in range(u.graph.nodes[node].num_data if u.graph.has_trait(node, MERGE) else 0):
        edges.push(u.graph.edges[first + i])
    for i in range(edges.count):
        if u.graph.rank(edges[i].node) >= u.graph.rank(node):
            u.graph.edges[first + i].node = ABSENT
    outcome = (<UncheckedStep>infer_node)(u, node)
    for i in range(edges.count):
        u.graph.edges[first + i] = edges[i]
    return outcome


cdef int infer_node(ShapeUpdater u, int32_t node) except -1 nogil:
    return u.refiner.infer(&u.refiner.graph, node)


cdef Shape recorded_shape(ShapeUpdater u, int32_t attr, int32_t port) noexcept nogil:
    """Reads one output's shape from `_output_shapes`. Gives ERROR if it is missing or malformed."""
    if port >= u.graph.attrs.rows[attr].numbers.count:
        return Shape.ERROR
    shape = (<UncheckedRead>read_shape)(u.context, u.graph.attrs.rows[attr].spans[port])
    if shape == Shape.ERROR:
        with gil:
            take_error()
    return shape


cdef Shape hint_of(ShapeUpdater u, int32_t tensor) noexcept nogil:
    attr = recorded_attr(u.graph, u.graph.outputs[tensor].node)
    return u.graph.outputs[tensor].hint if attr == ABSENT else recorded_shape(u, attr, u.graph.port(tensor))


cdef bint merge_hints(ShapeUpdater u, int32_t node) except -1 nogil:
    """Merges a node's hints into its outputs. If any contradicts its output, merges none and gives False."""
    row = &u.graph.nodes[node]
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        hint = hint_of(u, tensor)
        if hint != Shape.ERROR and u.context.conflict(u.refiner.facts[tensor].shape, hint):
            return False
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        u.narrowed |= narrow(u.context, &u.refiner.facts[tensor], hint_of(u, tensor))
    return True


cdef bint apply_hints(ShapeUpdater u, int32_t node) except -1 nogil:
    """Merges a node's hints, and stores them on its outputs. If they fail, it drops them and gives False."""
    cdef bint hold = u.states[node] < STALE_NODE and merge_hints(u, node)
    if hold and u.graph is not u.refiner.module.graph:
        return True  # A body keeps its hints as an attr, since each of its views has its own pool of shapes.
    row = &u.graph.nodes[node]
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        hint = hint_of(u, tensor) if hold else Shape.ERROR
        if hint != u.graph.outputs[tensor].hint:
            u.graph.set_hint(tensor, hint)
    if recorded_attr(u.graph, node) != ABSENT:
        u.graph.set_attr(node, HINTS_KEY, ABSENT)
        row.flags &= ~CHANGED
        u.graph.changed.count -= 1
    return hold


cdef int infer_in_body(ShapeUpdater u, int32_t node) except -1 nogil:
    """Looking at a body leaves its rows as they are, even where a hint does not hold."""
    row = &u.graph.nodes[node]
    if u.graph.is_operation(node):
        for tensor in range(row.first_output, row.first_output + row.num_outputs):
            u.set_facts(tensor, no_facts())
        u.refiner.infer(&u.refiner.graph, node)
    merge_hints(u, node)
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


cdef bint may_hold_sizes(Shapes pool, int dtype, Shape shape) noexcept nogil:
    if not is_integer(dtype) or pool.rank(shape) > 1:
        return False
    return pool.rank(shape) < 1 or 0 <= value(pool.at(shape, 0)) <= MOST_SIZES
