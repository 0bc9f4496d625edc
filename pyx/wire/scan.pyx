"""The scan of a GraphDef."""

cimport cython
from libc.stdint cimport INT32_MAX, int64_t, uint64_t
from libc.string cimport memcpy, memset

from graphcore._core.base.bits cimport hash_ending, prefetch
from graphcore._core.base.faults cimport fail, poll_signals
from graphcore._core.base.limits cimport LONGEST_NAME
from graphcore._core.base.names cimport ABSENT, Key, prefetch_slot
from graphcore._core.base.span cimport literal, same
from graphcore._core.base.threads cimport claim_pages
from graphcore._core.wire.attrs cimport (
    COLOCATION_KEY, HINTS_KEY, LONGEST_SHARED_ENTRY, NO_KIND, SHARED_NAME_KEY,
)
from graphcore._core.wire.fields cimport (
    FUNCTION_NODE, GRAPH_DEBUG_INFO, GRAPH_LIBRARY, GRAPH_NODE, GRAPH_VERSIONS, NODE_ATTR, NODE_DEVICE,
    NODE_INPUT, NODE_NAME, NODE_OP,
)
from graphcore._core.wire.reader cimport BYTES, holds, message_field, next_bytes, next_field, read
from graphcore._core.wire.validation cimport (
    GRAPH_DEF, NODE_DEF, TEXT, require_intact, validate, validate_field,
)

from graphcore._core.base.threads import Beside, has_second_processor


cdef enum:
    BATCH = 128  # nodes
    SAMPLE = 1024  # nodes, from which the number of all is forecast
    FEWEST_SHARED = 8192  # nodes, for two threads to share a scan
    FORECAST_GROWTH = 16  # weights may come later, so a forecast of the size reaches only this far
    MOST_PREPARED = (1 << 17) - 1  # For that reason too, a second thread starts with at most this much room.
    RECENT_BITS = 10
    READ_AHEAD = 2048  # Bytes are fetched into the cache this early.


cdef Input parse_input(Span text) noexcept nogil:
    return parse_input_inline(text)


cdef inline Input parse_input_inline(Span text) noexcept nogil:
    """Splits "a", "a:1" or "^a". Anything else is a name that no node has."""
    cdef int64_t port = 0
    cdef int64_t digits = text.size
    while digits > 0 and c"0" <= text.data[digits - 1] <= c"9":
        digits -= 1
    if 1 < digits < text.size and text.data[digits - 1] == c":":
        for at in range(digits, text.size):
            port = min(10 * port + text.data[at] - c"0", <int64_t>INT32_MAX)
        return Input(text.data, digits - 1, port, -1, text.size - digits + 1)
    if text.size and text.data[0] == c"^":
        return Input(text.data + 1, text.size - 1, CONTROL, -1, 0)
    return Input(text.data, text.size, 0, -1, 0)


cdef inline bint may_start_name(uint8_t c) noexcept nogil:
    return <uint8_t>((c | 32) - c"a") < 26 or <uint8_t>(c - c"0") < 10 or c == c"."


cdef inline bint may_continue_name(uint8_t c) noexcept nogil:
    return (<uint8_t>((c | 32) - c"a") < 26) | (<uint8_t>(c - c"-") < 13) | (c == c"_")


cdef inline bint all_continue_name(Span name) noexcept nogil:
    """Checks a name of 16 bytes or more. It is written so that compilers use vector instructions."""
    cdef uint8_t[16] is_bad
    cdef uint64_t[2] halves
    cdef int64_t at = 0
    cdef int i
    memset(is_bad, 0, 16)
    while at < name.size:
        block = name.data + min(at, name.size - 16)
        for i in range(16):
            is_bad[i] |= not may_continue_name(block[i])
        at += 16
    memcpy(halves, is_bad, 16)
    return not halves[0] | halves[1]


cdef bint is_valid_name(Span name, bint may_be_private) noexcept nogil:
    if name.size == 0 or not (may_start_name(name.data[0]) or (may_be_private and name.data[0] == c"_")):
        return False
    if name.size >= 16 and all_continue_name(name):
        return True
    for at in range(name.size):
        if not may_continue_name(name.data[at]):
            if name.data[at] != c">" or at + 1 == name.size or not may_start_name(name.data[at + 1]):
                return False
    return True


