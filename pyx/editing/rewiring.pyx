"""Sets inputs and outputs so that inference has little to do afterwards."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.infer.updating cimport knows_more, may_hold_sizes
from graphcore._core.ir.checking cimport set_signature
from graphcore._core.ir.rows cimport CHANGED, EQUIVALENT, OUTDATED, VALUE_USED, control_edge, same_edge
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.traits cimport ASSIGNMENT, ENTER, IDENTITY
from graphcore._core.views.elements cimport ViewCache
from graphcore._core.wire.fields cimport is_integer


cdef enum:
    MOST_IDENTITIES = 8  # A tensor is recognised behind this many Identity nodes.


cdef int list_slots(IrGraph graph, Edge edge, Rows[Slot]* slots) except -1:
    use = graph.first_use(edge.node)
    while use != ABSENT:
        reader = graph.uses[use].reader
        if graph.edges[use].port == edge.port:
            slots.push(Slot(reader, use - graph.nodes[reader].first_edge))
        use = graph.uses[use].next
    return 0


cdef int rewire(Workspace graph, Rows[Slot]* slots, Edge new, bint is_equal) except -1:
    ir = graph.ir
    if slots.count == 0:
        return 0
    graph.refiner.add_facts()
    effect = effect_of(graph, ir.input(slots.items[0].reader, slots.items[0].index), new, is_equal)
    for slot in slots[0]:
        flags = ir.nodes[slot.reader].flags
        ir.set_input(slot.reader, slot.index, new)
        if effect == OUTDATED:
            ir.change(slot.reader).flags |= OUTDATED
        elif effect == EQUIVALENT and not ir.has_trait(slot.reader, ASSIGNMENT):  # Its rule looks at the op.
            keep_equivalent(ir, slot.reader, flags)
    return 0


cdef int effect_of(Workspace graph, Edge old, Edge new, bint is_equal) except -1:
    """Gives the flag that the readers get: EQUIVALENT, OUTDATED, or else CHANGED."""
    ir, pool = graph.ir, graph.refiner.context
    if old.port >= ir.nodes[old.node].num_outputs or new.port >= ir.nodes[new.node].num_outputs:
        return OUTDATED
    before, after = graph.refiner.facts[ir.tensor(old)], graph.refiner.facts[ir.tensor(new)]
    cdef bint has_same_handle = pool.identical_handles(before.handle, after.handle)
    dtype = ir.outputs[ir.tensor(old)].dtype
    cdef bint is_asked_for = ir.nodes[old.node].flags & VALUE_USED
    # Floats of an open shape have no known value, so no recorded shape rests on them.
    cdef bint value_matters = is_asked_for and (is_integer(dtype) or pool.fully_known(before.shape))
    value_matters |= may_hold_sizes(pool, dtype, before.shape)
    if pool.identical(before.shape, after.shape) and has_same_handle and not (value_matters or is_asked_for):
        # Rules look through an Enter, and a call may run a function with other shapes than the traced ones.
        if ir.has_trait(old.node, ENTER) or (graph.owner is not None and not is_equal):
            return CHANGED
        return EQUIVALENT
    if is_equal or same_edge(behind_identities(ir, old), behind_identities(ir, new)):
        return CHANGED
    if pool.conflict(before.shape, after.shape) or knows_more(pool, before.shape, after.shape):
        return OUTDATED
    return CHANGED if has_same_handle and not value_matters else OUTDATED


cdef Edge behind_identities(IrGraph graph, Edge edge) noexcept:
    for _ in range(MOST_IDENTITIES):
        if not graph.has_trait(edge.node, IDENTITY) or edge.port >= graph.nodes[edge.node].num_data:
            break
        edge = graph.input(edge.node, edge.port)
    return edge


cdef inline void keep_equivalent(IrGraph graph, int32_t node, int32_t former_flags) noexcept:
    """A change that no shape rule can see adds nothing to the earlier ones."""
    if graph.nodes[node].flags & CHANGED and (former_flags & EQUIVALENT or not former_flags & CHANGED):
        graph.nodes[node].flags |= EQUIVALENT


cdef int add_control(IrGraph graph, int32_t node, int32_t source) except -1:
    flags = graph.nodes[node].flags
    graph.add_input(node, control_edge(source))
    keep_equivalent(graph, node, flags)
    return 0


cdef int remove_control(IrGraph graph, int32_t node, int32_t index) except -1:
    flags, last = graph.nodes[node].flags, graph.nodes[node].num_inputs - 1
    graph.set_input(node, index, graph.input(node, last))
    graph.keep_inputs(node, last)
    keep_equivalent(graph, node, flags)
    return 0


cdef int update_outputs(Workspace graph, int32_t node) except -1:
    ir, old = graph.ir, graph.ir.nodes[node]
    if old.signature.op.origin == OPAQUE:
        return 0
    set_signature(ir, node, ir.catalog.signature(old.signature.op, old.first_attr, old.num_attrs, -1))
    graph.refiner.add_facts()
    cdef int32_t first = old.first_output, moved = ir.nodes[node].first_output, count = old.num_outputs
    if moved == first:
        return 0
    for port in range(count):
        graph.refiner.facts[moved + port] = graph.refiner.facts[first + port]
    (<ViewCache>graph).move_tensors(first, moved, count)
    return ir.journal.on_rollback(lambda: (<ViewCache>graph).move_tensors(moved, first, count))
