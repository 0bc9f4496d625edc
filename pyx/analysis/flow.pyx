"""What leads to what, over whole sets of nodes. A set is an int with a bit for each node."""

from graphcore._core.analysis.node_set cimport unpacked
from graphcore._core.base.names cimport ABSENT
from graphcore._core.views.elements cimport Operation


cdef class Flow:
    def __cinit__(self, ViewCache graph not None):
        self.graph, self.ir = graph, graph.ir
        graph.wait()
        self.count = self.ir.nodes.count
        list_sources(self)
        list_readers(self)

    cdef NodeSet node_set(self, members):
        result = unpacked(members, self.count)
        self.graph.wait()
        if self.ir.nodes.count < self.count:
            raise RuntimeError("the import that added these nodes was undone")
        return result

    @property
    def everything(self):
        return self.node_set(-1).packed()

    def of(self, operations):
        found = self.node_set(0)
        for op in operations:
            if (<Operation?>op).graph is not self.graph or not 0 <= (<Operation>op).index < self.count:
                raise ValueError(f"{op!r} is not of this graph.")
            found.add((<Operation>op).index)
        return found.packed()

    def operations(self, members):
        chosen = self.node_set(members)
        return [self.graph.operation(node) for node in range(self.count) if chosen.has(node)]

    def depths_of(self, members):
        """In the order of `operations`."""
        chosen = self.node_set(members)
        return [self.depths[node] for node in range(self.count) if chosen.has(node)]

    def deepest(self, members, Py_ssize_t most):
        """At most that many; of equally deep ones, the earliest."""
        cdef Rows[int32_t] room  # by depth: first how many there are, then how many to take
        chosen, found = self.node_set(members), self.node_set(0)
        room.pad(self.count, 0)
        for node in range(self.count):
            room[self.depths[node]] += chosen.has(node)
        for depth in range(self.count - 1, -1, -1):
            room[depth] = min(<Py_ssize_t>room[depth], most)
            most -= room[depth]
        for node in range(self.count):
            if chosen.has(node) and room[self.depths[node]] > 0:
                room[self.depths[node]] -= 1
                found.add(node)
        return found.packed()

    def readers(self, members, bint control=False):
        """The nodes with a data input from these; with `control`, with any input."""
        return step(self, forwards(self), self.node_set(members), control)

    def sources(self, members, bint control=False):
        return step(self, backwards(self), self.node_set(members), control)

    def downstream(self, members, within=-1, bint control=False):
        """These nodes, and all that they lead to on paths that stay `within` a set."""
        return spread(self, forwards(self), self.node_set(members), self.node_set(within), control)

    def upstream(self, members, within=-1, bint control=False):
        return spread(self, backwards(self), self.node_set(members), self.node_set(within), control)


cdef inline Neighbours forwards(Flow flow) noexcept:
    return Neighbours(flow.reader_starts.items, flow.reader_links.items)


cdef inline Neighbours backwards(Flow flow) noexcept:
    return Neighbours(flow.source_starts.items, flow.source_links.items)


cdef int list_sources(Flow flow) except -1:
    cdef int32_t depth, source
    for node in range(flow.count):
        row = &flow.ir.nodes[node]
        flow.source_starts.push(flow.source_links.count)
        depth = 0
        for i in range(row.signature.num_inputs + row.num_controls):
            source = flow.ir.input(node, i)
            if source == ABSENT:
                continue
            if i < row.signature.num_inputs:
                source = flow.ir.outputs[source].node
            flow.source_links.push(Link(source, i >= row.signature.num_inputs))
            if source < node:
                depth = max(depth, flow.depths[source] + 1)
        flow.depths.push(depth)
    return flow.source_starts.push(flow.source_links.count)


cdef int list_readers(Flow flow) except -1:
    """A counting sort: each start begins as its run's end, and falls as the run is filled."""
    flow.reader_starts.pad(flow.count + 1, 0)
    flow.reader_links.extend(flow.source_links.count)
    for i in range(flow.source_links.count):
        flow.reader_starts[flow.source_links[i].node] += 1
    for node in range(flow.count):
        flow.reader_starts[node + 1] += flow.reader_starts[node]
    for node in range(flow.count):
        for i in range(flow.source_starts[node], flow.source_starts[node + 1]):
            link = flow.source_links[i]
            flow.reader_starts[link.node] -= 1
            flow.reader_links[flow.reader_starts[link.node]] = Link(node, link.is_control)
    return 0


cdef object step(Flow flow, Neighbours neighbours, NodeSet members, bint control):
    found = flow.node_set(0)
    for node in range(flow.count):
        if members.has(node):
            for i in range(neighbours.starts[node], neighbours.starts[node + 1]):
                if control or not neighbours.links[i].is_control:
                    found.add(neighbours.links[i].node)
    return found.packed()


cdef object spread(Flow flow, Neighbours neighbours, NodeSet found, NodeSet within, bint control):
    cdef Rows[int32_t] pending
    for node in range(flow.count):
        if found.has(node):
            pending.push(node)
    while pending.count:
        pending.count -= 1
        node = pending[pending.count]
        for i in range(neighbours.starts[node], neighbours.starts[node + 1]):
            link = neighbours.links[i]
            if (control or not link.is_control) and within.has(link.node) and not found.has(link.node):
                found.add(link.node)
                pending.push(link.node)
    return found.packed()
