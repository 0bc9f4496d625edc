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
    # A module is all that a GraphDef holds: a graph, its functions and its versions. Bodies are opened on
    # first need.
    cdef Catalog catalog
    cdef Journal journal
    cdef readonly IrGraph graph
    cdef Versions versions
    cdef frozenset bad_consumers
    cdef Span debug_info  # This is a GraphDebugInfo, which goes by the names of nodes.
    cdef Span unread_library, unread_versions  # An unchecked module passes these on as they came.

    cdef list bodies  # A body's id is its index here.
    cdef Rows[void*] body_addresses  # It lists the same bodies, for use without the GIL.
    # Each function has a body or ABSENT. One with open attrs has an unchecked body.
    cdef Rows[int32_t] own_bodies
    cdef NameMap instance_keys  # Each key is a function with open attrs, and a value for each attr.
    cdef Rows[int32_t] instances  # Each id in instance_keys has a body.
    cdef Rows[int32_t] builds  # It counts the instances that each function has had.
    cdef int64_t spent  # Instances have cost this much beyond what the size of the library pays for.

    # These give the id of a body, or ABSENT if the library has no such function.
    cdef int32_t own_body(self, int32_t function) except -1 nogil
    cdef int32_t referred_to(self, Span function) except -2 nogil  # The span is a NameAttrList.
    # Gives ABSENT unless the node is a call.
    cdef int32_t called_by(self, IrGraph graph, int32_t node) except -2 nogil

    # Raises KeyError unless the library has the function.
    cdef int32_t function_named(self, str name) except -1
    cdef Body body_of(self, int32_t function)  # Gives the function's own body.
    cdef list function_ids(self)  # Lists the functions that have not been removed.
    cdef Body editable_copy(self, Body body)
    # Checks an edited body, and makes it its function's own. A header is a FunctionDef less its nodes and
    # returns. One with a new name makes a new function, which may have other dtypes but no attrs.
    cdef int store(self, Body body, bytes header=*) except -1
    cdef bytes header(self, int32_t function)
    # Also removes the entries that give their gradients.
    cdef int remove_functions(self, functions) except -1
    # Gives None if the library's definition still matches the body.
    cdef Body edited_body(self, int32_t function)
    cdef Span definition(self, int32_t function) except *  # Gives the FunctionDef as it is now.

    cdef Module copy(self, bint with_nodes)  # A copy without the nodes still has the functions.
    cdef mark(self)
    cdef rewind(self, mark)


cdef inline void* body_at(Module module, int32_t id) noexcept nogil:
    return module.body_addresses[id]


# Reads an unchecked body that is in no library.
cdef Body read_function(Catalog catalog, Journal journal, Span definition)
