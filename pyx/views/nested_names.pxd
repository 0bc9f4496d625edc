cimport cython
from libc.stdint cimport int32_t

from graphcore._core.infer.symbolic.call_scopes cimport CallScopes
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.catalog cimport Catalog


@cython.final
cdef class NestedNames:
    cdef CallScopes scopes
    cdef list bodies  # Each scope has a snapshot of its body.
    cdef list prefixes  # by scope
    cdef dict places  # the scope and node of each name
    cdef dict children  # the scopes that each scope and node leads to
    cdef Py_ssize_t num_tensors

    cdef list nodes_under(self, int32_t node)  # the name, scope and node of each, at any depth


# Copies the rows of a graph or a body. `catalog` is a copy of its own, and keeps the names alive.
cdef IrGraph snapshot(IrGraph graph, Catalog catalog)
