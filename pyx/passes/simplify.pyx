"""Simplifies Switch, Merge and Select nodes, and products with 1."""

from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.span cimport bytes_of, bytes_span, starts_with
from graphcore._core.ir.attrs cimport list_attr, number_attr, set_dtype, set_list, set_number
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport Edge, control_edge, data_edge
from graphcore._core.ir.walks cimport ALL_EDGES, ends_of
from graphcore._core.ops.traits cimport MERGE, NEXT_ITERATION, SWITCH
from graphcore._core.passes.edits cimport add_helper, add_scalar, change_op, select_inputs
from graphcore._core.passes.ranges cimport has_same_shape, is_fixed_number
from graphcore._core.wire.attrs cimport INT_KIND, SHAPE_KIND
from graphcore._core.wire.fields cimport DT_INT32
from graphcore._core.wire.scan cimport CONTROL

UNIFORM_OPS = (b"RandomUniform", b"StatelessRandomUniform", b"StatelessRandomUniformV2")


cdef class Simplifier:
    def __cinit__(self, IrGraph graph not None, NameMap strings not None):
        self.graph, self.roots, self.fixed = graph, ends_of(graph), NodeSet(graph)
        self.conditions, self.ranges = Conditions(graph), Ranges(graph, strings)
        self.given, self.moved, self.second_read = {}, {}, NodeSet(graph)

    cdef int simplify(self) except -1:
        graph, count = self.graph, ordered(self.graph)  # New nodes go to the end of the order.
        for position in range(count):
            node = graph.node_at(position)
            for edge in graph.data_inputs(node):
                if edge.port == 1:
                    self.second_read.add(edge.node)
        self.fates.pad(graph.nodes.count, Fate(ABSENT, ABSENT, False))
        for position in range(count):
            visit(self, graph.node_at(position))
        for position in range(count):
            node = graph.node_at(position)
            if graph.is_operation(node) and graph.has_trait(node, MERGE):
                drop_dead_inputs(self, node)  # A back edge dies only after its Merge is visited.
        return 0

    cdef int sweep(self) except -1:
        kept = NodeSet(self.graph)
        for node in self.roots.members:
            if self.fixed.has(node) or not is_pivot(self, node):
                kept.add(node)
        kept.spread_upstream(ALL_EDGES)
        kept.remove_others()
        return 0

    cdef int simplify_call(self, int32_t node) except -1:
        return 0

    cdef bint is_scalar(self, int32_t node, int32_t index) except -1:
        return self.ranges.of_input(node, index).is_scalar or input_shape(self, node, index) == ()

    cdef int note(self, int32_t node) except -1:
        graph = self.graph
        self.fates.pad(graph.nodes.count, Fate(ABSENT, ABSENT, False))
        self.conditions.visit(node)
        self.ranges.visit(node)
        if self.given and node in self.given:
            self.ranges.rows[node] = self.given[node]
        if self.fixed.has(node):
            self.ranges.rows[node].is_fixed = True
            self.fates[node].is_inert = graph.nodes[node].num_inputs == 0
        elif graph.is_op(node, "Identity") and graph.nodes[node].num_inputs == 1:
            self.fates[node].is_inert = self.fates[graph.source(node, 0)].is_inert
        return 0

    cdef int keep_place(self, int32_t node, Place before) except -1:
        if self.conditions.deepest_input(node).depth < before.depth:
            first_new = self.graph.nodes.count
            self.conditions.confine(node, before)
            for added in range(first_new, self.graph.nodes.count):
                self.note(added)
        return 0


cdef bint is_pivot(Simplifier s, int32_t node) noexcept:
    """Tells whether a node only marked a branch that is now always taken."""
    if not s.graph.is_operation(node) or not s.fates[node].is_inert or not s.graph.nodes[node].num_data:
        return False
    return s.fates[s.graph.source(node, 0)].taken != ABSENT


