"""Imports a serialised GraphDef into a graph."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.faults cimport fail, poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span, bytes_span, literal, span, text_of, text_span
from graphcore._core.importer.job cimport Job
from graphcore._core.importer.naming cimport check_name, choose_name, settle_prefix, take_colocated_devices
from graphcore._core.importer.placing cimport declared_outputs, place_nodes
from graphcore._core.importer.remapping cimport add_mapping, find_mapping, resolve_inputs
from graphcore._core.ir.module cimport Versions
from graphcore._core.wire.fields cimport VERSION_BAD_CONSUMERS, VERSION_MIN_CONSUMER, VERSION_PRODUCER
from graphcore._core.wire.reader cimport VARINT, next_field, next_number, number_field, read, repeated
from graphcore._core.wire.scan cimport (
    HAS_DATA_AFTER_CONTROL, HAS_INVALID_NAME, HAS_UNFOUND_INPUT, parse_input, source_name,
)

from graphcore._core.ops.registry import GRAPH_DEF_VERSION
from graphcore.errors import InvalidArgumentError


cdef enum:
    FIRST_WITH_FUNCTIONS = 12  # the consumer version that a library needs


cdef int refuse(str reason) except -1:
    raise InvalidArgumentError(None, None, reason)


@cython.final
cdef class Importer(Job):
    """One import. Set its options, then call `run` and read its results, all in one transaction."""

    cdef Span source, library_entry
    cdef list keys  # of the input map; spans point into them
    cdef list key_mappings
    cdef bint has_run, succeeded

    def run(
        self, graph_def, *, str prefix="", input_map=(), control_dependencies=(), place=None,
        bytes op_list=b"", list tensors_read=None,
    ):
        """`graph_def` is a buffer that will not change. `place` maps each device to the one to use."""
        if self.has_run or self.module.journal.depth == 0:
            raise RuntimeError("an importer runs once, within a transaction")
        self.graph.wait()
        self.graph.require_changeable()
        self.graph._require_whole()
        self.graph._require_sound()
        self.has_run = self.graph.has_unread_model = True
        self.graph.frames = None
        view = memoryview(graph_def)
        self.catalog.owners += [view, op_list]
        self.source, self.prefix, self.tensors_read = view_span(view), text_span(prefix), tensors_read
        self.first_node, self.first_attr = self.ir.nodes.count, self.attrs.rows.count
        self.taken = self.graph.name_index
        self.refiner.is_lenient = self.lenient
        self.ir.note_growth()
        self.graph.lock.in_callback = True
        try:
            self.catalog.add_file_ops(bytes_span(op_list))
            with nogil:
                if self.attempt(scan, ABSENT):  # A part of a graph would have faults that the whole lacks.
                    self.scan.nodes.count = self.scan.repeats.count = 0
                self.attempt(merge_versions, ABSENT)
                self.stage = "name"
                self.attempt(settle_prefix, ABSENT)
            self.read_options(input_map, control_dependencies, place)
            with nogil:
                import_nodes(self)
        finally:
            self.graph.lock.in_callback = False
            self.refiner.finish()
        self.succeeded = True

    cdef int read_options(self, input_map, control_dependencies, place) except -1:
        self.keys, self.key_mappings = [], []
        for key, value in input_map:
            self.keys.append(key)
            try:
                self.key_mappings.append(add_mapping(self, text_span(key), text_span(value)))
            except ValueError as error:
                refuse(str(error))
        for name in control_dependencies:
            node = self.ir.find(text_span(name))
            if node == ABSENT:
                refuse(f"the control dependency {name!r} names no node of the graph")
            self.controls.push(node)
        for id in range(self.scan.devices.keys.count):
            device = text_of(self.scan.devices.name(id))
            placed = device if place is None else place(device)
            self.devices.push(self.catalog.devices.intern_copy(text_span(placed), self.attrs.arena))
        return 0

    cdef int require_results(self) except -1:
        if not self.succeeded or self.module.journal.depth == 0 or self.ir.nodes.count < self.first_node:
            raise RuntimeError("the import has no results")
        return 0

    def find_node(self, str name not None):
        """The index in the graph of the GraphDef's node of this name."""
        self.require_results()
        node = self.scan.names.find(text_span(name))
        if node == ABSENT or self.order.placed[node] < 0:
            refuse(f"{name!r} is to be returned, but is no imported node")
        return self.order.placed[node]

    def find_tensor(self, str name not None):
        """(node, port) in the graph of the GraphDef's tensor of this name; the port of "^node" is -1."""
        self.require_results()
        wanted = parse_input(text_span(name))
        mapping = find_mapping(self, source_name(&wanted), wanted.port)
        if mapping != ABSENT:
            node, port = self.mappings[mapping].node, self.mappings[mapping].port
        else:
            node, port = self.find_node(text_of(source_name(&wanted))), wanted.port
        if port >= self.ir.nodes[node].num_outputs:
            refuse(f"{name!r} is to be returned, but {self.ir.node_name(node)!r} has no output {port}")
        return node, port

    def missing_keys(self):
        """Keys of the input map that nothing reads, and that the GraphDef does not have."""
        self.require_results()
        missing = []
        for key, id in zip(self.keys, self.key_mappings):
            mapping = self.mappings[id]
            if not mapping.is_read:
                if mapping.key_node == ABSENT or mapping.key_port >= declared_outputs(self, mapping.key_node):
                    missing.append(key)
        return missing

    def free_nodes(self):
        """The indices of the new nodes, but for those that take another's device."""
        self.require_results()
        colocated = {self.colocated[i] for i in range(self.colocated.count)}
        return [node for node in range(self.first_node, self.ir.nodes.count) if node not in colocated]

    def colocate(self):
        self.require_results()
        take_colocated_devices(self)


