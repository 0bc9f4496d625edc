"""Symbolic inference over a graph: its loops, its branches and the inputs that it is given."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.dims.dim cimport is_expression, is_unknown, known
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.folder cimport SMALL_VALUE, stand_in
from graphcore._core.infer.frame cimport Facts, Frame, facts_of
from graphcore._core.infer.symbolic.components cimport (
    Components, find_components, has_back_edge, is_back_edge,
)
from graphcore._core.infer.symbolic.functional cimport infer_case, infer_if, infer_while
from graphcore._core.infer.symbolic.guards cimport (
    MAY_RUN, Guard, Guards, guard_branches, inherited_guard, merge_inputs, open_guard, set_guard,
    tensor_guard,
)
from graphcore._core.infer.symbolic.joins cimport MAX_PASSES
from graphcore._core.ir.functions cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.definition cimport MERGE, REGISTERED
from graphcore._core.wire.fields cimport base_dtype


cdef enum Treatment:
    UNDECIDED
    BY_RULE
    BY_VALUE  # its size hangs on what its inputs hold, which may be known
    AS_STASH
    AS_PUSH
    AS_POP
    AS_ARRAY_WRITE
    AS_ARRAY_READ
    AS_SWITCH
    AS_MERGE  # these four have no use for their rule
    AS_IF
    AS_CASE
    AS_WHILE


cdef struct Walk:  # over one frame
    Frame* frame
    Guards guards
    int32_t failure  # the first refusal that no branch avoids, or ABSENT
    bint in_cycle


cdef struct Carried:  # what goes round a loop through one Merge
    Facts facts  # that the last pass assumed
    bint widened

ctypedef int (*Step)(Walker w, Walk* walk, Guard* guard) except -1 nogil
ctypedef int (*UncheckedStep)(Walker w, Walk* walk, Guard* guard) noexcept nogil


cdef Treatment decide(Context c) noexcept nogil:
    if c.signature.op.origin != REGISTERED:
        return BY_RULE
    return (
        AS_MERGE if c.signature.op.role == MERGE
        else AS_SWITCH if c.op_is("Switch") or c.op_is("RefSwitch") or c.op_is("_SwitchN")
        else AS_IF if c.op_is("If") or c.op_is("StatelessIf")
        else AS_CASE if c.op_is("Case") or c.op_is("StatelessCase")
        else AS_WHILE if c.op_is("While") or c.op_is("StatelessWhile")
        else AS_STASH if c.op_is("Stack") or c.op_is("StackV2") or c.op_is("TensorArrayV3")
        else AS_PUSH if c.op_is("StackPush") or c.op_is("StackPushV2")
        else AS_POP if c.op_is("StackPop") or c.op_is("StackPopV2")
        else AS_ARRAY_WRITE if c.op_is("TensorArrayWriteV3") or c.op_is("TensorArrayScatterV3")
        else AS_ARRAY_WRITE if c.op_is("TensorArraySplitV3")
        else AS_ARRAY_READ if c.op_is("TensorArrayReadV3") or c.op_is("TensorArrayGatherV3")
        else BY_VALUE if c.op_is("ListDiff") or c.op_is("Unique") or c.op_is("Where")
        else BY_RULE
    )


cdef inline int treatment_of(Walker w) except -1 nogil:
    id = w.context.signature.op.id
    if id >= w.treatments.count:
        w.treatments.pad(id + 1, UNDECIDED)
    if w.treatments[id] == UNDECIDED:
        w.treatments[id] = decide(w.context)
    return w.treatments[id]


cdef inline void forget_outputs(Context c) noexcept nogil:
    for port in range(c.num_outputs):
        c.results[port] = Facts(Shape.UNKNOWN, Handle.NONE, NULL)


cdef int measure_values(Context c) except -1 nogil:
    for port in range(c.num_outputs if 0 <= c.count_elements(c.input(0)) <= SMALL_VALUE else 0):
        value = c.evaluate(c.row.first_output + port)
        if value.known:
            c.set_output(port, value.shape)
    return 0


cdef int infer_node(Walker w, Walk* walk, Guard* guard) except -1 nogil:
    treatment = treatment_of(w)
    if treatment == AS_MERGE:
        return merge_inputs(w.context, w.joins, &walk.guards, guard)
    if walk.guards.nodes != NULL:
        guard[0] = inherited_guard(w.context, &walk.guards)
    if treatment < AS_MERGE:
        w.infer(walk.frame, w.context.node)
        return (
            0 if treatment == BY_RULE
            else measure_values(w.context) if treatment == BY_VALUE
            else w.stashes.make() if treatment == AS_STASH
            else w.stashes.push() if treatment == AS_PUSH
            else w.stashes.pop() if treatment == AS_POP
            else w.stashes.write_array() if treatment == AS_ARRAY_WRITE
            else w.stashes.read_array() if treatment == AS_ARRAY_READ
            else guard_branches(w.context, &walk.guards, guard[0], w.stack)
        )
    top = w.stack.mark()
    if treatment == AS_IF:
        infer_if(w, w.joins, w.findings)
    elif treatment == AS_CASE:
        infer_case(w, w.joins, w.findings)
    else:
        infer_while(w, w.joins, w.findings)
    w.stack.rewind(top)
    return 0


cdef Shape fit_given(Context c, Shape given, Shape own) except Shape.ERROR nogil:
    """A name stays, even where the graph has a number; an open size takes that number."""
    if not c.has_rank(given) or not c.has_rank(own):
        return given if c.has_rank(given) else c.with_fresh_unknowns(own)
    if c.conflict(given, own):
        with gil:
            raise ValueError(f"it gives shape {c.describe(own)}, so it cannot be given {c.describe(given)}")
    shape = c.copy(given)
    for axis in range(c.rank(given)):
        if is_unknown(c.at(given, axis)) and known(c.at(own, axis)):
            c.set_dim(shape, axis, c.at(own, axis))
        elif is_expression(c.at(given, axis)) and known(c.at(own, axis)):
            c.merge_dims(c.at(given, axis), c.at(own, axis))
    return shape


cdef int feed(Walker w, Walk* walk, Guard* guard) except -1 nogil:
    """A given tensor may hold anything, so nothing of what its node computes is left but the shape."""
    first, count = w.context.row.first_output, w.context.num_outputs
    for port in range(count if count > 1 else 0):  # a kernel that ran later would set them all
        w.context.evaluate(first + port)
    for port in range(count):
        shape = w.context.given[first + port]
        if shape != Shape.ERROR:
            shape = shape if w.replaces else fit_given(w.context, shape, w.context.results[port].shape)
            value = stand_in(w.context, base_dtype(w.ir.outputs[first + port].dtype), shape)
            w.context.results[port] = Facts(shape, Handle.NONE, value)
            if walk.guards.nodes != NULL:
                walk.guards.tensors[first + port] = open_guard()
    return 0


cdef int32_t attempt(Walker w, Walk* walk, Step step, Guard* guard) except -2 nogil:
    """The refusal that stops the context's node, or ABSENT."""
    node = w.context.node
    w.findings.failure = ABSENT
    if (<UncheckedStep>step)(w, walk, guard) != -1:
        return w.findings.failure
    w.context.move_to(walk.frame, node)
    forget_outputs(w.context)
    with gil:
        return w.findings.add_refusal(w)


