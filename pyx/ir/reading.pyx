"""Makes rows of a function's nodes, or of a GraphDef's without checking them. The importer does the rest."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr

from graphcore._core.base.faults cimport fail, fail_on, poll_signals
from graphcore._core.base.limits cimport LONGEST_BOUND_ATTR, LONGEST_NAME, MAX_OUTPUTS
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport after, literal, same, span
from graphcore._core.ir.checking cimport check_inputs, set_signature
from graphcore._core.ir.order cimport sort
from graphcore._core.ir.rows cimport ARGUMENT, MISSING, NAMED_OUTPUTS, RETURN, Edge, Node, control_edge
from graphcore._core.ops.catalog cimport Signature
from graphcore._core.ops.definition cimport OPAQUE, Op
from graphcore._core.wire.attrs cimport (
    FUNC_KIND, LIST_FIELD, LIST_FUNC_FIELD, PLACEHOLDER_KIND, TENSOR_KIND, AttrTable,
)
from graphcore._core.wire.fields cimport (
    ARG_NAME, ARG_TYPE, DT_VARIANT, ENTRY_KEY, ENTRY_VALUE, FUNCTION_CONTROL_RET, FUNCTION_RET,
    FUNCTION_SIGNATURE, FUNC_ATTR, FUNC_NAME, OP_INPUT, OP_OUTPUT,
)
from graphcore._core.wire.reader cimport bytes_field, message_field, next_bytes, number_field, read
from graphcore._core.wire.scan cimport (
    CONTROL, HAS_DATA_AFTER_CONTROL, HAS_EMPTY_ATTR, Input, parse_input, source_name,
)
from graphcore._core.wire.writer cimport Writer


cdef enum:
    LAST_PORT = (1 << 30) - 1  # An edge can hold no larger port.


cdef int read_unchecked(IrGraph graph, Scan scan) except -1 nogil:
    add_nodes(graph, scan, NULL, NULL, NULL)
    for node in range(scan.nodes.count):
        poll_signals(node)
        wiring = &scan.wirings[node]
        add_inputs(graph, node, &scan.inputs[wiring.first_input], wiring.num_inputs, False)
    return 0


cdef int read_body(
    Body body, Scan scan, Span definition, const int32_t* values, int32_t* culprit
) except -1 nogil:
    cdef Span signature
    body.is_checked, culprit[0] = body.signature != NULL, ABSENT
    scan.read_function(definition)
    message_field(definition, FUNCTION_SIGNATURE, body.attrs.arena, &signature)
    add_arguments(body, signature)
    first = body.nodes.count
    add_nodes(body, scan, body.signature, values, culprit)
    if body.is_checked and body.namesakes.count:
        culprit[0] = body.namesakes[0]
        fail("an earlier node has the same name")
    for index in range(scan.nodes.count):
        wiring, culprit[0] = &scan.wirings[index], first + index
        if body.is_checked and wiring.flags & HAS_DATA_AFTER_CONTROL:
            fail("its control inputs must come after its data inputs")
        if scan.nodes[index].attrs.flags & HAS_EMPTY_ATTR and body.empty_attr_node == ABSENT:
            body.empty_attr_node = first + index
        if body.op(first + index).origin == OPAQUE and body.unknown_node == ABSENT:
            body.unknown_node = first + index
        add_inputs(body, first + index, &scan.inputs[wiring.first_input], wiring.num_inputs, True)
    culprit[0] = ABSENT
    add_returns(body, definition, signature)
    add_named_outputs(body)
    body.index_interface()
    body.revision_written = body.revision
    return check_body(body, culprit) if body.is_checked else 0


cdef int check_body(Body body, int32_t* culprit) except -1 nogil:
    cdef int64_t attr_bytes = 0  # Rules may read these bytes at every call, but they read a tensor only once.
    culprit[0] = sort(body)
    if culprit[0] != ABSENT:
        fail("it is part of a cycle")
    for node in range(body.nodes.count):
        culprit[0] = node
        check_inputs(body, node, 0)
        for id in body.attr_ids(node):
            attr = &body.attrs.rows[id]
            attr_bytes += 8 if attr.is_private or attr.kind == TENSOR_KIND else attr.entry.size
    body.cost = 1 + <int64_t>body.nodes.count + body.outputs.count + body.edges.count // 2 + attr_bytes // 64
    return 0


cdef int add_nodes(
    IrGraph graph, Scan scan, const Signature* call, const int32_t* values, int32_t* culprit
) except -1 nogil:
    """Adds the nodes without their edges. In a checked body, those of known ops get their outputs."""
    cdef Rows[const Op*] ops
    cdef Rows[int32_t] devices, ids
    for id in range(scan.ops.keys.count):
        name = scan.ops.name(id)
        ops.push(graph.catalog.find_op(name) if graph.is_checked else any_op(graph, name))
    for id in range(scan.devices.keys.count):
        devices.push(graph.catalog.devices.intern(scan.devices.name(id)))
    room = scan.nodes.count + 2  # Most functions have few results.
    graph.nodes.reserve(room)
    graph.outputs.reserve(room)
    graph.names.keys.reserve(room)
    graph.edges.reserve(scan.inputs.count + 2)
    for index in range(scan.nodes.count):
        scanned = &scan.nodes[index]
        row = Node(
            graph.catalog.blanks[ops[scanned.op].id], 0, 0, 0, 0, 0, scanned.attrs.first, scanned.attrs.count,
            devices[scanned.device], ABSENT, 0,
        )
        if scanned.extras != ABSENT:
            row.extras = graph.catalog.extras.push(scan.extras[scanned.extras])
        if call != NULL:
            culprit[0] = graph.names.append(scan.names.keys[index])  # A fault needs the name, but no row.
            sign(graph, &row, call, values)
            graph.names.keys.count -= 1
            culprit[0] = ABSENT
        graph.append(&row, scan.names.keys[index])
    if graph.nodes.count != scan.nodes.count or scan.repeats.count:
        return graph.names.index(&graph.namesakes)
    for index in range(scan.nodes.count):
        ids.push(index)
    return graph.names.index_like(scan.names, ids.items)


cdef const Op* any_op(IrGraph graph, Span name) except NULL with gil:
    """An unchecked graph takes an op with a faulty definition for one that has none."""
    try:
        return graph.catalog.find_op(name)
    except ValueError:
        return graph.catalog.op(name, OPAQUE, ABSENT, span(name.data, 0))


cdef int sign(IrGraph graph, Node* row, const Signature* call, const int32_t* values) except -1 nogil:
    """Gives a node of a body its signature."""
    if call.op.num_attrs:
        first, row.first_attr = row.first_attr, graph.attrs.lists.count
        for id in graph.attrs.lists.run(first, row.num_attrs):
            graph.attrs.lists.push(bind_placeholders(graph.attrs, id, call.op, values))
    if row.signature.op.origin != OPAQUE:
        row.signature = graph.catalog.signature(row.signature.op, row.first_attr, row.num_attrs, -1)
    return 0


cdef int32_t bind_placeholders(
    AttrTable attrs, int32_t id, const Op* function, const int32_t* values
) except -1 with gil:
    """Puts the values of a function's attrs into an attr. It recurses on nested attrs, which are limited."""
    cdef Span value
    attr = attrs.rows[id]
    for i in range(function.num_attrs if attr.kind == PLACEHOLDER_KIND else 0):
        if same(function.attrs[i].name, attr.spans[0]):
            attrs.value_of(values[i], &value)
            return attrs.compose(attr.key, value)
    if attr.kind != FUNC_KIND:
        return id
    out = Writer()
    items = out.begin(LIST_FIELD) if attr.is_list else 0
    for i in range(attr.numbers.count):
        start = out.begin(LIST_FUNC_FIELD if attr.is_list else <int>FUNC_KIND)
        out.bytes_field(FUNC_NAME, bytes_field(attr.spans[i], FUNC_NAME))
        r = read(attr.spans[i])
        while next_bytes(&r, FUNC_ATTR):
            inner = bind_placeholders(attrs, attrs.intern(r.bytes), function, values)
            out.bytes_field(FUNC_ATTR, attrs.rows[inner].entry)
        out.end(start)
    if attr.is_list:
        out.end(items)
    if out.size > LONGEST_BOUND_ATTR:
        fail("an attr that names functions grows past 1 MiB")
    return attrs.compose(attr.key, out.written())


