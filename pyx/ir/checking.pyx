"""Checks what the mutators have changed."""

from libc.stdint cimport INT32_MAX

from graphcore._core.base.faults cimport fail, fail_on, poll_signals, restated, take_error
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport literal, text_of
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ir.attrs cimport colocated_name, colocation
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.order cimport sort
from graphcore._core.ir.rows cimport ARGUMENT, CHANGED, Output
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.dtypes cimport dtype_name
from graphcore._core.wire.attrs cimport COLOCATION_KEY, LIST_FIELD, STRING_KIND
from graphcore._core.wire.fields cimport DT_INVALID, DT_REF, DT_VARIANT, base_dtype
from graphcore._core.wire.scan cimport CONTROL, is_valid_name
from graphcore._core.wire.writer cimport Writer

from graphcore.errors import UnimplementedError

ctypedef int (*Step)(IrGraph graph, int32_t node, Rows[int32_t]* scratch) except -1 nogil
ctypedef int (*UncheckedStep)(IrGraph graph, int32_t node, Rows[int32_t]* scratch) noexcept nogil


cdef int check_changes(IrGraph graph, Rows[int32_t]* checked) except -1 nogil:
    cdef Rows[int32_t] last_readers
    cdef int32_t in_cycle = ABSENT
    if has_removed_nodes(graph) or graph.former_names is not None:
        mend_colocation(graph)
    each_changed(graph, check_row, &last_readers)
    if graph.order_is_stale or graph.changed.count:
        in_cycle = sort(graph)
    if in_cycle != ABSENT:
        fail_on(graph.names.name(in_cycle), "node {name} is part of a cycle")
    if graph.is_checked:
        each_changed(graph, check_edges, NULL)
    for node in graph.changed:
        if is_marked(graph, node):
            graph.edit(node).flags &= ~CHANGED
            if graph.is_removed(node):
                graph.hide_name(node)
            else:
                checked.push(node)
    graph.changed.count = 0
    return 0


cdef inline bint is_marked(IrGraph graph, int32_t node) noexcept nogil:
    """Tells whether a listed node is still marked. A rollback leaves nodes in the list that are not."""
    return node < graph.nodes.count and graph.nodes[node].flags & CHANGED


cdef bint has_removed_nodes(IrGraph graph) noexcept nogil:
    for node in graph.changed:
        if is_marked(graph, node) and graph.is_removed(node):
            return True
    return False


cdef int each_changed(IrGraph graph, Step step, Rows[int32_t]* scratch) except -1 nogil:
    cdef int32_t done = 0
    while done < graph.changed.count:  # A step may mark further nodes.
        poll_signals(done)
        node = graph.changed[done]
        done += 1
        if is_marked(graph, node) and (<UncheckedStep>step)(graph, node, scratch) == -1:
            with gil:
                raise restated(take_error(), describe_node(graph, node))
    return 0


cdef str describe_node(IrGraph graph, int32_t node):
    return f"node {graph.node_name(node)!r} ({text_of(graph.op(node).name)})"


cdef int check_row(IrGraph graph, int32_t node, Rows[int32_t]* last_readers) except -1 nogil:
    if graph.is_removed(node):
        return change_readers(graph, node)
    kept = graph.nodes[node].num_data
    for edge in graph.inputs(node):
        if edge.port != CONTROL and graph.is_removed(edge.node):
            fail_on(graph.names.name(edge.node), "it reads {name}, which has been removed")
        if edge.port == CONTROL and not graph.is_removed(edge.node):
            last_readers.pad(graph.nodes.count, ABSENT)
            if last_readers.items[edge.node] != node:
                last_readers.items[edge.node] = node
                graph.set_input(node, kept, edge)
                kept += 1
    graph.keep_inputs(node, kept)
    return set_signature(graph, node, signature_of(graph, node)) if graph.is_checked else 0


cdef int change_readers(IrGraph graph, int32_t node) except -1 nogil:
    edge = graph.first_use(node)
    while edge != ABSENT:
        graph.change(graph.uses[edge].reader)
        edge = graph.uses[edge].next
    return 0


cdef const Signature* signature_of(IrGraph graph, int32_t node) except NULL nogil:
    row = &graph.nodes[node]
    if row.signature.op.origin == OPAQUE or not row.flags & CHANGED:
        return row.signature
    return graph.catalog.signature(row.signature.op, row.first_attr, row.num_attrs, row.num_data)


