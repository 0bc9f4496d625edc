from graphcore._core.ir.module cimport Module


# Raises ValueError if a pattern names an op or an attr that is surely misspelt. The caller holds the graph.
cdef int require_known_names(Module module, pattern) except -1
