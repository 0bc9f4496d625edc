"""The shapes that a GraphDef records in `_output_shapes`.

They held for the inputs that the graph had when it was saved. So after an input that is now
wider, or a record that has proved stale, they are in doubt, and are not applied.
"""

from graphcore._core.base.faults cimport fail, forgive_refusal
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport literal, text_span
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.importer.job cimport FIRST_MAPPING, Mapping, UncheckedStep
from graphcore._core.infer.updating cimport knows_more, narrow, recorded_attr
from graphcore._core.ops.traits cimport PLACEHOLDER, traits_of
from graphcore._core.wire.attrs cimport HINTS_KEY, SHAPE_KIND
from graphcore._core.wire.scan cimport HAS_HINTS


cdef int mark_hints_stale(Job job, int32_t node) except -1 nogil:
    job.stale_hints.pad(node + 1, False)
    job.stale_hints[node] = True
    return 0


cdef inline bint has_stale_hints(Job job, int32_t node) noexcept nogil:
    return node < job.stale_hints.count and job.stale_hints[node]


cdef bint declares_more(Job job, const Mapping* mapping, int32_t key, Shape given) except -1 nogil:
    node = &job.scan.nodes[mapping.key_node]
    id = job.attrs.find(node.attrs.first, node.attrs.count, key)
    if id == ABSENT or job.attrs.rows[id].kind != SHAPE_KIND:
        return False
    if mapping.key_port >= job.attrs.rows[id].numbers.count:
        return False
    declared = job.refiner.context.from_proto(job.attrs.rows[id].spans[mapping.key_port])
    return knows_more(job.refiner.context, declared, given)


cdef bint widens(Job job, const Mapping* mapping) except -1 nogil:
    """Is less known of the tensor that is fed than of the one that it replaces?"""
    if mapping.key_node == ABSENT or mapping.port >= job.ir.nodes[mapping.node].num_outputs:
        return False
    given = job.refiner.facts[job.ir.nodes[mapping.node].first_output + mapping.port].shape
    placed = job.order.placed[mapping.key_node]
    if placed >= 0:
        if mapping.key_port >= job.ir.nodes[placed].num_outputs:
            return False
        replaced = job.ir.nodes[placed].first_output + mapping.key_port
        if has_stale_hints(job, mapping.key_node):
            return True
        return knows_more(job.refiner.context, job.refiner.facts[replaced].shape, given)
    if traits_of(job.scan.ops.name(job.scan.nodes[mapping.key_node].op)) & PLACEHOLDER:
        if declares_more(job, mapping, job.attrs.keys.find(literal("shape")), given):
            return True
    return declares_more(job, mapping, HINTS_KEY, given)


cdef int propagate_stale_hints(Job job, int32_t index) except -1 nogil:
    wiring = &job.scan.wirings[index]
    for i in range(wiring.first_input, wiring.first_input + wiring.num_data):
        source = job.scan.inputs[i].source
        if source >= 0 and has_stale_hints(job, source):
            return mark_hints_stale(job, index)
        if source <= FIRST_MAPPING and job.scan.attr_flags & HAS_HINTS:
            if widens(job, &job.mappings[FIRST_MAPPING - source]):
                return mark_hints_stale(job, index)
    return 0


cdef inline Shape read_hint(Job job, int32_t attr, int32_t port) except Shape.ERROR nogil:
    if port or attr < job.first_attr:
        return job.refiner.context.from_proto(job.attrs.rows[attr].spans[port])
    job.hint_shapes.pad(job.attrs.rows.count - job.first_attr, Shape.ERROR)
    if job.hint_shapes[attr - job.first_attr] == Shape.ERROR:
        job.hint_shapes[attr - job.first_attr] = job.refiner.context.from_proto(job.attrs.rows[attr].spans[0])
    return job.hint_shapes[attr - job.first_attr]


cdef int check_hints(Job job, int32_t attr) except -1 nogil:
    """Checks the last node's `_output_shapes` against its inferred shapes, and stores them on its outputs."""
    row = &job.ir.nodes[job.ir.nodes.count - 1]
    if job.attrs.rows[attr].numbers.count < row.signature.num_outputs:
        fail(
            "its _output_shapes attr lists {} shapes for {} outputs",
            job.attrs.rows[attr].numbers.count, row.signature.num_outputs,
        )
    for port in range(row.signature.num_outputs):
        hint, inferred = read_hint(job, attr, port), job.refiner.facts[row.first_output + port].shape
        if job.refiner.context.conflict(inferred, hint):
            with gil:
                raise ValueError(
                    f"its _output_shapes attr records {job.refiner.context.describe(hint)} "
                    f"for output {port}, but the shape is {job.refiner.context.describe(inferred)}"
                )
        job.ir.outputs[row.first_output + port].hint = hint
    return 0


cdef int apply_hints(Job job, int32_t node) except -1 nogil:
    row = &job.ir.nodes[job.order.placed[node]]
    id = recorded_attr(job.ir, job.order.placed[node])
    if id == ABSENT:
        return 0
    job.attrs.replace(&row.first_attr, &row.num_attrs, HINTS_KEY, ABSENT)
    if job.ignores_hints:
        return 0
    if not job.lenient:
        check_hints(job, id)
    elif (<UncheckedStep>check_hints)(job, id) == -1:
        forgive_refusal()
        mark_hints_stale(job, node)
    for tensor in range(row.first_output, row.first_output + row.signature.num_outputs):
        if has_stale_hints(job, node):
            job.ir.outputs[tensor].hint = Shape.ERROR
            continue
        if narrow(job.refiner.context, &job.refiner.facts[tensor], job.ir.outputs[tensor].hint):
            job.narrowed = True
            job.narrowing.pad(job.scan.nodes.count, False)
            job.narrowing[node] = True
    return 0


def distrust_hints(Job job not None, nodes):
    """Before an import, puts the hints of the nodes at these positions of the GraphDef in doubt."""
    for node in nodes:
        if node < 0:
            raise IndexError(f"the GraphDef has no node {node}")
        mark_hints_stale(job, node)


def narrowing_ancestors(Job job not None, names, bint only_nearest):
    """After an import, finds the positions of the nodes whose hints shaped the inputs of the named ones."""
    cdef Rows[char] is_seen
    cdef Rows[int32_t] pending
    found = []
    is_seen.pad(job.scan.nodes.count, False)
    for name in names:
        start = job.scan.names.find(text_span(name))
        if start != ABSENT and job.narrowing.count:
            pending.push(start)
    while pending.count:
        wiring = &job.scan.wirings[pending.pop()]
        for i in range(wiring.first_input, wiring.first_input + wiring.num_data):
            source = job.scan.inputs[i].source
            if source < 0 or is_seen[source]:
                continue
            is_seen[source] = True
            if job.narrowing[source]:
                found.append(source)
            if not (job.narrowing[source] and only_nearest):
                pending.push(source)
    return found
