"""Symbolic inference over a graph: its loops, its branches and the inputs that it is given."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport forgive_refusal, poll_signals
from graphcore._core.base.limits cimport MAX_PASSES, SMALL_VALUE
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport is_expression, is_unknown, known
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.call_memo cimport Call
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.folder cimport stand_in
from graphcore._core.infer.frame cimport Facts, Frame, facts_of, no_facts
from graphcore._core.infer.symbolic.components cimport Components, find_components
from graphcore._core.infer.symbolic.functional cimport infer_case, infer_if, infer_while
from graphcore._core.infer.symbolic.joins cimport (
    MAY_RUN, Guard, Guards, guard_branches, inherited_guard, merge_inputs, open_guard, set_guard,
    tensor_guard,
)
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport body_at
from graphcore._core.ir.order cimport has_back_edge, is_back_edge, ordered
from graphcore._core.ir.rows cimport ARGUMENT, RETURN
from graphcore._core.ops.definition cimport REGISTERED
from graphcore._core.ops.registry cimport builtin_count, builtin_indices
from graphcore._core.ops.traits cimport ANY_SWITCH, CASE, IF_ELSE, MERGE, WHILE
from graphcore._core.wire.attrs cimport FUNC_KIND
from graphcore._core.wire.fields cimport base_dtype


cdef enum Treatment:
    BY_RULE
    BY_VALUE  # its size depends on what its inputs hold, which may be known
    AS_NEW_CONTAINER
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
ctypedef int (*UncheckedRun)(Walker w, const Span* function) noexcept nogil


cdef Rows[Treatment] TREATMENTS  # by index in the op registry, for the ops that no trait tells apart
TREATMENTS.pad(builtin_count(), BY_RULE)

for op_treatment, names in {
    BY_VALUE: "ListDiff Unique Where",
    AS_NEW_CONTAINER: "Stack StackV2 TensorArrayV3",
    AS_PUSH: "StackPush StackPushV2",
    AS_POP: "StackPop StackPopV2",
    AS_ARRAY_WRITE: "TensorArrayWriteV3 TensorArrayScatterV3 TensorArraySplitV3",
    AS_ARRAY_READ: "TensorArrayReadV3 TensorArrayGatherV3",
}.items():
    for op_index in builtin_indices(names):
        TREATMENTS[op_index] = op_treatment


cdef inline Treatment treatment_of(Walker w) noexcept nogil:
    op = w.context.signature.op
    return (
        AS_MERGE if op.traits & MERGE
        else AS_SWITCH if op.traits & ANY_SWITCH
        else AS_IF if op.traits & IF_ELSE
        else AS_CASE if op.traits & CASE
        else AS_WHILE if op.traits & WHILE
        else TREATMENTS[op.index] if op.origin == REGISTERED and op.index < TREATMENTS.count
        else BY_RULE
    )


cdef inline void forget_outputs(Context c) noexcept nogil:
    for port in range(c.num_outputs):
        c.results[port] = no_facts()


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
            else w.containers.make(w.context) if treatment == AS_NEW_CONTAINER
            else w.containers.push(w.context) if treatment == AS_PUSH
            else w.containers.pop(w.context) if treatment == AS_POP
            else w.containers.write_array(w.context) if treatment == AS_ARRAY_WRITE
            else w.containers.read_array(w.context) if treatment == AS_ARRAY_READ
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


cdef int infer_with_functions(Walker w, Walk* walk, Guard* guard) except -1 nogil:
    """Also infers the node's functions that its own shapes do not need, such as an untaken branch."""
    cdef int32_t node = w.context.node
    cdef int64_t start = w.scopes.clock
    infer_node(w, walk, guard)
    tally, failure, row = w.findings.tally(), w.findings.failure, w.context.row
    for at in range(row.first_attr, row.first_attr + row.num_attrs):
        attr = w.ir.attrs.rows[w.ir.attrs.lists[at]]
        for i in range(attr.numbers.count if attr.kind == FUNC_KIND and not attr.is_private else 0):
            if not w.scopes.was_entered_since(start, walk.frame, node, &attr.spans[i]):
                top = w.stack.mark()
                if (<UncheckedRun>run_function)(w, &attr.spans[i]) == -1:
                    forgive_refusal()
                w.context.move_to(walk.frame, node)
                w.stack.rewind(top)
    w.findings.withdraw(tally)
    w.findings.failure = failure
    return 0


cdef int run_function(Walker w, const Span* function) except -1 nogil:
    """A branch or a loop passes its inputs on. Nothing is known of what another op passes."""
    cdef int32_t body = w.body_of(function)
    if body == ABSENT:
        return 0
    if w.context.signature.op.traits & (IF_ELSE | CASE | WHILE):
        return w.run_call(w.prepare_call(body, function, not w.context.signature.op.traits & WHILE))
    count = (<Body>body_at(w.module, body)).signature.num_inputs
    arguments = <Facts*>w.stack.allocate(count * sizeof(Facts))
    sources = <int32_t*>w.stack.allocate(count * sizeof(int32_t))
    for i in range(count):
        arguments[i], sources[i] = no_facts(), ABSENT
    cdef Call call = Call(body, function, arguments, sources, NULL, count, 0)
    return w.run_call(&call)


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


cdef inline bint is_passed_over(Walker w, const Walk* walk, int32_t node) noexcept nogil:
    return w.wanted is not None and walk.frame.caller == NULL and not w.wanted.has(node)


