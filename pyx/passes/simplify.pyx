"""Settles Switch, Merge, Select, and products with 1."""

from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, span, starts_with
from graphcore._core.passes.draft cimport DROPPED, Wire, control_wire, tensor_wire
from graphcore._core.passes.effects cimport list_in_order
from graphcore._core.passes.flow cimport is_merge, is_next_iteration, is_switch
from graphcore._core.passes.ranges cimport has_same_shape, is_settled
from graphcore._core.passes.reach cimport ALL_EDGES, ends_of
from graphcore._core.passes.retyping cimport add_helper, change_op, number_attr
from graphcore._core.wire.attrs cimport INT_KIND, LIST_FIELD, SHAPE_KIND, TENSOR_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport DT_INT32, TENSOR_DTYPE, TENSOR_INTS, TENSOR_SHAPE
from graphcore._core.wire.scan cimport CONTROL
from graphcore._core.wire.writer cimport Writer

UNIFORM_OPS = (b"RandomUniform", b"StatelessRandomUniform", b"StatelessRandomUniformV2")


cdef class Simplifier:
    def __cinit__(self, Draft draft not None, NameMap strings not None):
        self.draft, self.roots, self.fixed = draft, ends_of(draft), NodeSet(draft)
        self.conditions, self.ranges = Conditions(draft), Ranges(draft, strings)
        self.given, self.moved, self.second_read = {}, {}, NodeSet(draft)

    cdef int settle(self) except -1:
        cdef Rows[int32_t] order
        draft = self.draft
        list_in_order(draft, &order)
        for at in range(order.count):
            for i in range(draft.nodes[order[at]].num_data):
                if draft.input(order[at], i).port == 1:
                    self.second_read.add(draft.input(order[at], i).node)
        for at in range(order.count):
            self.fates.pad(draft.nodes.count, Fate(ABSENT, ABSENT, False))
            visit(self, order[at])
        for at in range(order.count):
            if draft.is_written(order[at]) and is_merge(draft, order[at]):
                drop_dead_inputs(self, order[at])  # back edges, which die after their Merge is visited
        return 0

    cdef int sweep(self) except -1:
        kept = NodeSet(self.draft)
        for i in range(self.roots.members.count):
            node = self.roots.members[i]
            if self.fixed.has(node) or not is_pivot(self, node):
                kept.add(node)
        kept.spread_upstream(ALL_EDGES)
        kept.drop_others()
        return 0

    cdef int settle_call(self, int32_t node) except -1:
        return 0

    cdef bint is_scalar(self, int32_t node, int32_t index) except -1:
        return self.ranges.of_input(node, index).is_scalar or input_shape(self, node, index) == ()

    cdef int note(self, int32_t node) except -1:
        draft = self.draft
        self.fates.pad(draft.nodes.count, Fate(ABSENT, ABSENT, False))
        self.conditions.visit(node)
        self.ranges.visit(node)
        if self.given and node in self.given:
            self.ranges.rows[node] = self.given[node]
        if self.fixed.has(node):
            self.ranges.rows[node].is_fixed = True
            self.fates[node].is_inert = draft.nodes[node].num_inputs == 0
        elif draft.is_op(node, "Identity") and draft.nodes[node].num_inputs == 1:
            self.fates[node].is_inert = self.fates[draft.input(node, 0).node].is_inert
        return 0

    cdef int keep_place(self, int32_t node, Place before) except -1:
        if self.conditions.deepest_input(node).depth < before.depth:
            first_new = self.draft.nodes.count
            self.conditions.confine(node, before)
            for added in range(first_new, self.draft.nodes.count):
                self.note(added)
        return 0


cdef bint is_pivot(Simplifier s, int32_t node) noexcept:
    """It only marked a branch that is now always taken."""
    if not s.draft.is_written(node) or not s.fates[node].is_inert or not s.draft.nodes[node].num_data:
        return False
    return s.fates[s.draft.input(node, 0).node].taken != ABSENT


cdef int visit(Simplifier s, int32_t node) except -1:
    draft = s.draft
    if is_dead(s, node):
        draft.drop(node)
        s.changed = True
        return 0
    if is_merge(draft, node):
        settle_merge(s, node)
    follow_changes(s, node)
    if is_switch(draft, node):
        settle_switch(s, node)
    elif draft.is_op(node, "Select") or draft.is_op(node, "SelectV2"):
        settle_select(s, node)
    elif draft.is_op(node, "Mul") or draft.is_op(node, "RealDiv") or draft.is_op(node, "Div"):
        return settle_product(s, node)
    elif draft.is_written(node):
        s.settle_call(node)
    return s.note(node)


cdef inline bint is_dropped(Draft draft, Wire wire) noexcept:
    return draft.nodes[wire.node].flags & DROPPED


cdef bint is_dead_wire(Simplifier s, Wire wire) noexcept:
    taken = s.fates[wire.node].taken
    return is_dropped(s.draft, wire) or (taken != ABSENT and CONTROL != wire.port != taken)