cdef int visit(Simplifier s, int32_t node) except -1:
    graph = s.graph
    if is_dead(s, node):
        graph.remove(node)
        s.changed = True
        return 0
    if graph.has_trait(node, MERGE):
        simplify_merge(s, node)
    follow_changes(s, node)
    if graph.has_trait(node, SWITCH):
        simplify_switch(s, node)
    elif graph.is_op(node, "Select") or graph.is_op(node, "SelectV2"):
        simplify_select(s, node)
    elif graph.is_op(node, "Mul") or graph.is_op(node, "RealDiv") or graph.is_op(node, "Div"):
        return simplify_product(s, node)
    elif graph.is_operation(node):
        s.simplify_call(node)
    return s.note(node)


cdef bint is_dead_edge(Simplifier s, Edge edge) noexcept:
    taken = s.fates[edge.node].taken
    return s.graph.is_removed(edge.node) or (taken != ABSENT and CONTROL != edge.port != taken)


cdef bint is_dead(Simplifier s, int32_t node) noexcept:
    graph = s.graph
    if graph.has_trait(node, MERGE):
        for edge in graph.data_inputs(node):
            if not is_dead_edge(s, edge) and not graph.has_trait(edge.node, NEXT_ITERATION):
                return False
        return True
    for edge in graph.inputs(node):
        if is_dead_edge(s, edge):
            return not graph.is_op(node, "ControlTrigger")
    return False


cdef int follow_changes(Simplifier s, int32_t node) except -1:
    """Updates a node's inputs after the nodes that it reads were simplified."""
    cdef int32_t kept = 0
    graph = s.graph
    for i in range(graph.nodes[node].num_inputs):
        edge = graph.input(node, i)
        fate = s.fates[edge.node]
        if edge.port == CONTROL and fate.is_inert:
            continue
        if edge.port == 1 and (fate.taken != ABSENT or fate.index_node != ABSENT):
            graph.set_input(node, kept, data_edge(edge.node if fate.taken != ABSENT else fate.index_node, 0))
        elif kept < i:
            graph.set_input(node, kept, edge)
        kept += 1
    return graph.keep_inputs(node, kept)


cdef int rewrite(Simplifier s, int32_t node, bytes op, list inputs) except -1:
    """Changes a node's op. It keeps its name, device, controls, recorded shapes and the listed inputs."""
    change_op(s.graph, node, op)
    select_inputs(s.graph, node, inputs)
    s.changed = True
    return 0


cdef int pass_on(Simplifier s, int32_t node, int32_t index) except -1:
    """Turns a node into an Identity of one of its inputs."""
    graph = s.graph
    dtype = number_attr(graph, node, "T")
    rewrite(s, node, b"RefIdentity" if starts_with(graph.op(node).name, "Ref") else b"Identity", [index])
    set_dtype(graph, node, "T", dtype)
    hints = list_attr(graph, node, "_output_shapes", SHAPE_KIND)
    return set_list(graph, node, "_output_shapes", SHAPE_KIND, hints[:1]) if len(hints) > 1 else 0


cdef int choose(Simplifier s, int32_t node, int32_t index) except -1:
    before = s.conditions.deepest_input(node)
    pass_on(s, node, index)
    return s.keep_place(node, before)


cdef int simplify_switch(Simplifier s, int32_t node) except -1:
    predicate = s.ranges.of_input(node, 1)
    if not is_fixed_number(predicate):
        return 0
    choose(s, node, 0)
    s.fates[node].taken = predicate.low != 0
    if s.fates[node].taken:  # The old name would now mean the other output.
        old = s.graph.node_name(node)
        wanted = f"{old}/true".encode()
        name = bytes_span(wanted)
        s.graph.free_name(&name)
        s.graph.rename(node, name)
        s.moved[f"{old}:1"] = f"{s.graph.node_name(node)}:0"
    return 0


cdef int simplify_merge(Simplifier s, int32_t node) except -1:
    graph = s.graph
    live = [i for i in range(graph.nodes[node].num_data) if not is_dead_edge(s, graph.input(node, i))]
    if len(live) == graph.nodes[node].num_data:
        return 0
    if len(live) > 1:
        return thin_merge(s, node, live)
    pass_on(s, node, live[0])
    index_node = add_scalar(graph, node, b"value_index", DT_INT32, live[0])
    graph.add_input(index_node, control_edge(node))
    s.conditions.visit(node)
    s.note(index_node)
    s.fates[node].index_node = index_node
    s.moved[f"{graph.node_name(node)}:1"] = f"{graph.node_name(index_node)}:0"
    return 0


