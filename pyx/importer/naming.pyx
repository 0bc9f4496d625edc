"""The names of imported nodes, and the attrs that hold names."""

from libc.stdint cimport int64_t

from graphcore._core.base.bits cimport prefetch
from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.names cimport ABSENT, Key
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, after, literal, span
from graphcore._core.importer.job cimport Colocation
from graphcore._core.importer.name_index cimport (
    FRAMES, NODES, RESOURCES, Namespace, add_scopes, names_something,
)
from graphcore._core.importer.remapping cimport find_mapping
from graphcore._core.ir.attrs cimport colocated_name, colocation
from graphcore._core.ir.checking cimport require_valid_name
from graphcore._core.wire.attrs cimport (
    COLOCATION_KEY, FRAME_NAME_KEY, LIST_FIELD, SHARED_NAME_KEY, STRING_KIND, Attr,
)
from graphcore._core.wire.scan cimport CONTROL, HAS_SHARED_NAME, is_valid_name


cdef enum:
    LOOK_AHEAD = 16  # The bytes of attrs have left the cache since the scan, so they are fetched this early.


cdef int check_name(Job job, int32_t node) except -1 nogil:
    """Refuses a name that the scan has found invalid, unless a lenient import allows it."""
    return require_valid_name(job.scan.names.name(node), job.lenient)


cdef int settle_prefix(Job job, int32_t unused) except -1 nogil:
    if job.prefix.size == 0:
        return 0
    stem = span(job.prefix.data, job.prefix.size - (job.prefix.data[job.prefix.size - 1] == c"/"))
    if not is_valid_name(stem, False):
        fail_on(job.prefix, "the prefix {name} is not a valid node name")
    if job.uniquify_prefix and job.taken.is_taken(NODES, stem):
        job.taken.free_suffix(NODES, stem, 1)
        stem = job.taken.candidate.written()
    job.text.size = 0
    job.text.raw(stem)
    job.text.raw(literal("/"))
    job.prefix = job.text.written()
    return job.attrs.arena.keep(&job.prefix)


cdef bint is_own_name(Job job, Span name) except -1 nogil:
    if job.own_scopes.keys.count == 0:
        job.own_scopes.intern(literal(""))
        for node in range(job.scan.nodes.count):
            add_scopes(job.own_scopes, job.scan.names.name(node))
    return job.scan.names.find(name) != ABSENT or job.own_scopes.find(name) != ABSENT


cdef int choose_name(Job job, int32_t node) except -1 nogil:
    cdef int64_t suffix = 0
    job.names.push(job.scan.names.keys[node])
    job.text.size = 0
    job.text.raw(job.prefix)
    job.text.raw(job.scan.names.name(node))
    name = job.text.written()
    if job.first_node and job.taken.is_taken(NODES, name):
        if job.uniquify_names:
            while not suffix or is_own_name(job, after(job.taken.candidate.written(), job.prefix.size)):
                suffix = job.taken.free_suffix(NODES, name, suffix + 1)
            name = job.taken.candidate.written()
        elif job.ir.find(name) != ABSENT:
            fail_on(name, "the graph already has a node named {name}")
        elif job.prefix.size == 0:
            fail_on(name, "the graph already has a scope named {name}")
    if name.size != job.scan.names.keys[node].size:
        job.attrs.arena.keep(&name)
        job.names[node] = job.scan.names.key(name)
    return 0


cdef Span replacement_name(Job job, Span skipped) noexcept nogil:
    """Names the node that stands for a skipped one: for its first output, if it has any."""
    mapping = find_mapping(job, skipped, 0)
    if mapping == ABSENT:
        mapping = find_mapping(job, skipped, CONTROL)
    return job.ir.names.name(job.mappings[mapping].node)


cdef int find_colocated(Job job) except -1 nogil:
    """Finds the nodes that the GraphDef's `_class` attrs name. All at once, their cache misses overlap."""
    cdef Rows[Key] keys
    cdef Span name
    for at in range(job.attrs.rows.count - job.first_attr):
        attr = &job.attrs.rows[job.first_attr + at]
        if job.first_attr + at + LOOK_AHEAD < job.attrs.rows.count:
            entry = attr[<int>LOOK_AHEAD].entry
            prefetch(entry.data)
            prefetch(entry.data + min(entry.size, 64))
            prefetch(entry.data + min(entry.size, 128))
        if attr.key != COLOCATION_KEY:
            continue
        job.colocations.pad(at + 1, Colocation(ABSENT, keys.count, ABSENT, False))
        for i in range(attr.numbers.count if attr.kind == STRING_KIND else 0):
            keys.push(job.scan.names.key(name if colocated_name(attr.spans[i], &name) else literal("")))
    job.scan.names.find_all(keys.items, keys.count, job.group_nodes.extend(keys.count))
    return 0


