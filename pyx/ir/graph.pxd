"""The one structure for a model's graph and for each function's body.

A node's id never changes, and a removed node keeps its row. Only the mutators here change rows. They journal
what they change, keep the use lists right, and mark nodes as CHANGED. The graph may be unsound until
`checking.check_changes` has run. Weights stay spans of the buffers that they came in.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport abort

from graphcore._core.base.names cimport ABSENT, Key, NameMap
from graphcore._core.base.rows cimport SANITIZED, Rows
from graphcore._core.base.span cimport Span, spells
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ir.journal cimport Change, Journal
from graphcore._core.ir.rows cimport NO_OPERATION, REMOVED, Edge, Node, Output, Use
from graphcore._core.ops.catalog cimport Catalog, Signature
from graphcore._core.ops.definition cimport Op
from graphcore._core.wire.attrs cimport AttrTable


cdef enum:
    # A few bytes can claim many tensors. A graph holds this many, and TENSORS_PER_NODE more for each node.
    FREE_TENSORS = 1 << 24
    TENSORS_PER_NODE = 16


cdef class IrGraph:
    cdef Catalog catalog
    cdef AttrTable attrs  # the catalog's
    cdef Journal journal
    cdef bint is_checked  # if not, its nodes have no dtypes, and may read names that no node has

    cdef Rows[Node] nodes
    cdef NameMap names  # ids are those of the nodes
    cdef Rows[Edge] edges
    cdef Rows[Output] outputs
    cdef Rows[int32_t] namesakes  # in an unchecked graph, the nodes whose name an earlier one has

    # Both lists are empty for as long as the rows themselves are in order. See `order.pxd`.
    cdef Rows[int32_t] order
    cdef Rows[int32_t] positions  # by node
    cdef bint order_is_stale

    # The use lists cover the edges of the first `linked` nodes. `link_uses` extends them to all.
    cdef Rows[int32_t] first_uses  # by node: an edge that reads it, or ABSENT
    cdef Rows[Use] uses  # by edge
    cdef int32_t linked

    # What has happened since the last check:
    cdef Rows[int32_t] changed  # with the removed nodes
    cdef NameMap former_names  # of renamed nodes, or None
    cdef Rows[int32_t] renamed  # by id in former_names
    cdef int64_t revision  # counts the changes ever made

    cdef inline const Op* op(self, int32_t node) noexcept nogil:
        return self.nodes[node].signature.op

    cdef inline bint is_op(self, int32_t node, const char* name) noexcept nogil:
        return spells(self.op(node).name, name)

    cdef inline bint has_trait(self, int32_t node, int32_t traits) noexcept nogil:
        return self.op(node).traits & traits != 0

    cdef inline bint is_removed(self, int32_t node) noexcept nogil:
        return self.nodes[node].flags & REMOVED

    cdef inline bint is_operation(self, int32_t node) noexcept nogil:
        return not self.nodes[node].flags & NO_OPERATION

    cdef inline Edge input(self, int32_t node, int32_t index) noexcept nogil:
        if SANITIZED and not 0 <= index < self.nodes[node].num_inputs:  # another node's edge would hide it
            abort()
        return self.edges[self.nodes[node].first_edge + index]

    cdef inline int32_t source(self, int32_t node, int32_t index) noexcept nogil:
        return self.input(node, index).node

    cdef inline int32_t tensor(self, Edge edge) noexcept nogil:
        return self.nodes[edge.node].first_output + edge.port if edge.node != ABSENT else <int32_t>ABSENT

    cdef inline int32_t input_tensor(self, int32_t node, int32_t index) noexcept nogil:
        return self.tensor(self.input(node, index))

    cdef inline int32_t port(self, int32_t tensor) noexcept nogil:
        return tensor - self.nodes[self.outputs[tensor].node].first_output

    cdef inline int32_t node_at(self, int32_t position) noexcept nogil:
        return self.order[position] if self.positions.count else position

    cdef inline int32_t position(self, int32_t node) noexcept nogil:
        return self.positions[node] if self.positions.count else node

    cdef inline int32_t append(self, Node* row, Key name) except -1 nogil:
        """For readers, which add whole nodes in order. They index the names once they are done."""
        cdef int32_t port
        row.first_output, row.num_outputs = self.outputs.count, row.signature.num_outputs
        if row.num_outputs > TENSORS_PER_NODE:
            self.require_room(row.num_outputs)
        cdef Output* outputs = self.outputs.extend(row.num_outputs)
        for port in range(row.num_outputs):
            outputs[port] = Output(self.nodes.count, row.signature.output_dtypes[port], Shape.ERROR)
        if self.positions.count:
            self.positions.push(self.order.push(self.nodes.count))
        self.names.append(name)
        return self.nodes.push(row[0])

    cdef int require_room(self, int64_t tensors) except -1 nogil
    cdef int32_t find(self, Span name) noexcept nogil  # ABSENT if no node has it, or only a removed one
    cdef int32_t find_tensor(self, Span name) noexcept nogil  # of "a" or "a:1", or ABSENT
    cdef int32_t node_named(self, str name) except -1  # KeyError unless it is there
    cdef Edge edge_named(self, str name) except *  # likewise, of "a", "a:1" or "^a"
    cdef str node_name(self, int32_t node)
    cdef str tensor_name(self, int32_t tensor)
    cdef str edge_name(self, Edge edge)  # "a:0"
    # Repoints the span at a copy, with a suffix if a node has that name, or had it since the last check.
    cdef int free_name(self, Span* name) except -1 nogil
    cdef int link_uses(self) except -1 nogil

    # The mutators. They keep the spans that they are given.
    cdef int note_growth(self) except -1 nogil  # before a reader appends
    cdef int32_t add(self, Span name, const Op* op) except -1 nogil  # it has no inputs or attrs yet
    cdef int32_t add_copy(self, Span name, IrGraph origin, int32_t node) except -1 nogil  # it has no inputs
    cdef int remove(self, int32_t node) except -1 nogil  # control edges and colocation go at the next check
    cdef int rename(self, int32_t node, Span name) except -1 nogil  # colocation follows at the next check
    cdef int hide_name(self, int32_t node) except -1 nogil
    cdef int set_op(self, int32_t node, const Op* op) except -1 nogil
    cdef int set_attr(self, int32_t node, int32_t key, int32_t attr) except -1 nogil  # ABSENT removes it
    cdef int clear_attrs(self, int32_t node) except -1 nogil  # and its debug info and full type
    cdef int add_input(self, int32_t node, Edge edge) except -1 nogil  # the check drops repeated controls
    cdef int set_input(self, int32_t node, int32_t index, Edge edge) except -1 nogil  # of the same kind
    cdef int keep_inputs(self, int32_t node, int32_t count) except -1 nogil  # the first so many
    cdef int replace_uses(self, Edge old, Edge new) except -1 nogil  # both are data, or both control
    cdef int bypass(self, int32_t node) except -1 nogil  # readers of each output read that input instead
    cdef int set_hint(self, int32_t tensor, Shape hint) except -1 nogil
    cdef int set_output(self, int32_t tensor, Output output) except -1 nogil
    # A row whose device, extras or signature may be set. `change` also marks it.
    cdef Node* edit(self, int32_t node) except NULL nogil
    cdef Node* change(self, int32_t node) except NULL nogil

    cdef void undo(self, const Change* change) noexcept
    cdef int copy_from(self, IrGraph origin) except -1