cdef inline int require_short(Span name) except -1 nogil:
    if name.size > LONGEST_NAME:
        fail("a name is {} bytes long; the limit is {}", name.size, LONGEST_NAME)
    return 0


cdef struct Sought:  # The map of all names must find the source of this input.
    int32_t input
    int32_t reader


cdef struct Search:
    # Most inputs read a node that came shortly before. This holds the last one for each hash of an ending.
    int32_t[1 << RECENT_BITS] recent
    Key[BATCH] keys
    Sought[BATCH] sought
    int32_t count


cdef inline int32_t* recent_node(Search* search, Span name) noexcept nogil:
    return &search.recent[hash_ending(name.data, name.size) >> (32 - RECENT_BITS)]


cdef void find_sought(Scan scan, Search* search) noexcept nogil:
    cdef int32_t[BATCH] sources
    scan.names.find_all(search.keys, search.count, sources)
    for i in range(search.count):
        source, reader = sources[i], search.sought[i].reader
        scan.inputs[search.sought[i].input].source = source
        if not 0 <= source < reader:
            scan.wirings[reader].flags |= READS_AHEAD | HAS_UNFOUND_INPUT * (source == ABSENT)
    search.count = 0


cdef inline void find_source(Scan scan, Search* search, int32_t input, int32_t reader) noexcept nogil:
    name = source_name(&scan.inputs[input])
    source = recent_node(search, name)[0]
    # Of nodes with one name, an input reads the first.
    if source < reader and same(scan.names.name(source), name) and not scan.repeats.count:
        scan.inputs[input].source = source
        return
    search.keys[search.count], search.sought[search.count] = scan.names.key(name), Sought(input, reader)
    prefetch_slot(scan.names, search.keys[search.count])
    search.count += 1
    if search.count == BATCH:
        find_sought(scan, search)


cdef int look_back(Scan scan, Search* search) except -1 nogil:
    """Settles what it can of the newest nodes, while their bytes and their neighbours' are in the cache."""
    if scan.skips_names:
        return 0
    first = scan.names.indexed
    scan.names.index(&scan.repeats)
    for node in range(first, scan.wirings.count):
        wiring, name = &scan.wirings[node], scan.names.name(node)
        for input in range(wiring.first_input, wiring.first_input + wiring.num_inputs):
            find_source(scan, search, input, node)
        recent_node(search, name)[0] = node
        if not is_valid_name(name, False):
            wiring.flags |= HAS_INVALID_NAME
    find_sought(scan, search)
    return 0


cdef int expect(Scan scan, int32_t so_far, double growth) except -1 nogil:
    """Makes room for this many times the nodes so far."""
    count, more = <int64_t>(so_far * growth), growth * 1.125 - 1
    scan.nodes.reserve(<int64_t>(scan.nodes.count * more))
    if scan.skips_names:
        return 0
    scan.wirings.reserve(<int64_t>(so_far * more))
    scan.names.keys.reserve(<int64_t>(so_far * more))
    scan.inputs.reserve(<int64_t>(scan.inputs.count * more))
    return scan.names.resize(count) if 2 * count > scan.names.mask else 0


cdef bint holds_only_attrs(Span fields) noexcept nogil:
    r = read(fields)
    while next_field(&r):
        if not holds(&r, NODE_ATTR, BYTES):
            return False
    return not r.damage


cdef inline bint read_attr_set(Scan scan, ScannedNode* node, Span rest) except -1 nogil:
    """Reads the rest of a node in one step if that is short and all attrs, and tells whether it was."""
    if rest.size > LONGEST_SHARED_ENTRY:
        return False
    key = scan.attr_set_bytes.key(rest)
    node.attr_set = scan.attr_set_bytes.find_key(key)
    if node.attr_set == ABSENT:
        return holds_only_attrs(rest) and add_attr_set(scan, node, key)
    node.attrs = scan.attr_sets[node.attr_set]
    return True


cdef bint add_attr_set(Scan scan, ScannedNode* node, Key key) except -1 nogil:
    r = read(span(key.data, key.size))
    while next_field(&r):
        add_attr(scan, &node.attrs, r.bytes)
    node.attr_set = scan.attr_sets.push(node.attrs)
    scan.attr_set_bytes.add(key)
    return True


