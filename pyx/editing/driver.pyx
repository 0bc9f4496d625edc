"""The one driver behind `transforms.rewrite` and the optimiser."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.building.conversion cimport as_tensor
from graphcore._core.editing.frames cimport Frames, frames_of
from graphcore._core.editing.pattern_checks cimport require_known_names
from graphcore._core.editing.rewiring cimport Slot, add_control, list_slots, rewire, update_outputs
from graphcore._core.ir.attrs cimport find_attr
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.checking cimport describe_node, set_signature
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport BUILT, NAMED_OUTPUTS, REMOVED, control_edge, data_edge, same_edge
from graphcore._core.ir.walks cimport is_read, needed_by
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.traits cimport PLACEHOLDER
from graphcore._core.passes.edits cimport become_relay, helper_name
from graphcore._core.passes.effects cimport touches_state
from graphcore._core.views.dtype cimport dtype_of
from graphcore._core.views.elements cimport Operation, Tensor
from graphcore._core.wire.attrs cimport HINTS_KEY
from graphcore._core.wire.fields cimport base_dtype
from graphcore._core.wire.scan cimport CONTROL, is_valid_name


cdef class Rule:
    def __init__(self, str name not None, pattern, build=None):
        self.name, self.pattern, self.build = name, pattern, build

    cdef bint apply(self, Rewriter rewriter, Matcher matcher) except -1:
        root = matcher.root
        rewriter.scope_new_nodes(root.node)
        return rewriter.take(root.node, root.port, self.build(matcher.last_match()), &matcher.nodes)


cdef class Rewriter:
    def __init__(self, ScopedGraph graph not None, Editor editor not None, kept=(), fed=()):
        """`kept` names nodes "^a" or tensors, and `fed` nodes."""
        self.graph, self.ir, self.editor, self.counts, self.kept = graph, graph.ir, editor, {}, {}
        self.fed, self.matchers = needed_by(self.ir, fed, 0), {}
        for name in kept:
            edge = self.ir.edge_named(name)
            self.kept[edge.node] = max(self.kept.get(edge.node, 0), edge.port)
        for node in range(self.ir.nodes.count):  # Only the nodes that rules build are brought into loops.
            if not self.ir.has_trait(node, PLACEHOLDER):
                self.ir.nodes[node].flags &= ~BUILT
        graph.unique_name("", False)  # From now on, no new node takes the name of one that goes.

    def run(self, list rules not None):
        """Makes one pass."""
        start = self.ir.nodes.count
        for rule in rules:
            require_known_names(self.graph.module, (<Rule?>rule).pattern)
        self.sweep(rules)
        for node in reversed(range(start, self.ir.nodes.count)):  # A rule may build more than it uses.
            self.release(node)

    cdef bint sweep(self, list rules) except -1:
        cdef Matcher matcher
        cdef Rule rule
        cdef bint has_changed = False
        cdef int64_t steps = 0
        for rule in rules:
            if rule not in self.matchers:
                matcher = self.matchers[rule] = Matcher(self.graph, rule.pattern)
                matcher.fed = self.fed
        ir, by_op, matchers = self.ir, {}, [self.matchers[rule] for rule in rules]
        for position in reversed(range(ordered(ir))):
            self.worklist.push(ir.node_at(position))
        with self.graph.as_default(), self.graph.name_scope(None):
            while self.worklist.count:
                steps += 1
                poll_signals(steps)
                node = self.worklist.pop()
                if ir.is_removed(node):
                    continue
                self.visit(node)
                id = ir.op(node).id
                if id not in by_op:
                    pairs = zip(rules, matchers)
                    by_op[id] = [pair for pair in pairs if (<Matcher>pair[1]).may_start_at(id)]
                for rule, matcher in <list>by_op[id] if ir.is_operation(node) else ():
                    if matcher.matches(node) and try_rule(self, rule, matcher):
                        has_changed = True
                        break
        if has_changed:
            self.editor.note_change(self.graph)
        return has_changed

    cdef int scope_new_nodes(self, int32_t node) except -1:
        is_scope = is_valid_name(self.ir.names.name(node), False)
        self.graph.scopes().name = self.ir.node_name(node) if is_scope else ""
        return 0

    cdef bint take(self, int32_t node, int32_t port, given, Rows[int32_t]* matched) except -1:
        cdef Rows[Edge] results
        row = self.ir.nodes[node]
        if given is None:
            return False
        if row.flags & REMOVED:
            raise ValueError(f"The rewrite has removed its own root, {describe_node(self.ir, node)}.")
        results.pad(max(row.num_outputs, 1), data_edge(ABSENT, 0))
        if isinstance(given, Operation):
            given = given.outputs[:row.num_outputs] if row.num_outputs else given
        if row.num_outputs == 0:
            results[0] = control_edge((<Operation>self.graph._operation_of(given)).index)
        elif isinstance(given, (list, tuple)) and (row.num_outputs > 1 or is_one_tensor(given)):
            if len(given) > row.num_outputs:
                has = f"{describe_node(self.ir, node)} has {row.num_outputs} outputs"
                raise ValueError(f"Cannot rewrite: {has}, but is given {len(given)}.")
            for index, value in enumerate(given):
                if value is not None:
                    results[<int32_t>index] = result_edge(self, node, index, value)
        else:
            results[port] = result_edge(self, node, port, given)
        for port in range(results.count):
            if results[port].node == node and results[port].port in (port, CONTROL):
                results[port].node = ABSENT
        for result in results:
            if result.node != ABSENT:
                self.replace(node, &results, matched)
                return True
        return False

    cdef int replace_by(self, int32_t node, Edge result) except -1:
        cdef Rows[Edge] results
        cdef Rows[int32_t] matched
        results.push(result)
        results.pad(self.ir.nodes[node].num_outputs, data_edge(ABSENT, 0))
        return self.replace(node, &results, &matched)

    cdef int replace(self, int32_t node, Rows[Edge]* results, Rows[int32_t]* matched) except -1:
        cdef Rows[Edge] old
        cdef Rows[Slot] slots
        cdef int32_t named
        ir = self.ir
        for edge in ir.inputs(node):
            old.push(edge)
        self.prepare_new_nodes(node)
        named = min(self.kept.get(node, 0) + 1, ir.nodes[node].num_outputs)  # These outputs stay on the node.
        for port in range(named, ir.nodes[node].num_outputs):
            named = named if results.items[port].node == ABSENT else port + 1
        keep_original_if_needed(self, node, results, named)
        cdef bint reshapes = changes_shapes(self, node, results)
        if not move_into(self, node, results):
            for port in range(max(named, 1), results.count):
                slots.count = 0
                list_slots(ir, data_edge(node, port), &slots)
                rewire(self.graph, &slots, results.items[port], False)
            make_node_relay(self, node, results, named)
        update_outputs(self.graph, node)
        self.keep_order(node, &old, matched)
        for edge in old:
            self.release(edge.node)
        if self.revisits:
            revisit(self, node)
        self.first_new = ir.nodes.count
        if reshapes:  # Later rules must see the new shapes.
            self.editor.note_change(self.graph)
            self.editor.update(self.graph)
        return 0

    cdef int release(self, int32_t node) except -1:
        cdef Rows[int32_t] pending
        ir = self.ir
        pending.push(node)
        while pending.count:
            node = pending.pop()
            if ir.is_operation(node) and not is_read(ir, node) and not self.is_needed(node):
                for edge in ir.inputs(node):
                    pending.push(edge.node)
                self.remove(node)
        return 0

    cdef int visit(self, int32_t node) except -1:
        return 0

    cdef bint is_needed(self, int32_t node) except -1:
        return self.ir.has_trait(node, PLACEHOLDER) or self.fed.has(node) or node in self.kept

    cdef int remove(self, int32_t node) except -1:
        self.graph._has_removed_nodes = True
        return self.ir.remove(node)

    cdef int prepare_new_nodes(self, int32_t node) except -1:
        """They go on the node's device. One that reads or changes state also waits for what the node does."""
        ir, row, frames = self.ir, self.ir.nodes[node], frames_of(self.graph)
        if frames is not None:
            frames.refresh(node)
        for new in range(self.first_new, ir.nodes.count):
            if frames is not None:
                frames.admit(data_edge(new, 0))
            if row.device and not ir.nodes[new].device:
                ir.edit(new).device = row.device
            for i in range(row.num_data, row.num_inputs if touches_state(ir.op(new)) else 0):
                add_control(ir, new, ir.source(node, i))
        return 0

    cdef int keep_order(self, int32_t node, Rows[Edge]* old, Rows[int32_t]* matched) except -1:
        ir = self.ir
        for inner in matched[0]:
            for i in range(ir.nodes[inner].num_data, ir.nodes[inner].num_inputs if inner != node else 0):
                add_control(ir, node, ir.source(inner, i))
        if self.graph.frames is not None:
            (<Frames>self.graph.frames).restore(node)
        return self.graph.refiner.add_facts()  # A later rule may look at a new Enter node.