cdef int32_t add_stand_in(IrGraph graph, Span name, const Signature* signature, int flags) except -1 nogil:
    row = Node(signature, graph.edges.count, 0, 0, 0, 0, 0, 0, 0, ABSENT, flags)
    return graph.append(&row, graph.names.key(name))


cdef const Op* opaque_op(IrGraph graph, const char* name) except NULL nogil:
    return graph.catalog.op(literal(name), OPAQUE, ABSENT, span(name, 0))


cdef int add_arguments(Body body, Span signature) except -1 nogil:
    cdef int32_t position = 0
    op, r = opaque_op(body, "_Arg"), read(signature)
    while next_bytes(&r, OP_INPUT):
        if body.is_checked:
            length = body.catalog.arg_length(body.signature, &body.signature.op.inputs[body.nodes.count])
            typed = body.catalog.opaque_signature(op, 0, length)
            typed.output_dtypes = body.signature.input_dtypes + position
            position += length
        else:
            typed = body.catalog.opaque_signature(op, 0, 1)
            (<int32_t*>typed.output_dtypes)[0] = number_field(r.bytes, ARG_TYPE) or DT_VARIANT
        add_stand_in(body, bytes_field(r.bytes, ARG_NAME), typed, ARGUMENT)
    return 0


cdef int add_returns(Body body, Span definition, Span signature) except -1 with gil:
    cdef Rows[Span] values
    cdef int32_t position = 0
    names, op = NameMap(), opaque_op(body, "_Retval")
    r = read(definition)
    while next_bytes(&r, FUNCTION_RET):
        id = names.intern(bytes_field(r.bytes, ENTRY_KEY))
        values.pad(id + 1, r.bytes)
        values[id] = bytes_field(r.bytes, ENTRY_VALUE)
    r = read(signature)
    while next_bytes(&r, OP_OUTPUT):
        name = bytes_field(r.bytes, ARG_NAME)
        id = names.find(name)
        if id == ABSENT or values[id].size > LONGEST_NAME:
            if body.is_checked:
                fail_on(name, "nothing is returned as {name}")
            continue
        node = add_return(body, name, op, parse_input(values[id]))
        if body.is_checked:
            arg = &body.signature.op.outputs[body.returns.count - 1]
            length = body.catalog.arg_length(body.signature, arg)
            if body.nodes[node].num_data != length:
                fail_on(name, "the wrong number of tensors is returned as {name}")
            (<Signature*>body.nodes[node].signature).input_dtypes = body.signature.output_dtypes + position
            position += length
    r = read(definition)
    while next_bytes(&r, FUNCTION_CONTROL_RET):
        value = bytes_field(r.bytes, ENTRY_VALUE)
        name = bytes_field(r.bytes, ENTRY_KEY)
        add_return(body, name, op, Input(value.data, value.size, CONTROL, -1, 0))
    # Results have names of their own, which no input can mean. A result is found only by a name that is free.
    body.names.index()
    for result in body.returns:
        body.names.hide(result)
        if body.names.find(body.names.name(result)) == ABSENT:
            body.names.show(result)
    return 0


