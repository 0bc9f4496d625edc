"""Makes tensors constant, and follows their values into the functions that they are passed to."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.span cimport bytes_of, bytes_span, starts_with
from graphcore._core.infer.refiner cimport MAX_CALL_DEPTH
from graphcore._core.ops.definition cimport FUNCTION
from graphcore._core.passes.conditions cimport closes_loop
from graphcore._core.passes.draft cimport CHANGED, DROPPED, Draft, Wire, control_wire, tensor_wire
from graphcore._core.passes.feeds cimport Feeds, loop_name
from graphcore._core.passes.flow cimport is_enter, is_merge, is_next_iteration, is_switch
from graphcore._core.passes.instances cimport Instance, Instances
from graphcore._core.passes.ranges cimport Range, is_settled, unknown_range
from graphcore._core.passes.reach cimport Readers
from graphcore._core.passes.retyping cimport add_helper, change_op, number_attr, set_types
from graphcore._core.passes.simplify cimport Simplifier
from graphcore._core.wire.attrs cimport FUNC_KIND, LIST_FIELD, LIST_FUNC_FIELD, TYPE_KIND
from graphcore._core.wire.fields cimport DT_STRING, FUNC_NAME
from graphcore._core.wire.writer cimport Writer


cdef enum:
    MOST_VARIANTS = 64  # of one function; further calls keep the function as it is


cdef enum Narrowing:  # when a variant drops the arguments that it does not read
    NEVER
    IF_CHANGED
    ALWAYS


def fix(Instances instances not None, list stand_ins, list kept_names, shape_of, new_header):
    """Gives the tensors that were renamed. `new_header` is `function_headers.header_with_arguments`."""
    draft = instances.graph
    variants = Variants(instances, new_header)
    simplifier = CallSimplifier(draft, variants.strings)
    simplifier.variants, simplifier.shape_of = variants, shape_of
    for name in kept_names:
        simplifier.roots.add(draft.node_named(name))
    feeds = Feeds(draft, stand_ins)
    for i in range(feeds.rows.count):
        feed = feeds.rows[i]
        if feed.place.loop != ABSENT and drives_loop(draft, feed.tensor.node):
            raise ValueError(
                f"Cannot fix {feeds.names[i]!r}: the loop {loop_name(draft, feed.place)!r} runs through that "
                "node. Fix a tensor before the loop, or one that its body computes."
            )
        if feed.place.depth:
            feeds.conditions.confine(feed.node, feed.place)
        simplifier.fixed.add(feed.node)
        simplifier.roots.add(feed.node)
    simplifier.settle()
    simplifier.sweep()
    return simplifier.moved | feeds.finish()


cdef bint drives_loop(Draft draft, int32_t node) noexcept:
    if is_switch(draft, node):
        return draft.is_op(draft.input(node, 1).node, "LoopCond")
    if is_merge(draft, node):
        return closes_loop(draft, node)
    return is_enter(draft, node) or is_next_iteration(draft, node) or draft.is_op(node, "LoopCond")


@cython.final
cdef class Variant:  # of a function, for what is known of its arguments
    cdef bytes name  # None if the function serves as it is
    cdef list arguments  # the positions of those that it still takes
    cdef list results  # ranges


@cython.final
cdef class Variants:
    cdef Instances instances
    cdef object new_header
    cdef NameMap strings
    cdef dict made
    cdef dict counts  # of variants, by function
    cdef int depth

    def __cinit__(self, Instances instances, new_header):
        self.instances, self.new_header = instances, new_header
        self.strings, self.made, self.counts = NameMap(), {}, {}

    cdef Variant of(self, tuple callee, list known, Narrowing narrowing):
        """`known` has a range or None for each argument. None if the function cannot be entered."""
        if callee is None or len(callee) > 1 or self.depth == MAX_CALL_DEPTH:
            return None
        key = callee, narrowing, tuple([value and tuple(value.values()) for value in known])
        if key not in self.made and self.counts.get(callee, 0) < MOST_VARIANTS:
            self.made[key], self.counts[callee] = None, self.counts.get(callee, 0) + 1  # it may be recursive
            self.depth += 1
            self.made[key] = self.make(self.instances.open(callee), known, narrowing)
            self.depth -= 1
        return self.made.get(key)

    cdef Variant make(self, Instance body, list known, Narrowing narrowing):
        cdef Variant variant = Variant()
        cdef Range value
        draft = body.draft
        if len(known) != draft.arguments.count:
            return None
        simplifier = CallSimplifier(draft, self.strings)
        simplifier.variants = self
        for i in range(draft.arguments.count):
            if known[i] is not None:
                simplifier.given[draft.arguments[i]] = known[i]
        simplifier.settle()
        variant.results = []
        for i in range(draft.returns.count):
            if draft.nodes[draft.returns[i]].flags & DROPPED:
                return None  # it returns a branch that is not taken
            if draft.nodes[draft.returns[i]].num_data:
                value = simplifier.ranges.of_input(draft.returns[i], 0)
                variant.results.append(portable(value))
        simplifier.sweep()
        readers = Readers(draft)
        narrows = narrowing == ALWAYS or (narrowing == IF_CHANGED and simplifier.changed)
        variant.arguments = [
            i for i in range(draft.arguments.count)
            if not narrows or readers.starts[draft.arguments[i]] < readers.starts[draft.arguments[i] + 1]
        ]
        if simplifier.changed or len(variant.arguments) < draft.arguments.count:
            variant.name = self.unused_name(body.name)
            header = self.new_header(bytes_of(draft.header), variant.name.decode(), variant.arguments)
            draft.owners += [header, variant.name]
            draft.header = bytes_span(header)
            self.instances.store(body)
        return variant

    cdef bytes unused_name(self, str function):
        name, number = f"{function}_fixed".encode(), 0
        while self.instances.graph.library.names.find(bytes_span(name)) != ABSENT:
            number += 1
            name = f"{function}_fixed_{number}".encode()
        return name


cdef Range portable(Range value) noexcept:
    """Without what means something in one draft only."""
    value.like_node, value.like_port = ABSENT, 0
    return value if value.is_known else unknown_range(ABSENT, 0)


@cython.final
cdef class CallSimplifier(Simplifier):
    cdef Variants variants

    cdef int settle_call(self, int32_t node) except -1:
        draft = self.draft
        if draft.is_op(node, "If") or draft.is_op(node, "StatelessIf"):
            return self.settle_branches(node, [b"else_branch", b"then_branch"], self.is_scalar_choice(node))
        if draft.is_op(node, "Case") or draft.is_op(node, "StatelessCase"):
            return self.settle_branches(node, [b"branches"], is_settled(self.ranges.of_input(node, 0)))
        known = self.known_inputs(node, 0)
        if known is None:
            return 0
        if draft.is_op(node, "While") or draft.is_op(node, "StatelessWhile"):
            return self.settle_loop(node, known)
        if draft.is_op(node, "PartitionedCall") or draft.is_op(node, "StatefulPartitionedCall"):
            return self.enter_call(node, known, IF_CHANGED)
        if self.variants.instances.op(draft, node).origin == FUNCTION:
            return self.enter_call(node, known, IF_CHANGED)
        return 0

    cdef bint is_scalar_choice(self, int32_t node) except -1:
        """An If takes any other tensor for true unless it is empty."""
        if number_attr(self.draft, node, "Tcond") == DT_STRING:
            return False
        return is_settled(self.ranges.of_input(node, 0)) and self.is_scalar(node, 0)

    cdef list known_inputs(self, int32_t node, int32_t first):
        """A range or None for each data input from `first` on; but None if fixing has told nothing of any."""
        cdef int32_t count = self.draft.nodes[node].num_data
        cdef bint is_told = False
        for i in range(first, count):
            value = self.ranges.of_input(node, i)
            is_told |= value.is_known and value.is_fixed
        if not is_told:
            return None
        known = [None] * (count - first)
        for i in range(first, count):
            if self.ranges.of_input(node, i).is_known:
                known[i - first] = portable(self.ranges.of_input(node, i))
        return known

    cdef list functions(self, int32_t node, bytes key):
        """Each as a NameAttrList."""
        attr = self.draft.attr(node, key)
        if attr == NULL or attr.kind != FUNC_KIND:
            return []
        return [bytes_of(attr.spans[i]) for i in range(attr.numbers.count)]

    cdef int enter_each(self, int32_t node, bytes key, list known) except -1:
        """Has an attr name the variants of its functions, which keep all their arguments."""
        old = self.functions(node, key)
        new = list(old)
        for i, function in enumerate(old):
            self.draft.owners.append(function)
            callee = self.variants.instances.referred_to(bytes_span(function))
            variant = self.variants.of(callee, known, NEVER)
            if variant is not None and variant.name is not None:
                new[i] = reference_to(variant.name)
        if new != old:
            set_functions(self.draft, node, key, new)
            self.changed = True
        return 0

    cdef int settle_branches(self, int32_t node, list keys, bint is_decided) except -1:
        draft, known = self.draft, self.known_inputs(node, 1)
        branches = []
        for key in keys:
            branches += self.functions(node, key)
            if known is not None and not is_decided:
                self.enter_each(node, key, known)
        if not is_decided or not branches:
            return 0
        choice = self.ranges.of_input(node, 0).low
        index = choice != 0 if len(keys) == 2 else choice
        branch = branches[int(index) if 0 <= index < len(branches) else len(branches) - 1]
        return self.call_branch(node, branch, known or [None] * (draft.nodes[node].num_data - 1))

    cdef int call_branch(self, int32_t node, bytes branch, list known) except -1:
        """The call is a new node. TensorFlow inlines one under its name, and aborts if that gives two nodes
        of one name, as "cond" and a branch's "Identity" would beside the usual "cond/Identity".
        """
        draft, before = self.draft, self.conditions.deepest_input(node)
        outputs = types_of(draft, node, "Tout")
        if starts_with(draft.nodes[node].op, "Stateless"):
            call = add_helper(draft, node, b"taken", "PartitionedCall")
        else:
            call = add_helper(draft, node, b"taken", "StatefulPartitionedCall")
        set_types(draft, call, "Tin", types_of(draft, node, "Tin"))
        set_types(draft, call, "Tout", outputs)
        set_functions(draft, call, b"f", [branch])
        for i in range(1, draft.nodes[node].num_inputs):
            draft.add_input(call, draft.input(node, i))
        self.keep_place(call, before)
        self.enter_call(call, known, ALWAYS)
        self.note(call)
        if outputs:
            change_op(draft, node, "IdentityN")
            set_types(draft, node, "T", outputs)
        else:
            change_op(draft, node, "NoOp")
        for port in range(len(outputs)):
            draft.add_input(node, tensor_wire(call, port))
        if not outputs or draft.is_op(call, "StatefulPartitionedCall"):
            draft.add_input(node, control_wire(call))
        self.ranges.results[node] = self.ranges.results.get(call, [])
        self.changed = True
        return 0

    cdef int settle_loop(self, int32_t node, list known) except -1:
        cdef Instance body
        cdef Wire wire
        functions, instances = self.functions(node, b"body"), self.variants.instances
        self.draft.owners += functions
        callee = instances.referred_to(bytes_span(functions[0])) if functions else None
        if callee is None:
            return 0
        body = instances.open(callee)
        if not len(known) == body.results.count == body.draft.arguments.count:
            return 0
        for i in range(body.results.count):  # only what the body hands back untouched stays known
            wire = body.results[i]
            for _ in range(body.draft.nodes.count):
                if not body.draft.is_op(wire.node, "Identity") or not body.draft.nodes[wire.node].num_data:
                    break
                wire = body.draft.input(wire.node, 0)
            if wire.node != body.draft.arguments[i]:
                known[i] = None
        self.enter_each(node, b"cond", known)
        return self.enter_each(node, b"body", known)

    cdef int enter_call(self, int32_t node, list known, Narrowing narrowing) except -1:
        draft, instances = self.draft, self.variants.instances
        variant = self.variants.of(instances.called_by(draft, node), known, narrowing)
        if variant is None:
            return 0
        self.ranges.results[node] = variant.results
        if variant.name is None:
            return 0
        if instances.op(draft, node).origin == FUNCTION:
            draft.nodes[node].op = bytes_span(variant.name)
            draft.nodes[node].flags |= CHANGED
        else:
            dtypes = types_of(draft, node, "Tin")
            set_types(draft, node, "Tin", [dtypes[i] for i in variant.arguments])
            set_functions(draft, node, b"f", [reference_to(variant.name)])
        draft.remove_attr(node, "_read_only_resource_inputs")  # it lists positions
        draft.remove_attr(node, "_gradient_op_type")
        before = self.conditions.deepest_input(node)
        wires = [draft.input(node, i) for i in variant.arguments]
        wires += [draft.input(node, i) for i in range(len(known), draft.nodes[node].num_inputs)]
        draft.clear_inputs(node)
        for wire in wires:
            draft.add_input(node, wire)
        self.changed = True
        return self.keep_place(node, before)


cdef list types_of(Draft draft, int32_t node, const char* key):
    attr = draft.attr(node, key)
    if attr == NULL or attr.kind != TYPE_KIND:
        return []
    return [attr.numbers.items[i] for i in range(attr.numbers.count)]


cdef bytes reference_to(bytes name):
    out = Writer()
    out.bytes_field(FUNC_NAME, bytes_span(name))
    return bytes_of(out.written())


cdef int set_functions(Draft draft, int32_t node, bytes key, list references) except -1:
    cdef bint is_list = key == b"branches"
    out = Writer()
    start = out.begin(LIST_FIELD) if is_list else 0
    for reference in references:
        out.bytes_field(LIST_FUNC_FIELD if is_list else <int>FUNC_KIND, bytes_span(reference))
    if is_list:
        out.end(start)
    return draft.set_attr(node, bytes_span(key), out.written())
