"""The rows that a graph is made of."""

from libc.stdint cimport int32_t

from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ops.catalog cimport Signature
from graphcore._core.wire.scan cimport CONTROL


cdef extern from "ir/edge.h" namespace "graphcore" nogil:
    ctypedef struct Edge:
        int32_t node  # that is read; ABSENT only during an import, for a back edge that is still open
        int32_t port  # CONTROL for a control edge
        bint is_spelled  # a GraphDef wrote "a:0" rather than "a", or listed this control edge


cdef enum:  # the flags of a node
    REMOVED = 1
    MISSING = 2  # it stands for a name that an unchecked graph reads, but that no node has
    ARGUMENT = 4  # of a function
    RETURN = 8  # a function's result, named after it; a control output has just a control edge
    NO_OPERATION = REMOVED | MISSING | ARGUMENT | RETURN
    CHANGED = 16  # it must be checked and inferred again
    GROWN = 32  # its run of edges has room up to the next power of two
    NAMED_OUTPUTS = 64  # nothing numbers its outputs, so its body keeps the names that they are read by
    VALUE_USED = 128  # the shape of some tensor may rest on the value of one of its outputs


cdef struct Node:
    const Signature* signature  # its op; once it is checked, its dtypes too
    int32_t first_edge  # of a run of data edges, then control edges
    int32_t num_data
    int32_t num_inputs
    int32_t first_output
    int32_t num_outputs
    int32_t first_attr  # of a run of AttrTable.lists, without defaults; such a run is replaced, never edited
    int32_t num_attrs
    int32_t device  # id in Catalog.devices
    int32_t extras  # index of Catalog.extras, or ABSENT
    int32_t flags


cdef struct Output:  # a tensor, whose id is its index among the graph's outputs
    int32_t node
    int32_t dtype
    Shape hint  # from `_output_shapes` or `set_shape`, or ERROR; a function's body keeps that attr instead


cdef struct Use:  # links an edge to the other edges that read the same node
    int32_t reader
    int32_t previous
    int32_t next


cdef inline Edge data_edge(int32_t node, int32_t port) noexcept nogil:
    return Edge(node, port, False)


cdef inline Edge control_edge(int32_t node) noexcept nogil:
    return Edge(node, CONTROL, True)
