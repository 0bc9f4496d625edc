"""The scan of a GraphDef."""

cimport cython
from libc.stdint cimport INT32_MAX, int64_t, uint64_t
from libc.string cimport memcpy, memset

from graphcore._core.base.faults cimport fail, poll_signals
from graphcore._core.base.limits cimport LONGEST_NAME
from graphcore._core.base.names cimport ABSENT, Key, prefetch_slot
from graphcore._core.base.span cimport literal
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


cdef void find_sources(Scan scan, int32_t first_input) noexcept nogil:
    """Finds the nodes that the inputs from this one on read, where the scan has come to those."""
    cdef Key[BATCH] keys
    cdef int32_t[BATCH] sources
    while first_input < scan.inputs.count:
        inputs, count = &scan.inputs[first_input], min(scan.inputs.count - first_input, <int32_t>BATCH)
        for i in range(count):
            keys[i] = scan.names.key(source_name(&inputs[i]))
            prefetch_slot(scan.names, keys[i])
        scan.names.find_all(keys, count, sources)
        for i in range(count):
            inputs[i].source = sources[i]
        first_input += count


cdef int look_back(Scan scan) except -1 nogil:
    """Settles what it can of the newest nodes, while their bytes and their neighbours' are in the cache."""
    if scan.skips_names:
        return 0
    first = scan.names.indexed
    scan.names.index(&scan.repeats)
    if first < scan.nodes.count:
        find_sources(scan, scan.nodes[first].first_input)
    for index in range(first, scan.nodes.count):
        node = &scan.nodes[index]
        for i in range(node.first_input, node.first_input + node.num_inputs):
            node.flags |= HAS_UNFOUND_INPUT * (scan.inputs[i].source == ABSENT)
        if not is_valid_name(scan.names.name(index), False):
            node.flags |= HAS_INVALID_NAME
    return 0


cdef int expect(Scan scan, double growth) except -1 nogil:
    """Makes room for this many times the nodes so far."""
    count, more = <int64_t>(scan.nodes.count * growth), growth * 1.125 - 1
    scan.nodes.reserve(<int64_t>(scan.nodes.count * more))
    if scan.skips_names:
        return 0
    scan.names.keys.reserve(<int64_t>(scan.nodes.count * more))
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
    attrs = scan.attr_sets[node.attr_set]
    node.num_attrs = attrs.num_attrs
    node.flags |= attrs.flags
    if scan.shares_runs and not attrs.flags:  # The importer edits the attrs that have a flag in place.
        node.first_attr = attrs.first_attr
    else:
        ids = scan.attrs.lists.extend(attrs.num_attrs)
        for i in range(attrs.num_attrs):
            ids[i] = scan.attrs.lists[attrs.first_attr + i]
    return True


cdef bint add_attr_set(Scan scan, ScannedNode* node, Key key) except -1 nogil:
    other_flags, node.flags = node.flags, 0
    r = read(span(key.data, key.size))
    while next_field(&r):
        scan.add_attr(node, r.bytes)
    node.attr_set = scan.attr_sets.push(AttrSet(node.first_attr, node.num_attrs, node.flags))
    scan.attr_set_bytes.add(key)
    node.flags |= other_flags
    return True


cdef inline int add_input(Scan scan, ScannedNode* node, Input input) except -1 nogil:
    scan.inputs.push(input)
    if input.port != CONTROL:
        if node.num_data != node.num_inputs:
            node.flags |= HAS_DATA_AFTER_CONTROL
        node.num_data += 1
    node.num_inputs += 1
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
    r = read(graph_def)
    start = r.at
    while next_field(&r) and not scan.is_cancelled:
        if holds(&r, GRAPH_NODE, BYTES):
            poll_signals(scan.nodes.count)
            scan.read_node(r.bytes)
            if scan.nodes.count % BATCH == 0:
                look_back(scan)
            if scan.nodes.count == next_forecast:
                next_forecast *= FORECAST_GROWTH
                expect(scan, min(<double>graph_def.size / (r.at - graph_def.data), FORECAST_GROWTH))
        else:
            if not scan.skips_names:  # Of two threads, this one has less to do in a graph with functions.
                validate_field(&r, GRAPH_DEF, 0)
            if first_other == NULL:
                first_other = start
        start = r.at
    require_intact(&r)
    rest[0] = span(first_other, r.end - first_other if first_other else 0)
    return look_back(scan)


