"""One structure holds a model's graph and each function's body.

A node's id never changes, and a removed node keeps its row. Only the mutators here change rows. They journal
what they change, keep the use lists right, and mark nodes as CHANGED. The graph may be unsound until
`checking.check_changes` has run. Weights stay spans of the buffers that they came in.
"""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport abort

from graphcore._core.base.limits cimport TENSORS_PER_NODE
from graphcore._core.base.names cimport ABSENT, Key, NameMap
from graphcore._core.base.rows cimport SANITIZED, RowRun, Rows
from graphcore._core.base.span cimport Span, spells
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ir.journal cimport Change, Journal
from graphcore._core.ir.rows cimport NO_OPERATION, REMOVED, Edge, Node, Output, Rank, Use
from graphcore._core.ops.catalog cimport Catalog
from graphcore._core.ops.definition cimport Op
from graphcore._core.wire.attrs cimport AttrTable


cdef class IrGraph:
    cdef Catalog catalog
    cdef AttrTable attrs  # This is the catalog's table.
    cdef Journal journal
    # The nodes of an unchecked graph have no dtypes, and may read names that no node has.
    cdef bint is_checked

    cdef Rows[Node] nodes
    cdef NameMap names  # A name has the id of its node.
    cdef Rows[Edge] edges
    cdef Rows[Output] outputs
    cdef Rows[int32_t] namesakes  # In an unchecked graph, these nodes have the name of an earlier one.

    # Both lists are empty for as long as the rows themselves are in order. See `order.pxd`.
    cdef Rows[int32_t] order
    cdef Rows[int32_t] positions  # Each node has one position in `order`.
    cdef bint order_is_stale

    # A graph that is edited in place also has an order that is cheap to change. See `ranks.pxd`.
    cdef Rows[Rank] ranks
    cdef int32_t last_ranked
    cdef Rows[int32_t] misplaced  # These nodes may rank before one of their inputs.
    cdef object colocations  # It is an index of which nodes are colocated with which names, or None.

    # The use lists cover the edges of the first `linked` nodes. `link_uses` extends them to all.
    cdef Rows[int32_t] first_uses  # Each node has an edge that reads it, or ABSENT.
    cdef Rows[Use] uses  # Each edge has one entry.
    cdef int32_t linked

    # These record what has happened since the last check.
    cdef Rows[int32_t] changed  # The list includes the removed nodes.
    cdef dict former_names  # It maps the old names of renamed nodes to those nodes, or is None.
    cdef int64_t revision  # It counts the changes that were made and not undone.
    cdef int64_t rewirings  # It grows whenever the inputs of an existing node change.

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
        # Another node's edge would hide the overrun.
        if SANITIZED and not 0 <= index < self.nodes[node].num_inputs:
            abort()
        return self.edges[self.nodes[node].first_edge + index]

    cdef inline RowRun[Edge] inputs(self, int32_t node) noexcept nogil:
        return self.edges.run(self.nodes[node].first_edge, self.nodes[node].num_inputs)

    cdef inline RowRun[Edge] data_inputs(self, int32_t node) noexcept nogil:
        return self.edges.run(self.nodes[node].first_edge, self.nodes[node].num_data)

    cdef inline RowRun[int32_t] attr_ids(self, int32_t node) noexcept nogil:
        return self.attrs.lists.run(self.nodes[node].first_attr, self.nodes[node].num_attrs)

    cdef inline int32_t first_use(self, int32_t node) except -2 nogil:
        """Gives an edge that reads the node, or ABSENT. `uses` links it to the others."""
        if self.linked < self.nodes.count:
            self.link_uses()
        return self.first_uses[node]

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

    cdef inline int64_t rank(self, int32_t node) noexcept nogil:
        if self.ranks.count == 0:
            return self.position(node)
        return self.ranks[node].label if node < self.ranks.count else (<int64_t>1 << 62) + node

    cdef inline int32_t append(self, const Node* row, Key name) except -1 nogil:
        """Adds a whole node for a reader of files, which goes in order and indexes the names at the end."""
        cdef int32_t port, node = self.nodes.count, first = self.outputs.count
        cdef int32_t count = row.signature.num_outputs
        if count > TENSORS_PER_NODE:
            self.require_room(count)
        cdef Output* outputs = self.outputs.extend(count)
        for port in range(count):
            outputs[port] = Output(node, row.signature.output_dtypes[port], Shape.ERROR)
        if self.positions.count:
            self.positions.push(self.order.push(node))
        self.names.append(name)
        self.nodes.push(row[0])
        self.nodes[node].first_output, self.nodes[node].num_outputs = first, count
        return node

    cdef int require_room(self, int64_t tensors) except -1 nogil
    # Gives ABSENT if no node has the name, or only a removed one.
    cdef int32_t find(self, Span name) noexcept nogil
    cdef int32_t find_tensor(self, Span name) noexcept nogil  # Finds "a" or "a:1", or gives ABSENT.
    cdef int32_t node_named(self, str name) except -1  # Raises KeyError unless the node is there.
    cdef Edge edge_named(self, str name) except *  # Finds "a", "a:1" or "^a", or raises KeyError.
    cdef str node_name(self, int32_t node)
    cdef str tensor_name(self, int32_t tensor)
    cdef str edge_name(self, Edge edge)  # Spells the edge as "a:0".
    # Repoints the span at a copy, with a suffix if a node has that name, or had it since the last check.
    cdef int free_name(self, Span* name) except -1 nogil
    cdef int link_uses(self) except -1 nogil
    cdef void unrank(self, int32_t node) noexcept nogil  # Takes a node out of the linked list of ranks.

    # These are the mutators. They keep the spans that they are given.
    cdef int note_growth(self) except -1 nogil  # A reader of files calls this before it appends.
    # The new node has no inputs or attrs yet.
    cdef int32_t add(self, Span name, const Op* op) except -1 nogil
    # The copy has no inputs yet.
    cdef int32_t add_copy(self, Span name, IrGraph origin, int32_t node) except -1 nogil
    cdef int remove(self, int32_t node) except -1 nogil  # Control edges and colocation go at the next check.
    cdef int rename(self, int32_t node, Span name) except -1 nogil  # Colocation follows at the next check.
    cdef int hide_name(self, int32_t node) except -1 nogil
    cdef int set_op(self, int32_t node, const Op* op) except -1 nogil
    # ABSENT removes the attr.
    cdef int set_attr(self, int32_t node, int32_t key, int32_t attr) except -1 nogil
    cdef int clear_attrs(self, int32_t node) except -1 nogil  # Also clears the debug info and the full type.
    # The next check removes repeated control edges.
    cdef int add_input(self, int32_t node, Edge edge) except -1 nogil
    # The old and the new edge are both data, or both control.
    cdef int set_input(self, int32_t node, int32_t index, Edge edge) except -1 nogil
    # Keeps only the first `count` inputs.
    cdef int keep_inputs(self, int32_t node, int32_t count) except -1 nogil
    # Both edges are data, or both are control.
    cdef int replace_uses(self, Edge old, Edge new) except -1 nogil
    # The readers of each output read the input of the same index instead.
    cdef int bypass(self, int32_t node) except -1 nogil
    cdef int set_hint(self, int32_t tensor, Shape hint) except -1 nogil
    cdef int set_output(self, int32_t tensor, Output output) except -1 nogil
    # These give a row whose device, extras or signature may be set. `change` also marks it.
    cdef Node* edit(self, int32_t node) except NULL nogil
    cdef Node* change(self, int32_t node) except NULL nogil

    # A rollback takes each of these steps for all its changes, before it takes the next.
    cdef void detach(self, const Change* change) noexcept
    cdef void undo(self, const Change* change) noexcept
    cdef int reattach(self, const Change* change) except -1

    cdef int copy_from(self, IrGraph origin) except -1
