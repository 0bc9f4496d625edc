"""What freezing and exporting ask about a graph's state."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of, spells, text_of, text_span
from graphcore._core.edit.draft cimport Draft, Wire
from graphcore._core.edit.effects cimport holds_state, is_random
from graphcore._core.edit.instances cimport Instances
from graphcore._core.edit.reach cimport ALL_EDGES, DATA_EDGES, NodeSet, Readers, needed_by
from graphcore._core.edit.retyping cimport number_attr
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.ops.definition cimport FUNCTION, OPAQUE
from graphcore._core.wire.attrs cimport TENSOR_KIND, AttrTable
from graphcore._core.wire.fields cimport DT_RESOURCE, DT_VARIANT
from graphcore._core.wire.scan cimport Scan

from graphcore._core.edit.resources import VARIABLE_OPS


def state_holders(Workspace graph not None):
    """The name and op of each node that holds a variable, table or the like, in functions too."""
    graph.hold()  # making tuples can start the collector, and so let another thread in
    try:
        return list_holders(graph)
    finally:
        graph.release()


cdef list list_holders(Workspace graph):
    holders, scan = [], Scan(AttrTable())
    for node in range(graph.store.nodes.count):
        op = graph.store.nodes[node].signature.op
        if holds_state(op) and op.origin != FUNCTION:
            holders.append((graph.store.node_name(node), text_of(op.name)))
    for function in range(graph.catalog.library.functions.count):
        scan.read_function(graph.catalog.library.functions[function].definition)
        for node in range(scan.nodes.count):
            op = graph.catalog.find_op(scan.ops.name(scan.nodes[node].op))
            if holds_state(op) and op.origin != FUNCTION:
                holders.append((text_of(scan.names.name(node)), text_of(op.name)))
    return holders


def keep_upstream(Draft draft not None, names):
    """Drops all that these nodes do not need. Colocation is no need."""
    needed_by(draft, names, ALL_EDGES).drop_others()


cdef bint is_assignment(Draft draft, int32_t node) noexcept:
    is_named_so = draft.is_op(node, "Assign") or draft.is_op(node, "AssignVariableOp")
    return is_named_so and draft.nodes[node].num_data == 2


def assigned_from(Draft draft not None, int32_t node):
    """The node whose value an assignment takes; None for any other node."""
    return draft.name_of(origin_of(draft, draft.input(node, 1)).node) if is_assignment(draft, node) else None


def random_assignments(Draft draft not None):
    """Those whose value is drawn without a seed, and owes nothing to a variable."""
    drawn, remembered, readers = NodeSet(draft), NodeSet(draft), Readers(draft)
    for node in range(draft.nodes.count):
        is_seeded = number_attr(draft, node, "seed") != 0 or number_attr(draft, node, "seed2") != 0
        if is_random(draft, node) and not is_seeded:
            drawn.add(node)
        elif text_of(draft.nodes[node].op) in VARIABLE_OPS:
            remembered.add(node)
    drawn.spread_downstream(readers, DATA_EDGES)
    remembered.spread_downstream(readers, DATA_EDGES)
    found = set()
    for i in range(drawn.members.count):
        node = drawn.members[i]
        if is_assignment(draft, node) and not remembered.has(draft.input(node, 1).node):
            found.add(node)
    return found


def restored_from(Draft draft not None, int32_t assign):
    """Where an assignment gets its value: a restore op's tensors of names and slices, the index into
    them, and whether the value is reshaped on its way. None if it is anything else."""
    cdef bint is_reshaped = False
    if not is_assignment(draft, assign):
        return None
    value = origin_of(draft, draft.input(assign, 1))
    if draft.is_op(value.node, "Reshape"):
        is_reshaped, value = True, origin_of(draft, draft.input(value.node, 0))
    if not draft.is_op(value.node, "RestoreV2"):
        return None
    names, slices = origin_of(draft, draft.input(value.node, 1)), origin_of(draft, draft.input(value.node, 2))
    return draft.name_of(names.node), draft.name_of(slices.node), value.port, is_reshaped


def is_restoring(Draft draft not None, int32_t node):
    """Whether a node takes an input from a restore op."""
    for i in range(draft.nodes[node].num_data):
        if draft.is_op(origin_of(draft, draft.input(node, i)).node, "RestoreV2"):
            return True
    return False


def constant_of(Draft draft not None, str name not None):
    """A serialised TensorProto, or None if the node is no constant."""
    node = draft.node_named(name)
    value = draft.attr(node, "value")
    if not draft.is_op(node, "Const") or value == NULL or value.kind != TENSOR_KIND or value.is_list:
        return None
    return bytes_of(value.spans[0])


cdef Wire origin_of(Draft draft, Wire wire) noexcept:
    while draft.is_op(wire.node, "Identity") or draft.is_op(wire.node, "IdentityN"):
        if wire.port >= draft.nodes[wire.node].num_data:
            break
        wire = draft.input(wire.node, wire.port)
    return wire


def tensors_after(Instances instances not None, nodes):
    """The tensors to cut at, so that nothing needs these nodes any more."""
    draft = instances.graph
    unwanted, readers, tensors = NodeSet(draft), Readers(draft), {}
    for node in nodes:
        unwanted.add(node)
    while unwanted.spread < unwanted.members.count:
        source = unwanted.members[unwanted.spread]
        unwanted.spread += 1
        ports, followers = set(), []
        for at in range(readers.starts[source], readers.starts[source + 1]):
            reading = readers.readings[at]
            if reading.index < draft.nodes[reading.node].num_data:
                ports.add(draft.input(reading.node, reading.index).port)
            else:
                followers.append(reading.node)
        tensors.update(dict.fromkeys([f"{draft.name_of(source)}:{port}" for port in sorted(ports)]))
        # A placeholder takes the place of a node with one output. Control edges keep any other alive.
        if not ports or not has_one_output(instances, source):
            for follower in followers:
                unwanted.add(follower)
    return list(tensors)


cdef bint has_one_output(Instances instances, int32_t node) except -1:
    row, op = instances.graph.nodes[node], instances.op(instances.graph, node)
    if op.origin == OPAQUE:
        return False
    return instances.catalog.signature(op, row.first_attr, row.num_attrs, -1).num_outputs == 1


def unfed_placeholders(Workspace graph not None, list nodes, set fed):
    """The placeholders that these nodes need once the tensors `fed` are given, all by name."""
    cdef Rows[int32_t] pending
    cdef Rows[char] is_seen
    graph.wait()
    store, found = graph.store, []
    fed_tensors = {store.find_tensor(text_span(name)) for name in fed}
    is_seen.pad(store.nodes.count, False)
    for name in nodes:
        if store.find_tensor(text_span(name)) not in fed_tensors:
            node_name = name.partition(":")[0]
            pending.push(store.names.find(text_span(node_name)))
    while pending.count:
        pending.count -= 1
        node = pending[pending.count]
        if node == ABSENT or is_seen[node]:
            continue
        is_seen[node] = True
        row = store.nodes[node]
        if spells(row.signature.op.name, "Placeholder") or spells(row.signature.op.name, "PlaceholderV2"):
            if row.first_output not in fed_tensors:
                found.append(store.tensor_name(row.first_output))
        for i in range(row.signature.num_inputs):
            tensor = store.input(node, i)
            if tensor != ABSENT and tensor not in fed_tensors:
                pending.push(store.outputs[tensor].node)
        for i in range(row.num_controls):
            pending.push(store.control_input(node, i))
    return sorted(found)


def final_tensors(Workspace graph not None):
    """The values of the nodes that compute something, and that no node reads."""
    cdef Rows[char] is_read
    graph.wait()
    store, found = graph.store, []
    is_read.pad(store.nodes.count, False)
    for node in range(store.nodes.count):
        for i in range(store.nodes[node].signature.num_inputs):
            if store.input(node, i) != ABSENT:
                is_read[store.outputs[store.input(node, i)].node] = True
        for i in range(store.nodes[node].num_controls):
            is_read[store.control_input(node, i)] = True
    for tensor in range(store.outputs.count):
        output = store.outputs[tensor]
        is_value = output.dtype != DT_RESOURCE and output.dtype != DT_VARIANT
        if is_value and not is_read[output.node] and store.nodes[output.node].signature.num_inputs:
            found.append(store.tensor_name(tensor))
    return found
