"""Replaces calls by copies of their functions' nodes.

A call runs after all its inputs, and is done when all its side effects are. So the copies that could
run too early wait for a gate, and the call's own node stays, to pass on the results once all is done.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from graphcore._core.base.faults cimport check_signals, fail_on, poll_signals
from graphcore._core.base.limits cimport MAX_INLINED_PARTS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_of, bytes_span, text_of
from graphcore._core.ir.attrs cimport (
    colocated_name, colocation, list_attr, number_attr, remove_attr, set_bytes, set_list, text_attr,
)
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.checking cimport describe_node
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport ARGUMENT, NAMED_OUTPUTS, Edge, control_edge
from graphcore._core.ir.walks cimport ALL_EDGES, NodeSet
from graphcore._core.ops.definition cimport FUNCTION
from graphcore._core.ops.traits cimport ANY_SWITCH, CALL, ENTER, STARTS_CONDITION
from graphcore._core.passes.edits cimport add_helper, add_identity, make_relay
from graphcore._core.passes.effects cimport holds_state, touches_state
from graphcore._core.passes.functions cimport function_attr, list_callees, sound_body
from graphcore._core.wire.attrs cimport BOOL_KIND, STRING_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport base_dtype
from graphcore._core.wire.reader cimport number_field
from graphcore._core.wire.scan cimport CONTROL, is_valid_name
from graphcore._core.wire.writer cimport Writer
from graphcore._core.base.limits import MAX_INLINED_BYTES


cdef enum:
    LONGEST_SCOPE = 256  # Without a limit, names would grow with the depth of calls.


cdef enum:  # These are the traits of a node.
    STATEFUL = 1
    FOLLOWS_STATE = 2  # The node is stateful, or something upstream is.
    CONDITIONAL = 4  # The node may be dead, or in a loop's frame.
    RETURNED = 8  # A result or a control output of its function needs the node.


def inline_calls(Module module not None, bint keeps_compiled_calls=False):
    """Inlines calls in the graph, and in the functions that it still needs, such as the bodies of loops.

    `keeps_compiled_calls` leaves alone each call that XLA must compile.
    """
    cdef Rows[int32_t] needed
    cdef Body body
    if module.catalog.library.functions.count == 0:
        return
    budget, seen, edited = InlineBudget(module, keeps_compiled_calls), set(), []
    Inliner(budget, module.graph).run(&needed)
    while needed.count:
        function = needed.pop()
        if function in seen:
            continue
        seen.add(function)
        body = sound_body(module, module.own_body(function))
        if body.is_checked:  # A function with open attrs may call something else at each use.
            body = module.editable_copy(body)
            if Inliner(budget, body).run(&needed):
                edited.append(body)
    for body in edited:  # Until now, outlines have relied on the bodies as they were.
        module.store(body)


@cython.final
cdef class Inliner:
    cdef InlineBudget budget
    cdef IrGraph graph
    cdef Rows[uint8_t] traits  # Each node has one entry.
    # These describe the call that is being inlined.
    cdef int32_t call
    cdef bytes scope
    cdef Writer name
    cdef Outline outline
    cdef Body body
    cdef Rows[Edge] arguments
    cdef Rows[int32_t] copies  # It maps each node of the body to its copy.
    cdef int32_t gate  # The gate is ABSENT if nothing need wait.
    cdef bint gates_all  # If this is false, only stateful nodes wait for the gate.

    def __cinit__(self, InlineBudget budget, IrGraph graph):
        self.budget, self.graph, self.name = budget, graph, Writer()

    cdef bint run(self, Rows[int32_t]* needed) except -1:
        """Appends the functions that are still referred to, and says whether there was a call."""
        top = self.budget.plan(self.graph)
        self.traits.copy_from(top.traits)
        calls = list(top.calls)
        for call, callee in calls:  # The list grows as nested calls are copied.
            self.call, self.outline = call, self.budget.outlines[callee]
            self.inline()
            for inner, inner_callee in self.outline.calls:
                calls.append((self.copies[inner], inner_callee))
        for node in range(self.graph.nodes.count):
            # The gradient of a function depends on the calls in it, which can have gradients of their own.
            if self.graph.is_operation(node) and not self.graph.is_op(node, "SymbolicGradient"):
                list_callees(self.graph, node, needed)
        return bool(calls)

    cdef int inline(self) except -1:
        self.body = self.outline.body
        row, name = self.graph.nodes[self.call], self.graph.names.name(self.call)
        if row.num_data != self.body.signature.num_inputs:
            raise ValueError(
                f"Node {text_of(name)!r} has {row.num_data} inputs, but function {text_of(self.body.name)!r} "
                f"takes {self.body.signature.num_inputs}."
            )
        self.require_declared_results()
        self.scope = bytes_of(name) + b"/" if name.size <= LONGEST_SCOPE else b"call_%d/" % self.call
        self.arguments.count = 0
        for i in range(row.num_data):
            self.arguments.push(self.graph.input(self.call, i))
        self.add_gate()
        self.copy_nodes()
        for node in range(self.copies.count):
            if self.copies[node] != ABSENT:
                self.connect(node)
                self.update_name_attrs(node)
        return self.pass_on_results()

    cdef int require_declared_results(self) except -1:
        """A partitioned call declares the dtypes of its results itself."""
        signature = self.body.signature
        if self.graph.op(self.call).origin == FUNCTION:
            return 0
        expected = [base_dtype(dtype) for dtype in list_attr(self.graph, self.call, "Tout", TYPE_KIND)]
        if expected != [base_dtype(signature.output_dtypes[i]) for i in range(signature.num_outputs)]:
            raise ValueError(
                f"Node {self.graph.node_name(self.call)!r} declares other results than function "
                f"{text_of(self.body.name)!r} returns."
            )
        return 0

    cdef int add_gate(self) except -1:
        row, graph = self.graph.nodes[self.call], self.graph
        self.gate = ABSENT
        self.gates_all = row.num_inputs > row.num_data or self.traits[self.call] & CONDITIONAL
        for i in range(row.num_data, row.num_inputs):
            self.add_to_gate(graph.source(self.call, i))
        for argument in self.body.arguments:
            is_awaited_anyway = self.outline.traits[argument] & RETURNED
            first = self.body.first_positions[argument]
            awaited = CONDITIONAL
            if self.outline.is_stateful or not is_awaited_anyway:
                awaited |= FOLLOWS_STATE
            for i in range(first, first + self.body.nodes[argument].num_outputs):
                source = self.arguments[i].node
                if not self.traits[source] & awaited:
                    continue
                # A control edge from a Switch is live in either branch.
                if graph.has_trait(source, ANY_SWITCH):
                    dtype = self.body.signature.input_dtypes[i]
                    source = add_identity(graph, self.call, b"input_%d" % i, self.arguments[i], dtype)
                self.add_to_gate(source)
        return 0

    cdef int add_to_gate(self, int32_t source) except -1:
        if self.gate == ABSENT:
            self.gate = add_helper(self.graph, self.call, b"inputs_ready", "NoOp")
        return self.graph.add_input(self.gate, control_edge(source))

    cdef int copy_nodes(self) except -1:
        origin, graph = self.body, self.graph
        self.copies.count = 0
        self.copies.pad(origin.nodes.count, ABSENT)
        for position in range(ordered(origin)):
            node = origin.node_at(position)
            if not origin.is_operation(node):
                continue
            self.name.size = 0
            self.name.raw(bytes_span(self.scope))
            self.name.raw(origin.names.name(node))
            name = self.name.written()
            self.require_importable(node, name)
            graph.free_name(&name)
            copy = self.copies[node] = graph.add_copy(name, origin, node)
            poll_signals(copy)
            if graph.nodes[copy].device == 0:
                graph.edit(copy).device = graph.nodes[self.call].device
            self.traits.pad(copy + 1, 0)
            self.traits[copy] = self.outline.traits[node] | self.traits[self.call] & CONDITIONAL
        return 0

    cdef int require_importable(self, int32_t node, Span name) except -1:
        """Refuses a node that an import lets pass in a function, but not in the graph itself."""
        removed_in = self.body.op(node).removed_in
        if not is_valid_name(name, True):
            fault = "its name is not valid outside a function"
        elif 0 < removed_in <= self.budget.module.versions.producer:
            fault = f"its op was removed in GraphDef version {removed_in}"
        else:
            return 0
        raise ValueError(
            f"Cannot inline function {text_of(self.body.name)!r}: {describe_node(self.body, node)}: {fault}."
        )

    cdef Edge copy_of(self, Edge edge) except *:
        origin = self.body
        if origin.nodes[edge.node].flags & NAMED_OUTPUTS and edge.port != CONTROL:
            raise ValueError(
                f"Function {text_of(self.body.name)!r} cannot be inlined: "
                f"op {text_of(origin.op(edge.node).name)!r} has no definition, so its outputs cannot be "
                "numbered. register_op gives it one."
            )
        if origin.nodes[edge.node].flags & ARGUMENT:
            return self.arguments[self.body.argument_position(edge)]
        edge.node = self.copies[edge.node]
        return edge

    cdef int connect(self, int32_t node) except -1:
        cdef bint is_first = True  # The node waits for no other copy.
        origin = self.body
        for edge in origin.inputs(node):
            is_argument = origin.nodes[edge.node].flags & ARGUMENT
            is_first &= is_argument != 0
            if not is_argument or edge.port != CONTROL:  # The gate stands for all arguments.
                self.graph.add_input(self.copies[node], self.copy_of(edge))
        if self.gate != ABSENT and (is_first if self.gates_all else self.outline.traits[node] & STATEFUL):
            self.graph.add_input(self.copies[node], control_edge(self.gate))
        return 0

    cdef int update_name_attrs(self, int32_t node) except -1:
        """Updates the attrs of a copy that depend on names."""
        cdef Span name
        origin, graph, copy = self.body, self.graph, self.copies[node]
        if graph.has_trait(copy, ENTER):
            frame = self.scope + text_attr(graph, copy, "frame_name")
            set_bytes(graph, copy, "frame_name", STRING_KIND, frame)
        if holds_state(graph.op(copy)) and not text_attr(graph, copy, "shared_name"):
            if graph.is_op(copy, "VariableV2") or number_attr(graph, copy, "use_node_name_sharing"):
                set_bytes(graph, copy, "shared_name", STRING_KIND, bytes_of(origin.names.name(node)))
        groups = colocation(origin.attrs, &origin.nodes[node])
        if groups == NULL:
            return 0
        kept = []
        for i in range(groups.numbers.count):
            other = origin.find(name) if colocated_name(groups.spans[i], &name) else ABSENT
            if other != ABSENT and self.copies[other] != ABSENT:
                kept.append(b"loc:@" + bytes_of(graph.names.name(self.copies[other])))
        remove_attr(graph, copy, "_class")
        return set_list(graph, copy, "_class", STRING_KIND, kept) if kept else 0

    cdef int pass_on_results(self) except -1:
        origin, graph, signature = self.body, self.graph, self.body.signature
        # A function used as an op runs all its stateful nodes. A partitioned call runs those it returns.
        runs_all = graph.op(self.call).origin == FUNCTION
        make_relay(graph, self.call, [signature.output_dtypes[i] for i in range(signature.num_outputs)])
        for i in range(signature.num_outputs):
            graph.add_input(self.call, self.copy_of(self.body.results[i]))
        for result in origin.returns:
            row = &origin.nodes[result]
            if row.num_inputs > row.num_data and not origin.is_removed(result):
                self.make_call_wait_for(self.copies[origin.source(result, 0)])
        for node in range(origin.nodes.count if runs_all else 0):
            if self.outline.traits[node] & (STATEFUL | RETURNED | CONDITIONAL) == STATEFUL:
                self.make_call_wait_for(self.copies[node])
        return self.make_call_wait_for(self.gate)

    cdef int make_call_wait_for(self, int32_t node) except -1:
        return 0 if node == ABSENT else self.graph.add_input(self.call, control_edge(node))


@cython.final
cdef class Outline:  # An outline describes a graph or a body as it was before inlining.
    cdef Body body  # The body is None for a graph.
    cdef Rows[uint8_t] traits  # Each node has one entry.
    cdef bint is_stateful
    cdef list calls  # It pairs each calling node with its callee.
    cdef int64_t parts  # It counts the nodes and edges once every call is inlined.
    cdef int64_t size  # It counts the bytes likewise.


@cython.final
cdef class InlineBudget:
    """Measures calls before anything is copied: which nodes are calls, and how large they grow."""

    cdef Module module
    cdef bint keeps_compiled_calls
    cdef dict outlines  # It maps each callee to its outline, whose body is never changed.
    cdef int64_t parts_left
    cdef int64_t size_left

    def __cinit__(self, Module module not None, bint keeps_compiled_calls):
        cdef int64_t library_size = 0
        self.module, self.keeps_compiled_calls, self.outlines = module, keeps_compiled_calls, {}
        for function in module.function_ids():
            library_size += module.catalog.library.functions[function].definition.size
        self.parts_left = MAX_INLINED_PARTS + library_size // 8
        self.size_left = MAX_INLINED_BYTES + library_size

    cdef Outline plan(self, IrGraph graph):
        """Outlines a graph and all that it calls. Recursion, or too much growth, raises ValueError."""
        cdef Outline outline, inner
        top = outline_of(self, graph)
        path, on_path = [(top, iter(top.calls))], set()
        while path:
            check_signals()
            outline, calls = path[-1]
            for _, callee in calls:
                inner = self.outlines.get(callee)
                if inner is None:
                    inner = self.outlines[callee] = outline_of_callee(self, callee)
                    path.append((inner, iter(inner.calls)))
                    on_path.add(inner)
                    break
                if inner in on_path:
                    fail_on(inner.body.name, "Function {name} is recursive, so it cannot be inlined.")
            else:
                add_up(self, outline)
                on_path.discard(path.pop()[0])
        self.parts_left -= top.parts
        self.size_left -= top.size
        return top


cdef int add_up(InlineBudget budget, Outline outline) except -1:
    cdef Outline inner
    for _, callee in outline.calls:
        inner = budget.outlines[callee]
        outline.parts += inner.parts
        outline.size += inner.size
        if outline.parts > budget.parts_left or outline.size > budget.size_left:
            raise ValueError(
                f"Inlining the calls of function {text_of(inner.body.name)!r} would pass the limit: "
                f"{<int>MAX_INLINED_PARTS:,} more nodes and edges, or 2 GiB."
            )
    return 0


cdef Outline outline_of_callee(InlineBudget budget, int32_t callee):
    graph = sound_body(budget.module, callee)
    outline, returned = outline_of(budget, graph), NodeSet(graph)
    outline.body, outline.size = graph, graph.catalog.library.functions[graph.function].definition.size
    for node in range(graph.nodes.count):
        outline.parts += 1 + graph.nodes[node].num_inputs
    for result in graph.returns:
        returned.add(result)
    returned.spread_upstream(ALL_EDGES)
    mark(outline, returned, RETURNED)
    return outline


cdef Outline outline_of(InlineBudget budget, IrGraph graph):
    outline, stateful, conditional = Outline(), NodeSet(graph), NodeSet(graph)
    outline.calls = []
    outline.traits.pad(graph.nodes.count, 0)
    for position in range(ordered(graph)):
        node = graph.node_at(position)
        if not graph.is_operation(node):
            continue
        callee = budget.module.called_by(graph, node)
        if callee != ABSENT:
            body = budget.module.bodies[callee]
            if not (budget.keeps_compiled_calls and must_compile(graph, node, body)):
                outline.calls.append((node, callee))
        if touches_state(graph.op(node)):
            stateful.add(node)
        if graph.has_trait(node, STARTS_CONDITION):
            conditional.add(node)
    outline.is_stateful = stateful.members.count > 0
    mark(outline, stateful, STATEFUL)
    stateful.spread_downstream(ALL_EDGES)
    conditional.spread_downstream(ALL_EDGES)
    mark(outline, stateful, FOLLOWS_STATE)
    mark(outline, conditional, CONDITIONAL)
    return outline


cdef bint must_compile(IrGraph graph, int32_t call, Body callee) except -1:
    if not graph.has_trait(call, CALL):
        return False
    asked = function_attr(graph.catalog.library.functions[callee.function].definition, "_XlaMustCompile")
    return number_attr(graph, call, "_XlaMustCompile") != 0 or number_field(asked, BOOL_KIND) != 0


cdef void mark(Outline outline, NodeSet nodes, int trait) noexcept:
    for node in nodes.members:
        outline.traits[node] |= trait