cdef int set_signature(IrGraph graph, int32_t node, const Signature* signature) except -1 nogil:
    """Gives a node a signature. Its remaining tensors stay, with their hints unless the dtype changes."""
    row = graph.edit(node)
    cdef bint concerns_readers = signature.num_outputs < row.num_outputs
    if signature.num_outputs > row.num_outputs:
        graph.note_growth()
        graph.require_room(signature.num_outputs)
        first = graph.outputs.count
        for port in range(signature.num_outputs):
            fresh = Output(node, signature.output_dtypes[port], Shape.ERROR)
            graph.outputs.push(fresh if port >= row.num_outputs else graph.outputs[row.first_output + port])
        row.first_output = first
    row.signature, row.num_outputs = signature, signature.num_outputs
    for port in range(row.num_outputs):
        old, dtype = graph.outputs[row.first_output + port], signature.output_dtypes[port]
        if old.dtype != dtype:
            hint = old.hint if base_dtype(old.dtype) == base_dtype(dtype) else Shape.ERROR
            graph.set_output(row.first_output + port, Output(node, dtype, hint))
            concerns_readers = True
    return change_readers(graph, node) if concerns_readers else 0


cdef int check_edges(IrGraph graph, int32_t node, Rows[int32_t]* unused) except -1 nogil:
    return 0 if graph.is_removed(node) else check_inputs(graph, node, INT32_MAX)


cdef int check_inputs(IrGraph graph, int32_t node, int32_t first_undecided) except -1 nogil:
    row = &graph.nodes[node]
    if row.num_data != row.signature.num_inputs:
        fail("it has {} inputs, but its op and attrs call for {}", row.num_data, row.signature.num_inputs)
    for index in range(row.num_data):
        wanted = row.signature.input_dtypes[index]
        check_input(graph, index, graph.input(node, index), wanted, first_undecided)
    return 0


cdef int check_input(
    IrGraph graph, int32_t index, Edge edge, int32_t wanted, int32_t first_undecided
) except -1 nogil:
    source = &graph.nodes[edge.node]
    if edge.port >= source.num_outputs:
        name = graph.names.name(edge.node)
        fail_on(name, "it reads output {} of {name}, which has no such output", edge.port)
    output = &graph.outputs[source.first_output + edge.port]
    if output.dtype == wanted or wanted == DT_INVALID or output.dtype == wanted + DT_REF:
        return 0
    if source.signature.op.origin == OPAQUE and edge.node >= first_undecided and not source.flags & ARGUMENT:
        if output.dtype == DT_VARIANT or output.dtype + DT_REF == wanted:
            output.dtype = (<int32_t*>source.signature.output_dtypes)[edge.port] = wanted
            return 0
    with gil:
        if isinstance(graph, Body) and output.dtype + DT_REF == wanted:  # TensorFlow lets this pass there.
            return 0
        raise ValueError(
            f"input {index} must be {dtype_name(wanted)}, "
            f"but {graph.edge_name(edge)!r} is {dtype_name(output.dtype)}"
        )


cdef int mend_colocation(IrGraph graph) except -1 with gil:
    """Updates colocation to follow a renamed node, and to forget a removed one."""
    cdef Span name
    cdef bint is_stale
    out = Writer()
    for node in range(graph.nodes.count):
        groups = colocation(graph.attrs, &graph.nodes[node])
        if groups == NULL or graph.is_removed(node):
            continue
        out.size, is_stale = 0, False
        start = out.begin(LIST_FIELD)
        for i in range(groups.numbers.count):
            other = last_holder(graph, name) if colocated_name(groups.spans[i], &name) else ABSENT
            if other == ABSENT:
                out.bytes_field(STRING_KIND, groups.spans[i])
                continue
            is_stale = True
            if not graph.is_removed(other):
                item = out.begin(STRING_KIND)
                out.raw(literal("loc:@"))
                out.raw(graph.names.name(other))
                out.end(item)
        if is_stale and out.size == start:
            graph.set_attr(node, COLOCATION_KEY, ABSENT)
        elif is_stale:
            out.end(start)
            graph.set_attr(node, COLOCATION_KEY, graph.attrs.compose(COLOCATION_KEY, out.written()))
    graph.former_names, graph.renamed.count = None, 0
    return 0


cdef int32_t last_holder(IrGraph graph, Span name) noexcept:
    """Gives the node that had this name before it was renamed or removed, or ABSENT."""
    id = ABSENT if graph.former_names is None else graph.former_names.find(name)
    if id != ABSENT:
        return graph.renamed[id]
    node = graph.names.find(name)
    return node if node != ABSENT and graph.is_removed(node) else <int32_t>ABSENT


cdef int require_valid_name(Span name, bint may_be_private) except -1 nogil:
    if not is_valid_name(name, may_be_private):
        fail("a name starts with a letter, digit or dot, and goes on with those or _ / -")
    return 0


cdef int require_not_removed(const Op* op, int32_t producer) except -1 nogil:
    if 0 < op.removed_in <= producer:
        with gil:
            raise UnimplementedError(
                None, None,
                f"op {text_of(op.name)!r} was removed in GraphDef version {op.removed_in}, "
                f"and this graph has version {producer}",
            )
    return 0
