from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge
from graphcore._core.ops.catalog cimport Signature


cdef class Body(IrGraph):
    # A body is a function's graph. Its first rows are its arguments, and a list argument has several outputs.
    cdef Span name
    cdef int32_t function  # This is its id in the library.
    cdef int32_t id  # This is its id among the bodies of its module.
    cdef const Signature* signature  # A call has this signature. It is NULL unless the body is checked.
    cdef str fault  # It says why the body could not be checked, or is None.
    cdef int32_t unknown_node  # This is the first node with an op that nothing defines, or ABSENT.
    cdef int32_t empty_attr_node  # This is the first node with an attr that has no value, or ABSENT.
    # The cost of one inference counts nodes and tensors, and more for many inputs or long attrs.
    cdef int64_t cost
    cdef int64_t revision_written  # The library's definition matches the body at this revision.

    cdef Rows[int32_t] arguments  # The argument nodes come in the signature's order.
    # It says for each argument node where its tensors start among a call's inputs.
    cdef Rows[int32_t] first_positions
    # The output nodes come in the signature's order, and then the control outputs.
    cdef Rows[int32_t] returns
    cdef Rows[Edge] results  # Each output of a call has one edge.

    cdef NameMap named_ports  # Each key is a node with NAMED_OUTPUTS, and a port.
    # Each id in named_ports has the text that follows the node's name in an input.
    cdef Rows[Span] port_names

    cdef inline int32_t argument_position(self, Edge argument) noexcept nogil:
        return self.first_positions[argument.node] + argument.port

    cdef int require_room(self, int64_t tensors) except -1 nogil
    cdef int index_interface(self) except -1 nogil  # Updates `arguments`, their positions and `results`.
    # Gives the port that has this name.
    cdef int32_t name_port(self, int32_t node, Span name, int32_t wanted) except -1 nogil
    cdef Span port_name(self, Edge edge) noexcept nogil
    # Tells whether the result at a position is the argument there, untouched.
    cdef bint hands_back(self, int32_t position) noexcept nogil
    cdef int copy_body(self, Body origin) except -1
