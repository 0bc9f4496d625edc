"""Adds one node to a graph."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t

from graphcore._core.base.faults cimport fail, fail_on, restated
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_of, bytes_span, text_of, text_span
from graphcore._core.building.attrs cimport number_value, serialised
from graphcore._core.building.blocks cimport apply_blocks, control_inputs_for
from graphcore._core.importer.workspace cimport Transaction
from graphcore._core.infer.updating cimport recorded_attr
from graphcore._core.ir.attrs cimport given_attr
from graphcore._core.ir.checking cimport check_input, require_not_removed, require_valid_name
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport BUILT, CHANGED, Edge, Node, data_edge
from graphcore._core.ops.conventions cimport FIRST_WITH_SCALAR_PLACEHOLDERS
from graphcore._core.ops.definition cimport FUNCTION, OPAQUE, Op
from graphcore._core.ops.traits cimport CALL, RUNS_FUNCTIONS
from graphcore._core.views.dtype cimport as_dtype
from graphcore._core.views.elements cimport Tensor, row_of
from graphcore._core.wire.attrs cimport HINTS_KEY, SHAPE_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport base_dtype
from graphcore._core.wire.scan cimport CONTROL

from graphcore.errors import OpError


cdef enum:
    MOST_ANCESTORS = 32  # That is enough for the initial value of a variable.


cdef Operation add_node(
    ScopedGraph graph, str op_type, str name, list inputs, dict attrs, bint compute_device=True
):
    scopes = graph.scopes()
    name = name[:-1] if name.endswith("/") else graph.unique_name(name)
    op = append_node(graph, op_type, name, inputs, control_inputs_for(graph, inputs), attrs)
    if compute_device and scopes.devices:
        op._set_device(graph._placed("", op))
    apply_blocks(graph, op.index, False)
    return op


cdef Operation append_node(ScopedGraph graph, str op_type, str name, list inputs, list controls, dict attrs):
    cdef Tensor tensor
    cdef Operation control
    cdef bint is_inferring = False
    graph._require_open()
    is_sound = graph.settle()
    ir, table, op = graph.ir, graph.catalog.attrs, defined_op(graph, op_type)
    row = Node(NULL, ir.edges.count, len(inputs), 0, 0, 0, table.lists.count, len(attrs), 0, ABSENT, BUILT)
    ir.note_growth()
    for tensor in inputs:
        if tensor.graph is not graph:
            raise ValueError(f"{tensor!r} belongs to another graph.")
        ir.edges.push(data_edge(ir.outputs[tensor.checked()].node, ir.port(tensor.index)))
    for control in controls:
        row_of(control)
        ir.edges.push(Edge(control.index, CONTROL, False))
    row.num_inputs = ir.edges.count - row.first_edge
    try:
        for key, value in attrs.items():
            id = table.compose(table.keys.intern_copy(text_span(key), table.arena), bytes_span(value))
            table.lists.push(id)
        node = place(graph, op, text_span(name), &row)
        graph.refiner.add_facts()
        if is_sound or is_apart_from_changes(ir, node):
            graph.lock.in_callback = is_inferring = True
            infer(graph, node)
            is_inferring = False
            take_recorded_shapes(graph, node)
        else:
            ir.change(node)  # It is inferred when the edit ends.
    except (ValueError, OpError) as error:
        where = f"node {name!r} ({op_type}){graph.refiner.describe_failure() if is_inferring else ''}"
        raise restated(error, where) from error.__cause__
    finally:
        graph.lock.in_callback = False
        graph.refiner.finish()
    return graph.operation(node)


cdef bint is_apart_from_changes(IrGraph graph, int32_t last) except -1:
    """Tells whether a node rests on only a few others, none of which an open edit can have outdated."""
    cdef Rows[int32_t] nodes
    cdef int32_t done = 0
    nodes.push(last)
    while done < nodes.count:
        node = nodes[done]
        if graph.nodes[node].flags & CHANGED or nodes.count + graph.nodes[node].num_data > MOST_ANCESTORS:
            return False
        if graph.has_trait(node, CALL | RUNS_FUNCTIONS) or graph.op(node).origin == FUNCTION:
            return False
        for edge in graph.data_inputs(node):
            nodes.push(edge.node)
        done += 1
    return True


cdef const Op* defined_op(ScopedGraph graph, str op_type) except NULL:
    op = graph.catalog.find_op(text_span(op_type))
    if op.origin == OPAQUE:
        raise RuntimeError(f"The op {op_type!r} is neither registered nor a function of the graph.")
    return op


cdef int32_t place(ScopedGraph graph, const Op* op, Span name, Node* row) except -1:
    """Checks a row whose edges and attrs are in their tables, and appends it."""
    ir, producer = graph.ir, graph.module.versions.producer
    require_valid_name(name, False)
    if ir.find(name) != ABSENT:
        fail_on(name, "the graph already has a node named {name}")
    row.signature = graph.catalog.signature(op, row.first_attr, row.num_attrs, row.num_data)
    require_not_removed(op, producer)
    for index in range(row.num_data):
        check_input(ir, index, ir.edges[row.first_edge + index], row.signature.input_dtypes[index], INT32_MAX)
    ir.attrs.arena.keep(&name)
    if ir.names.find(name) != ABSENT:  # A removed node still has the name.
        ir.hide_name(ir.names.find(name))
    node = ir.append(row, ir.names.key(name))
    ir.names.index()
    return node


cdef int infer(ScopedGraph graph, int32_t node) except -1:
    refiner = graph.refiner
    refiner.is_lenient = False
    refiner.start(1)
    return refiner.infer(&refiner.graph, node)


cdef int take_recorded_shapes(ScopedGraph graph, int32_t node) except -1:
    """Moves `_output_shapes` to the node's outputs. An old graph needs such a record for a scalar input."""
    ir, row = graph.ir, &graph.ir.nodes[node]
    if graph.module.versions.producer < FIRST_WITH_SCALAR_PLACEHOLDERS and ir.is_op(node, "Placeholder"):
        shape = given_attr(ir, node, "shape", SHAPE_KIND)
        if shape != NULL and shape.spans[0].size == 0:
            graph.set_hint(row.first_output, graph.refiner.context.from_proto(shape.spans[0]))
    id = recorded_attr(ir, node)
    if id == ABSENT:
        return 0
    ir.attrs.replace(&row.first_attr, &row.num_attrs, HINTS_KEY, ABSENT)
    attr = ir.attrs.rows[id]
    if attr.numbers.count < row.num_outputs:
        fail("_output_shapes has {} shapes for its {} outputs", attr.numbers.count, row.num_outputs)
    for port in range(row.num_outputs):
        try:
            graph.set_hint(row.first_output + port, graph.refiner.context.from_proto(attr.spans[port]))
        except ValueError as error:
            raise restated(error, f"_output_shapes does not fit output {port}") from None
    return 0