cdef int follow_colocation(Job job, Node* row, int32_t node, Step is_skipped) except -1 nogil:
    """Checks and renames a node's colocation, and tells whether that names another node."""
    id = job.scan.nodes[node].attrs.colocation
    at = id - job.first_attr  # An attr that an earlier import brought is followed each time.
    found = job.colocations[at] if at >= 0 else Colocation(ABSENT, ABSENT, ABSENT, False)
    if found.attr == ABSENT:
        found.attr = id
        follow_groups(job, colocation(job.attrs, row), is_skipped, &found)
        if at >= 0:
            job.colocations[at] = found
    if found.attr != id:
        job.attrs.replace(&row.first_attr, &row.num_attrs, COLOCATION_KEY, found.attr)
    return found.names_any and found.only_node != node


cdef int follow_groups(Job job, const Attr* groups, Step is_skipped, Colocation* found) except -1 nogil:
    cdef Span name
    if groups == NULL:
        return 0
    job.text.size = 0
    start = job.text.begin(LIST_FIELD)
    for i in range(groups.numbers.count):
        group = groups.spans[i]
        if not colocated_name(group, &name):
            job.text.bytes_field(STRING_KIND, group)
            continue
        if found.first_group == ABSENT:
            target = job.scan.names.find(name)
        else:
            target = job.group_nodes[found.first_group + i]
        if target == ABSENT and job.validate_colocation_constraints:
            fail_on(name, "it is colocated with {name}, which the GraphDef does not have")
        found.only_node = target if not found.names_any or target == found.only_node else <int32_t>ABSENT
        found.names_any = True
        if job.names.count:
            item = job.text.begin(STRING_KIND)
            job.text.raw(literal("loc:@"))
            if target == ABSENT:
                job.text.raw(job.prefix)
                job.text.raw(name)
            elif is_skipped(job, target):
                job.text.raw(replacement_name(job, name))
            else:
                job.text.raw(span(job.names[target].data, job.names[target].size))
            job.text.end(item)
    if job.names.count:
        job.text.end(start)
        found.attr = job.attrs.compose(COLOCATION_KEY, job.text.written())
    return 0


cdef int take_colocated_devices(Job job) except -1 nogil:
    cdef Span name
    if job.catalog.devices.keys.count == 1:  # The graph has no device but the empty one.
        return 0
    for node in job.colocated:
        row, groups = &job.ir.nodes[node], colocation(job.ir.attrs, &job.ir.nodes[node])
        for group in range(groups.numbers.count):
            if row.device == 0 and colocated_name(groups.spans[group], &name):
                target = job.ir.find(name)
                row.device = 0 if target == ABSENT else job.ir.nodes[target].device
    return 0


cdef int separate_shared_names(Job job, Node* row) except -1 nogil:
    for id in job.attrs.lists.run(row.first_attr, row.num_attrs):
        attr = &job.attrs.rows[id]
        if FRAME_NAME_KEY <= attr.key <= SHARED_NAME_KEY and names_something(attr):
            space = FRAMES if attr.key == FRAME_NAME_KEY else RESOURCES
            if job.taken.is_taken(space, attr.spans[0]):
                renamed = renamed_attr(job, space, attr.key, attr.spans[0])
                job.attrs.replace(&row.first_attr, &row.num_attrs, job.attrs.rows[renamed].key, renamed)
    return 0


cdef int32_t renamed_attr(Job job, Namespace space, int32_t key, Span name) except -1 nogil:
    """The same for all the nodes that share the name."""
    cdef int64_t suffix = 0
    job.text.size = 0
    job.text.bytes_field(key, name)
    id = job.renamed_shared_names.intern_copy(job.text.written(), job.scratch)
    if id < job.shared_name_attrs.count:
        return job.shared_name_attrs[id]
    if id == 0:
        list_own_shared_names(job)
    while not suffix or job.own_shared_names.find(job.taken.candidate.written()) != ABSENT:
        suffix = job.taken.free_suffix(space, name, suffix + 1)
    job.text.size = 0
    job.text.bytes_field(STRING_KIND, job.taken.candidate.written())
    job.shared_name_attrs.push(job.attrs.compose(key, job.text.written()))
    return job.shared_name_attrs[id]


cdef int list_own_shared_names(Job job) except -1 nogil:
    for index in range(job.scan.nodes.count):
        run = job.scan.nodes[index].attrs
        if not run.flags & HAS_SHARED_NAME:
            continue
        for id in job.attrs.lists.run(run.first, run.count):
            attr = &job.attrs.rows[id]
            if FRAME_NAME_KEY <= attr.key <= SHARED_NAME_KEY and names_something(attr):
                job.own_shared_names.intern(attr.spans[0])
    return 0
