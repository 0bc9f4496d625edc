"""Adds scanned nodes to the graph, each after its inputs."""

from graphcore._core.base.allocator cimport trim_region
from graphcore._core.base.faults cimport fail, fail_on, poll_signals
from graphcore._core.base.limits cimport MAX_OUTPUTS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport span, text_of, text_span
from graphcore._core.importer.hints cimport apply_hints, propagate_stale_hints
from graphcore._core.importer.job cimport FIRST_MAPPING, BackEdge
from graphcore._core.importer.naming cimport find_colocated, follow_colocation, separate_shared_names
from graphcore._core.importer.remapping cimport find_mapping, push_mapped_edge
from graphcore._core.importer.scan_order cimport SKIPPED, WAITING
from graphcore._core.infer.frame cimport no_facts
from graphcore._core.ir.checking cimport check_input, require_not_removed
from graphcore._core.ir.frozen_edges cimport is_frozen_edge
from graphcore._core.ir.rows cimport Edge, Node
from graphcore._core.ops.catalog cimport Signature
from graphcore._core.ops.definition cimport OPAQUE, Op, default_attr
from graphcore._core.wire.attrs cimport NO_KIND
from graphcore._core.wire.scan cimport (
    CONTROL, HAS_EMPTY_ATTR, HAS_HINTS, HAS_SHARED_NAME, Input, parse_input, source_name,
)

from graphcore.errors import NotFoundError


cdef enum:
    MANY_NODES = 1 << 15  # Beside importing so many, clearing another huge page takes no time.


