"""Shape inference over nodes and function calls."""

from libc.stdint cimport INT64_MAX

from graphcore._core.base.faults cimport fail, poll_signals
from graphcore._core.base.limits cimport CALL_BUDGET, FREE_ROOM, MAX_CALL_DEPTH, ROOM_PER_NODE
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.ir.checking cimport describe_node
from graphcore._core.ir.module cimport body_at
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport VALUE_USED
from graphcore._core.wire.attrs cimport FUNC_KIND
from graphcore._core.wire.fields cimport base_dtype

from graphcore.errors import NotFoundError


cdef enum:
    INPUTS_SHOWN = 8


cdef inline bint is_exhausted(Refiner r) noexcept nogil:
    return r.spent + r.module.spent > CALL_BUDGET or r.context.is_cramped()


cdef int32_t entered(Refiner r, int32_t id) except -2 nogil:
    """The body, or ABSENT if it is recursive or lies too deep."""
    cdef const Frame* frame = r.context.frame
    if id == ABSENT or frame.depth >= MAX_CALL_DEPTH:
        return ABSENT
    while frame != NULL:
        if frame.ir == body_at(r.module, id):
            return ABSENT
        frame = frame.caller
    return id if is_sound(r, <Body>body_at(r.module, id)) else refuse_body(r, <Body>body_at(r.module, id))


cdef inline bint is_sound(Refiner r, Body body) noexcept nogil:
    return body.is_checked and (r.is_lenient or body.unknown_node == body.empty_attr_node == ABSENT)


cdef int32_t refuse_body(Refiner r, Body body) except -2 with gil:
    """A lenient import passes over a function whose faults may come from an op that it does not know."""
    node = body.empty_attr_node if body.unknown_node == ABSENT else body.unknown_node
    if node == ABSENT or (r.is_lenient and body.unknown_node == ABSENT):
        if body.fault is not None:
            raise ValueError(body.fault)
    if r.is_lenient:
        return ABSENT
    place = f"in function {text_of(body.name)!r}, node {body.node_name(node)!r}"
    if body.unknown_node == ABSENT:
        raise ValueError(f"{place}: one of its attrs has no value")
    raise NotFoundError(None, None, f"{place}: op {text_of(body.op(node).name)!r} is not registered")


