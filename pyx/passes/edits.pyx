"""Makes the small edits that several passes share."""

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, text_of
from graphcore._core.ir.attrs cimport clear_hints, find_attr, set_dtype, set_list, set_value
from graphcore._core.ir.module cimport Module
from graphcore._core.wire.attrs cimport HINTS_KEY, TENSOR_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport (
    DT_BOOL, DT_INT32, DT_INT64, TENSOR_BOOLS, TENSOR_DTYPE, TENSOR_INT64S, TENSOR_INTS, TENSOR_SHAPE,
)
from graphcore._core.wire.scan cimport CONTROL, Scan, source_name
from graphcore._core.wire.writer cimport Writer


cdef int swap_op(IrGraph graph, int32_t node, const char* op) except -1:
    return graph.set_op(node, graph.catalog.find_op(literal(op)))


cdef int change_op(IrGraph graph, int32_t node, const char* op) except -1:
    hints = find_attr(graph, node, HINTS_KEY)
    graph.clear_attrs(node)
    graph.set_attr(node, HINTS_KEY, hints)
    return swap_op(graph, node, op)


cdef int make_relay(IrGraph graph, int32_t node, list dtypes, bint as_list=False) except -1:
    graph.keep_inputs(node, 0)
    return become_relay(graph, node, dtypes, as_list)


cdef int become_relay(IrGraph graph, int32_t node, list dtypes, bint as_list=False) except -1:
    if not dtypes:
        return change_op(graph, node, "NoOp")
    if len(dtypes) == 1 and not as_list:
        change_op(graph, node, "Identity")
        return set_dtype(graph, node, "T", dtypes[0])
    change_op(graph, node, "IdentityN")
    return set_list(graph, node, "T", TYPE_KIND, dtypes)


cdef int select_inputs(IrGraph graph, int32_t node, indices) except -1:
    cdef Rows[Edge] kept
    for index in [*indices, *range(graph.nodes[node].num_data, graph.nodes[node].num_inputs)]:
        kept.push(graph.input(node, index))
    graph.keep_inputs(node, 0)
    for edge in kept:
        graph.add_input(node, edge)
    return 0


cdef int remove_control_edges(NodeSet sources) except -1:
    graph = sources.graph
    for node in range(graph.nodes.count if sources.members.count else 0):
        kept = graph.nodes[node].num_data
        for i in range(kept, graph.nodes[node].num_inputs):
            if not sources.has(graph.source(node, i)):
                graph.set_input(node, kept, graph.input(node, i))
                kept += 1
        graph.keep_inputs(node, kept)
    return 0


cdef int set_scalar(IrGraph graph, int32_t node, int dtype, int64_t value) except -1:
    """Only a bool, an int32 or an int64 can have another value than 0."""
    out = Writer()
    start = out.begin(TENSOR_KIND)
    out.number_field(TENSOR_DTYPE, dtype)
    out.field_head(TENSOR_SHAPE, 0)
    if dtype == DT_BOOL or dtype == DT_INT32:
        out.number_field(TENSOR_BOOLS if dtype == DT_BOOL else TENSOR_INTS, value)
    elif dtype == DT_INT64:
        out.number_field(TENSOR_INT64S, value)
    out.end(start)
    set_dtype(graph, node, "dtype", dtype)
    return set_value(graph, node, "value", out.written())


def put_nodes(Module module not None, graph_def):
    """Adds the nodes of a serialised GraphDef that will not change.

    If the graph has a node of the same name, the new one takes its place and its readers.
    """
    view, scan = memoryview(graph_def), Scan(module.catalog.attrs)
    module.catalog.owners.append(view)
    scan.read_graph(view_span(view))
    put_scanned(module.graph, scan)


cdef int32_t put_node(IrGraph graph, bytes node_def) except -1:
    scan = Scan(graph.attrs)
    graph.catalog.owners.append(node_def)
    scan.read_node(bytes_span(node_def))
    put_scanned(graph, scan)
    return graph.find(scan.names.name(0))


cdef int put_scanned(IrGraph graph, Scan scan) except -1:
    cdef Rows[int32_t] nodes
    for index in range(scan.nodes.count):
        scanned, name = &scan.nodes[index], scan.names.name(index)
        op, node = graph.catalog.find_op(scan.ops.name(scanned.op)), graph.find(name)
        if node == ABSENT or not graph.is_operation(node):
            if node != ABSENT:  # An unchecked graph reads the name, but has no such node.
                graph.hide_name(node)
            node = graph.add(name, op)
        nodes.push(node)
        clear_hints(graph, node)
        graph.keep_inputs(node, 0)
        graph.set_op(node, op)
        row = graph.change(node)
        row.first_attr, row.num_attrs, row.extras = scanned.attrs.first, scanned.attrs.count, ABSENT
        row.device = graph.catalog.devices.intern(scan.devices.name(scanned.device))
    for index in range(scan.nodes.count):
        for i in range(scan.wirings[index].num_inputs):
            input = &scan.inputs[scan.wirings[index].first_input + i]
            source = graph.node_named(text_of(source_name(input)))
            graph.add_input(nodes[index], Edge(source, input.port, input.port == CONTROL))
    return 0


cdef Span helper_name(IrGraph graph, int32_t owner, bytes name) except *:
    scoped = bytes_of(graph.names.name(owner)) + b"/" + name
    free = bytes_span(scoped)
    graph.free_name(&free)
    return free


cdef int32_t add_helper(IrGraph graph, int32_t owner, bytes name, const char* op) except -1:
    node = graph.add(helper_name(graph, owner, name), graph.catalog.find_op(literal(op)))
    graph.edit(node).device = graph.nodes[owner].device
    return node


cdef int32_t add_identity(IrGraph graph, int32_t owner, bytes name, Edge source, int dtype) except -1:
    node = add_helper(graph, owner, name, "Identity")
    graph.add_input(node, source)
    set_dtype(graph, node, "T", dtype)
    return node


cdef int32_t add_scalar(IrGraph graph, int32_t owner, bytes name, int dtype, int64_t value) except -1:
    node = add_helper(graph, owner, name, "Const")
    set_scalar(graph, node, dtype, value)
    return node
