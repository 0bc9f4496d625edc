"""Merges pure nodes that have the same op, attrs, device and inputs, and constants that have the same bytes.

Nodes that make a list or a handle stay apart, since converters want one for each loop. So do the
constants of different Switch/Merge branches, which tf2onnx moves into graphs of their own.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport same, span, starts_with
from graphcore._core.editing.driver cimport Rewriter, Rule
from graphcore._core.editing.matching cimport Matcher, commutes
from graphcore._core.ir.attrs cimport find_attr, number_attr
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport data_edge
from graphcore._core.ops.traits cimport CONSTANT, IDENTITY
from graphcore._core.optimizer.branch_labels cimport BranchLabels
from graphcore._core.optimizer.optimizer cimport Optimizer
from graphcore._core.wire.attrs cimport COLOCATION_KEY, HINTS_KEY, LONGEST_SHARED_ENTRY
from graphcore._core.wire.fields cimport DT_REF, DT_RESOURCE, DT_VARIANT
from graphcore._core.wire.writer cimport Writer

from graphcore._core.editing.patterns import ANY_OPERATION


cdef enum:
    SAMPLE = 64  # A long attr is looked up by this many bytes from each of three places.


cdef class Duplicates(Rule):
    def __init__(self):
        super().__init__("duplicates", ANY_OPERATION)

    cdef bint apply(self, Rewriter rewriter, Matcher matcher) except -1:
        o, node = <Optimizer>rewriter, matcher.root.node
        if not may_merge(o, node):
            return False
        if o.twins is None:
            o.twins = Twins(o.ir)
        twin, ir = (<Twins>o.twins).find(node), o.ir
        if twin == node:
            return False
        if node in o.kept:
            if ir.nodes[node].num_outputs != 1 or (twin in o.kept and ir.has_trait(node, CONSTANT)):
                return False
            o.replace_by(node, data_edge(twin, 0))
            return True
        o.redirect_all(node, twin)
        o.release(node)
        return True


cdef bint may_merge(Optimizer o, int32_t node) except -1:
    ir, row = o.ir, &o.ir.nodes[node]
    cdef bint is_constant_enter = ir.is_op(node, "Enter") and number_attr(ir, node, "is_constant")
    if not (o.is_plain(node) or ir.is_op(node, "Switch") or is_constant_enter):
        return False
    if starts_with(row.signature.op.name, "Fractional"):  # These pools draw at random, but are not stateful.
        return False
    for port in range(row.num_outputs):
        dtype = ir.outputs[row.first_output + port].dtype
        if dtype == DT_VARIANT or dtype == DT_RESOURCE or dtype > DT_REF:
            return False
    return not (ir.has_trait(node, IDENTITY) and node in o.kept)


@cython.final
cdef class Twins:
    cdef IrGraph graph
    cdef Arena arena
    cdef NameMap keys
    cdef Rows[int32_t] nodes  # Each key has the first node that had it.
    cdef Writer key
    cdef BranchLabels branches

    def __cinit__(self, IrGraph graph not None):
        self.graph, self.arena, self.keys, self.key = graph, Arena(), NameMap(), Writer()
        self.branches = BranchLabels(graph)

    cdef int32_t find(self, int32_t node) except -1:
        """Gives an earlier node that does the same, or else this one."""
        label = self.branches.label_of_readers(node) if self.graph.has_trait(node, CONSTANT) else 0
        self.write_key(node, label)
        id = self.keys.intern_copy(self.key.written(), self.arena)
        self.nodes.pad(id + 1, node)
        twin = self.nodes[id]
        if twin == node:
            return node
        if not self.graph.is_removed(twin):
            self.write_key(twin, label)  # A rule may have changed it since.
            if same(self.key.written(), self.keys.name(id)):
                return twin if self.has_same_long_attrs(node, twin) else node
        self.nodes[id] = node
        return node

    cdef int write_key(self, int32_t node, int64_t label) except -1:
        graph, key, row = self.graph, self.key, &self.graph.nodes[node]
        key.size = 0
        key.varint(row.signature.op.id)
        key.varint(row.device)
        key.varint(row.num_data)
        key.varint(row.num_inputs)
        key.varint(label)
        cdef bint swaps = commutes(graph, node) and graph.input_tensor(node, 0) > graph.input_tensor(node, 1)
        for i in range(row.num_data):
            key.varint(graph.input_tensor(node, i ^ swaps))
        if row.num_inputs > row.num_data:
            for source in sorted([graph.source(node, i) for i in range(row.num_data, row.num_inputs)]):
                key.varint(source)
        for i in range(row.signature.op.num_attrs):
            self.write_attr(find_attr(graph, node, row.signature.op.attrs[i].key))
        for id in graph.attr_ids(node):
            attr = &graph.attrs.rows[id]
            if attr.is_private and attr.key != HINTS_KEY and attr.key != COLOCATION_KEY:
                key.varint(id)
        return 0

    cdef int write_attr(self, int32_t id) except -1:
        entry = self.graph.attrs.rows[id].entry
        if entry.size <= LONGEST_SHARED_ENTRY:
            return self.key.varint(2 * <int64_t>id)
        self.key.varint(2 * entry.size + 1)
        for place in range(3):
            self.key.raw(span(entry.data + (entry.size - SAMPLE) * place // 2, SAMPLE))
        return 0

    cdef bint has_same_long_attrs(self, int32_t node, int32_t twin) noexcept:
        graph, definition = self.graph, self.graph.op(node)
        for i in range(definition.num_attrs):
            key = definition.attrs[i].key
            own, other = find_attr(graph, node, key), find_attr(graph, twin, key)
            if own != other and not same(graph.attrs.rows[own].entry, graph.attrs.rows[other].entry):
                return False
        return True