cdef class Refiner:
    def __cinit__(self, Module module not None, IrGraph ir not None):
        self.module, self.ir, self.is_lenient = module, ir, True
        self.context = Context()
        self.context.catalog = module.catalog
        self.context.producer = module.versions.producer
        self.memo = CallMemo(self.context)
        self.stack = Arena()
        self.graph.ir, self.graph.scope = <void*>ir, ABSENT

    cdef int infer_call(self) except -1 nogil:
        cdef const Span* function = NULL
        if is_exhausted(self):
            return 0
        if self.context.has_attr("_disable_call_shape_inference"):
            if self.context.attr_bool("_disable_call_shape_inference"):
                return 0
        if self.context.signature.op.origin != FUNCTION:
            function = self.context.single_attr("f", FUNC_KIND).spans
        body = entered(self, self.module.called_by(<IrGraph>self.context.frame.ir, self.context.node))
        if body == ABSENT:
            return 0
        top = self.stack.mark()
        call = self.prepare_call(body, function, 0)
        self.run_call(call)
        for i in range(call.num_results):
            self.context.results[i] = call.results[i]
        self.stack.rewind(top)
        return 0

    cdef int32_t body_of(self, const Span* function) except -2 nogil:
        return <int32_t>ABSENT if is_exhausted(self) else entered(self, self.module.referred_to(function[0]))

    cdef Call* prepare_call(self, int32_t body, const Span* function, int32_t first_input) except NULL nogil:
        """The call lies on the stack."""
        signature = (<Body>body_at(self.module, body)).signature
        count, given = signature.num_inputs, self.context.num_inputs - first_input
        if count > given:
            fail("its function takes {} arguments, but is given {}", count, given)
        if signature.num_outputs > self.context.num_outputs:
            fail(
                "its function has {} results, but it has {} outputs",
                signature.num_outputs, self.context.num_outputs,
            )
        call = <Call*>self.stack.allocate(sizeof(Call))
        arguments = <Facts*>self.stack.allocate((count + signature.num_outputs) * sizeof(Facts))
        sources = <int32_t*>self.stack.allocate(count * sizeof(int32_t))
        for i in range(count):
            input = first_input + i
            arguments[i] = Facts(self.context.input(input), self.context.input_handle(input), NULL)
            sources[i] = self.context.source(input)
            if self.context.input_dtype(input) != base_dtype(signature.input_dtypes[i]):
                sources[i] = ABSENT
        call[0] = Call(body, function, arguments, sources, arguments + count, count, signature.num_outputs)
        return call

    cdef int run_call(self, Call* call) except -1 nogil:
        recalled = self.memo.recall(call)
        self.spent += self.memo.key.count // 64
        return 0 if recalled else run_body(self, call, <Body>body_at(self.module, call.body))

    cdef int infer_body(self, Frame* frame, const Call* call) except -1 nogil:
        for position in range(ordered(<IrGraph>frame.ir)):
            node = (<IrGraph>frame.ir).node_at(position)
            if (<IrGraph>frame.ir).is_operation(node):
                self.infer(frame, node)
        return 0

    cdef str describe_failure(self):
        cdef Context c = self.context
        cdef const Frame* frame = c.frame
        cdef int32_t node = c.node
        c.move_to(c.frame, node)
        shown = [c.describe(c.input(i)) for i in range(min(c.num_inputs, <int32_t>INPUTS_SHOWN))]
        shown += ["..."] * (c.num_inputs > INPUTS_SHOWN)
        text = f", given {'shapes' if len(shown) > 1 else 'shape'} {' '.join(shown)}" if shown else ""
        while frame.caller != NULL:
            body = <Body>frame.ir
            text = f": in function {text_of(body.name)!r}, {describe_node(body, node)}{text}"
            node, frame = frame.call_node, frame.caller
        return text

    cdef void start(self, int64_t nodes) noexcept nogil:
        self.context.room = FREE_ROOM + ROOM_PER_NODE * nodes
        self.context.producer = self.module.versions.producer  # An import or its rollback may change it.

    cdef void finish(self) noexcept nogil:
        for i in range(0 if self.context.symbolic else self.context.evaluated.count):
            row = &self.ir.nodes[self.ir.outputs[self.context.evaluated[i]].node]
            row.flags |= VALUE_USED
        self.context.forget_values(self.facts.items)
        self.memo.clear()
        self.stack.clear()
        self.spent = self.module.spent = 0
        self.context.room = INT64_MAX

    cdef int trim(self) except -1 nogil:
        self.finish()
        self.context.evaluated.release()
        self.context.constants.release()
        self.context.used_constants.release()
        self.context.cells.trim()
        self.facts.trim()
        return self.add_facts()

    cdef int copy_from(self, Refiner origin) except -1:
        self.facts.copy_from(origin.facts)
        self.context.cells.copy_from(origin.context.cells)
        self.context.handle_items.copy_from(origin.context.handle_items)
        self.context.unknowns = origin.context.unknowns
        return self.add_facts()

    cdef mark(self):
        return self.facts.count, self.context.cells.count, self.context.handle_items.count

    cdef rewind(self, mark):
        self.facts.count, self.context.cells.count, self.context.handle_items.count = mark


cdef int run_body(Refiner r, Call* call, Body body) except -1 nogil:
    caller, node = r.context.frame, r.context.node
    top = r.stack.mark()
    frame = <Frame*>r.stack.allocate(sizeof(Frame))
    facts = <Facts*>r.stack.allocate(body.outputs.count * sizeof(Facts))
    frame[0] = Frame(<void*>body, facts, caller, call.sources, node, caller.depth + 1, ABSENT, False)
    for tensor in range(body.outputs.count):
        facts[tensor] = no_facts()
    for argument in body.arguments:
        row, first = &body.nodes[argument], body.first_positions[argument]
        for port in range(row.num_outputs):
            facts[row.first_output + port] = call.arguments[first + port]
    r.spent += body.cost
    poll_signals(r.spent)
    r.infer_body(frame, call)
    for i in range(call.num_results):
        call.results[i] = facts[body.tensor(body.results[i])]
        if not r.context.symbolic:
            call.results[i].value = NULL  # TensorFlow sees no values through a call
    if not frame.read_argument_values:
        r.memo.remember(call)
    r.context.move_to(caller, node)
    r.stack.rewind(top)
    return 0