cdef bint is_dead(Simplifier s, int32_t node) noexcept:
    draft = s.draft
    if is_merge(draft, node):
        for i in range(draft.nodes[node].num_data):
            wire = draft.input(node, i)
            if not is_dead_wire(s, wire) and not is_next_iteration(draft, wire.node):
                return False
        return True
    for i in range(0 if draft.is_op(node, "ControlTrigger") else draft.nodes[node].num_inputs):
        if is_dead_wire(s, draft.input(node, i)):
            return True
    return False


cdef int follow_changes(Simplifier s, int32_t node) except -1:
    """Of its inputs, which are all live."""
    cdef int32_t kept = 0
    draft = s.draft
    for i in range(draft.nodes[node].num_inputs):
        wire = draft.input(node, i)
        fate = s.fates[wire.node]
        if wire.port == CONTROL and fate.is_inert:
            continue
        if wire.port == 1 and (fate.taken != ABSENT or fate.index_node != ABSENT):
            source = wire.node if fate.taken != ABSENT else fate.index_node
            draft.set_input(node, kept, tensor_wire(source, 0))
        elif kept < i:
            draft.set_input(node, kept, wire)
        kept += 1
    while draft.nodes[node].num_inputs > kept:
        draft.remove_input(node, draft.nodes[node].num_inputs - 1)
    return 0


cdef int rewrite(Simplifier s, int32_t node, const char* op, list inputs) except -1:
    """It keeps its name, device, control inputs and recorded shapes, and those of its data inputs."""
    cdef Rows[Wire] kept
    draft = s.draft
    for index in [*inputs, *range(draft.nodes[node].num_data, draft.nodes[node].num_inputs)]:
        kept.push(draft.input(node, index))
    change_op(draft, node, op)
    for i in range(kept.count):
        draft.add_input(node, kept[i])
    s.changed = True
    return 0


cdef int pass_on(Simplifier s, int32_t node, int32_t index) except -1:
    """Makes it an Identity of that input."""
    draft = s.draft
    dtype = number_attr(draft, node, "T")
    if starts_with(draft.nodes[node].op, "Ref"):
        rewrite(s, node, "RefIdentity", [index])
    else:
        rewrite(s, node, "Identity", [index])
    draft.set_number(node, "T", TYPE_KIND, dtype)
    hints = draft.attr(node, "_output_shapes")
    if hints != NULL and hints.kind == SHAPE_KIND and hints.numbers.count > 1:
        out = Writer()
        start = out.begin(LIST_FIELD)
        out.bytes_field(SHAPE_KIND, hints.spans[0])
        out.end(start)
        draft.set_attr(node, literal("_output_shapes"), out.written())
    return 0


cdef int choose(Simplifier s, int32_t node, int32_t index) except -1:
    before = s.conditions.deepest_input(node)
    pass_on(s, node, index)
    return s.keep_place(node, before)


cdef int settle_switch(Simplifier s, int32_t node) except -1:
    predicate = s.ranges.of_input(node, 1)
    if not is_settled(predicate):
        return 0
    choose(s, node, 0)
    s.fates[node].taken = predicate.low != 0
    if s.fates[node].taken:  # its name would now mean its other output
        old = s.draft.name_of(node)
        wanted = f"{old}/true".encode()
        name = bytes_span(wanted)
        s.draft.free_name(&name)
        s.draft.rename(node, name)
        s.moved[f"{old}:1"] = f"{s.draft.name_of(node)}:0"
    return 0


cdef int32_t add_scalar(Draft draft, int32_t owner, bytes name, int dtype, int32_t value) except -1:
    """Adds a Const in the scope of `owner`. Only an int32 can have another value than 0."""
    node = add_helper(draft, owner, name, "Const")
    out = Writer()
    start = out.begin(TENSOR_KIND)
    out.number_field(TENSOR_DTYPE, dtype)
    out.bytes_field(TENSOR_SHAPE, span(NULL, 0))
    if dtype == DT_INT32:
        out.number_field(TENSOR_INTS, value)
    out.end(start)
    draft.set_attr(node, literal("value"), out.written())
    draft.set_number(node, "dtype", TYPE_KIND, dtype)
    return node


cdef int settle_merge(Simplifier s, int32_t node) except -1:
    draft = s.draft
    live = [i for i in range(draft.nodes[node].num_data) if not is_dead_wire(s, draft.input(node, i))]
    if len(live) == draft.nodes[node].num_data:
        return 0
    if len(live) > 1:
        return thin_merge(s, node, live)
    pass_on(s, node, live[0])
    index_node = add_scalar(draft, node, b"value_index", DT_INT32, live[0])
    draft.add_input(index_node, control_wire(node))
    s.conditions.visit(node)
    s.note(index_node)
    s.fates[node].index_node = index_node
    s.moved[f"{draft.name_of(node)}:1"] = f"{draft.name_of(index_node)}:0"
    return 0