cdef bint has_many_nodes(Span graph_def) noexcept nogil:
    """Guesses from the size of the first nodes whether there are enough for a second thread to pay."""
    cdef int32_t count = 0
    r = read(graph_def)
    while graph_def.size >= 16 * FEWEST_SHARED and count < SAMPLE and next_bytes(&r, GRAPH_NODE):
        count += 1
    return count == SAMPLE and (r.at - graph_def.data) * (FEWEST_SHARED // SAMPLE) < graph_def.size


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


cdef int read_in_two_threads(Scan scan, Span graph_def, Span* rest) except -1 with gil:
    cdef NameReader other = NameReader()
    other.scan, other.graph_def = Scan(AttrTable()), graph_def
    scan.skips_names = other.scan.skips_rest = True
    try:
        with Beside(other):
            try:
                with nogil:
                    read_nodes(scan, graph_def, rest)
            except BaseException:
                other.scan.is_cancelled = True
                raise
    except BaseException:
        scan.nodes.count = 0  # A collector of faults goes on with the nodes so far, and these have no names.
        raise
    return take_names(scan, other.scan)


cdef int take_names(Scan scan, Scan other) except -1:
    scan.names, scan.skips_names = other.names, False
    scan.inputs.swap(other.inputs)
    scan.repeats.swap(other.repeats)
    with nogil:
        for index in range(scan.nodes.count):
            node, named = &scan.nodes[index], &other.nodes[index]
            node.first_input, node.num_inputs = named.first_input, named.num_inputs
            node.num_data, node.flags = named.num_data, node.flags | named.flags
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
        self.shares_runs = True  # A function's placeholders are bound in place.
        if has_many_nodes(graph_def) and may_use_two_threads():
            read_in_two_threads(self, graph_def, &rest)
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
        self.nodes.reserve(1)
        node = self.nodes.items + self.nodes.count  # The row counts only once it is whole.
        node[0] = ScannedNode(node_def, 0, 0, self.inputs.count, 0, 0, self.attrs.lists.count, 0, 0, ABSENT)
        name = op = device = span(node_def.data, 0)
        r = read(node_def)
        start = r.at
        while next_field(&r):
            if holds(&r, NODE_ATTR, BYTES):
                if self.skips_rest:
                    continue
                if node.num_attrs == 0 and read_attr_set(self, node, span(start, r.end - start)):
                    break
                self.add_attr(node, r.bytes)
            elif holds(&r, NODE_INPUT, BYTES):
                require_short(r.bytes)
                if not self.skips_names:
                    add_input(self, node, parse_input_inline(r.bytes))
            elif holds(&r, NODE_NAME, BYTES):
                overwrite(&name, r.bytes)
            elif holds(&r, NODE_OP, BYTES):
                overwrite(&op, r.bytes)
            elif holds(&r, NODE_DEVICE, BYTES):
                overwrite(&device, r.bytes)
            elif not self.skips_rest:
                node.flags |= HAS_EXTRA_FIELDS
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
        if not self.skips_names:
            key = self.names.key(name)
            prefetch_slot(self.names, key)
            self.names.append(key)
        self.nodes.count += 1
        return 0

    cdef int add_attr(self, ScannedNode* node, Span entry) except -1 nogil:
        id = self.attrs.intern(entry)
        attr = &self.attrs.rows[id]
        if attr.key <= SHARED_NAME_KEY:
            node.flags |= (
                HAS_COLOCATION if attr.key == COLOCATION_KEY
                else HAS_HINTS if attr.key == HINTS_KEY
                else HAS_SHARED_NAME
            )
        if attr.kind == NO_KIND and not attr.is_list:
            node.flags |= HAS_EMPTY_ATTR
        if attr.key >= self.key_positions.count:
            self.key_positions.pad(attr.key + 1, -1)
        seen_at = self.key_positions[attr.key]
        if seen_at >= node.first_attr:  # of two entries with one key, protobuf keeps the later
            self.attrs.lists[seen_at] = id
        else:
            self.key_positions[attr.key] = self.attrs.lists.push(id)
            node.num_attrs += 1
        return 0

    cdef int finish(self) except -1 nogil:
        # Names and inputs are left to the resolver, which allows far less than UTF-8.
        for id in range(self.ops.keys.count):
            validate(self.ops.name(id), TEXT, 0)
        for id in range(self.devices.keys.count):
            validate(self.devices.name(id), TEXT, 0)
        return self.names.index(&self.repeats)