cdef int32_t add_return(Body body, Span name, const Op* op, Input source) except -1 nogil:
    node = add_stand_in(body, name, body.catalog.blanks[op.id], RETURN)
    body.returns.push(node)
    add_inputs(body, node, &source, 1, True)
    body.nodes[node].signature = body.catalog.opaque_signature(op, body.nodes[node].num_data, 0)
    return node


cdef int add_inputs(
    IrGraph graph, int32_t node, const Input* inputs, int32_t count, bint in_body
) except -1 nogil:
    cdef int32_t first = graph.edges.count, num_data
    for i in range(count):
        if inputs[i].port == CONTROL:
            continue
        if in_body:
            add_body_edges(<Body>graph, &inputs[i])
        else:
            source = find_source(graph, source_name(&inputs[i]), inputs[i].source)
            graph.edges.push(Edge(source, min(inputs[i].port, <int32_t>LAST_PORT), inputs[i].port_size > 0))
    num_data = graph.edges.count - first
    for i in range(count if num_data != count or in_body else 0):
        if inputs[i].port == CONTROL:
            graph.edges.push(control_edge(find_source(graph, source_name(&inputs[i]), inputs[i].source)))
    row = &graph.nodes[node]
    row.first_edge, row.num_data, row.num_inputs = first, num_data, graph.edges.count - first
    return 0


