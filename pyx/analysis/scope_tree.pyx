"""Arranges nodes by name scope, and finds the edges between groups of them."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.analysis.census cimport Census, packed
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, same, span, text_of, text_span
from graphcore._core.wire.scan cimport CONTROL


cdef enum:
    DEEPEST = 64  # Scopes below this depth stay part of a node's name.
    MOST_TENSORS = 16  # An edge lists at most this many tensors.


cdef struct Entry:
    int32_t node  # A scope has the node ABSENT.
    int32_t scope  # A scope has this id in `scopes`.
    int32_t parent
    int32_t first_child
    int32_t next_sibling
    int32_t size  # The size counts nodes.
    int32_t depth  # The deepest node lies this far from the graph's sources.


cdef class ScopeTree:
    """Entries are numbers, and 0 is the root. A node that is named as a scope lies within that scope."""

    cdef Census census
    cdef NameMap scopes
    # A parent comes before its children. The scopes come first, in the order of their ids.
    cdef Rows[Entry] entries

    def __cinit__(self, Census census not None, members):
        self.census, self.scopes = census, NameMap()
        census.measure_depths()
        chosen = census.in_order(members)
        self.scopes.intern(span(NULL, 0))
        self.entries.push(Entry(ABSENT, 0, ABSENT, ABSENT, ABSENT, 0, 0))
        for node in chosen.members:
            self.scope_around(census.ir.names.name(node))
        for node in chosen.members:
            name = census.ir.names.name(node)
            parent = self.scopes.find(name)
            self.add(node, ABSENT, parent if parent != ABSENT else self.scope_around(name))
        for id in range(self.entries.count - 1, 0, -1):
            entry = &self.entries[id]
            if entry.node != ABSENT:
                entry.size, entry.depth = 1, census.depths[entry.node]
            above = &self.entries[entry.parent]
            above.size, above.depth = above.size + entry.size, max(above.depth, entry.depth)
            entry.next_sibling, above.first_child = above.first_child, id

    cdef int32_t add(self, int32_t node, int32_t scope, int32_t parent) except -1:
        return self.entries.push(Entry(node, scope, parent, ABSENT, ABSENT, 0, 0))

    cdef int32_t scope_around(self, Span name) except -1:
        cdef int32_t scope = 0, levels = 0
        for end in range(name.size):
            if name.data[end] == c"/" and levels < DEEPEST:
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
        self.census.node_set(0)
        if entry.node == ABSENT:
            return text_of(self.scopes.name(entry.scope))
        return self.census.ir.node_name(entry.node)

    def size(self, id):
        return self.entry(id).size

    def children(self, id):
        """Lists the children of an entry, in the order in which data reaches them."""
        found = []
        child = self.entry(id).first_child
        while child != ABSENT:
            found.append(<int64_t>self.entries[child].depth << 32 | child)
            child = self.entries[child].next_sibling
        found.sort()
        return [<int64_t>key & 0x7FFFFFFF for key in found]

    def members(self, ids):
        """Gives the set of the nodes at and under these entries."""
        cdef Rows[int32_t] pending
        for id in ids:
            pending.push(self.entry(id) - self.entries.items)
        found = self.census.node_set(0)
        while pending.count:
            entry = &self.entries[pending.pop()]
            if entry.node != ABSENT:
                found.add(entry.node)
            child = entry.first_child
            while child != ABSENT:
                pending.push(child)
                child = self.entries[child].next_sibling
        return packed(found)


def edges_between(Census census not None, list groups not None):
    """Maps each linked pair of group indices to the first few tensors that pass, or to none for control."""
    cdef Rows[int32_t] group_of
    cdef dict edges = {}
    cdef list tensors
    ir, nodes = census.ir, census.in_order(-1)
    group_of.pad(ir.nodes.count, ABSENT)
    for index, members in enumerate(groups):
        chosen = census.node_set(members)
        for node in chosen.members:
            group_of[node] = index
    for node in nodes.members:
        if group_of[node] == ABSENT:
            continue
        for edge in ir.inputs(node):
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
