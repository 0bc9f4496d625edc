"""The state of an import, and how it reports faults."""

from graphcore._core.base.faults cimport restated, take_error
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport span, text_of
from graphcore._core.wire.validation import DamagedMessage

from graphcore.errors import InvalidArgumentError, OpError


cdef class Job:
    def __cinit__(self, Workspace graph not None):
        self.graph, self.ir, self.catalog, self.refiner = graph, graph.ir, graph.catalog, graph.refiner
        self.module, self.attrs = graph.module, self.catalog.attrs
        self.scan = Scan(self.attrs)
        self.order = Order(self.scan)
        self.text, self.scratch = Writer(), Arena()
        self.own_scopes, self.own_shared_names, self.renamed_shared_names = NameMap(), NameMap(), NameMap()
        self.mapped_nodes, self.mapping_keys = NameMap(), NameMap()
        self.validate_shape = self.validate_colocation_constraints = True
        self.stage = "graph"

    cdef int report(self, int32_t node) except -1 with gil:
        error = take_error()
        if not isinstance(error, (ValueError, OpError)) or isinstance(error, DamagedMessage):
            raise error
        kind, name = self.stage.decode(), None
        if node != ABSENT:
            key = self.names[node] if node < self.names.count else self.scan.names.keys[node]
            name = text_of(span(key.data, key.size))
            place = f"node {name!r} ({text_of(self.scan.ops.name(self.scan.nodes[node].op)) or 'no op'})"
            error = restated(error, place + self.refiner.describe_failure() if kind == "shape" else place)
        if isinstance(error, ValueError):
            cause, error = error.__cause__, InvalidArgumentError(None, None, str(error))
            error.__cause__ = cause
        if self.faults is None:
            raise error
        self.faults.append((kind, name, error))
        return 1