cdef int scan(Job job, int32_t unused) except -1 nogil:
    job.scan.read_graph((<Importer>job).source)
    if job.first_node:
        job.taken.catch_up()
    elif job.prefix.size == 0 and job.module.debug_info.size == 0:
        job.module.debug_info = job.scan.debug_info
    return 0


cdef int merge_versions(Job job, int32_t unused) except -1 nogil:
    job.stage = "version"
    job.producer = <int32_t>number_field(job.scan.versions, VERSION_PRODUCER)
    min_consumer = <int32_t>number_field(job.scan.versions, VERSION_MIN_CONSUMER)
    job.module.versions = Versions(
        min(job.module.versions.producer, job.producer), max(job.module.versions.min_consumer, min_consumer)
    )
    with gil:
        return check_versions(job, min_consumer)


cdef int check_versions(Job job, int32_t min_consumer) except -1:
    bad_consumers = repeated(job.scan.versions, VERSION_BAD_CONSUMERS, VARINT)
    listed = set()
    while next_number(&bad_consumers):
        listed.add(<int32_t>bad_consumers.number)
    job.module.bad_consumers |= listed
    if job.producer < 0:
        raise ValueError(f"the GraphDef's producer version is {job.producer}, which is negative")
    if min_consumer > GRAPH_DEF_VERSION:
        raise ValueError(f"the GraphDef needs version {min_consumer}; this is only {GRAPH_DEF_VERSION}")
    if GRAPH_DEF_VERSION in listed:
        raise ValueError(f"the GraphDef rules out version {GRAPH_DEF_VERSION} in its bad_consumers")
    return 0


cdef int merge_library_entry(Job job, int32_t unused) except -1 nogil:
    return job.catalog.library.merge((<Importer>job).library_entry)


cdef int write_back_bodies(Job job) except -1 with gil:
    """Functions of one name are compared by their definitions, which an edit may have left behind."""
    for function in range(job.module.own_bodies.count):
        job.module.definition(function)
    return 0


cdef int merge_library(Job job) except -1 nogil:
    job.stage = "function"
    if job.scan.library.size and job.module.own_bodies.count:
        write_back_bodies(job)
    r = read(job.scan.library)
    start = r.at
    while next_field(&r):  # one by one, so that a collected fault does not cost the rest
        (<Importer>job).library_entry = span(start, r.at - start)
        job.attempt(merge_library_entry, ABSENT)
        start = r.at
    if job.catalog.library.functions.count:
        versions = &job.module.versions
        versions.min_consumer = max(versions.min_consumer, <int32_t>FIRST_WITH_FUNCTIONS)
    return 0


cdef int refuse_repeat(Job job, int32_t node) except -1 nogil:
    return fail("an earlier node has the same name")


cdef int refuse_no_op(Job job, int32_t node) except -1 nogil:
    return fail("it names no op")


cdef int import_nodes(Job job) except -1 nogil:
    for i in range(job.scan.repeats.count):
        job.attempt(refuse_repeat, job.scan.repeats[i])
    cdef int32_t no_op = job.scan.ops.find(literal("")) if job.faults is None else <int32_t>ABSENT
    for node in range(job.scan.nodes.count):
        poll_signals(node)
        flags, job.stage = job.scan.wirings[node].flags, "name"
        if flags & HAS_INVALID_NAME:
            job.attempt(check_name, node)
        if job.prefix.size or job.first_node:
            job.attempt(choose_name, node)
        if no_op != ABSENT and job.scan.nodes[node].op == no_op:
            job.attempt(refuse_no_op, node)
        if flags & (HAS_UNFOUND_INPUT | HAS_DATA_AFTER_CONTROL) or job.mappings.count:
            job.stage = "input"
            job.attempt(resolve_inputs, node)
    merge_library(job)
    return place_nodes(job)
