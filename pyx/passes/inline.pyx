"""Replaces calls by copies of their functions' nodes.

A call runs after all its inputs, and is done when all its side effects are. So the copies that could
run too early wait for a gate, and the call's own node stays, to pass on the results once all is done.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, text_of
from graphcore._core.ops.definition cimport FUNCTION
from graphcore._core.passes.draft cimport ARGUMENT, Draft, Wire, control_wire
from graphcore._core.passes.effects cimport may_skip_outputs
from graphcore._core.passes.flow cimport is_enter
from graphcore._core.passes.functions cimport list_callees
from graphcore._core.passes.inline_budget cimport (
    CONDITIONAL, FOLLOWS_STATE, RETURNED, STATEFUL, Expansion, Outline,
)
from graphcore._core.passes.instances cimport Instance, Instances
from graphcore._core.passes.retyping cimport (
    add_helper, add_identity, change_op, number_attr, set_text, set_types, text_attr,
)
from graphcore._core.wire.attrs cimport LIST_FIELD, STRING_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport base_dtype
from graphcore._core.wire.scan cimport CONTROL
from graphcore._core.wire.writer cimport Writer


cdef enum:
    LONGEST_SCOPE = 256  # else names would grow with the depth of calls


def inline_calls(Instances instances not None):
    """In the graph, and in the functions that it still needs, such as the bodies of loops."""
    cdef Rows[int32_t] needed
    cdef Instance body
    expansion, seen = Expansion(instances), set()
    Inliner(expansion, instances.graph).run(&needed)
    while needed.count:
        needed.count -= 1
        function = needed[needed.count]
        op = instances.catalog.find_op(instances.graph.library.names.name(function))
        if function in seen or op.num_attrs:  # what such a function calls can differ from use to use
            continue
        seen.add(function)
        body = instances.open((function,))
        if Inliner(expansion, body.draft).run(&needed):
            instances.store(body)


@cython.final
cdef class Inliner:
    cdef Expansion expansion
    cdef Draft draft
    cdef Rows[uint8_t] traits  # by node
    # Of the call in hand:
    cdef int32_t call
    cdef bytes scope
    cdef Outline outline
    cdef Instance body
    cdef Rows[Wire] arguments
    cdef Rows[int32_t] copies  # by node of the body
    cdef int32_t gate  # or ABSENT
    cdef bint gates_all  # else only stateful nodes wait for the gate

    def __cinit__(self, Expansion expansion, Draft draft):
        self.expansion, self.draft = expansion, draft

    cdef bint run(self, Rows[int32_t]* needed) except -1:
        """Appends the functions that are still referred to, and says whether there was a call."""
        top = self.expansion.plan(self.draft)
        for node in range(top.traits.count):
            self.traits.push(top.traits[node])
        calls = list(top.calls)
        for call, callee in calls:  # grows as nested calls are copied
            self.call, self.outline = call, self.expansion.outlines[callee]
            self.inline()
            for inner, inner_callee in self.outline.calls:
                calls.append((self.copies[inner], inner_callee))
        for node in range(self.draft.nodes.count):
            # The gradient of a function depends on the calls in it, which can have gradients of their own.
            if self.draft.is_written(node) and not self.draft.is_op(node, "SymbolicGradient"):
                list_callees(self.draft, node, needed)
        return bool(calls)

    cdef int inline(self) except -1:
        self.body = self.outline.body
        row = self.draft.nodes[self.call]
        if row.num_data != self.body.signature.num_inputs:
            raise ValueError(
                f"Node {text_of(row.name)!r} has {row.num_data} inputs, but function {self.body.name!r} "
                f"takes {self.body.signature.num_inputs}."
            )
        self.require_declared_results()
        self.scope = bytes_of(row.name) + b"/" if row.name.size <= LONGEST_SCOPE else b"call_%d/" % self.call
        self.arguments.count = 0
        for i in range(row.num_data):
            self.arguments.push(self.draft.input(self.call, i))
        self.add_gate()
        self.copy_nodes()
        for node in range(self.copies.count):
            if self.copies[node] != ABSENT:
                self.connect(node)
                self.update_name_attrs(node)
        return self.pass_on_results()

    cdef int require_declared_results(self) except -1:
        """A partitioned call declares the dtypes of its results itself."""
        declared, signature = self.draft.attr(self.call, "Tout"), self.body.signature
        if declared == NULL or self.expansion.instances.op(self.draft, self.call).origin == FUNCTION:
            return 0
        count = declared.numbers.count if declared.numbers.items != NULL else 0
        expected = [base_dtype(declared.numbers.items[i]) for i in range(count)]
        if expected != [base_dtype(signature.output_dtypes[i]) for i in range(signature.num_outputs)]:
            raise ValueError(
                f"Node {self.draft.name_of(self.call)!r} declares other results than function "
                f"{self.body.name!r} returns."
            )
        return 0

    cdef int add_gate(self) except -1:
        row, draft = self.draft.nodes[self.call], self.draft
        self.gate = ABSENT
        self.gates_all = row.num_inputs > row.num_data or self.traits[self.call] & CONDITIONAL
        for i in range(row.num_data, row.num_inputs):
            self.hold_for(draft.input(self.call, i).node)
        for argument in range(self.body.draft.arguments.count):
            is_awaited_anyway = self.outline.traits[self.body.draft.arguments[argument]] & RETURNED
            awaited = CONDITIONAL
            if self.outline.is_stateful or not is_awaited_anyway:
                awaited |= FOLLOWS_STATE
            for i in range(self.body.first_positions[argument], self.body.first_positions[argument + 1]):
                source = self.arguments[i].node
                if not self.traits[source] & awaited:
                    continue
                if may_skip_outputs(draft, source):  # a control edge from it is live in either branch
                    dtype = self.body.signature.input_dtypes[i]
                    source = add_identity(draft, self.call, b"input_%d" % i, self.arguments[i], dtype)
                self.hold_for(source)
        return 0

    cdef int hold_for(self, int32_t source) except -1:
        if self.gate == ABSENT:
            self.gate = add_helper(self.draft, self.call, b"inputs_ready", "NoOp")
        return self.draft.add_input(self.gate, control_wire(source))

    cdef int copy_nodes(self) except -1:
        origin, draft = self.body.draft, self.draft
        self.copies.count = 0
        self.copies.pad(origin.nodes.count, ABSENT)
        for node in range(origin.nodes.count):
            if not origin.is_written(node):
                continue
            scoped = self.scope + bytes_of(origin.nodes[node].name)
            name = bytes_span(scoped)
            draft.free_name(&name)
            copy = self.copies[node] = draft.add_copy(name, origin, node)
            poll_signals(copy)
            if draft.nodes[copy].device.size == 0:
                draft.set_device(copy, draft.nodes[self.call].device)
            self.traits.pad(copy + 1, 0)
            self.traits[copy] = self.outline.traits[node] | self.traits[self.call] & CONDITIONAL
        return 0

    cdef Wire copy_of(self, Wire wire) except *:
        origin = self.body.draft
        if wire.output != ABSENT:
            raise ValueError(
                f"Function {self.body.name!r} cannot be inlined: op {text_of(origin.nodes[wire.node].op)!r} "
                "has no definition, so its outputs cannot be numbered. register_op gives it one."
            )
        if origin.nodes[wire.node].flags & ARGUMENT:
            return self.arguments[self.body.position(wire)]
        wire.node = self.copies[wire.node]
        return wire

    cdef int connect(self, int32_t node) except -1:
        cdef bint is_first = True  # it waits for no other copy
        origin = self.body.draft
        for i in range(origin.nodes[node].num_inputs):
            wire = origin.input(node, i)
            is_argument = origin.nodes[wire.node].flags & ARGUMENT
            is_first &= is_argument != 0
            if not is_argument or wire.port != CONTROL:  # the gate stands for all arguments
                self.draft.add_input(self.copies[node], self.copy_of(wire))
        if self.gate != ABSENT and (is_first if self.gates_all else self.outline.traits[node] & STATEFUL):
            self.draft.add_input(self.copies[node], control_wire(self.gate))
        return 0

    cdef int update_name_attrs(self, int32_t node) except -1:
        """Mends the attrs that depend on names."""
        origin, draft, copy = self.body.draft, self.draft, self.copies[node]
        if is_enter(draft, copy):
            frame = self.scope + text_attr(draft, copy, "frame_name")
            set_text(draft, copy, "frame_name", bytes_span(frame))
        is_its_name = draft.is_op(copy, "VariableV2") or number_attr(draft, copy, "use_node_name_sharing")
        if is_its_name and not text_attr(draft, copy, "shared_name"):
            set_text(draft, copy, "shared_name", origin.nodes[node].name)
        groups = origin.colocation(node)
        if groups == NULL:
            return 0
        out = Writer()
        start = out.begin(LIST_FIELD)
        for i in range(groups.numbers.count):
            other = origin.group_node(groups.spans[i])
            if other != ABSENT and self.copies[other] != ABSENT:
                group = b"loc:@" + bytes_of(draft.nodes[self.copies[other]].name)
                out.bytes_field(STRING_KIND, bytes_span(group))
        if out.size == start:
            return draft.remove_attr(copy, "_class")
        out.end(start)
        return draft.set_attr(copy, literal("_class"), out.written())

    cdef int pass_on_results(self) except -1:
        origin, draft, signature = self.body.draft, self.draft, self.body.signature
        # A function used as an op runs all its stateful nodes; a partitioned call only those it returns.
        runs_all = self.expansion.instances.op(draft, self.call).origin == FUNCTION
        if signature.num_outputs == 0:
            change_op(draft, self.call, "NoOp")
        elif signature.num_outputs == 1:
            change_op(draft, self.call, "Identity")
            draft.set_number(self.call, "T", TYPE_KIND, base_dtype(signature.output_dtypes[0]))
        else:
            change_op(draft, self.call, "IdentityN")
            dtypes = [signature.output_dtypes[i] for i in range(signature.num_outputs)]
            set_types(draft, self.call, "T", dtypes)
        for i in range(signature.num_outputs):
            draft.add_input(self.call, self.copy_of(self.body.results[i]))
        for i in range(origin.returns.count):
            if origin.nodes[origin.returns[i]].num_inputs > origin.nodes[origin.returns[i]].num_data:
                self.finish_after(self.copies[origin.input(origin.returns[i], 0).node])
        for node in range(origin.nodes.count if runs_all else 0):
            if self.outline.traits[node] & (STATEFUL | RETURNED | CONDITIONAL) == STATEFUL:
                self.finish_after(self.copies[node])
        return self.finish_after(self.gate)

    cdef int finish_after(self, int32_t node) except -1:
        return 0 if node == ABSENT else self.draft.add_input(self.call, control_wire(node))
