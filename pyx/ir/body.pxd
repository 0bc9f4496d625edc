from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge
from graphcore._core.ops.catalog cimport Signature


cdef class Body(IrGraph):
    # A function's graph. Its first rows are its arguments. An argument that is a list has several outputs.
    cdef Span name
    cdef int32_t function  # its id in the library
    cdef int32_t id  # among the bodies of its module
    cdef const Signature* signature  # of a call; NULL unless it is checked
    cdef str fault  # why it could not be checked, or None
    cdef int32_t unknown_node  # the first with an op that nothing defines, or ABSENT
    cdef int32_t empty_attr_node  # likewise, with an attr that has no value
    cdef int64_t cost  # of inferring it once: its nodes and tensors, and more for many inputs or long attrs
    cdef int64_t revision_written  # at which the library's definition spells it

    cdef Rows[int32_t] arguments  # nodes, in the signature's order
    cdef Rows[int32_t] first_positions  # by an argument's node: where its tensors start among a call's inputs
    cdef Rows[int32_t] returns  # nodes: the outputs in the signature's order, then the control outputs
    cdef Rows[Edge] results  # one for each output of a call

    cdef NameMap named_ports  # keyed by a node with NAMED_OUTPUTS, and a port
    cdef Rows[Span] port_names  # by id in named_ports: what follows the node's name in an input

    cdef inline int32_t argument_position(self, Edge argument) noexcept nogil:
        return self.first_positions[argument.node] + argument.port

    cdef int require_room(self, int64_t tensors) except -1 nogil
    cdef int index_interface(self) except -1 nogil  # It updates `arguments`, their positions and `results`.
    cdef int32_t name_port(self, int32_t node, Span name, int32_t wanted) except -1 nogil  # gives the port
    cdef Span port_name(self, Edge edge) noexcept nogil
    cdef bint hands_back(self, int32_t position) noexcept nogil  # that argument is that result, untouched
    cdef int copy_body(self, Body origin) except -1
