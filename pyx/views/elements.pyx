"""Operations and tensors: views of a graph's rows, made on demand."""

cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF, _Py_REFCNT
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport INT32_MAX, int64_t

from graphcore._core.base.bits cimport prefetch
from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span, bytes_of, bytes_span, text_of, text_span
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.importer.workspace cimport Transaction
from graphcore._core.infer.updating cimport hint_of
from graphcore._core.ir.attrs cimport find_attr, list_attr, set_value
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport REMOVED, Edge, control_edge, data_edge
from graphcore._core.ir.walks cimport list_readers, readers_by_port
from graphcore._core.ir.writing cimport MARK, GraphWriter
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.views.attr_values cimport attr_value, message_class
from graphcore._core.views.dtype cimport dtype_of
from graphcore._core.views.pooled_shapes cimport pooled_shape, tensor_shape
from graphcore._core.views.tensor_shape cimport as_shape
from graphcore._core.wire.attrs cimport STRING_KIND
from graphcore._core.wire.fields cimport DT_RESOURCE
from graphcore._core.wire.scan cimport CONTROL

from _operator import methodcaller

cdef object show_node_def = None  # It is imported on first need.
cdef Rows[int32_t] spare_readers  # `consumers` borrows this memory.


cdef enum:
    WIDE = 32  # An operation with more inputs or outputs than this keeps their lists.
    LOOK_AHEAD = 4  # Most callers go through the nodes in order, and their names lie far apart in the file.


cdef inline bint is_alive(Rows[PyObject*]* views, int32_t index) noexcept:
    return index < views.count and views.items[index] != NULL and _Py_REFCNT(views.items[index]) > 0


cdef inline void vacate(Rows[PyObject*]* views, int32_t index, PyObject* view) noexcept:
    if 0 <= index < views.count and views.items[index] == view:
        views.items[index] = NULL


cdef class ViewCache(Workspace):
    def __cinit__(self):
        self.op_names, self.listed_at = [], -1

    cdef Operation operation(self, int32_t node):
        if not is_alive(&self.operations, node):
            view = <Operation>Operation.__new__(Operation)
            self.wait()
            if not is_alive(&self.operations, node):
                self.operations.pad_with_zeros(self.ir.nodes.count)
                view.graph, view.index = self, node
                self.operations[node] = <PyObject*>view
                return view
        return <Operation>self.operations[node]

    cdef Tensor tensor(self, int32_t tensor):
        if tensor == ABSENT:
            return None  # an open back edge, seen from a callback
        if not is_alive(&self.tensors, tensor):
            view = <Tensor>Tensor.__new__(Tensor)
            self.wait()
            if not is_alive(&self.tensors, tensor):
                self.tensors.pad_with_zeros(self.ir.outputs.count)
                view.graph, view.index = self, tensor
                self.tensors[tensor] = <PyObject*>view
                return view
        return <Tensor>self.tensors[tensor]

    cdef int move_tensors(self, int32_t old, int32_t new, int32_t count) except -1:
        self.tensors.pad(max(old, new) + count, NULL)
        for port in range(count):
            if is_alive(&self.tensors, old + port):
                (<Tensor>self.tensors[old + port]).index = new + port
                self.tensors[new + port] = self.tensors[old + port]
                self.tensors[old + port] = NULL
        return 0

    cdef rewind(self, mark):
        Workspace.rewind(self, mark)
        while self.operations.count > self.ir.nodes.count:
            self.operations.count -= 1
            if self.operations[self.operations.count] != NULL:
                (<Operation>self.operations[self.operations.count]).index = ABSENT
        while self.tensors.count > self.ir.outputs.count:
            self.tensors.count -= 1
            if self.tensors[self.tensors.count] != NULL:
                (<Tensor>self.tensors[self.tensors.count]).index = ABSENT
        self.listing = self.last_readers = None
        del self.op_names[self.catalog.ops.count:]


