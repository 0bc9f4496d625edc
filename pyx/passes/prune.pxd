from graphcore._core.passes.reach cimport NodeSet


cdef int require_no_missing(NodeSet nodes) except -1  # KeyError if one reads a name that no node has