cdef int visit(Walker w, Walk* walk, int32_t node, Carried* carried) except -1 nogil:
    cdef Guard guard = open_guard()
    poll_signals(node)
    if is_passed_over(w, walk, node):
        return 0
    w.context.move_to(walk.frame, node)
    if w.context.row.flags & (ARGUMENT | RETURN) and (walk.frame.caller != NULL or not is_given(w)):
        return 0  # An argument has its facts already.
    forget_outputs(w.context)
    tally = w.findings.tally()
    cdef bint keeps_scopes = w.scopes is not None and w.context.catalog.library.functions.count > 0
    refusal = attempt(w, walk, infer_with_functions if keeps_scopes else infer_node, &guard)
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
        if is_back_edge(<IrGraph>walk.frame.ir, merge, index):
            if not runs or tensor_guard(w.context, &walk.guards, source).fate == MAY_RUN:
                w.joins.take(source, &arriving)
                widened |= w.joins.widen(&carried.facts, &arriving)
    carried.widened |= widened
    return widened


cdef int infer_cycle(Walker w, Walk* walk, const int32_t* nodes, int32_t count) except -1 nogil:
    """Starts from the first iteration, and widens until a pass ends with nothing that it did not assume."""
    cdef bint widened = True
    cdef int passes = 0
    if is_passed_over(w, walk, nodes[0]):  # The nodes of a cycle need one another, so none is wanted.
        return 0
    carried = <Carried*>w.stack.allocate(count * sizeof(Carried))
    for i in range(count):
        carried[i].widened = False
    tally, failure = w.findings.tally(), walk.failure
    walk.in_cycle = True
    while widened:
        w.findings.withdraw_pass(tally)
        walk.failure = failure
        for i in range(count):
            closes = has_back_edge(<IrGraph>walk.frame.ir, nodes[i])
            visit(w, walk, nodes[i], &carried[i] if closes else <Carried*>NULL)
        passes, widened = passes + 1, False
        for i in range(count):
            if passes == MAX_PASSES:
                carried[i], widened = Carried(no_facts(), True), True
            elif has_back_edge(<IrGraph>walk.frame.ir, nodes[i]):
                widened |= close_loop(w, walk, nodes[i], &carried[i])
    walk.in_cycle = False
    return 0


cdef int walk_nodes(Walker w, Frame* frame, IrGraph graph) except -1 nogil:
    cdef Walk walk = Walk(frame, Guards(NULL, NULL, graph.nodes.count, graph.outputs.count), ABSENT, False)
    cdef Components components
    cdef int32_t position = 0, start = 0, past = ordered(graph)
    while position < past and not has_back_edge(graph, graph.node_at(position)):
        visit(w, &walk, graph.node_at(position), NULL)
        position += 1
    if position < past:
        find_components(graph, position, past, w.stack, &components)
        for i in range(components.count):
            count = components.ends[i] - start
            if count > 1 or has_back_edge(graph, components.nodes[start]):
                infer_cycle(w, &walk, components.nodes + start, count)
            else:
                visit(w, &walk, components.nodes[start], NULL)
            start += count
    w.findings.failure = walk.failure
    return 0


cdef class Walker(Refiner):
    def __cinit__(self):
        self.algebra = Expressions()
        self.context.algebra, self.context.symbolic = self.algebra, True
        self.joins = Joins(self.context, self.algebra.terms)
        self.findings = Findings()
        self.containers = StacksAndArrays(self.joins)
        self.context.given.pad(self.ir.outputs.count, Shape.ERROR)
        self.add_facts()

    cdef int infer_graph(self) except -1 nogil:
        self.walk_graph()
        self.finish()
        return 0

    cdef int walk_graph(self) except -1 nogil:
        cdef int passes = 0
        tally = self.findings.tally()
        while True:  # again if a variable or a container was read before all that it may hold was known
            reshapes, self.containers.outdated = self.context.reshapes, False
            walk_nodes(self, &self.graph, self.ir)
            if self.context.reshapes == reshapes and not self.containers.outdated:
                return 0
            self.memo.clear()
            self.stack.clear()
            self.findings.withdraw(tally)
            passes += 1
            if passes == MAX_PASSES:
                self.context.variables_lost = self.containers.lost = True

    cdef int infer_body(self, Frame* frame, const Call* call) except -1 nogil:
        cdef Facts result
        cdef bint memorable = self.scopes is None
        for i in range(call.num_arguments):
            memorable &= call.arguments[i].value == NULL
        tally = self.findings.tally()
        if self.scopes is not None:
            frame.scope = self.scopes.enter(frame, call.function)
        walk_nodes(self, frame, <IrGraph>frame.ir)
        if self.scopes is not None:
            self.scopes.keep_facts(frame)
        for i in range(call.num_results):
            edge = (<Body>frame.ir).results[i]
            self.context.move_to(frame, edge.node)
            self.joins.take((<Body>frame.ir).tensor(edge), &result)
            if result.value == NULL:
                facts_of(frame, (<Body>frame.ir).tensor(edge)).value = NULL
        # The memo holds neither the values of a loop's arguments nor findings.
        now = self.findings.tally()
        if not memorable or now.refusals != tally.refusals or now.requirements != tally.requirements:
            frame.read_argument_values = True
        return 0