cdef int require_message_size(int64_t length, Operation op) except -1:
    if length > INT32_MAX:
        raise ValueError(
            f"operation {op.name!r} has {length:,} bytes, and a message holds at most 2 GiB; "
            "graphcore.read_constant has no such limit"
        )
    return 0


cdef int32_t attr_named(Operation op, name) except -1:
    text = name.decode() if isinstance(name, bytes) else name
    row_of(op)
    id = find_attr(op.graph.ir, op.index, op.graph.catalog.attrs.keys.find(text_span(text)))
    if id == ABSENT:
        raise ValueError(f"operation {op.name!r} has no attr {text!r}")
    return id


cdef bint waits_for(IrGraph ir, int32_t node, int32_t source) except -1:
    """Either of the two lists that have such a control edge can be long, so it searches both at once."""
    use = ir.first_use(source)
    for index in range(ir.nodes[node].num_data, ir.nodes[node].num_inputs):
        if use == ABSENT:
            break
        is_its_use = ir.uses[use].reader == node and ir.edges[use].port == CONTROL
        if is_its_use or ir.source(node, index) == source:
            return True
        use = ir.uses[use].next
    return False


cdef inline Tensor input_view(ViewCache graph, int32_t node, int32_t index):
    edge = graph.ir.input(node, index)
    if edge.node != ABSENT and edge.port >= graph.ir.nodes[edge.node].num_outputs:  # An edit is under way.
        gone = graph.ir.edge_name(edge)
        raise ValueError(f"node {graph.ir.node_name(node)!r} reads {gone!r}, which has been removed")
    return graph.tensor(graph.ir.tensor(edge))


cdef object edits = None


cdef object editing():
    """Most programs edit nothing, so the module is imported on first need."""
    global edits
    if edits is None:
        from graphcore import editing as imported

        edits = imported
    return edits


def name_of(Operation op):
    return op.name


cdef list list_control_inputs(Operation op):
    cdef int32_t position = row_of(op).num_data
    listed, added = [], []
    while position < row_of(op).num_inputs:
        edge = op.graph.ir.input(op.index, position)
        (listed if edge.is_spelled else added).append(op.graph.operation(edge.node))
        position += 1
    if len(listed) > 1:
        listed.sort(key=name_of)
    return listed + added


cdef int refuse_view() except -1:
    raise ValueError("this operation or tensor is in no graph: the call that made it was refused")


cdef int refuse_removed(IrGraph ir, int32_t node) except -1:
    part = "" if ir.is_removed(node) else "this output of "
    raise ValueError(f"{part}node {ir.node_name(node)!r} has been removed")


cdef inline int require_row(ViewCache graph, int32_t* index) except -1:
    if graph is not None:
        graph.wait()
    return refuse_view() if graph is None or index[0] == ABSENT or graph.ir.nodes.count == 0 else 0


cdef const Node* row_of(Operation op) except NULL:
    require_row(op.graph, &op.index)
    if op.graph.ir.is_removed(op.index):
        refuse_removed(op.graph.ir, op.index)
    return &op.graph.ir.nodes[op.index]


cdef WideLists wide_lists(Operation op):
    if op.wide is None:
        op.wide = WideLists()
    op.graph.last_wide = op
    return op.wide


cdef bytes serialised_node(Operation op):
    cdef GraphWriter writer = GraphWriter.__new__(GraphWriter, op.graph.ir)
    writer.with_defaults = writer.spells_ports = writer.hides_marks = True
    row_of(op)
    writer.write_node(op.index, 0)
    require_message_size(writer.size(), op)
    return writer.joined()


@cython.final
cdef class WideLists:
    pass


