"""Says which functions a graph uses. A function is known by its id in the library."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module


# Gives None for ABSENT. Raises ValueError if the body could not be checked.
cdef Body sound_body(Module module, int32_t id)
# Appends each function that a node names: as its op, or in an attr at any depth.
cdef int list_callees(IrGraph graph, int32_t node, Rows[int32_t]* callees) except -1 nogil
# Names the attrs that hold the functions of a branch, a loop or a call.
cdef tuple function_keys(IrGraph graph, int32_t node)
# Sets an attr from serialised NameAttrLists.
cdef int set_functions(IrGraph graph, int32_t node, bytes key, list references) except -1
cdef bytes reference_to(str function)  # Serialises a NameAttrList.
cdef str unused_function_name(Module module, str wanted)
# Gives an AttrValue, which is empty if the function has no such attr.
cdef Span function_attr(Span definition, const char* key) noexcept
# Refuses a pass that has met functions with too many different attrs or resources.
cdef int require_few_uses(Module module, Py_ssize_t count) except -1
