"""A draft's function library. Functions are known by their id in `Draft.library`."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.passes.draft cimport Draft


cdef int open_library(Draft graph) except -1 nogil  # fills `graph.library`, once
cdef Draft open_function(Draft graph, int32_t function)  # a new draft of its body; a repeated name is refused
# Replaces the function that the body's header names, or adds it. Gives its id.
cdef int32_t store_function(Draft body) except -1
# Appends each function that a node names: as its op, or in an attr at any depth. The library is open.
cdef int list_callees(Draft draft, int32_t node, Rows[int32_t]* callees) except -1 nogil
# Keeps those that written nodes need, with their gradients and their other `api_implements` versions.
cpdef drop_unused_functions(Draft graph)
cdef Span function_attr(Span definition, const char* key) noexcept  # an AttrValue; empty if there is none