@cython.final
@cython.no_gc_clear
cdef class Operation:
    """A node of a graph."""

    def __init__(self, *arguments, **options):
        raise TypeError("operations come from a graph: use Graph.create_op or raw_ops")

    def __dealloc__(self):
        if self.graph is not None:
            vacate(&self.graph.operations, self.index, <PyObject*>self)

    @classmethod
    def from_node_def(
        cls, node_def, g, inputs=None, output_types=None, control_inputs=None, input_types=None,
        original_op=None, op_def=None,
    ):
        """Adds the node to `g` under its own name, with these inputs. No open block applies to it."""
        if not isinstance(g, ViewCache):
            raise TypeError(f"g must be a Graph, not {type(g).__name__}")
        return g._add_node_def(node_def, list(inputs or ()), list(control_inputs or ()), input_types)

    @property
    def name(self):
        """The node's name, which no other node of its graph has."""
        row_of(self)
        names = self.graph.ir.names
        if names.keys.count - self.index > LOOK_AHEAD:
            later = names.name(self.index + LOOK_AHEAD)
            prefetch(later.data)
            prefetch(later.data + later.size)
        return text_of(names.name(self.index))

    @property
    def type(self):
        """The name of its op, such as "Conv2D", or of the function that it calls."""
        op = row_of(self).signature.op
        names = self.graph.op_names
        while len(names) <= op.id:
            names.append(text_of(self.graph.catalog.ops[len(names)].name))
        return names[op.id]

    @property
    def device(self):
        """The device that it asks for, or ""."""
        device = row_of(self).device
        return text_of(self.graph.catalog.devices.name(device)) if device else ""

    @property
    def inputs(self):
        """The tensors that it reads, as a tuple."""
        count, graph = row_of(self).num_data, self.graph
        if self.wide is not None and self.wide.inputs and self.wide.rewirings == graph.ir.rewirings:
            return self.wide.inputs
        inputs = PyTuple_New(count)
        for i in range(count):
            tensor = input_view(graph, self.index, i)
            Py_INCREF(tensor)
            PyTuple_SET_ITEM(inputs, i, tensor)
        if count > WIDE and not graph.lock.in_callback:  # In a callback, back edges may be open.
            wide = wide_lists(self)
            wide.inputs, wide.rewirings = inputs, graph.ir.rewirings
        return inputs

    @property
    def control_inputs(self):
        """The operations that it waits for: those that a GraphDef listed, by name, then later ones."""
        row = row_of(self)
        return [] if row.num_data == row.num_inputs else list_control_inputs(self)

    @property
    def outputs(self):
        """The tensors that it gives. Callers share a long list, so copy it before you change it."""
        row = row_of(self)
        first, count = row.first_output, row.num_outputs
        outputs = None if self.wide is None else self.wide.outputs
        # As in TensorFlow, callers share a long list.
        if not outputs or len(outputs) != count or outputs[-1] is not self.graph.tensor(first + count - 1):
            outputs = PyList_New(count)
            for port in range(count):
                tensor = self.graph.tensor(first + port)
                Py_INCREF(tensor)
                PyList_SET_ITEM(outputs, port, tensor)
            if count > WIDE:
                wide_lists(self).outputs = outputs
        return outputs

    def values(self):
        """Returns the outputs as a tuple."""
        return tuple(self.outputs)

    @property
    def node_def(self):
        """A copy of the node as a NodeDef, with default attrs."""
        row_of(self)
        return message_class("NodeDef").FromString(serialised_node(self))

    @property
    def op_def(self):
        """The definition of its op. That of an unknown op has only a name."""
        op = row_of(self).signature.op
        message = message_class("OpDef")
        return message(name=self.type) if op.origin == OPAQUE else message.FromString(bytes_of(op.definition))

    def get_attr(self, name):
        """Returns an attr as bytes, a number, a bool, a DType, a message, or a list of one of those."""
        id = attr_named(self, name)
        return attr_value(self.graph.catalog.attrs, id)

    def _attr_bytes(self, name):
        """The serialised AttrValue, as a view: weights are not copied."""
        cdef Span stored
        id = attr_named(self, name)
        self.graph.catalog.attrs.value_of(id, &stored)
        # Within a transaction the bytes may yet be undone.
        journal, entry = self.graph.module.journal, self.graph.catalog.attrs.rows[id].entry
        if journal.depth and not (id < journal.settled_attrs and 0 <= stored.data - entry.data < entry.size):
            return bytes_of(stored)
        return borrowed_view(stored, self.graph)

    @property
    def attrs(self):
        """A read-only mapping of Python values, defaults included."""
        return editing().Attrs(self)

    def _attr_names(self):
        row, attrs = row_of(self), self.graph.catalog.attrs
        op = row.signature.op
        keys = [op.attrs[i].key for i in range(op.num_attrs) if op.attrs[i].default_value != ABSENT]
        keys += [attrs.rows[attrs.lists[row.first_attr + i]].key for i in range(row.num_attrs)]
        names = {text_of(attrs.keys.name(key)) for key in keys}
        return sorted(names - {MARK.decode()})

    def set_attr(self, name, value):
        """Sets an attr to a Python value or an AttrValue. None removes it, so that its default applies."""
        editing().set_attr(self, name, value)

    def set_input(self, index, tensor):
        """Has the node read another tensor. A plain value becomes a constant."""
        editing().set_input(self, index, tensor)

    def set_control_inputs(self, operations):
        """Has the node wait for these, and no others."""
        editing().set_control_inputs(self, operations)

    def set_device(self, device):
        """Asks for a device, by name or DeviceSpec. None or "" asks for none."""
        editing().set_device(self, device)

    def set_value(self, value):
        """Gives a constant or a variable another value, in its own dtype."""
        editing().set_array_value(self, value)

    def rename(self, name):
        """Gives the node a new name. Signatures, collections, colocation and a variable's value follow."""
        editing().rename(self, name)

    def bypass(self):
        """Removes the node, and has its readers take its first input. Its control edges are passed on."""
        editing().bypass(self)

    def remove(self):
        """Removes a node that nothing reads or waits for."""
        editing().remove(self)

    def colocation_groups(self):
        """Lists the nodes whose device it shares, each as b"loc:@NAME"; or else the node itself."""
        row_of(self)
        groups = list_attr(self.graph.ir, self.index, "_class", STRING_KIND)
        return [group for group in groups if group.startswith(b"loc:@")] or [b"loc:@" + self.name.encode()]

    @property
    def traceback(self):
        """Empty: where an operation was made is not recorded."""
        return []

    @property
    def _is_removed(self):
        try:
            row_of(self)
        except ValueError:
            return True
        return False

    @property
    def _id(self):
        row_of(self)
        return self.index + 1

    def _set_device(self, device):
        text = "" if device is None else device if isinstance(device, str) else device.to_string()
        row_of(self)
        self.graph.require_changeable()
        id = self.graph.catalog.devices.intern_copy(text_span(text), self.graph.catalog.attrs.arena)
        if id != row_of(self).device:
            self.graph.ir.edit(self.index).device = id

    def experimental_set_type(self, type_proto):
        """Sets the node's `experimental_type` to a FullTypeDef."""
        with Transaction(self.graph):
            node_def = self.node_def
            node_def.ClearField("attr")
            node_def.experimental_type.ParseFromString(type_proto.SerializeToString())
            serialized = node_def.SerializeToString()
            self.graph.catalog.owners.append(serialized)
            extras = self.graph.catalog.extras.push(bytes_span(serialized))
            self.graph.ir.edit(self.index).extras = extras

    def _annotate(self, str name not None, bytes value not None):
        """Sets an attr on which no dtype or shape depends, such as `_class`, to a serialised AttrValue."""
        key = name.encode()
        row_of(self)
        self.graph.require_changeable()
        set_value(self.graph.ir, self.index, key, bytes_span(value))

    def _add_control_input(self, Operation op not None):
        self._add_control_inputs([op])

    def _add_control_inputs(self, ops):
        """As in TensorFlow, the operations keep their order, even if this one now comes before its input."""
        cdef Operation op
        ir = self.graph.ir
        with Transaction(self.graph):
            was_stale = ir.order_is_stale
            for op in list(ops):
                if op is None or op.graph is not self.graph:
                    raise ValueError(f"{op!r} is not in the same graph as {self!r}")
                row_of(self)
                row_of(op)
                if not waits_for(ir, self.index, op.index):
                    ir.add_input(self.index, Edge(op.index, CONTROL, False))
            ir.order_is_stale = was_stale
            if self.graph.frames is not None:
                self.graph.frames.note_controls(self.index)

    def _remove_all_control_inputs(self):
        self.set_control_inputs(())

    def _update_input(self, index, tensor):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"an input is a tensor, not {tensor!r}")
        self.set_input(index, tensor)
        # TensorFlow writes the new input as "a:0", where it writes any other as "a".
        self.graph.ir.edges[row_of(self).first_edge + index % row_of(self).num_data].is_spelled = True

    def _set_attr(self, attr_name, value):
        self.set_attr(attr_name, value)

    def _clear_attr(self, attr_name):
        self.set_attr(attr_name, None)

    @property
    def _control_outputs(self):
        """The operations that wait for this one."""
        cdef Rows[int32_t] readers
        row_of(self)
        list_readers(self.graph.ir, control_edge(self.index), &readers)
        return [self.graph.operation(readers[i]) for i in range(readers.count)]

    @property
    def _input_types(self):
        return [tensor.dtype for tensor in self.inputs]

    @property
    def _output_types(self):
        return [tensor.dtype.as_datatype_enum for tensor in self.outputs]

    def run(self, feed_dict=None, session=None):
        """Runs an initializer or an assignment in the given or the default session."""
        from graphcore.compat.sessions import run_in

        run_in(session, self, feed_dict)

    def __str__(self):
        global show_node_def
        if show_node_def is None:
            from graphcore.files.text import show_node_def
        row_of(self)
        return show_node_def(serialised_node(self))

    def __repr__(self):
        if self._is_removed:
            return "<tf.Operation that was removed>"
        return f"<tf.Operation '{self.name}' type={self.type}>"

    def __reduce__(self):
        return methodcaller("get_operation_by_name", self.name), (self.graph,)