cdef bint try_rule(Rewriter r, Rule rule, Matcher matcher) except -1:
    r.first_new = r.ir.nodes.count
    cdef bint is_applied = rule.apply(r, matcher)
    for unused in reversed(range(r.first_new, r.ir.nodes.count if r.revisits and not is_applied else 0)):
        r.release(unused)
    if is_applied:
        r.counts[rule.name] = r.counts.get(rule.name, 0) + 1
    return is_applied


cdef int revisit(Rewriter r, int32_t node) except -1:
    r.worklist.push(node)
    for new in reversed(range(r.first_new, r.ir.nodes.count)):
        r.release(new)
        r.worklist.push(new)
    return 0


cdef bint is_one_tensor(items) except -1:
    return len(items) == 1 and isinstance(items[0], Tensor)


cdef Edge result_edge(Rewriter r, int32_t node, int32_t port, value) except *:
    """A plain value becomes a constant of the output's dtype."""
    ir = r.ir
    dtype = dtype_of(base_dtype(ir.outputs[ir.nodes[node].first_output + port].dtype))
    try:
        tensor = as_tensor(r.graph, value, None, dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Cannot replace {describe_node(ir, node)} by {value!r}: {error}") from None
    if tensor.graph is not r.graph:
        raise ValueError(f"Cannot replace {describe_node(ir, node)} by {tensor!r} of another graph.")
    index = tensor.checked()
    return data_edge(ir.outputs[index].node, ir.port(index))


cdef bint changes_shapes(Rewriter r, int32_t node, Rows[Edge]* results) except -1:
    ir, refiner = r.ir, r.graph.refiner
    for port in range(ir.nodes[node].num_outputs):
        if results.items[port].node != ABSENT:
            old, new = ir.nodes[node].first_output + port, ir.tensor(results.items[port])
            if base_dtype(ir.outputs[old].dtype) != base_dtype(ir.outputs[new].dtype):
                return True
            if refiner.context.conflict(refiner.facts[old].shape, refiner.facts[new].shape):
                return True
    return False


cdef int keep_original_if_needed(Rewriter r, int32_t node, Rows[Edge]* results, int32_t named) except -1:
    """Copies the node if its replacement reads it, or leaves an output that is in use."""
    cdef Rows[Slot] slots
    cdef bint is_needed = False
    ir, use = r.ir, r.ir.first_use(node)
    while use != ABSENT:
        reader, port = ir.uses[use].reader, ir.edges[use].port
        if reader >= r.first_new:
            slots.push(Slot(reader, use - ir.nodes[reader].first_edge))
        is_needed |= reader >= r.first_new or (port != CONTROL and results.items[port].node == ABSENT)
        use = ir.uses[use].next
    for port in range(results.count):
        source = results.items[port].node
        is_needed |= source == node or (source == ABSENT and port < named)
    if not is_needed:
        return 0
    copy = ir.add_copy(helper_name(ir, node, b"original"), ir, node)
    for edge in ir.inputs(node):
        ir.add_input(copy, edge)
    set_signature(ir, copy, ir.nodes[node].signature)
    if ir.nodes[node].flags & NAMED_OUTPUTS:
        copy_port_names(<Body>ir, node, copy)
    r.graph.refiner.add_facts()
    for port in range(ir.nodes[node].num_outputs):
        facts = r.graph.refiner.facts[ir.nodes[node].first_output + port]
        r.graph.refiner.facts[ir.nodes[copy].first_output + port] = facts
        if results.items[port].node == ABSENT:
            results.items[port] = data_edge(node, port)
        if results.items[port].node == node:
            results.items[port].node = copy
    for slot in slots:
        ir.set_input(slot.reader, slot.index, Edge(copy, ir.input(slot.reader, slot.index).port, False))
    return 0


cdef int copy_port_names(Body body, int32_t node, int32_t copy) except -1:
    body.edit(copy).flags |= NAMED_OUTPUTS
    for port in range(body.nodes[node].num_outputs):
        name = body.port_name(data_edge(node, port))
        if name.data != NULL:
            body.name_port(copy, name, port)
    return 0


cdef bint move_into(Rewriter r, int32_t node, Rows[Edge]* results) except -1:
    """If one new node gives all the results, the old row takes over its work, and so keeps its readers."""
    ir, new = r.ir, results.items[0].node
    if new < r.first_new or is_read(ir, new) or ir.op(new).origin == OPAQUE:
        return False
    for port in range(ir.nodes[node].num_outputs):
        if results.items[port].node != ABSENT and not same_edge(results.items[port], data_edge(new, port)):
            return False
    source, hints = ir.nodes[new], find_attr(ir, node, HINTS_KEY)
    take_data_inputs(ir, node, ir.edges.items + source.first_edge, source.num_inputs)
    ir.set_op(node, source.signature.op)
    row = ir.change(node)
    row.first_attr, row.num_attrs = source.first_attr, source.num_attrs
    row.extras, row.device = ABSENT, source.device
    if hints != ABSENT and source.num_outputs == row.num_outputs:
        ir.set_attr(node, HINTS_KEY, hints)
    ir.remove(new)
    return True


cdef int make_node_relay(Rewriter r, int32_t node, Rows[Edge]* results, int32_t count) except -1:
    ir, hints = r.ir, find_attr(r.ir, node, HINTS_KEY)
    dtypes = [ir.outputs[ir.tensor(results.items[port])].dtype for port in range(count)]
    take_data_inputs(ir, node, results.items, max(count, 1))
    become_relay(ir, node, dtypes)
    return ir.set_attr(node, HINTS_KEY, hints if count == ir.nodes[node].num_outputs else ABSENT)


cdef int take_data_inputs(IrGraph graph, int32_t node, const Edge* edges, int32_t count) except -1:
    """The node keeps its control inputs, and gains those among the edges."""
    cdef Rows[Edge] inputs
    for i in range(count):
        inputs.push(edges[i])
    for i in range(graph.nodes[node].num_data, graph.nodes[node].num_inputs):
        inputs.push(graph.input(node, i))
    graph.keep_inputs(node, 0)
    for edge in inputs:
        graph.add_input(node, edge)
    return 0
