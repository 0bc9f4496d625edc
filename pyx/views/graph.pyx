"""The compiled part of Graph: look-ups and export."""

from libc.stdint cimport int8_t, int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, same, text_of, text_span
from graphcore._core.ir.attrs cimport find_attr, text_attr
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph_defs cimport write_graph_def
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport data_edge
from graphcore._core.ir.writing cimport MARK, GraphWriter
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.wire.fields cimport OP_LIST_OP
from graphcore._core.wire.writer cimport Writer

from graphcore._core.base.collector import CollectorPause

MARK_ATTR = MARK.decode()


cdef GraphWriter written(ViewCache graph, bint is_shown, bint all_shapes, dict marks, skipped=0):
    graph.lock.hold()
    try:
        graph._require_sound()
        writer = GraphWriter(graph.ir)
        writer.skipped = min(max(skipped, 0), graph.ir.nodes.count)
        writer.with_defaults, writer.hides_marks = is_shown, is_shown or marks is not None
        if all_shapes or not is_shown:
            writer.pool = graph.refiner.context
        for tensor in range(graph.refiner.facts.count if all_shapes else 0):
            writer.shapes.push(graph.refiner.facts[tensor].shape)
        for node, mark in (marks or {}).items():
            writer.marks.pad(node + 1, bytes_span(b""))
            writer.marks[node] = bytes_span(mark)
        write_graph_def(writer, graph.module)
    finally:
        graph.lock.release()
    return writer


