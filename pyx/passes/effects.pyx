"""Side effects and their order."""

from libc.stdint cimport uint8_t

cimport cython

from graphcore._core.base.faults cimport fail
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.span cimport bytes_span
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.passes.draft cimport DROPPED, RETURN, control_wire, tensor_wire
from graphcore._core.passes.flow cimport is_enter, is_next_iteration, is_switch
from graphcore._core.passes.reach cimport Readers
from graphcore._core.passes.rewiring cimport Redirects
from graphcore._core.wire.fields cimport DT_RESOURCE

# Their state is their own, so no other node can tell when they ran.
RANDOM_OPS = (
    b"Multinomial ParameterizedTruncatedNormal RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle "
    b"RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal"
).split()
cdef NameMap random_ops = NameMap()
for name in RANDOM_OPS:
    random_ops.intern(bytes_span(name))


cdef bint holds_state(const Op* op) noexcept:
    if op.num_inputs or op.num_outputs != 1:
        return False
    return op.outputs[0].is_ref or op.outputs[0].dtype == DT_RESOURCE


cdef bint touches_state(const Op* op) noexcept:
    for i in range(op.num_inputs):
        if op.inputs[i].is_ref:
            return True
    return op.origin == OPAQUE or (op.is_stateful and not holds_state(op))


cdef bint is_random(Draft draft, int32_t node) noexcept:
    return random_ops.find(draft.nodes[node].op) != ABSENT


cdef bint may_skip_outputs(Draft draft, int32_t node) noexcept:
    return is_switch(draft, node) or draft.is_op(node, "_SwitchN")


cdef bint starts_condition(Draft draft, int32_t node) noexcept:
    return may_skip_outputs(draft, node) or is_enter(draft, node)


cdef inline bint is_awaited(Draft draft, int32_t node) noexcept:
    return not draft.nodes[node].flags & DROPPED and not is_next_iteration(draft, node)


cdef int list_in_order(Draft draft, Rows[int32_t]* order) except -1:
    cdef Rows[int32_t] waits
    cdef int32_t done = order.count, expected = order.count
    readers = Readers(draft)
    waits.pad(draft.nodes.count, 0)
    for node in range(draft.nodes.count):
        if not draft.nodes[node].flags & DROPPED:
            expected += 1
            for i in range(draft.nodes[node].num_inputs):
                waits[node] += is_awaited(draft, draft.input(node, i).node)
            if waits[node] == 0:
                order.push(node)
    while done < order.count:
        node = order.items[done]
        done += 1
        for at in range(readers.starts[node], readers.starts[node + 1] if is_awaited(draft, node) else 0):
            reader = readers.readings[at].node
            waits[reader] -= 1
            if waits[reader] == 0:
                order.push(reader)
    return 0 if done == expected else fail("A function's nodes form a cycle.")


@cython.final
cdef class ControlEdgePruner:
    cdef Draft draft
    cdef Rows[uint8_t] matters  # by node: it has or follows a side effect or a condition
    cdef Rows[int32_t] relays  # by node: the one control input that is all it adds to an order, or ABSENT

    cdef int thin_controls(self, int32_t node) except -1:
        row = &self.draft.nodes[node]
        kept = row.num_data
        for i in range(row.num_data, row.num_inputs):
            source = self.draft.input(node, i).node
            if self.relays[source] != ABSENT and not row.flags & RETURN:
                source = self.relays[source]
            # It is not stateful, yet it is run for its check alone.
            is_check = self.draft.is_op(source, "EnsureShape")
            is_repeat = kept > row.num_data and self.draft.input(node, kept - 1).node == source
            if (self.matters[source] or is_check) and not is_repeat:
                self.draft.set_input(node, kept, control_wire(source))
                kept += 1
        while row.num_inputs > kept:
            self.draft.remove_input(node, row.num_inputs - 1)
        return 0

    cdef bint data_matters(self, int32_t node) noexcept:
        for i in range(self.draft.nodes[node].num_data):
            if self.matters[self.draft.input(node, i).node]:
                return True
        return False


cdef NodeSet prune_control_edges(Instances instances, Draft draft, NodeSet harmless):
    cdef Rows[int32_t] order
    list_in_order(draft, &order)
    state, effects, bypasses = ControlEdgePruner(), NodeSet(draft), Redirects(draft)
    state.draft = draft
    state.matters.pad(draft.nodes.count, False)
    state.relays.pad(draft.nodes.count, ABSENT)
    for at in range(order.count):
        node = order[at]
        state.thin_controls(node)
        row = draft.nodes[node]
        if row.flags & RETURN and row.num_inputs == 0:
            draft.drop(node)
        if not draft.is_written(node):
            continue
        if touches_state(instances.op(draft, node)) and not harmless.has(node) and not is_random(draft, node):
            effects.add(node)
        controls = row.num_inputs - row.num_data
        if effects.has(node) or starts_condition(draft, node) or state.data_matters(node):
            state.matters[node] = True
        elif controls:
            state.matters[node] = True
            if controls == 1 and (draft.is_op(node, "Identity") or draft.is_op(node, "NoOp")):
                state.relays[node] = draft.input(node, row.num_data).node
        elif draft.is_op(node, "IdentityN"):
            for port in range(row.num_data):
                bypasses.add(tensor_wire(node, port), draft.input(node, port))
    bypasses.apply()
    return effects