@cython.final
@cython.no_gc_clear
cdef class Tensor(Operand):
    """An output of an operation. It has a dtype and a shape, but no value."""

    def __init__(self, *arguments, **options):
        raise TypeError("tensors come from operations: use constant, placeholder or raw_ops")

    def __dealloc__(self):
        if self.graph is not None:
            vacate(&self.graph.tensors, self.index, <PyObject*>self)

    cdef int32_t checked(self) except -1:
        require_row(self.graph, &self.index)
        node = self.graph.ir.outputs[self.index].node
        row = &self.graph.ir.nodes[node]
        if row.flags & REMOVED or not 0 <= self.index - row.first_output < row.num_outputs:
            return refuse_removed(self.graph.ir, node)
        return self.index

    cdef int dtype_number(self) except -1:
        index = self.checked()
        return self.graph.ir.outputs[index].dtype

    @property
    def name(self):
        """The name of its node and the number of the output, as in "split:1"."""
        index = self.checked()
        return self.graph.ir.tensor_name(index)

    @property
    def op(self):
        """The operation that gives it."""
        index = self.checked()
        return self.graph.operation(self.graph.ir.outputs[index].node)

    @property
    def value_index(self):
        """Its position among the outputs of its operation."""
        index = self.checked()
        return self.graph.ir.port(index)

    @property
    def dtype(self):
        """The type of its elements."""
        return dtype_of(self.dtype_number())

    @property
    def shape(self):
        """The shape that TensorFlow would infer, narrowed by any that was recorded or set."""
        self.checked()
        self.graph.settle()
        index = self.checked()
        return tensor_shape(self.graph.refiner.context, self.graph.refiner.facts[index].shape)

    @property
    def _held_shape(self):
        """The shape of the variable behind a resource handle. Any other tensor gives its own."""
        self.checked()
        self.graph.settle()
        index = self.checked()
        context, known = self.graph.refiner.context, self.graph.refiner.facts[index]
        is_handle = self.graph.ir.outputs[index].dtype == DT_RESOURCE
        return tensor_shape(context, context.handle_shape(known.handle, 0) if is_handle else known.shape)

    @property
    def _held_dtype(self):
        """The dtype that goes with `_held_shape`."""
        number = self.dtype_number()
        if number == DT_RESOURCE:
            self.graph.settle()
            index = self.checked()
            number = self.graph.refiner.context.handle_dtype(self.graph.refiner.facts[index].handle, 0)
        return dtype_of(number)

    @property
    def ndim(self):
        """Its rank, or None if that is unknown."""
        return self.shape.rank

    @property
    def device(self):
        """The device of its operation."""
        return self.op.device

    @property
    def _is_removed(self):
        try:
            self.checked()
        except ValueError:
            return True
        return False

    @property
    def _id(self):
        return self.checked() + 1

    def get_shape(self):
        """Returns `shape`."""
        return self.shape

    def set_shape(self, shape):
        """Adds to what is known of the shape. Tensors that were made from this one stay as they are."""
        wanted = as_shape(shape)
        index = self.checked()
        self.graph.require_changeable()
        self.graph.settle()
        hint = hint_of(self.graph.updater, index)
        if hint != Shape.ERROR:  # Each shape that is set stays in the pool, so a repeat must not get there.
            known = tensor_shape(self.graph.refiner.context, hint)
            if known.is_compatible_with(wanted) and known.merge_with(wanted)._sizes == known._sizes:
                return
        try:
            self.graph.set_hint(index, pooled_shape(self.graph.refiner.context, wanted))
        except ValueError as error:
            raise ValueError(f"tensor {self.name!r} cannot take the shape {wanted}: {error}") from None

    def replace_uses(self, tensor):
        """Has its readers and signatures take another tensor, but for the nodes that the new one needs."""
        editing().replace_uses(self, tensor)

    def consumers(self):
        """The operations that read it, once for each input."""
        cdef Rows[int32_t] readers
        readers.swap(spare_readers)
        readers.count = 0
        graph, tensor = self.graph, self.checked()
        ir, node = graph.ir, graph.ir.outputs[tensor].node
        if ir.nodes[node].num_outputs <= WIDE:
            list_readers(ir, data_edge(node, ir.port(tensor)), &readers)
        else:  # One pass over the node's uses serves all its outputs.
            graph.lock.hold()
            try:
                state = node, ir.revision, ir.nodes.count
                if graph.last_readers is None or graph.last_readers[0] != state:
                    graph.last_readers = state, readers_by_port(ir, node)
                for reader in graph.last_readers[1].get(ir.port(tensor), ()):
                    readers.push(reader)
            finally:
                graph.lock.release()
        found = PyList_New(readers.count)
        for i in range(readers.count):
            reader = graph.operation(readers[i])
            Py_INCREF(reader)
            PyList_SET_ITEM(found, i, reader)
        if readers.count <= WIDE:
            readers.swap(spare_readers)
        return found

    def _shape_as_list(self):
        return None if self.shape.rank is None else self.shape.as_list()

    def _shape_tuple(self):
        return self.shape._sizes

    def _rank(self):
        return self.shape.rank

    def _as_node_def_input(self):
        return self.name.removesuffix(":0")

    def eval(self, feed_dict=None, session=None):
        """Returns its value in the given or the default session, if it needs no input."""
        from graphcore.compat.sessions import run_in

        return run_in(session, self, feed_dict)

    def numpy(self):
        """Gives the value of a tensor that follows from constants alone."""
        from graphcore.compat.sessions import Session

        return Session(graph=self.graph).run(self)

    def __str__(self):
        shape, device = self.shape, self.device
        shape_part = "" if shape.rank is None else f", shape={shape}"
        device_part = f", device={device}" if device else ""
        return f'Tensor("{self.name}"{shape_part}, dtype={self.dtype.name}{device_part})'

    def __repr__(self):
        if self._is_removed:
            return "<tf.Tensor that was removed>"
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __reduce__(self):
        return methodcaller("get_tensor_by_name", self.name), (self.graph,)
