"""Keeps what a function's body has beside its nodes: its arguments and its results."""

from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport FREE_TENSORS, TENSORS_PER_NODE
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport same, span
from graphcore._core.ir.rows cimport ARGUMENT


cdef class Body(IrGraph):
    def __cinit__(self):
        self.unknown_node = self.empty_attr_node = ABSENT
        self.named_ports = NameMap()

    cdef int require_room(self, int64_t tensors) except -1 nogil:
        """All the bodies of a module share one limit on long lists, of outputs and of inputs."""
        if tensors > TENSORS_PER_NODE:
            if self.catalog.listed_in_bodies + tensors > FREE_TENSORS:
                fail("the graph's functions would have more than {} tensors", FREE_TENSORS)
            self.catalog.listed_in_bodies += tensors
        return 0

    cdef int index_interface(self) except -1 nogil:
        cdef int32_t position = 0, node = 0
        self.arguments.count = self.first_positions.count = self.results.count = 0
        while node < self.nodes.count and self.nodes[node].flags & ARGUMENT:
            self.first_positions.push(position)
            if not self.is_removed(node):
                self.arguments.push(node)
                position += self.nodes[node].num_outputs
            node += 1
        for result in self.returns:
            for edge in self.data_inputs(result):
                self.results.push(edge)
        return 0

    cdef int32_t name_port(self, int32_t node, Span name, int32_t wanted) except -1 nogil:
        cdef int32_t[2] key = [node, wanted]
        while True:
            id = self.named_ports.intern_copy(span(key, sizeof(key)), self.attrs.arena)
            self.port_names.pad(id + 1, name)
            if same(self.port_names[id], name):
                return key[1]
            key[1] += 1

    cdef Span port_name(self, Edge edge) noexcept nogil:
        """The span has no data if the function's definition did not read that output."""
        cdef int32_t[2] key = [edge.node, edge.port]
        id = self.named_ports.find(span(key, sizeof(key)))
        return span(NULL, 0) if id == ABSENT else self.port_names[id]

    cdef bint hands_back(self, int32_t position) noexcept nogil:
        edge = self.results[position]
        while self.is_op(edge.node, "Identity"):
            edge = self.input(edge.node, 0)
        return self.nodes[edge.node].flags & ARGUMENT and self.argument_position(edge) == position

    cdef int copy_body(self, Body origin) except -1:
        self.copy_from(origin)
        self.name, self.function, self.id = origin.name, origin.function, origin.id
        self.signature, self.fault, self.cost = origin.signature, origin.fault, origin.cost
        self.unknown_node, self.empty_attr_node = origin.unknown_node, origin.empty_attr_node
        self.revision_written, self.named_ports = origin.revision_written, origin.named_ports.copy()
        self.port_names.copy_from(origin.port_names)
        self.returns.copy_from(origin.returns)
        return self.index_interface()