cdef int add_attr(Scan scan, AttrRun* run, Span entry) except -1 nogil:
    """Adds it to the last run of the table."""
    id = scan.attrs.intern(entry)
    attr, lists = &scan.attrs.rows[id], &scan.attrs.lists
    if attr.key >= scan.key_positions.count:
        scan.key_positions.pad(attr.key + 1, -1)
    at = scan.key_positions[attr.key]
    if at < run.first:  # Of two entries with one key, protobuf keeps the later.
        at = lists.push(id)
        run.count += 1
        if run.flags & HAS_HINTS:
            lists.items[at], scan.key_positions[HINTS_KEY] = lists.items[at - 1], at
            at -= 1
        scan.key_positions[attr.key] = at
    lists.items[at] = id
    if attr.key == COLOCATION_KEY:
        run.colocation = id
    elif attr.key <= SHARED_NAME_KEY:
        run.flags |= HAS_HINTS if attr.key == HINTS_KEY else HAS_SHARED_NAME
    if attr.kind == NO_KIND and not attr.is_list:
        run.flags |= HAS_EMPTY_ATTR
    scan.attr_flags |= run.flags
    return 0


cdef inline int add_input(Scan scan, Wiring* wiring, Input input) except -1 nogil:
    scan.inputs.push(input)
    if input.port != CONTROL:
        if wiring.num_data != wiring.num_inputs:
            wiring.flags |= HAS_DATA_AFTER_CONTROL
        wiring.num_data += 1
    wiring.num_inputs += 1
    return 0


cdef inline int overwrite(Span* text, Span later) except -1 nogil:
    if text.size:
        validate(text[0], TEXT, 0)  # nothing else will see it
    text[0] = later
    return 0


cdef int read_nodes(Scan scan, Span graph_def, Span* rest) except -1 nogil:
    """Leaves `rest` at the first field that is no node."""
    cdef const uint8_t* first_other = NULL
    cdef int64_t next_forecast = SAMPLE
    cdef int32_t count = 0
    cdef Search search
    memset(search.recent, 0, sizeof(search.recent))
    search.count = 0
    r = read(graph_def)
    start = r.at
    while next_field(&r) and not scan.is_cancelled:
        if holds(&r, GRAPH_NODE, BYTES):
            poll_signals(count)
            for line in range(4):
                prefetch(r.at + <int>READ_AHEAD + 64 * line)
            scan.read_node(r.bytes)
            count += 1
            if count % BATCH == 0:
                look_back(scan, &search)
            if count == next_forecast:
                next_forecast *= FORECAST_GROWTH
                expect(scan, count, min(<double>graph_def.size / (r.at - graph_def.data), FORECAST_GROWTH))
        else:
            if not scan.skips_names:  # Of two threads, this one has less to do in a graph with functions.
                validate_field(&r, GRAPH_DEF, 0)
            if first_other == NULL:
                first_other = start
        start = r.at
    require_intact(&r)
    rest[0] = span(first_other, r.end - first_other if first_other else 0)
    return look_back(scan, &search)


cdef int64_t forecast_nodes(Span graph_def) noexcept nogil:
    """Guesses their number from the size of the first ones. Gives 0 for a small graph."""
    cdef int32_t count = 0
    r = read(graph_def)
    while graph_def.size >= 16 * FEWEST_SHARED and count < SAMPLE and next_bytes(&r, GRAPH_NODE):
        count += 1
    return graph_def.size * SAMPLE // (r.at - graph_def.data) if count == SAMPLE else 0


