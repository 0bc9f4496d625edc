"""The compiled part of Graph: look-ups and export."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, same, text_of, text_span
from graphcore._core.ir.writing cimport ALL_SHAPES, HINTS, MARK, NO_SHAPES, Exporter, Recorded
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.views.elements cimport ViewCache
from graphcore._core.wire.attrs cimport STRING_KIND
from graphcore._core.wire.fields cimport OP_LIST_OP
from graphcore._core.wire.writer cimport Writer


cdef Exporter exported(ViewCache graph, bint with_defaults, Recorded recorded, dict marks=None):
    exporter = Exporter(graph)
    exporter.with_defaults, exporter.recorded = with_defaults, recorded
    exporter.hides_marks = with_defaults or marks is not None
    for node, mark in (marks or {}).items():
        exporter.marks.pad(node + 1, bytes_span(b""))
        exporter.marks[node] = bytes_span(mark)
    graph.hold()
    try:
        with nogil:
            exporter.write_graph()
    finally:
        graph.release()
    return exporter


cdef class GraphRows(ViewCache):
    cdef object __weakref__

    def get_operations(self):
        """In the order they were added, in which each comes after its inputs, back edges aside."""
        self.wait()
        return [self.operation(node) for node in range(self.ir.nodes.count)]

    def _operations_of_type(self, str op_name not None):
        name = text_span(op_name)
        self.wait()
        return [
            self.operation(node) for node in range(self.ir.nodes.count)
            if same(self.ir.nodes[node].signature.op.name, name)
        ]

    def _opaque_tensors(self):
        """The last output of each unknown op, which no file says and perhaps no node reads."""
        names = []
        self.wait()
        for node in range(self.ir.nodes.count):
            row = &self.ir.nodes[node]
            if row.signature.op.origin == OPAQUE and row.signature.num_outputs:
                names.append(self.ir.tensor_name(row.first_output + row.signature.num_outputs - 1))
        return names

    def _operation_at(self, int32_t node):
        self.wait()
        if not 0 <= node < self.ir.nodes.count:
            raise IndexError(f"the graph has no node {node}")
        return self.operation(node)

    def _find_operation(self, str name not None):
        """Or None."""
        self.wait()
        node = self.ir.names.find(text_span(name))
        return None if node == ABSENT else self.operation(node)

    def _find_tensor(self, str name not None):
        """Of "a" or "a:1"; or None."""
        self.wait()
        return self.tensor(self.ir.find_tensor(text_span(name)))

    def _tensor_at(self, int32_t node, int32_t port):
        self.wait()
        outputs = self.ir.nodes[node].signature.num_outputs if 0 <= node < self.ir.nodes.count else 0
        if not 0 <= port < outputs:
            raise IndexError(f"the graph has no output {port} of node {node}")
        return self.tensor(self.ir.nodes[node].first_output + port)

    def _node_names(self, int32_t start=0):
        names = []
        self.wait()
        for node in range(max(start, 0), self.ir.nodes.count):
            names.append(self.ir.node_name(node))
        return names

    @property
    def _num_nodes(self):
        self.wait()
        return self.ir.nodes.count

    @property
    def _versions(self):
        """The producer, the least consumer, and the bad consumers."""
        self.wait()
        versions = self.ir.versions
        return versions.producer, versions.min_consumer, sorted(self.ir.bad_consumers)

    def _function_definition(self, str name not None):
        """The serialised FunctionDef, or None."""
        self.wait()
        id = self.catalog.library.names.find(text_span(name))
        return None if id == ABSENT else bytes_of(self.catalog.library.functions[id].definition)

    def _function_names(self):
        names = []
        self.wait()
        for id in range(self.catalog.library.functions.count):
            names.append(text_of(self.catalog.library.names.name(id)))
        return names

    def _op_list(self):
        """The definitions that came with the graph's file, as a serialised OpList."""
        out = Writer()
        self.wait()
        for id in range(self.catalog.file_ops.count):
            out.bytes_field(OP_LIST_OP, self.catalog.file_ops[id])
        return bytes_of(out.written())

    def _shown_pieces(self, bint add_shapes):
        """The GraphDef as TensorFlow shows it: with default attrs, and without hints."""
        return exported(self, True, ALL_SHAPES if add_shapes else NO_SHAPES).pieces()

    def _stored_bytes(self):
        """The GraphDef as it is saved: with hints, and with no attr that its source lacked."""
        return exported(self, False, HINTS).joined()

    def _stored_pieces(self, dict marks=None):
        """The same in several buffers, so that weights are not copied.

        `marks` has a serialised AttrValue for some nodes, by index, in place of the marks that it came with.
        """
        return exported(self, False, HINTS, marks).pieces()

    def _marks(self):
        """The text of the mark that each node came with, by the node's index."""
        marks = {}
        self.wait()
        attrs = self.catalog.attrs
        key = attrs.keys.find(literal(MARK))
        for node in range(0 if key == ABSENT else self.ir.nodes.count):
            id = self.ir.find_attr(node, key)
            if id != ABSENT:
                is_text = attrs.rows[id].kind == STRING_KIND and not attrs.rows[id].is_list
                marks[node] = bytes_of(attrs.rows[id].spans[0]) if is_text else b""
        return marks