cdef int thin_merge(Simplifier s, int32_t node, list live) except -1:
    """Leaves it those inputs."""
    draft = s.draft
    if live[len(live) - 1] >= len(live) and s.second_read.has(node):
        raise ValueError(
            f"Merge {draft.name_of(node)!r} loses some of its inputs, which would change the meaning of its "
            "value_index output. Fix its other predicates too."
        )
    op, dtype = draft.nodes[node].op, number_attr(draft, node, "T")
    rewrite(s, node, "Merge", live)
    draft.nodes[node].op = op
    draft.set_number(node, "T", TYPE_KIND, dtype)
    return draft.set_number(node, "N", INT_KIND, len(live))


cdef int drop_dead_inputs(Simplifier s, int32_t node) except -1:
    draft = s.draft
    live = [i for i in range(draft.nodes[node].num_data) if not is_dropped(draft, draft.input(node, i))]
    return thin_merge(s, node, live) if len(live) < draft.nodes[node].num_data else 0


cdef input_shape(Simplifier s, int32_t node, int32_t index):
    if s.shape_of is None or index >= s.draft.nodes[node].num_data:
        return None
    wire = s.draft.input(node, index)
    return s.shape_of(wire.node, wire.port)


cdef bint absorbs(Simplifier s, int32_t node, int32_t kept, int32_t other) except -1:
    """Does broadcasting with input `other` leave input `kept` its shape?"""
    value, operand = s.ranges.of_input(node, kept), s.ranges.of_input(node, other)
    if operand.is_scalar or has_same_shape(value, operand):
        return True
    shape, other_shape = input_shape(s, node, kept), input_shape(s, node, other)
    if shape is None or other_shape is None:
        return other_shape == ()
    for size, other_size in zip(reversed(shape), reversed(other_shape)):
        # A known size other than 1 is never stretched.
        may_stretch = size == 1 or not isinstance(size, int)
        if may_stretch and other_size != 1 and (size is None or size != other_size):
            return False
    return len(other_shape) <= len(shape)


cdef bint drop_mask(Simplifier s, int32_t node, int32_t kept, int32_t mask) except -1:
    """Takes the random op out of a dropout whose mask keeps everything, but may broadcast its input.

    The node subtracts zeros of the mask's shape instead. False if the mask is not shaped like a random op.
    """
    draft, noise = s.draft, s.ranges.of_input(node, mask)
    if not noise.is_random or noise.like_node == ABSENT or not draft.nodes[noise.like_node].num_data:
        return False
    if bytes_of(draft.nodes[noise.like_node].op) not in UNIFORM_OPS:
        return False
    before, dtype = s.conditions.deepest_input(node), number_attr(draft, node, "T")
    sizes = draft.input(noise.like_node, 0)
    index_type = number_attr(draft, noise.like_node, "T") or number_attr(draft, noise.like_node, "Tshape")
    zero = add_scalar(draft, node, b"zero", dtype, 0)
    draft.add_input(zero, control_wire(sizes.node))
    zeros = add_helper(draft, node, b"zeros", "Fill")
    draft.add_input(zeros, sizes)
    draft.add_input(zeros, tensor_wire(zero, 0))
    draft.set_number(zeros, "T", TYPE_KIND, dtype)
    draft.set_number(zeros, "index_type", TYPE_KIND, index_type or DT_INT32)
    s.note(zero)
    s.note(zeros)
    rewrite(s, node, "Sub", [kept])
    draft.add_input(node, tensor_wire(zeros, 0))
    draft.set_number(node, "T", TYPE_KIND, dtype)
    s.keep_place(node, before)
    return True


cdef int settle_select(Simplifier s, int32_t node) except -1:
    condition = s.ranges.of_input(node, 0)
    if not is_settled(condition) or s.draft.nodes[node].num_data != 3:
        return 0
    kept = 1 if condition.low else 2
    if s.draft.is_op(node, "Select") or (absorbs(s, node, kept, 0) and absorbs(s, node, kept, 3 - kept)):
        choose(s, node, kept)
    elif absorbs(s, node, kept, 3 - kept):
        drop_mask(s, node, kept, 0)
    return 0


cdef int settle_product(Simplifier s, int32_t node) except -1:
    cdef bint commutes = s.draft.is_op(node, "Mul")
    cdef int32_t first = 0 if commutes and s.ranges.of_input(node, 0).is_random else 1
    for attempt in range(1 + commutes if s.draft.nodes[node].num_data == 2 else 0):
        index = first ^ attempt
        factor = s.ranges.of_input(node, index)
        if not is_settled(factor) or factor.low != 1:
            continue
        if absorbs(s, node, 1 - index, index):
            choose(s, node, 1 - index)
            s.note(node)
            s.ranges.rows[node].is_fixed |= s.ranges.rows[node].is_known
            return 0
        if drop_mask(s, node, 1 - index, index):
            break
    return s.note(node)
