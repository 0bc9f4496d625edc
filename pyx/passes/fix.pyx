"""Makes tensors constant, and follows their values into the functions that they are passed to."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.limits cimport MAX_CALL_DEPTH, MAX_VARIANTS
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.span cimport bytes_span, starts_with, text_of
from graphcore._core.ir.attrs cimport list_attr, number_attr, remove_attr, set_list
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.order cimport closes_loop
from graphcore._core.ir.rows cimport control_edge, data_edge
from graphcore._core.ir.walks cimport is_read
from graphcore._core.ops.definition cimport FUNCTION
from graphcore._core.ops.traits cimport (
    CALL, CASE, ENTER, IF_ELSE, LOOP_COND, MERGE, NEXT_ITERATION, SWITCH, WHILE,
)
from graphcore._core.passes.edits cimport add_helper, make_relay, select_inputs, swap_op
from graphcore._core.passes.feeds cimport Feeds, loop_name
from graphcore._core.passes.functions cimport reference_to, set_functions, sound_body, unused_function_name
from graphcore._core.passes.ranges cimport Range, is_fixed_number, unknown_range
from graphcore._core.passes.simplify cimport Simplifier
from graphcore._core.wire.attrs cimport FUNC_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport DT_STRING


cdef enum Narrowing:  # This says when a variant loses the arguments that it does not read.
    NEVER
    IF_CHANGED
    ALWAYS


def fix(Module module not None, dict stand_ins, list kept_names, shape_of, new_header):
    """Fixes tensors and gives those that were renamed. `new_header` is `header_with_arguments`."""
    graph = module.graph
    variants = Variants(module, new_header)
    simplifier = CallSimplifier(graph, variants.strings)
    simplifier.variants, simplifier.shape_of = variants, shape_of
    for name in kept_names:
        simplifier.roots.add(graph.node_named(name))
    feeds = Feeds(graph, stand_ins)
    for i in range(feeds.rows.count):
        feed = feeds.rows[i]
        if feed.place.loop != ABSENT and drives_loop(graph, feed.tensor.node):
            raise ValueError(
                f"Cannot fix {feeds.names[i]!r}: the loop {loop_name(graph, feed.place)!r} runs through that "
                "node. Fix a tensor before the loop, or one that its body computes."
            )
        if feed.place.depth:
            feeds.conditions.confine(feed.node, feed.place)
        simplifier.fixed.add(feed.node)
        simplifier.roots.add(feed.node)
    simplifier.simplify()
    simplifier.sweep()
    return simplifier.moved | feeds.finish()


def take_branches(Module module not None, IrGraph graph not None, list predicates, new_header):
    """Simplifies the nodes that branch on these constants. Gives the tensors that were renamed."""
    variants = Variants(module, new_header)
    simplifier = CallSimplifier(graph, variants.strings)
    simplifier.variants, simplifier.keeps_arguments = variants, True
    for node in predicates:
        simplifier.fixed.add(node)
    simplifier.simplify()
    return simplifier.moved


cdef bint drives_loop(IrGraph graph, int32_t node) noexcept:
    if graph.has_trait(node, SWITCH):
        return graph.has_trait(graph.source(node, 1), LOOP_COND)
    if graph.has_trait(node, MERGE):
        return closes_loop(graph, node)
    return graph.has_trait(node, ENTER | NEXT_ITERATION | LOOP_COND)


@cython.final
cdef class Variant:  # A variant is a function, simplified for what is known of its arguments.
    cdef str name  # The name is None if the function serves as it is.
    cdef list arguments  # The variant still takes the arguments at these positions.
    cdef list results  # Each result has a range.


@cython.final
cdef class Variants:
    cdef Module module
    cdef object new_header
    cdef NameMap strings
    cdef dict made
    cdef dict counts  # It counts the variants of each function.
    cdef int depth

    def __cinit__(self, Module module, new_header):
        self.module, self.new_header = module, new_header
        self.strings, self.made, self.counts = NameMap(), {}, {}

    cdef Variant of(self, int32_t callee, list known, Narrowing narrowing):
        """Gives the variant for a range or None per argument, or None if the function cannot be entered."""
        body = sound_body(self.module, callee)
        if body is None or body.signature.op.num_attrs or self.depth == MAX_CALL_DEPTH:
            return None
        key = callee, narrowing, tuple([value and tuple(value.values()) for value in known])
        if key not in self.made and self.counts.get(callee, 0) < MAX_VARIANTS:
            # A recursive call finds None.
            self.made[key], self.counts[callee] = None, self.counts.get(callee, 0) + 1
            self.depth += 1
            self.made[key] = self.make(self.module.editable_copy(body), known, narrowing)
            self.depth -= 1
        return self.made.get(key)

    cdef Variant make(self, Body graph, list known, Narrowing narrowing):
        cdef Variant variant = Variant()
        cdef Range value
        if len(known) != graph.arguments.count:
            return None
        simplifier = CallSimplifier(graph, self.strings)
        simplifier.variants = self
        for i in range(graph.arguments.count):
            if known[i] is not None:
                simplifier.given[graph.arguments[i]] = known[i]
        simplifier.simplify()
        variant.results = []
        for result in graph.returns:
            if graph.is_removed(result):
                return None  # The function returns a branch that is not taken.
            if graph.nodes[result].num_data:
                value = simplifier.ranges.of_input(result, 0)
                variant.results.append(portable(value))
        simplifier.sweep()
        narrows = narrowing == ALWAYS or (narrowing == IF_CHANGED and simplifier.changed)
        count = graph.arguments.count
        for i in range(count):
            if narrows and not is_read(graph, graph.arguments[i]):
                graph.remove(graph.arguments[i])
        variant.arguments = [i for i in range(count) if not graph.is_removed(graph.arguments[i])]
        if simplifier.changed or len(variant.arguments) < count:
            variant.name = unused_function_name(self.module, f"{text_of(graph.name)}_fixed")
            header = self.new_header(self.module.header(graph.function), variant.name, variant.arguments)
            self.module.store(graph, header)
        return variant


cdef Range portable(Range value) noexcept:
    """Strips a range of the node ids that mean something in one graph only."""
    value.like_node, value.like_port = ABSENT, 0
    return value if value.is_known else unknown_range(ABSENT, 0)


@cython.final
cdef class CallSimplifier(Simplifier):
    cdef Variants variants
    cdef bint keeps_arguments  # A taken branch still gets, and waits for, the inputs that it does not read.

    cdef int simplify_call(self, int32_t node) except -1:
        graph = self.graph
        if graph.has_trait(node, IF_ELSE):
            return self.simplify_branches(node, [b"else_branch", b"then_branch"], self.is_scalar_choice(node))
        if graph.has_trait(node, CASE):
            return self.simplify_branches(node, [b"branches"], is_fixed_number(self.ranges.of_input(node, 0)))
        if not graph.has_trait(node, WHILE | CALL) and graph.op(node).origin != FUNCTION:
            return 0
        known = self.known_inputs(node, 0)
        if known is None:
            return 0
        if graph.has_trait(node, WHILE):
            return self.simplify_loop(node, known)
        return self.enter_call(node, known, IF_CHANGED)

    cdef bint is_scalar_choice(self, int32_t node) except -1:
        """Tells whether an If has a fixed scalar condition. Any other tensor is true unless it is empty."""
        if number_attr(self.graph, node, "Tcond") == DT_STRING:
            return False
        return is_fixed_number(self.ranges.of_input(node, 0)) and self.is_scalar(node, 0)

    cdef list known_inputs(self, int32_t node, int32_t first):
        """Lists a range or None for each data input from `first` on. Gives None if none of them is fixed."""
        cdef int32_t count = self.graph.nodes[node].num_data
        cdef bint has_fixed = False
        for i in range(first, count):
            value = self.ranges.of_input(node, i)
            has_fixed |= value.is_known and value.is_fixed
        if not has_fixed:
            return None
        known = [None] * (count - first)
        for i in range(first, count):
            if self.ranges.of_input(node, i).is_known:
                known[i - first] = portable(self.ranges.of_input(node, i))
        return known

    cdef int32_t callee(self, bytes reference) except -2:
        self.graph.catalog.owners.append(reference)
        return self.variants.module.referred_to(bytes_span(reference))

    cdef int enter_each(self, int32_t node, bytes key, list known) except -1:
        """Points an attr at the variants of its functions, which keep all their arguments."""
        old = list_attr(self.graph, node, key, FUNC_KIND)
        new = list(old)
        for i, function in enumerate(old):
            variant = self.variants.of(self.callee(function), known, NEVER)
            if variant is not None and variant.name is not None:
                new[i] = reference_to(variant.name)
        if new != old:
            set_functions(self.graph, node, key, new)
            self.changed = True
        return 0

    cdef int simplify_branches(self, int32_t node, list keys, bint is_decided) except -1:
        graph, known = self.graph, self.known_inputs(node, 1)
        branches = []
        for key in keys:
            branches += list_attr(self.graph, node, key, FUNC_KIND)
            if known is not None and not is_decided:
                self.enter_each(node, key, known)
        if not is_decided or not branches:
            return 0
        choice = self.ranges.of_input(node, 0).low
        index = choice != 0 if len(keys) == 2 else choice
        branch = branches[int(index) if 0 <= index < len(branches) else len(branches) - 1]
        return self.call_branch(node, branch, known or [None] * (graph.nodes[node].num_data - 1))

    cdef int call_branch(self, int32_t node, bytes branch, list known) except -1:
        """The call is a new node. TensorFlow inlines one under its name, and aborts if that gives two nodes
        of one name, as "cond" and a branch's "Identity" would beside the usual "cond/Identity".
        """
        graph, before = self.graph, self.conditions.deepest_input(node)
        outputs = list_attr(graph, node, "Tout", TYPE_KIND)
        is_stateful = not starts_with(graph.op(node).name, "Stateless")
        op = b"StatefulPartitionedCall" if is_stateful else b"PartitionedCall"
        call = add_helper(graph, node, b"taken", op)
        set_list(graph, call, "Tin", TYPE_KIND, list_attr(graph, node, "Tin", TYPE_KIND))
        set_list(graph, call, "Tout", TYPE_KIND, outputs)
        set_functions(graph, call, b"f", [branch])
        for i in range(1, graph.nodes[node].num_inputs):
            graph.add_input(call, graph.input(node, i))
        self.keep_place(call, before)
        self.enter_call(call, known, NEVER if self.keeps_arguments else ALWAYS)
        self.note(call)
        make_relay(graph, node, outputs, as_list=True)
        for port in range(len(outputs)):
            graph.add_input(node, data_edge(call, port))
        if not outputs or is_stateful:
            graph.add_input(node, control_edge(call))
        self.ranges.results[node] = self.ranges.results.get(call, [])
        self.changed = True
        return 0

    cdef int simplify_loop(self, int32_t node, list known) except -1:
        functions = list_attr(self.graph, node, "body", FUNC_KIND)
        cdef Body body = sound_body(self.variants.module, self.callee(functions[0])) if functions else None
        if body is None or not len(known) == body.results.count == body.arguments.count:
            return 0
        known = [value if body.hands_back(i) else None for i, value in enumerate(known)]
        self.enter_each(node, b"cond", known)
        return self.enter_each(node, b"body", known)

    cdef int enter_call(self, int32_t node, list known, Narrowing narrowing) except -1:
        graph, module = self.graph, self.variants.module
        variant = self.variants.of(module.called_by(graph, node), known, narrowing)
        if variant is None:
            return 0
        self.ranges.results[node] = variant.results
        if variant.name is None:
            return 0
        if graph.op(node).origin == FUNCTION:
            swap_op(graph, node, variant.name.encode())
        else:
            dtypes = list_attr(graph, node, "Tin", TYPE_KIND)
            set_list(graph, node, "Tin", TYPE_KIND, [dtypes[i] for i in variant.arguments])
            set_functions(graph, node, b"f", [reference_to(variant.name)])
        # This attr lists positions, which have changed.
        remove_attr(graph, node, "_read_only_resource_inputs")
        remove_attr(graph, node, "_gradient_op_type")
        before = self.conditions.deepest_input(node)
        select_inputs(graph, node, variant.arguments)
        self.changed = True
        return self.keep_place(node, before)