def create_op(ScopedGraph graph not None, op_type, list inputs, input_types, name, attrs, compute_device):
    with Transaction(graph):
        values = completed_attrs(graph, op_type, inputs, input_types, attrs)
        return add_node(graph, op_type, op_type if name is None else name, inputs, values, compute_device)


def add_node_def(ScopedGraph graph not None, node_def, list inputs, list control_inputs, input_types):
    """Adds it under its own name. No open block applies to it."""
    serialised(node_def, "NodeDef", "node_def")
    with Transaction(graph):
        attrs = completed_attrs(graph, node_def.op, inputs, input_types, node_def.attr)
        controls = list(dict.fromkeys([graph._operation_of(each) for each in control_inputs]))
        op = append_node(graph, node_def.op, node_def.name, inputs, controls, attrs)
        op._set_device(node_def.device)
    return op


def op_definition_in(ScopedGraph graph not None, str op_type not None):
    """Gives the serialised OpDef of an op, or the signature of one of the graph's functions."""
    graph.wait()
    return bytes_of(defined_op(graph, op_type).definition)


cdef dict completed_attrs(ScopedGraph graph, str op_type, list inputs, input_types, given):
    """Checks what a user gave for a node, and adds the type attrs that its inputs decide."""
    cdef int64_t position = 0, count
    for index, tensor in enumerate(inputs):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"Input {index} must be a tensor, not {type(tensor).__name__}.")
    for tensor, dtype in zip(inputs, [as_dtype(each) for each in input_types]) if input_types else ():
        if not dtype.is_compatible_with(tensor.dtype):
            raise TypeError(f"input_types has {dtype.name}, but {tensor.name!r} is {tensor.dtype.name}.")
    attrs = {key: serialised(value, "AttrValue", key) for key, value in given.items()}
    op = defined_op(graph, op_type)
    for arg in op.inputs[:op.num_inputs]:
        count, length_attr = 1, max(arg.number_attr, arg.type_list_attr)
        if length_attr != ABSENT:
            length = given.get(text_of(op.attrs[length_attr].name))
            if length is None:
                break  # The check of the node names the attr that is missing.
            count = length.i if arg.number_attr != ABSENT else len(length.list.type)
        if arg.type_attr != ABSENT and count > 0 and position < len(inputs):
            key = text_of(op.attrs[arg.type_attr].name)
            if key not in attrs:
                attrs[key] = number_value(TYPE_KIND, base_dtype((<Tensor>inputs[position]).dtype_number()))
        position += min(max(count, 0), INT32_MAX)
    return attrs
