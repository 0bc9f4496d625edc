"""Arranges nodes by name scope, and finds the edges between groups of them."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.analysis.census cimport Census, packed
from graphcore._core.base.limits cimport MAX_SCOPE_DEPTH
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, same, span, text_of, text_span
from graphcore._core.ir.rows cimport Edge, data_edge
from graphcore._core.ops.traits cimport IDENTITY
from graphcore._core.wire.scan cimport CONTROL


cdef enum:
    MOST_TENSORS = 16  # An edge lists at most this many tensors.


cdef struct Entry:
    int32_t node  # A scope has the node ABSENT.
    int32_t scope  # A scope has this id in `scopes`.
    int32_t parent
    int32_t first_child
    int32_t next_sibling
    int32_t size  # The size counts nodes.
    int32_t marked  # So many of them are marked.
    int32_t depth  # The deepest node lies this far from the graph's sources.


cdef class ScopeTree:
    """Entries are numbers, and 0 is the root. A node that is named as a scope lies within that scope."""

    cdef Census census
    cdef NameMap scopes
    # A parent comes before its children. The scopes come first, in the order of their ids.
    cdef Rows[Entry] entries

    def __cinit__(self, Census census not None, members, marked):
        self.census, self.scopes = census, NameMap()
        census.measure_depths()
        chosen, marks = census.in_order(members), census.node_set(marked)
        self.scopes.intern(span(NULL, 0))
        self.entries.push(Entry(ABSENT, 0, ABSENT, ABSENT, ABSENT, 0, 0, 0))
        for node in chosen.members:
            self.scope_around(census.ir.names.name(node))
        for node in chosen.members:
            name = census.ir.names.name(node)
            parent = self.scopes.find(name)
            self.add(node, ABSENT, parent if parent != ABSENT else self.scope_around(name))
        for id in range(self.entries.count - 1, 0, -1):
            entry = &self.entries[id]
            if entry.node != ABSENT:
                entry.size, entry.marked, entry.depth = 1, marks.has(entry.node), census.depths[entry.node]
            above = &self.entries[entry.parent]
            above.size, above.depth = above.size + entry.size, max(above.depth, entry.depth)
            above.marked += entry.marked
            entry.next_sibling, above.first_child = above.first_child, id

    cdef int32_t add(self, int32_t node, int32_t scope, int32_t parent) except -1:
        return self.entries.push(Entry(node, scope, parent, ABSENT, ABSENT, 0, 0, 0))

    cdef int32_t scope_around(self, Span name) except -1:
        cdef int32_t scope = 0, levels = 0
        for end in range(name.size):
            if name.data[end] == c"/" and levels < MAX_SCOPE_DEPTH:
                parent, scope = scope, self.scopes.intern(span(name.data, end))
                if scope == self.entries.count:
                    self.add(ABSENT, scope, parent)
                levels += 1
        return scope

    cdef Entry* entry(self, int64_t id) except NULL:
        if not 0 <= id < self.entries.count:
            raise IndexError(f"there is no entry {id}")
        return &self.entries[id]

    def name(self, id):
        entry = self.entry(id)
        self.census.node_set([])  # This refuses if the import of the nodes was undone.
        if entry.node == ABSENT:
            return text_of(self.scopes.name(entry.scope))
        return self.census.ir.node_name(entry.node)

    def size(self, id):
        return self.entry(id).size

    def marked(self, id):
        return self.entry(id).marked

    def children(self, id):
        """Lists the children of an entry, in the order in which data reaches them."""
        found = []
        child = self.entry(id).first_child
        while child != ABSENT:
            found.append(<int64_t>self.entries[child].depth << 32 | child)
            child = self.entries[child].next_sibling
        found.sort()
        return [<int64_t>key & 0x7FFFFFFF for key in found]

    cdef int list_nodes(self, id, Rows[int32_t]* nodes) except -1:
        cdef Rows[int32_t] pending
        pending.push(self.entry(id) - self.entries.items)
        while pending.count:
            entry = &self.entries[pending.pop()]
            if entry.node != ABSENT:
                nodes.push(entry.node)
            child = entry.first_child
            while child != ABSENT:
                pending.push(child)
                child = self.entries[child].next_sibling
        return 0

    def nodes(self, ids):
        """Lists the ids of the nodes at and under these entries, in ascending order."""
        cdef Rows[int32_t] nodes
        for id in ids:
            self.list_nodes(id, &nodes)
        return sorted([node for node in nodes])

    def segments(self, list ids not None):
        """Splits a list of entries after each one that no edge goes around, as after a residual block.

        Gives each segment's entries, and whether it has a marked node.
        """
        cdef Rows[int32_t] nodes, index_of, farthest
        cdef int32_t reach = 0
        ir, ordered_nodes = self.census.ir, self.census.in_order(-1)
        index_of.pad(ir.nodes.count, ABSENT)
        farthest.pad(len(ids), 0)
        for index in range(len(ids)):
            nodes.count = 0
            self.list_nodes(ids[index], &nodes)
            for node in nodes:
                index_of[node] = index
        for node in ordered_nodes.members:
            if index_of[node] == ABSENT and ir.has_trait(node, IDENTITY) and ir.nodes[node].num_data:
                index_of[node] = index_of[ir.source(node, 0)]
            for edge in ir.data_inputs(node):
                if index_of[edge.node] != ABSENT:
                    farthest[index_of[edge.node]] = max(farthest[index_of[edge.node]], index_of[node])
        found, start, is_marked = [], 0, False
        for index in range(len(ids)):
            is_marked |= self.entry(ids[index]).marked != 0
            if reach <= index:
                found.append((ids[start:index + 1], bool(is_marked)))
                start, is_marked = index + 1, False
            reach = max(reach, farthest[index])
        return found


def edges_between(Census census not None, list groups not None, passing, bint with_control):
    """Maps each linked pair of group indices to the first few tensors that pass, or to none for control.

    A group lists the ids of its nodes.
    An edge goes straight through the nodes in the set `passing`, from an input to the output of its index.
    """
    cdef Rows[int32_t] group_of
    cdef Rows[Edge] sources  # Each output of a passing node has one.
    cdef dict edges = {}
    cdef list tensors
    ir, nodes = census.ir, census.in_order(-1)
    group_of.pad(ir.nodes.count, ABSENT)
    for group, members in enumerate(groups):
        chosen = census.node_set(members)
        for node in chosen.members:
            group_of[node] = group
    through = census.node_set(passing)
    sources.pad(ir.outputs.count, data_edge(ABSENT, 0))
    for node in nodes.members:
        row = &ir.nodes[node]
        if group_of[node] == ABSENT and not through.has(node):
            continue
        for index in range(row.num_inputs if with_control else row.num_data):
            edge = ir.input(node, index)
            if edge.port != CONTROL and sources[ir.tensor(edge)].node != ABSENT:
                edge = sources[ir.tensor(edge)]
            if group_of[node] == ABSENT:
                if index < min(row.num_data, row.num_outputs):
                    sources[row.first_output + index] = edge
                continue
            if edge.node >= census.count or group_of[edge.node] in (ABSENT, group_of[node]):
                continue
            tensors = edges.setdefault((group_of[edge.node], group_of[node]), [])
            if edge.port != CONTROL and len(tensors) < MOST_TENSORS and (edge.node, edge.port) not in tensors:
                tensors.append((edge.node, edge.port))
    tensor_at = (<object>census.graph)._tensor_at
    return {pair: [tensor_at(*each) for each in tensors] for pair, tensors in edges.items()}


def within_scope(Census census not None, str scope not None):
    """Gives the set of the nodes that have this name, or lie under it."""
    wanted = text_span(scope)
    found = census.node_set(0)
    for node in range(census.count):
        name = census.ir.names.name(node)
        if name.size == wanted.size or (name.size > wanted.size and name.data[wanted.size] == c"/"):
            if same(span(name.data, wanted.size), wanted):
                found.add(node)
    return packed(found)