cdef int prepare_names(Scan scan, int64_t forecast) except -1 nogil:
    """Makes the tables that a second thread will fill."""
    nodes = min(forecast + forecast // 4, <int64_t>MOST_PREPARED)
    inputs = nodes + nodes // 2
    scan.wirings.reserve(nodes)
    claim_pages(scan.wirings.items, nodes * sizeof(Wiring))
    scan.names.keys.reserve(nodes)
    claim_pages(scan.names.keys.items, nodes * sizeof(Key))
    scan.inputs.reserve(inputs)
    claim_pages(scan.inputs.items, inputs * sizeof(Input))
    return scan.names.resize(min(forecast, nodes))


cdef bint may_use_two_threads() except -1 with gil:
    return has_second_processor()


@cython.final
cdef class NameReader:
    """Calling it scans the names and inputs of a GraphDef."""

    cdef Scan scan
    cdef Span graph_def

    def __call__(self):
        cdef Span unused
        with nogil:
            read_nodes(self.scan, self.graph_def, &unused)


cdef int read_in_two_threads(Scan scan, Span graph_def, int64_t forecast, Span* rest) except -1 with gil:
    cdef NameReader other = NameReader()
    other.scan, other.graph_def = Scan(AttrTable()), graph_def
    scan.skips_names = other.scan.skips_rest = True
    prepare_names(other.scan, forecast)
    with Beside(other):
        try:
            with nogil:
                read_nodes(scan, graph_def, rest)
        except BaseException:
            other.scan.is_cancelled = True
            raise
    scan.names, scan.skips_names = other.scan.names, False
    scan.wirings.swap(other.scan.wirings)
    scan.inputs.swap(other.scan.inputs)
    scan.repeats.swap(other.scan.repeats)
    return 0


cdef class Scan:
    def __cinit__(self, AttrTable attrs not None):
        self.attrs = attrs
        self.names = NameMap()
        self.ops = NameMap()
        self.attr_set_bytes = NameMap()
        self.devices = NameMap()
        self.devices.intern(literal(""))

    cdef int read_graph(self, Span graph_def) except -1 nogil:
        cdef Span rest
        forecast = forecast_nodes(graph_def)
        if forecast >= FEWEST_SHARED and may_use_two_threads():
            read_in_two_threads(self, graph_def, forecast, &rest)
        else:
            read_nodes(self, graph_def, &rest)
        message_field(rest, GRAPH_LIBRARY, self.attrs.arena, &self.library)
        message_field(rest, GRAPH_VERSIONS, self.attrs.arena, &self.versions)
        message_field(rest, GRAPH_DEBUG_INFO, self.attrs.arena, &self.debug_info)
        return self.finish()

    cdef int read_function(self, Span function_def) except -1 nogil:
        """The function is valid, as part of a scanned graph."""
        r = read(function_def)
        while next_bytes(&r, FUNCTION_NODE):
            self.read_node(r.bytes)
        return self.finish()

    cdef int read_node(self, Span node_def) except -1 nogil:
        cdef bint has_extras = False
        node = ScannedNode(AttrRun(self.attrs.lists.count, 0, 0, ABSENT), ABSENT, 0, 0, ABSENT)
        wiring = Wiring(self.inputs.count, 0, 0, 0)
        name = op = device = span(node_def.data, 0)
        r = read(node_def)
        start = r.at
        while next_field(&r):
            if holds(&r, NODE_ATTR, BYTES):
                if self.skips_rest:
                    continue
                if node.attrs.count == 0 and read_attr_set(self, &node, span(start, r.end - start)):
                    break
                add_attr(self, &node.attrs, r.bytes)
            elif holds(&r, NODE_INPUT, BYTES):
                require_short(r.bytes)
                if not self.skips_names:
                    add_input(self, &wiring, parse_input_inline(r.bytes))
            elif holds(&r, NODE_NAME, BYTES):
                overwrite(&name, r.bytes)
            elif holds(&r, NODE_OP, BYTES):
                overwrite(&op, r.bytes)
            elif holds(&r, NODE_DEVICE, BYTES):
                overwrite(&device, r.bytes)
            elif not self.skips_rest:
                has_extras = True
                validate_field(&r, NODE_DEF, 1)
            start = r.at
        if r.damage:
            require_intact(&r)
        require_short(name)
        require_short(op)
        require_short(device)
        if not self.skips_rest:
            node.op = self.ops.intern(op)
            node.device = self.devices.intern(device) if device.size else 0
            node.extras = self.extras.push(node_def) if has_extras else <int32_t>ABSENT
            self.nodes.push(node)
        if not self.skips_names:
            key = self.names.key(name)
            prefetch_slot(self.names, key)
            self.names.append(key)
            self.wirings.push(wiring)
        return 0

    cdef int finish(self) except -1 nogil:
        # Names and inputs are left to the resolver, which allows far less than UTF-8.
        for id in range(self.ops.keys.count):
            validate(self.ops.name(id), TEXT, 0)
        for id in range(self.devices.keys.count):
            validate(self.devices.name(id), TEXT, 0)
        return self.names.index(&self.repeats)