cdef int place_nodes(Job job) except -1 nogil:
    job.order.start()
    job.refiner.start(job.scan.nodes.count)
    job.ops.pad(job.scan.ops.keys.count, NULL)
    job.signatures.pad(job.scan.attr_sets.count, NULL)
    job.ir.nodes.reserve(job.scan.nodes.count)
    job.ir.names.keys.reserve(job.scan.nodes.count)
    job.ir.edges.reserve(job.scan.inputs.count)
    job.ir.outputs.reserve(job.scan.nodes.count + job.scan.nodes.count // 4)
    job.refiner.facts.reserve(job.scan.nodes.count + job.scan.nodes.count // 4)
    find_colocated(job)
    while job.order.remaining:
        poll_signals(job.order.remaining)
        node = job.order.next()
        if node == ABSENT:
            node = job.order.node_in_cycle()
            job.attempt(refuse_cycle, node)
            replace(job, node)
        elif job.attempt(place, node):
            replace(job, node)
    for back_edge in job.back_edges:
        job.closing = back_edge
        job.attempt(close_back_edge, job.closing.reader)
    index_names(job)
    return trim_tables(job) if job.first_node == 0 else 0


cdef int trim_tables(Job job) except -1 nogil:
    """Most graphs get no more nodes after their first import."""
    job.ir.outputs.trim()
    job.refiner.trim()
    job.attrs.rows.trim()
    job.attrs.shared_entries.keys.trim()
    job.attrs.lists.trim()
    job.graph.last_control_edges.release()
    if job.ir.nodes.count > MANY_NODES:
        trim_region()
    return 0


cdef int index_names(Job job) except -1 nogil:
    """A graph that has just the GraphDef's names takes over the scan's index of them."""
    cdef bint has_all = job.first_node == 0 and job.ir.nodes.count == job.scan.nodes.count
    if not has_all or job.names.count or job.scan.repeats.count:
        return job.ir.names.index()
    return job.ir.names.index_like(job.scan.names, job.order.placed.items)


cdef int replace(Job job, int32_t node) except -1 nogil:
    if job.attempt(stand_in, node):  # its readers would wait for ever
        with gil:
            raise job.faults[-1][2]
    return 0


cdef int refuse_cycle(Job job, int32_t node) except -1 nogil:
    job.stage = "cycle"
    return fail("it is part of a cycle, which keeps {} nodes from being imported", job.order.remaining)


cdef int place(Job job, int32_t index) except -1 nogil:
    scanned = &job.scan.nodes[index]
    row = Node(
        NULL, job.ir.edges.count, job.scan.wirings[index].num_data, 0, 0, 0, scanned.attrs.first,
        scanned.attrs.count, job.devices[scanned.device], ABSENT, 0,
    )
    if job.skip_mapped_nodes and is_skipped(job, index):
        return job.order.finish(index, SKIPPED)
    if scanned.attrs.colocation != ABSENT:
        job.stage = "colocation"
        if follow_colocation(job, &row, index, is_skipped) and job.follows_python:
            row.device = 0
            job.colocated.push(job.ir.nodes.count)
    job.stage = "input"
    link(job, index, &row)
    if scanned.attrs.flags & HAS_SHARED_NAME and job.first_node:
        separate_shared_names(job, &row)
    row.signature = shared_signature(job, index, &row)
    job.stage = "dtype"
    for i in range(row.signature.num_inputs):
        check_dtype(job, row.signature, i, job.ir.edges[row.first_edge + i])
    if scanned.extras != ABSENT:
        row.extras = job.catalog.extras.push(job.scan.extras[scanned.extras])
    node = add(job, index, &row)
    if job.validate_shape:
        job.stage = "shape"
        job.refiner.infer(&job.refiner.graph, node)
        job.stage = "recorded shape"
        if job.stale_hints.count or job.mappings.count:
            propagate_stale_hints(job, index)
        if scanned.attrs.flags & HAS_HINTS:
            apply_hints(job, index)
    return 0


cdef inline int32_t add(Job job, int32_t index, Node* row) except -1 nogil:
    node = job.ir.append(row, job.final_name(index))
    job.refiner.add_facts()
    job.order.finish(index, node)
    return node


cdef int stand_in(Job job, int32_t index) except -1 nogil:
    """Takes the place of a faulty node, so that its readers can still be checked."""
    placed = job.order.placed[index]
    if placed >= 0:
        for tensor in range(job.ir.nodes[placed].first_output, job.ir.outputs.count):
            job.refiner.facts[tensor] = no_facts()
        return 0
    while job.back_edges.count and job.back_edges[job.back_edges.count - 1].reader == index:
        job.back_edges.count -= 1
    if job.colocated.count and job.colocated[job.colocated.count - 1] == job.ir.nodes.count:
        job.colocated.count -= 1
    name = job.scan.ops.name(job.scan.nodes[index].op)
    op = job.catalog.op(name, OPAQUE, ABSENT, span(name.data, 0))
    signature = job.catalog.opaque_signature(op, 0, outputs_read(job, index))
    row = Node(signature, 0, 0, 0, 0, 0, 0, 0, job.devices[job.scan.nodes[index].device], ABSENT, 0)
    return add(job, index, &row)


cdef inline const Signature* shared_signature(Job job, int32_t index, Node* row) except NULL nogil:
    """Nodes that have one op, one set of attrs and as many inputs have one signature."""
    scanned = &job.scan.nodes[index]
    may_change = scanned.attrs.flags & (HAS_EMPTY_ATTR | HAS_SHARED_NAME)
    if scanned.attr_set == ABSENT or may_change:
        return signature_of(job, index, row)
    cdef const Signature* last = job.signatures[scanned.attr_set]
    if last == NULL or last.op != job.ops[scanned.op] or last.num_inputs != row.num_data:
        last = signature_of(job, index, row)
        if last.op.origin != OPAQUE:  # The readers of each such node decide its outputs.
            job.signatures[scanned.attr_set] = last
    return last


cdef const Signature* signature_of(Job job, int32_t index, Node* row) except NULL nogil:
    scanned = &job.scan.nodes[index]
    job.stage = "op"
    if job.ops[scanned.op] == NULL:
        job.ops[scanned.op] = job.catalog.find_op(job.scan.ops.name(scanned.op))
    cdef const Op* op = job.ops[scanned.op]
    if op.origin == OPAQUE:
        if op.name.size == 0:
            fail("it names no op")
        if not job.lenient:
            with gil:
                raise NotFoundError(
                    None, None, f"op {text_of(op.name)!r} is neither registered nor a function"
                )
        return job.catalog.opaque_signature(op, row.num_data, outputs_read(job, index))
    job.stage = "attr"
    if scanned.attrs.flags & HAS_EMPTY_ATTR and (job.follows_python or job.lenient):
        drop_empty_attrs(job, op, row)
    signature = job.catalog.signature(op, row.first_attr, row.num_attrs, row.num_data)
    if op.removed_in:
        job.stage = "removed op"
        require_not_removed(op, job.producer)
    return signature


cdef int drop_empty_attrs(Job job, const Op* op, Node* row) except -1 nogil:
    first, row.first_attr = row.first_attr, job.attrs.lists.count
    for id in job.attrs.lists.run(first, row.num_attrs):
        attr = &job.attrs.rows[id]
        if attr.kind != NO_KIND or attr.is_list or default_attr(op, attr.key) == ABSENT:
            job.attrs.lists.push(id)
    row.num_attrs = job.attrs.lists.count - row.first_attr
    return 0


cdef inline void count_read(Job job, const Input* input, int32_t source) noexcept nogil:
    if source >= 0 and input.port < MAX_OUTPUTS:
        job.outputs_read[source] = max(job.outputs_read[source], input.port + 1)


cdef int count_outside_reads(Job job) except -1 with gil:
    for name in job.tensors_read or ():
        input = parse_input(text_span(name))
        count_read(job, &input, job.scan.names.find(source_name(&input)))
    return 0


cdef int32_t outputs_read(Job job, int32_t index) except -1 nogil:
    if job.outputs_read.count == 0:
        job.outputs_read.pad(job.scan.nodes.count, 0)
        for input in job.scan.inputs:
            count_read(job, &input, input.source)
        count_outside_reads(job)
    return job.outputs_read[index]


cdef int is_skipped(Job job, int32_t index) except -1 nogil:
    """Tells whether `skip_mapped_nodes` leaves a node out, since all its outputs are mapped."""
    if not job.skip_mapped_nodes:
        return False
    name = job.scan.names.name(index)
    if job.mapped_nodes.find(name) == ABSENT:
        return False
    outputs = declared_outputs(job, index)
    for port in range(outputs):
        if find_mapping(job, name, port) == ABSENT:
            return False
    return outputs > 0 or find_mapping(job, name, CONTROL) != ABSENT


cdef int32_t declared_outputs(Job job, int32_t index) except -1 nogil:
    """Counts a node's outputs from its op and attrs, without checking its inputs."""
    scanned = &job.scan.nodes[index]
    op = job.catalog.find_op(job.scan.ops.name(scanned.op))
    if op.origin == OPAQUE:
        num_data = job.scan.wirings[index].num_data
        row = Node(NULL, 0, num_data, 0, 0, 0, scanned.attrs.first, scanned.attrs.count, 0, ABSENT, 0)
        return signature_of(job, index, &row).num_outputs
    return job.catalog.signature(op, scanned.attrs.first, scanned.attrs.count, -1).num_outputs


cdef inline Edge placed_edge(Job job, const Input* input) noexcept nogil:
    """Gives the edge from a placed node, or one from ABSENT if that has no such output."""
    node = job.order.placed[input.source]
    if node < 0 or input.port >= job.ir.nodes[node].num_outputs:
        return Edge(ABSENT, 0, False)
    renamed = <bint>(job.names.count and job.names[input.source].size != job.prefix.size + input.name_size)
    return Edge(node, input.port, input.port_size > 0 or renamed)


cdef int refuse_port(const Input* input) except -1 nogil:
    return fail_on(source_name(input), "it reads output {} of {name}, which has no such output", input.port)


cdef int link(Job job, int32_t index, Node* row) except -1 nogil:
    cdef bint follows_imported = False
    wiring = &job.scan.wirings[index]
    first_control = wiring.first_input + wiring.num_data
    for i in range(wiring.first_input, first_control):
        input = &job.scan.inputs[i]
        if input.source <= FIRST_MAPPING:
            push_mapped_edge(job, FIRST_MAPPING - input.source)
        elif input.source == ABSENT or input.port == CONTROL:  # already reported
            job.ir.edges.push(Edge(ABSENT, 0, False))
        elif job.order.placed[input.source] == WAITING:
            job.ir.edges.push(Edge(ABSENT, 0, False))
            job.back_edges.push(BackEdge(index, i))
        else:
            edge = placed_edge(job, input)
            if edge.node == ABSENT:
                refuse_port(input)
            job.ir.edges.push(edge)
            follows_imported = True
    first = job.ir.edges.count
    for i in range(first_control, wiring.first_input + wiring.num_inputs):
        source = job.scan.inputs[i].source
        if source <= FIRST_MAPPING:
            add_control_edge(job, first, job.mappings[FIRST_MAPPING - source].node)
        elif source != ABSENT and job.order.placed[source] == SKIPPED:
            wait_for_replacements(job, first, source)
        elif source != ABSENT:
            add_control_edge(job, first, job.order.placed[source])
            follows_imported = True
    for i in range(first, job.ir.edges.count):
        job.ir.edges[i].is_spelled = True
    if job.follows_python or not follows_imported:
        for control in job.controls:
            add_control_edge(job, first, control)
    row.num_inputs = job.ir.edges.count - row.first_edge
    return 0


cdef int add_control_edge(Job job, int32_t first, int32_t source) except -1 nogil:
    """Adds it to the node being built, whose control edges start at `first`, unless it has that one."""
    if source >= job.graph.last_control_edges.count:
        job.graph.last_control_edges.pad(source + 1, ABSENT)
    edge = job.graph.last_control_edges[source]
    if not (first <= edge < job.ir.edges.count and job.ir.edges[edge].node == source):
        job.graph.last_control_edges[source] = job.ir.edges.push(Edge(source, CONTROL, False))
    return 0


cdef int wait_for_replacements(Job job, int32_t first, int32_t skipped) except -1 nogil:
    for port in range(declared_outputs(job, skipped)):
        mapping = find_mapping(job, job.scan.names.name(skipped), port)
        add_control_edge(job, first, job.mappings[mapping].node)
    return 0


cdef int close_back_edge(Job job, int32_t reader) except -1 nogil:
    input = &job.scan.inputs[job.closing.input]
    job.stage = "input"
    edge = placed_edge(job, input)
    if edge.node == ABSENT:
        refuse_port(input)
    row = &job.ir.nodes[job.order.placed[reader]]
    position = job.closing.input - job.scan.wirings[reader].first_input
    job.stage = "dtype"
    check_dtype(job, row.signature, position, edge)
    job.ir.edges[row.first_edge + position] = edge
    if job.ir.linked > job.order.placed[reader]:  # A shape rule has asked for readers meanwhile.
        job.ir.linked = 0
        job.ir.revision += 1
    return 0


cdef inline int check_dtype(Job job, const Signature* reader, int32_t position, Edge edge) except -1 nogil:
    wanted = reader.input_dtypes[position]
    if edge.node == ABSENT or job.ir.outputs[job.ir.tensor(edge)].dtype == wanted:
        return 0
    if job.lenient and is_frozen_edge(job.ir, reader.op, edge, wanted, job.first_node):
        return 0
    # After a fault even the readers of an unknown op may differ, and that is no further fault.
    cdef bint is_forgiven = job.faults is not None and job.ir.op(edge.node).origin == OPAQUE
    return 0 if is_forgiven else check_input(job.ir, position, edge, wanted, job.first_node)