cdef int thin_merge(Simplifier s, int32_t node, list live) except -1:
    """Rewires a Merge to read only its live inputs."""
    graph = s.graph
    if live[len(live) - 1] >= len(live) and s.second_read.has(node):
        raise ValueError(
            f"Merge {graph.node_name(node)!r} loses some inputs, which would change the meaning of its "
            "value_index output. Fix its other predicates too."
        )
    select_inputs(graph, node, live)
    s.changed = True
    return set_number(graph, node, "N", INT_KIND, len(live))


cdef int drop_dead_inputs(Simplifier s, int32_t node) except -1:
    graph = s.graph
    live = [i for i in range(graph.nodes[node].num_data) if not graph.is_removed(graph.source(node, i))]
    return thin_merge(s, node, live) if len(live) < graph.nodes[node].num_data else 0


cdef input_shape(Simplifier s, int32_t node, int32_t index):
    if s.shape_of is None or index >= s.graph.nodes[node].num_data:
        return None
    edge = s.graph.input(node, index)
    return s.shape_of(edge.node, edge.port)


cdef bint absorbs(Simplifier s, int32_t node, int32_t kept, int32_t other) except -1:
    """Tells whether input `kept` keeps its shape when it is broadcast with input `other`."""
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

    The node subtracts zeros of the mask's shape instead. It gives False unless a random op shapes the mask.
    """
    graph, noise = s.graph, s.ranges.of_input(node, mask)
    if not noise.is_random or noise.like_node == ABSENT or not graph.nodes[noise.like_node].num_data:
        return False
    if bytes_of(graph.op(noise.like_node).name) not in UNIFORM_OPS:
        return False
    before, dtype = s.conditions.deepest_input(node), number_attr(graph, node, "T")
    sizes = graph.input(noise.like_node, 0)
    index_type = number_attr(graph, noise.like_node, "T") or number_attr(graph, noise.like_node, "Tshape")
    zero = add_scalar(graph, node, b"zero", dtype, 0)
    graph.add_input(zero, control_edge(sizes.node))
    zeros = add_helper(graph, node, b"zeros", "Fill")
    graph.add_input(zeros, sizes)
    graph.add_input(zeros, data_edge(zero, 0))
    set_dtype(graph, zeros, "T", dtype)
    set_dtype(graph, zeros, "index_type", index_type or DT_INT32)
    s.note(zero)
    s.note(zeros)
    rewrite(s, node, b"Sub", [kept])
    graph.add_input(node, data_edge(zeros, 0))
    set_dtype(graph, node, "T", dtype)
    s.keep_place(node, before)
    return True


cdef int simplify_select(Simplifier s, int32_t node) except -1:
    condition = s.ranges.of_input(node, 0)
    if not is_fixed_number(condition) or s.graph.nodes[node].num_data != 3:
        return 0
    kept = 1 if condition.low else 2
    if s.graph.is_op(node, "Select") or (absorbs(s, node, kept, 0) and absorbs(s, node, kept, 3 - kept)):
        choose(s, node, kept)
    elif absorbs(s, node, kept, 3 - kept):
        drop_mask(s, node, kept, 0)
    return 0


cdef int simplify_product(Simplifier s, int32_t node) except -1:
    cdef bint commutes = s.graph.is_op(node, "Mul")
    cdef int32_t first = 0 if commutes and s.ranges.of_input(node, 0).is_random else 1
    for attempt in range(1 + commutes if s.graph.nodes[node].num_data == 2 else 0):
        index = first ^ attempt
        factor = s.ranges.of_input(node, index)
        if not is_fixed_number(factor) or factor.low != 1:
            continue
        if absorbs(s, node, 1 - index, index):
            choose(s, node, 1 - index)
            s.note(node)
            s.ranges.rows[node].is_fixed |= s.ranges.rows[node].is_known
            return 0
        if drop_mask(s, node, 1 - index, index):
            break
    return s.note(node)
