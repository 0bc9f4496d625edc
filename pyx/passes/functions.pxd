"""Which functions a graph uses. A function is known by its id in the library."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module


cdef Body sound_body(Module module, int32_t id)  # None for ABSENT; ValueError if it could not be checked
# Appends each function that a node names: as its op, or in an attr at any depth.
cdef int list_callees(IrGraph graph, int32_t node, Rows[int32_t]* callees) except -1 nogil
cdef tuple function_keys(IrGraph graph, int32_t node)  # the attrs with a branch's, loop's or call's functions
cdef int set_functions(IrGraph graph, int32_t node, bytes key, list references) except -1  # NameAttrLists
cdef bytes reference_to(str function)  # a NameAttrList
cdef str unused_function_name(Module module, str wanted)
cdef Span function_attr(Span definition, const char* key) noexcept  # an AttrValue; empty if there is none
