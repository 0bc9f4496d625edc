from graphcore._core.ir.module cimport Module
from graphcore._core.ir.writing cimport GraphWriter

cdef int write_graph_def(GraphWriter writer, Module module) except -1  # with the nodes of the writer's graph