cdef int32_t find_source(IrGraph graph, Span name, int32_t found) except -1 nogil:
    found = graph.names.find(name) if found == ABSENT else found
    if found != ABSENT and not graph.nodes[found].flags & RETURN:
        return found
    if graph.is_checked:
        fail_on(name, "input {name} does not exist")
    node = add_stand_in(graph, name, graph.catalog.blanks[opaque_op(graph, "").id], MISSING)
    graph.names.index()
    return node


cdef int add_body_edges(Body body, const Input* input) except -1 nogil:
    """Adds the edges of an input: an argument, or "node:output". Without an index it may be a list."""
    cdef int32_t first = 0, count = -1
    name = source_name(input)
    colon = <const uint8_t*>memchr(name.data, c":", name.size) if name.size else NULL
    length = colon - name.data if colon != NULL else name.size
    node = find_source(body, span(name.data, length), ABSENT)
    source = &body.nodes[node]
    if not body.is_checked or (source.signature.op.origin == OPAQUE and not source.flags & ARGUMENT):
        ending = span(name.data + length, name.size - length + input.port_size)
        source.flags |= NAMED_OUTPUTS
        port = body.name_port(node, ending, input.port if input.port < MAX_OUTPUTS else 0)
        return body.edges.push(Edge(node, port, False))
    if source.flags & ARGUMENT and colon == NULL:
        count = source.num_outputs
    for i in range(source.signature.op.num_outputs if colon != NULL else 0):
        arg = &source.signature.op.outputs[i]
        if same(arg.name, after(name, length + 1)):
            count = body.catalog.arg_length(source.signature, arg)
            break
        first += body.catalog.arg_length(source.signature, arg)
    if count < 0 or (input.port_size and input.port >= count):
        fail_on(name, "input {name} names no output of that node")
    if input.port_size:
        first, count = first + input.port, 1
    body.require_room(count)
    for port in range(first, first + count):
        body.edges.push(Edge(node, port, False))
    return 0


cdef int add_named_outputs(Body body) except -1 nogil:
    """Gives each node whose outputs no definition counts as many as are read."""
    cdef Rows[int32_t] counts
    if body.is_checked and body.unknown_node == ABSENT:
        return 0
    counts.pad(body.nodes.count, 0)
    for edge in body.edges:
        counts[edge.node] = max(counts[edge.node], edge.port + 1)
    for node in range(body.nodes.count):
        row = &body.nodes[node]
        if row.flags & RETURN or body.is_checked and (row.flags & ARGUMENT or body.op(node).origin != OPAQUE):
            continue
        num_outputs = max(counts[node], row.num_outputs)
        signature = body.catalog.opaque_signature(body.op(node), row.num_data, num_outputs)
        if row.flags & ARGUMENT:
            (<int32_t*>signature.output_dtypes)[0] = row.signature.output_dtypes[0]
        set_signature(body, node, signature)
    return 0
