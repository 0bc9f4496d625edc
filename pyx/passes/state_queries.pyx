"""What freezing and exporting ask about a graph's state."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_of, bytes_span, spells, starts_with, text_of, text_span
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.ops.definition cimport FUNCTION
from graphcore._core.passes.draft cimport Draft, Wire
from graphcore._core.passes.effects cimport holds_state
from graphcore._core.passes.reach cimport ALL_EDGES, DATA_EDGES, Readers, needed_by
from graphcore._core.passes.resources cimport resource_key
from graphcore._core.wire.attrs cimport STRING_KIND, TENSOR_KIND, AttrTable
from graphcore._core.wire.fields cimport DT_RESOURCE, DT_VARIANT
from graphcore._core.wire.scan cimport Scan


def state_holders(Workspace graph not None, int32_t start=0):
    """The index, name, op and key of each node from `start` on that holds a variable, table or the like.

    From the start 0 it lists those in functions too, with the index -1.
    """
    graph.hold()  # making tuples can start the collector, and so let another thread in
    try:
        return list_holders(graph, start)
    finally:
        graph.release()


cdef list list_holders(Workspace graph, int32_t start):
    holders, scan, store = [], Scan(AttrTable()), graph.ir
    for node in range(start, store.nodes.count):
        row = &store.nodes[node]
        if holds_state(row.signature.op) and row.signature.op.origin != FUNCTION:
            name, op_name = store.names.name(node), row.signature.op.name
            holders.append(holder(node, name, op_name, graph.catalog.attrs, row.first_attr, row.num_attrs))
    for function in range(0 if start else graph.catalog.library.functions.count):
        scan.read_function(graph.catalog.library.functions[function].definition)
        for node in range(scan.nodes.count):
            inner = &scan.nodes[node]
            op = graph.catalog.find_op(scan.ops.name(inner.op))
            if holds_state(op) and op.origin != FUNCTION:
                name = scan.names.name(node)
                holders.append(holder(ABSENT, name, op.name, scan.attrs, inner.first_attr, inner.num_attrs))
    return holders


cdef tuple holder(int32_t node, Span name, Span op, AttrTable attrs, int32_t first_attr, int32_t num_attrs):
    texts = []
    for key in (b"container", b"shared_name"):
        id = attrs.find(first_attr, num_attrs, attrs.keys.find(bytes_span(key)))
        is_text = id != ABSENT and attrs.rows[id].kind == STRING_KIND and not attrs.rows[id].is_list
        texts.append(bytes_of(attrs.rows[id].spans[0]) if is_text else b"")
    return node, text_of(name), text_of(op), resource_key(text_of(op), texts[0], texts[1], bytes_of(name))


def keep_upstream(Draft draft not None, names):
    """Drops all that these nodes do not need. Colocation is no need."""
    needed_by(draft, names, ALL_EDGES).drop_others()


cdef bint is_assignment(Draft draft, int32_t node) noexcept:
    is_named_so = draft.is_op(node, "Assign") or draft.is_op(node, "AssignVariableOp")
    return is_named_so and draft.nodes[node].num_data == 2


def assigned_from(Draft draft not None, int32_t node):
    """The tensor whose value an assignment takes; None for any other node."""
    if not is_assignment(draft, node):
        return None
    value = origin_of(draft, draft.input(node, 1))
    return f"{draft.name_of(value.node)}:{value.port}"


def restored_inputs(Draft draft not None, int32_t node):
    """Where each input of a node comes from, after the first. None unless they all come from a restore op.

    Each is the restore op's nodes of the file name, of the entries' names and of their slices; the index into
    those; whether the value is reshaped on its way; and whether the file name can be fed.
    """
    found = []
    for i in range(1, draft.nodes[node].num_data):
        value, is_reshaped = origin_of(draft, draft.input(node, i)), False
        if draft.is_op(value.node, "Reshape"):
            is_reshaped, value = True, origin_of(draft, draft.input(value.node, 0))
        if not draft.is_op(value.node, "RestoreV2"):
            return None
        sources = [origin_of(draft, draft.input(value.node, index)).node for index in range(3)]
        is_fed = starts_with(draft.nodes[sources[0]].op, "Placeholder")
        found.append((*[draft.name_of(source) for source in sources], value.port, is_reshaped, is_fed))
    return found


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


def tensors_read_from(Draft draft not None, nodes):
    """Those outputs of these nodes that some node reads."""
    readers, tensors = Readers(draft), {}
    for source in nodes:
        for at in range(readers.starts[source], readers.starts[source + 1]):
            reading = readers.readings[at]
            if reading.index < draft.nodes[reading.node].num_data:
                tensors[f"{draft.name_of(source)}:{draft.input(reading.node, reading.index).port}"] = None
    return list(tensors)


def upstream(Draft draft not None, names, bint by_data=False):
    """The op of each node that these nodes need, themselves included, by its index."""
    nodes = needed_by(draft, names, DATA_EDGES if by_data else ALL_EDGES)
    return {nodes.members[i]: text_of(draft.nodes[nodes.members[i]].op) for i in range(nodes.members.count)}


def name_at(Draft draft not None, int32_t node):
    return draft.name_of(node)


def unfed_placeholders(Workspace graph not None, list nodes, set fed, offered=()):
    """The placeholders that these nodes need once the tensors `fed` are given, all by name.

    The tensors `offered` count as placeholders.
    """
    cdef Rows[int32_t] pending
    cdef Rows[char] is_seen
    graph.wait()
    store, found = graph.ir, []
    fed_tensors = {store.find_tensor(text_span(name)) for name in fed}
    offered_tensors, reached = {store.find_tensor(text_span(name)) for name in offered}, set()
    is_seen.pad(store.nodes.count, False)
    for name in nodes:
        if store.find_tensor(text_span(name)) in offered_tensors:
            reached.add(store.find_tensor(text_span(name)))
        elif store.find_tensor(text_span(name)) not in fed_tensors:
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
            if offered_tensors and tensor in offered_tensors:
                reached.add(tensor)
            elif tensor != ABSENT and tensor not in fed_tensors:
                pending.push(store.outputs[tensor].node)
        for i in range(row.num_controls):
            pending.push(store.control_input(node, i))
    return sorted({*found, *[store.tensor_name(each) for each in reached - {ABSENT}]})


def final_tensors(Workspace graph not None):
    """The values of the nodes that compute something, and that no node reads."""
    cdef Rows[char] is_read
    graph.wait()
    store, found = graph.ir, []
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
