cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.journal cimport Journal
from graphcore._core.ops.catalog cimport Catalog


cdef struct Versions:
    int32_t producer
    int32_t min_consumer


@cython.final
cdef class Module:
    # All that a GraphDef holds: a graph, its functions and its versions. Bodies are opened on first need.
    cdef Catalog catalog
    cdef Journal journal
    cdef readonly IrGraph graph
    cdef Versions versions
    cdef frozenset bad_consumers
    cdef Span debug_info  # a GraphDebugInfo, which goes by the names of nodes
    cdef Span unread_library, unread_versions  # an unchecked module passes these on as they came

    cdef list bodies  # by id
    cdef Rows[void*] body_addresses  # the same, for use without the GIL
    cdef Rows[int32_t] own_bodies  # by function, or ABSENT; a function with open attrs has an unchecked one
    cdef NameMap instance_keys  # a function with open attrs, and a value for each
    cdef Rows[int32_t] instances  # bodies, by id in instance_keys
    cdef Rows[int32_t] builds  # by function: how many instances it has had
    cdef int64_t spent  # on instances, beyond what the size of the library pays for

    # These give the id of a body, or ABSENT if the library has no such function.
    cdef int32_t own_body(self, int32_t function) except -1 nogil
    cdef int32_t referred_to(self, Span function) except -2 nogil  # by a NameAttrList
    cdef int32_t called_by(self, IrGraph graph, int32_t node) except -2 nogil  # ABSENT unless it is a call

    cdef int32_t function_named(self, str name) except -1  # KeyError unless the library has it
    cdef Body body_of(self, int32_t function)  # its own body
    cdef list function_ids(self)  # of those that have not been removed
    cdef Body editable_copy(self, Body body)
    # Checks an edited body, and makes it its function's own. A header is a FunctionDef less its nodes and
    # returns. One with a new name makes a new function, which may have other dtypes but no attrs.
    cdef int store(self, Body body, bytes header=*) except -1
    cdef bytes header(self, int32_t function)
    cdef int remove_functions(self, functions) except -1  # with the entries that give their gradients
    cdef Body edited_body(self, int32_t function)  # None if the library's definition still spells it
    cdef Span definition(self, int32_t function) except *  # the FunctionDef as it is now

    cdef Module copy(self, bint with_nodes)  # Without the nodes it still has the functions.
    cdef mark(self)
    cdef rewind(self, mark)


cdef inline void* body_at(Module module, int32_t id) noexcept nogil:
    return module.body_addresses[id]


cdef Body read_function(Catalog catalog, Journal journal, Span definition)  # unchecked, and in no library