cdef int visit(Walker w, Walk* walk, int32_t node, Carried* carried) except -1 nogil:
    cdef Guard guard = open_guard()
    poll_signals(node)
    w.context.move_to(walk.frame, node)
    forget_outputs(w.context)
    tally = w.findings.tally()
    refusal = attempt(w, walk, infer_node, &guard)
    if guard.fate != MAY_RUN:
        w.findings.withdraw(tally)
    elif refusal != ABSENT:
        guard.fate = refusal
    if guard.fate >= 0 and guard.depth == 0:
        walk.failure = guard.fate if walk.failure == ABSENT else walk.failure
        # In a cycle its unknowns must not go round, or the next pass would find nothing to refuse.
        guard.fate = guard.fate if walk.in_cycle else <int32_t>MAY_RUN
    if walk.guards.nodes != NULL or guard.fate != MAY_RUN:
        if refusal != ABSENT or treatment_of(w) != AS_SWITCH:
            set_guard(w.context, &walk.guards, guard, w.stack)
    if carried != NULL:
        if carried.widened:
            w.joins.widen(w.context.results, &carried.facts)
        w.joins.renew_unknowns(w.context.results)
        carried.facts = w.context.results[0]
    if walk.frame.caller == NULL and is_given(w):
        refusal = attempt(w, walk, feed, &guard)
        walk.failure = refusal if walk.failure == ABSENT else walk.failure
    return 0


cdef inline bint is_given(Walker w) noexcept nogil:
    for port in range(w.context.num_outputs):
        if w.context.given[w.context.row.first_output + port] != Shape.ERROR:
            return True
    return False


