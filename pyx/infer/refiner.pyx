"""Shape inference over nodes and function calls."""

from libc.stdint cimport INT64_MAX

from graphcore._core.base.faults cimport fail, poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.dims.shapes cimport FREE_ROOM, ROOM_PER_NODE
from graphcore._core.infer.frame cimport facts_of
from graphcore._core.ops.catalog cimport Signature
from graphcore._core.wire.attrs cimport FUNC_KIND
from graphcore._core.wire.fields cimport base_dtype

from graphcore._core.families import import_families

import_families()


cdef enum:
    INPUTS_SHOWN = 8


cdef inline bint is_exhausted(Refiner r) noexcept nogil:
    return r.spent + r.bodies.spent > CALL_BUDGET or r.context.is_cramped()


cdef bint can_enter(Refiner r, int32_t id) noexcept nogil:
    cdef const Frame* frame = r.context.frame
    if id == ABSENT or r.bodies.rows[id].returns == NULL:
        return False
    if frame.depth >= MAX_CALL_DEPTH:
        return False
    while frame.caller != NULL:
        if frame.body == id:
            return False
        frame = frame.caller
    return True


cdef class Refiner:
    def __cinit__(self, IrGraph ir not None, Bodies bodies not None):
        self.ir, self.bodies = ir, bodies
        self.context = Context()
        self.context.catalog = ir.catalog
        self.context.producer = ir.versions.producer
        self.memo = CallMemo(self.context)
        self.stack = Arena()
        self.graph.ir = <void*>ir

    cdef int infer_call(self) except -1 nogil:
        cdef int32_t body
        if is_exhausted(self):
            return 0
        if self.context.has_attr("_disable_call_shape_inference"):
            if self.context.attr_bool("_disable_call_shape_inference"):
                return 0
        if self.context.signature.op.origin == FUNCTION:
            body = self.bodies.of_signature(self.context.signature)
            self.context.move_to(self.context.frame, self.context.node)  # building a body moves rows
            body = body if can_enter(self, body) else ABSENT
        else:
            body = self.body_of(self.context.single_attr("f", FUNC_KIND).spans)
        if body == ABSENT:
            return 0
        top = self.stack.mark()
        call = self.prepare_call(body, 0)
        self.run_call(call)
        for i in range(call.num_results):
            self.context.results[i] = call.results[i]
        self.stack.rewind(top)
        return 0

    cdef int32_t body_of(self, const Span* function) except -2 nogil:
        if is_exhausted(self):
            return ABSENT
        frame = self.context.frame
        outer = self.bodies.rows[frame.body].signature if frame.caller != NULL else <const Signature*>NULL
        body = self.bodies.of_reference(function, outer)
        self.context.move_to(frame, self.context.node)
        return body if can_enter(self, body) else ABSENT

    cdef Call* prepare_call(self, int32_t body, int32_t first_input) except NULL nogil:
        signature = self.bodies.rows[body].signature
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
        call[0] = Call(body, arguments, sources, arguments + count, count, signature.num_outputs)
        return call

    cdef int run_call(self, Call* call) except -1 nogil:
        recalled = self.memo.recall(call)
        self.spent += self.memo.key.count // 64
        if recalled:
            return 0
        body = self.bodies.rows[call.body]
        caller, node = self.context.frame, self.context.node
        top = self.stack.mark()
        frame = <Frame*>self.stack.allocate(sizeof(Frame))
        count = body.past_tensor - body.first_tensor
        facts = <Facts*>self.stack.allocate(count * sizeof(Facts))
        frame[0] = Frame(
            <void*>self.bodies.ir, facts, body.first_tensor, caller, call.sources, node, call.body,
            caller.depth + 1, False,
        )
        unknown = Facts(Shape.UNKNOWN, Handle.NONE, NULL)
        for i in range(count):
            facts[i] = call.arguments[i] if i < call.num_arguments else unknown
        self.spent += body.cost
        poll_signals(self.spent)
        self.infer_body(frame, &body)
        for i in range(call.num_results):
            call.results[i] = facts_of(frame, body.returns[i])[0]
            if not self.context.symbolic:
                call.results[i].value = NULL  # TensorFlow sees no values through a call
        if not frame.read_argument_values:
            self.memo.remember(call)
        self.context.move_to(caller, node)
        self.stack.rewind(top)
        return 0

    cdef int infer_body(self, Frame* frame, const Body* body) except -1 nogil:
        for node in range(body.first_node + body.signature.num_inputs, body.past_node):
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
            function = text_of(self.bodies.rows[frame.body].signature.op.name)
            op_name = text_of(self.bodies.ir.nodes[node].signature.op.name)
            text = f": in function {function!r}, node {self.bodies.ir.node_name(node)!r} ({op_name}){text}"
            node, frame = frame.call_node, frame.caller
        return text

    cdef void start(self, int64_t nodes) noexcept nogil:
        self.context.room = FREE_ROOM + ROOM_PER_NODE * nodes

    cdef void finish(self) noexcept nogil:
        self.context.forget_values(self.facts.items)
        self.memo.clear()
        self.stack.clear()
        self.spent = self.bodies.spent = 0
        self.context.room = INT64_MAX

    cdef mark(self):
        return self.facts.count, self.context.cells.count, self.context.handle_items.count

    cdef rewind(self, mark):
        self.facts.count, self.context.cells.count, self.context.handle_items.count = mark