cdef class GraphRows(ViewCache):
    def get_operations(self):
        """Lists the nodes, each after its inputs, back edges aside, and else in the order they came."""
        self.lock.hold()
        try:
            if self.listing is not None and self.listed_at == self.ir.revision:
                return list(self.listing)
            with CollectorPause():
                found = [self.operation(self.ir.node_at(position)) for position in range(ordered(self.ir))]
            # A kept list keeps its graph until the collector runs, so only a caller who asks again gets one.
            self.listing = tuple(found) if self.listed_at == self.ir.revision else None
            self.listed_at = self.ir.revision
            return found
        finally:
            self.lock.release()

    def _open_body(self, ViewCache model not None, name):
        super()._open_body(model, name)
        self.op_names = model.op_names  # There may be as many ops as bodies.

    def _operations_of_type(self, str op_name not None):
        self.wait()
        for id in range(self.catalog.ops.count):
            if same(self.catalog.ops[id].name, text_span(op_name)):
                return self._find(None, (op_name,))
        return []

    def _find(self, matches, op_names):
        """Lists the operations whose name `matches` accepts, and whose op is listed. None takes any."""
        cdef Rows[int8_t] is_wanted  # It has ABSENT for an op that no node has had so far.
        found = []
        with self.lock:
            for position in range(ordered(self.ir)):
                node = self.ir.node_at(position)
                op = self.ir.op(node)
                if op.id >= is_wanted.count:
                    is_wanted.pad(op.id + 1, ABSENT)
                if is_wanted[op.id] == ABSENT:
                    takes_op = op_names is None or text_of(op.name) in op_names
                    is_wanted[op.id] = <bint>takes_op
                if is_wanted[op.id] and self.ir.is_operation(node):
                    if matches is None or matches(self.ir.node_name(node)):
                        found.append(self.operation(node))
        return found

    def _opaque_tensors(self):
        """The last output of each unknown op, which no file says and perhaps no node reads."""
        names = []
        self.wait()
        for node in range(self.ir.nodes.count):
            count = self.ir.nodes[node].num_outputs
            if self.ir.op(node).origin == OPAQUE and self.ir.is_operation(node) and count:
                names.append(self.ir.edge_name(data_edge(node, count - 1)))
        return names

    def _operation_at(self, int32_t node):
        self.wait()
        if not 0 <= node < self.ir.nodes.count or self.ir.is_removed(node):
            raise IndexError(f"the graph has no node {node}")
        return self.operation(node)

    def _find_operation(self, str name not None):
        """Returns the node of that name, or None."""
        self.wait()
        node = self.ir.find(text_span(name))
        return None if node == ABSENT else self.operation(node)

    def _find_tensor(self, str name not None):
        """Returns the tensor "a" or "a:1", or None."""
        self.wait()
        return self.tensor(self.ir.find_tensor(text_span(name)))

    def _tensor_at(self, int32_t node, int32_t port):
        self.wait()
        if not 0 <= port < (self.ir.nodes[node].num_outputs if 0 <= node < self.ir.nodes.count else 0):
            raise IndexError(f"the graph has no output {port} of node {node}")
        return self.tensor(self.ir.nodes[node].first_output + port)

    def _node_names(self, int32_t start=0):
        self.wait()
        return self.ir.node_names(max(start, 0))

    @property
    def _num_rows(self):
        """Removed nodes count too, so this is the id of the next node."""
        self.wait()
        return self.ir.nodes.count

    @property
    def _num_nodes(self):
        self.wait()
        return ordered(self.ir)

    @property
    def _revision(self):
        """It differs after each change to the rows, undone ones too. It is None amid a change."""
        self.wait()
        if self.lock.in_callback or not self.settle():
            return None
        return self.ir.revision, self.ir.rewirings, self.ir.nodes.count

    @property
    def _num_functions(self):
        cdef int32_t removed = 0
        self.wait()
        library = self.catalog.library
        for id in range(library.functions.count if library.names.has_hidden_keys else 0):
            removed += library.functions[id].is_removed
        return library.functions.count - removed

    @property
    def _versions(self):
        """The producer, the least consumer, and the bad consumers."""
        self.wait()
        versions = self.module.versions
        return versions.producer, versions.min_consumer, sorted(self.module.bad_consumers)

    def _interface(self):
        """The tensors that a function's body takes and gives."""
        cdef Body body = self.ir
        self.wait()
        body.index_interface()
        nodes = [body.arguments[i] for i in range(body.arguments.count)]
        inputs = [self._tensor_at(node, 0) for node in nodes]
        return inputs, [self.tensor(body.tensor(body.results[i])) for i in range(body.results.count)]

    def _function_definition(self, str name not None, bint header_only=False):
        """The serialised FunctionDef, or None."""
        with self.lock:  # An edited body is written without the GIL.
            if not header_only:
                self._require_sound()
            id = self.catalog.library.names.find(text_span(name))
            if id == ABSENT:
                return None
            return self.module.header(id) if header_only else bytes_of(self.module.definition(id))

    def _function_names(self):
        self.wait()
        return [text_of(self.catalog.library.names.name(id)) for id in self.module.function_ids()]

    def _op_list(self):
        """The definitions that came with the graph's file, as a serialised OpList."""
        out = Writer()
        self.wait()
        for id in range(self.catalog.file_ops.count):
            out.bytes_field(OP_LIST_OP, self.catalog.file_ops[id])
        return bytes_of(out.written())

    def _shown_pieces(self, bint add_shapes, skipped):
        """The GraphDef as TensorFlow shows it: with default attrs, and without hints."""
        return written(self, True, add_shapes, None, skipped).pieces()

    def _stored_bytes(self):
        """The GraphDef as it is saved: with hints, and with no attr that its source lacked."""
        return written(self, False, False, None).joined()

    def _stored_pieces(self, dict marks=None):
        """The same in several buffers, so that weights are not copied.

        `marks` has a serialised AttrValue for some nodes, by index, in place of the marks that it came with.
        """
        return written(self, False, False, marks).pieces()

    def _marks(self, int32_t start=0):
        """The text of the mark that each node from `start` on came with, by the node's index."""
        marks = {}
        self.wait()
        key = self.catalog.attrs.keys.find(literal(MARK))
        for node in range(start, 0 if key == ABSENT else self.ir.nodes.count):
            if self.ir.is_operation(node) and find_attr(self.ir, node, key) != ABSENT:
                marks[node] = text_attr(self.ir, node, MARK)
        return marks