cdef bint close_loop(Walker w, Walk* walk, int32_t merge, Carried* carried) except -1 nogil:
    """Makes what a Merge carries cover its back edges too. True if it did not."""
    cdef Facts arriving
    cdef bint widened = False
    w.context.move_to(walk.frame, merge)
    cdef bint runs = tensor_guard(w.context, &walk.guards, w.context.row.first_output).fate == MAY_RUN
    for index in range(w.context.num_inputs):
        source = w.context.source(index)
        if is_back_edge(<IrGraph>walk.frame.ir, merge, source):
            if not runs or tensor_guard(w.context, &walk.guards, source).fate == MAY_RUN:
                w.joins.take(source, &arriving)
                widened |= w.joins.widen(&carried.facts, &arriving)
    carried.widened |= widened
    return widened


cdef int settle_cycle(Walker w, Walk* walk, const int32_t* nodes, int32_t count) except -1 nogil:
    """Starts from the first iteration, and widens until a pass ends with nothing that it did not assume."""
    cdef bint widened = True
    cdef int passes = 0
    carried = <Carried*>w.stack.allocate(count * sizeof(Carried))
    for i in range(count):
        carried[i].widened = False
    tally, failure = w.findings.tally(), walk.failure
    walk.in_cycle = True
    while widened:
        w.findings.withdraw(tally)
        walk.failure = failure
        for i in range(count):
            if has_back_edge(<IrGraph>walk.frame.ir, nodes[i]):
                visit(w, walk, nodes[i], &carried[i])
            else:
                visit(w, walk, nodes[i], NULL)
        passes, widened = passes + 1, False
        for i in range(count):
            if passes == MAX_PASSES:
                carried[i], widened = Carried(Facts(Shape.UNKNOWN, Handle.NONE, NULL), True), True
            elif has_back_edge(<IrGraph>walk.frame.ir, nodes[i]):
                widened |= close_loop(w, walk, nodes[i], &carried[i])
    walk.in_cycle = False
    return 0


cdef int walk_nodes(Walker w, Frame* frame, int32_t first, int32_t past, int32_t num_tensors) except -1 nogil:
    cdef Walk walk = Walk(frame, Guards(NULL, NULL, first, past - first, num_tensors), ABSENT, False)
    cdef Components components
    cdef int32_t node = first, start = 0
    while node < past and not has_back_edge(<IrGraph>frame.ir, node):
        visit(w, &walk, node, NULL)
        node += 1
    if node < past:
        find_components(<IrGraph>frame.ir, node, past, w.stack, &components)
        for i in range(components.count):
            count = components.ends[i] - start
            if count > 1 or has_back_edge(<IrGraph>frame.ir, components.nodes[start]):
                settle_cycle(w, &walk, components.nodes + start, count)
            else:
                visit(w, &walk, components.nodes[start], NULL)
            start += count
    w.findings.failure = walk.failure
    return 0


@cython.final
cdef class Walker(Refiner):
    def __cinit__(self):
        self.algebra = Expressions()
        self.context.algebra, self.context.symbolic = self.algebra, True
        self.joins = Joins(self.context, self.algebra.terms)
        self.findings = Findings()
        self.stashes = StacksAndArrays(self.joins)
        self.context.given.pad(self.ir.outputs.count, Shape.ERROR)
        self.add_facts()

    cdef int infer_graph(self) except -1 nogil:
        cdef int passes = 0
        tally = self.findings.tally()
        while True:  # again if a variable or a stash was read before all that it may hold was known
            reshapes, self.stashes.outdated = self.context.reshapes, False
            walk_nodes(self, &self.graph, 0, self.ir.nodes.count, self.ir.outputs.count)
            if self.context.reshapes == reshapes and not self.stashes.outdated:
                self.finish()
                return 0
            self.memo.clear()
            self.stack.clear()
            self.findings.withdraw(tally)
            passes += 1
            if passes == MAX_PASSES:
                self.context.variables_lost = self.stashes.lost = True

    cdef int infer_body(self, Frame* frame, const Body* body) except -1 nogil:
        cdef Facts result
        cdef bint memorable = True
        for i in range(body.signature.num_inputs):
            memorable &= frame.facts[i].value == NULL
        tally = self.findings.tally()
        first = body.first_node + body.signature.num_inputs
        walk_nodes(self, frame, first, body.past_node, body.past_tensor - body.first_tensor)
        for i in range(body.signature.num_outputs):
            self.context.move_to(frame, self.bodies.ir.outputs[body.returns[i]].node)
            self.joins.take(body.returns[i], &result)
            if result.value == NULL:
                facts_of(frame, body.returns[i]).value = NULL
        # The memo holds neither the values of a loop's arguments nor findings.
        now = self.findings.tally()
        if not memorable or now.refusals != tally.refusals or now.requirements != tally.requirements:
            frame.read_argument_values = True
        return 0
