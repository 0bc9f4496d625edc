cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ops.catalog cimport Catalog, Signature


cdef enum:
    # A few bytes can claim many tensors. A store holds this many, and TENSORS_PER_NODE more for each node.
    FREE_TENSORS = 1 << 24
    TENSORS_PER_NODE = 16


cdef struct Node:
    const Signature* signature  # its op, and the number and dtypes of its inputs and outputs
    int32_t first_edge  # data edges, then control edges
    int32_t num_controls
    int32_t first_output
    int32_t first_attr  # a run of AttrTable.lists: the attrs that it came with, without defaults
    int32_t num_attrs
    int32_t device  # id in IrGraph.devices; 0 is none
    int32_t extras  # index of IrGraph.extras, or ABSENT


cdef struct Edge:
    int32_t source  # a tensor, or for a control edge a node; ABSENT for a back edge not yet closed
    bint spells_port  # written "a:0" rather than "a"; of a control edge, that a GraphDef listed it


cdef struct BackEdge:  # one that is open, while a graph or body is built
    int32_t reader  # a scanned node
    int32_t input  # index of Scan.inputs
    int32_t edge


cdef struct Output:
    int32_t node
    int32_t dtype
    Shape hint  # from `_output_shapes` or `set_shape`; ERROR if there is none


cdef struct Versions:
    int32_t producer
    int32_t min_consumer


cdef struct NodeChange:
    int32_t index
    Node before


@cython.final
cdef class IrGraph:
    # The rows of a graph, or of all its function bodies. Every node comes after its inputs,
    # back edges aside. A tensor's id is its index in `outputs`.
    cdef Catalog catalog
    cdef Rows[Node] nodes
    cdef NameMap names  # ids are indices of `nodes`
    cdef Rows[Edge] edges
    cdef Rows[Output] outputs
    cdef NameMap devices
    cdef Rows[Span] extras  # NodeDefs, for the fields that rows do not hold
    cdef Versions versions
    cdef frozenset bad_consumers
    cdef Span debug_info  # a GraphDebugInfo, which goes by the names of nodes
    cdef Rows[int32_t] last_control_edges  # by source node; stale entries are harmless
    cdef Rows[NodeChange] changes  # to rows that a rewind would keep

    cdef inline int32_t port(self, int32_t tensor) noexcept nogil:
        return tensor - self.nodes[self.outputs[tensor].node].first_output

    cdef inline int32_t input(self, int32_t node, int32_t index) noexcept nogil:
        return self.edges[self.nodes[node].first_edge + index].source

    cdef inline int32_t control_input(self, int32_t node, int32_t index) noexcept nogil:
        return self.input(node, self.nodes[node].signature.num_inputs + index)

    cdef inline int32_t add_node(self, Node* node) except -1 nogil:
        """The caller has added its edges, and adds its name."""
        cdef int32_t port
        node.first_output = self.outputs.count
        cdef Output* outputs = self.outputs.extend(node.signature.num_outputs)
        for port in range(node.signature.num_outputs):
            outputs[port] = Output(self.nodes.count, node.signature.output_dtypes[port], Shape.ERROR)
        return self.nodes.push(node[0])

    cdef inline int require_room(self, int64_t tensors) except -1 nogil:
        if tensors > TENSORS_PER_NODE:
            self.check_size(tensors)
        return 0

    cdef int check_size(self, int64_t tensors) except -1 nogil
    # To the node being built, whose control edges start at `first`, unless it has that one.
    cdef int add_control_edge(self, int32_t first, int32_t source) except -1 nogil
    cdef int32_t find_attr(self, int32_t node, int32_t key) noexcept nogil  # given or default, or ABSENT
    cdef int32_t find_tensor(self, Span name) noexcept nogil  # of "a" or "a:1", or ABSENT
    cdef Node* change(self, int32_t node) except NULL nogil
    cdef int add_control_input(self, int32_t node, int32_t source) except -1 nogil
    cdef str node_name(self, int32_t node)
    cdef str tensor_name(self, int32_t tensor)
    cdef mark(self)
    cdef rewind(self, mark)
