"""Reachability."""

cimport cython

from graphcore._core.base.names cimport ABSENT
from graphcore._core.passes.draft cimport DROPPED


@cython.final
cdef class Readers:
    def __cinit__(self, Draft draft not None):
        # Counted two places on, so that filling moves each start to where it belongs.
        self.starts.pad(draft.nodes.count + 2, 0)
        for node in range(draft.nodes.count):
            for i in range(live_inputs(draft, node)):
                self.starts[draft.input(node, i).node + 2] += 1
        for node in range(1, self.starts.count):
            self.starts[node] += self.starts[node - 1]
        self.readings.extend(self.starts[self.starts.count - 1])
        for node in range(draft.nodes.count):
            for i in range(live_inputs(draft, node)):
                source = draft.input(node, i).node
                self.readings[self.starts[source + 1]] = Reading(node, i)
                self.starts[source + 1] += 1


cdef inline int32_t live_inputs(Draft draft, int32_t node) noexcept nogil:
    return 0 if draft.nodes[node].flags & DROPPED else draft.nodes[node].num_inputs


cdef inline int edge_kind(Draft draft, int32_t node, int32_t index) noexcept nogil:
    return DATA_EDGES if index < draft.nodes[node].num_data else CONTROL_EDGES


@cython.final
cdef class NodeSet:
    def __cinit__(self, Draft draft not None):
        self.draft = draft

    cdef int add(self, int32_t node) except -1 nogil:
        if not self.has(node) and not self.draft.nodes[node].flags & DROPPED:
            self.marks.pad(self.draft.nodes.count, False)
            self.marks[node] = True
            self.members.push(node)
        return 0

    cdef int spread_upstream(self, int follows) except -1 nogil:
        while self.spread < self.members.count:
            node = self.members[self.spread]
            self.spread += 1
            for i in range(self.draft.nodes[node].num_inputs):
                if follows & edge_kind(self.draft, node, i):
                    self.add(self.draft.input(node, i).node)
            groups = self.draft.colocation(node)
            if follows & COLOCATION and groups != NULL:
                for i in range(groups.numbers.count):
                    other = self.draft.group_node(groups.spans[i])
                    if other != ABSENT:
                        self.add(other)
        return 0

    cdef int spread_downstream(self, Readers readers, int follows) except -1 nogil:
        while self.spread < self.members.count:
            node = self.members[self.spread]
            self.spread += 1
            for at in range(readers.starts[node], readers.starts[node + 1]):
                if follows & edge_kind(self.draft, readers.readings[at].node, readers.readings[at].index):
                    self.add(readers.readings[at].node)
        return 0

    cdef void drop_others(self) noexcept nogil:
        for node in range(self.draft.nodes.count):
            if self.draft.is_written(node) and not self.has(node):
                self.draft.drop(node)


cdef NodeSet needed_by(Draft draft, names, int follows):
    needed = NodeSet(draft)
    for name in names:
        needed.add(draft.node_named(name))
    with nogil:
        needed.spread_upstream(follows)
    return needed


cdef NodeSet ends_of(Draft draft):
    readers, ends, reached = Readers(draft), NodeSet(draft), NodeSet(draft)
    for node in range(draft.nodes.count):
        if readers.starts[node] == readers.starts[node + 1]:
            ends.add(node)
            reached.add(node)
    reached.spread_upstream(ALL_EDGES)
    for node in range(draft.nodes.count):
        if not reached.has(node):
            ends.add(node)
    return ends
