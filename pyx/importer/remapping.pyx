"""The input map, and what each input refers to."""

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport span, text_of
from graphcore._core.importer.job cimport FIRST_MAPPING, Mapping, UncheckedStep
from graphcore._core.ir.rows cimport Edge
from graphcore._core.wire.scan cimport CONTROL, HAS_DATA_AFTER_CONTROL, Input, parse_input, source_name


cdef int32_t add_mapping(Job job, Span key, Span value) except -1 nogil:
    read, given = parse_input(key), parse_input(value)
    node = job.ir.find(source_name(&given))
    if node == ABSENT or (read.port == CONTROL) != (given.port == CONTROL):
        with gil:
            raise ValueError(
                f"the input_map entry {text_of(key)!r}: {text_of(value)!r} "
                + ("names no node of the graph" if node == ABSENT else "pairs a control input with a tensor")
            )
    return set_mapping(job, &read, node, given.port, True)


cdef int32_t set_mapping(
    Job job, const Input* key, int32_t node, int32_t port, bint spells_port
) except -1 nogil:
    cdef int32_t[2] pair = [job.mapped_nodes.intern(source_name(key)), key.port]
    mapping = Mapping(job.scan.names.find(source_name(key)), key.port, node, port, spells_port, False)
    id = job.mapping_keys.intern_copy(span(pair, sizeof(pair)), job.scratch)
    job.mappings.pad(id + 1, mapping)
    job.mappings[id] = mapping
    return id


cdef int32_t find_mapping(Job job, Span node_name, int32_t port) noexcept nogil:
    cdef int32_t[2] pair = [job.mapped_nodes.find(node_name), port]
    return ABSENT if pair[0] == ABSENT else job.mapping_keys.find(span(pair, sizeof(pair)))


cdef int push_mapped_edge(Job job, int32_t id) except -1 nogil:
    mapping = &job.mappings[id]
    if mapping.port >= job.ir.nodes[mapping.node].num_outputs:
        fail_on(
            job.ir.names.name(mapping.node), "an input is mapped to output {} of {name}, which has {}",
            mapping.port, job.ir.nodes[mapping.node].num_outputs,
        )
    return job.ir.edges.push(Edge(mapping.node, mapping.port, mapping.spells_port))


cdef int resolve_inputs(Job job, int32_t index) except -1 nogil:
    cdef int32_t mapping, missing = ABSENT
    wiring = &job.scan.wirings[index]
    for i in range(wiring.first_input, wiring.first_input + wiring.num_inputs):
        input = &job.scan.inputs[i]
        mapping = find_mapping(job, source_name(input), input.port) if job.mappings.count else ABSENT
        if mapping == ABSENT:
            if input.source == ABSENT:
                input.source = job.scan.names.find(source_name(input))
            if input.source != ABSENT:
                continue
            if job.faults is not None:
                (<UncheckedStep>refuse_missing)(job, i)
                job.report(index)
            elif missing == ABSENT:
                missing = i
            continue
        input.source = FIRST_MAPPING - mapping
        job.mappings[mapping].is_read = True
    if wiring.flags & HAS_DATA_AFTER_CONTROL:
        fail("its control inputs must come after its data inputs")
    return refuse_missing(job, missing) if missing != ABSENT else 0


cdef int refuse_missing(Job job, int32_t input) except -1 nogil:
    return fail_on(source_name(&job.scan.inputs[input]), "it reads {name}, but no node has that name")
