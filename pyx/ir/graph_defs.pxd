from graphcore._core.ir.module cimport Module
from graphcore._core.ir.writing cimport GraphWriter

# The nodes come from the writer's graph.
cdef int write_graph_def(GraphWriter writer, Module module) except -1
