"""Opens a function as one call sees it."""

cimport cython

from graphcore._core.base.faults cimport fail, fail_on, restated
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_span, same, text_of
from graphcore._core.ops.definition cimport CALL, FUNCTION, OPAQUE
from graphcore._core.passes.draft cimport ARGUMENT, CHANGED, DROPPED, MISSING, DraftNode, tensor_wire
from graphcore._core.passes.functions cimport open_function, open_library, store_function
from graphcore._core.passes.writing cimport copy_fields
from graphcore._core.wire.attrs cimport FUNC_KIND, LIST_FIELD, LIST_FUNC_FIELD, PLACEHOLDER_KIND
from graphcore._core.wire.fields cimport FUNC_ATTR, FUNC_NAME
from graphcore._core.wire.reader cimport BYTES, bytes_field, holds, next_field, read
from graphcore._core.wire.scan cimport CONTROL
from graphcore._core.wire.writer cimport Writer


cdef enum:
    MOST_EXTRA_INSTANCES = 1 << 16  # beyond a few for each function
    MOST_WIRES = 1 << 25  # of one body, whose inputs can each stand for a long list


@cython.final
cdef class Instance:
    pass


@cython.final
cdef class Instances:
    """The functions of a graph's draft. `op_list` defines the ops that came with its file."""

    def __cinit__(self, Draft graph not None, bytes op_list not None):
        open_library(graph)
        graph.owners.append(op_list)
        self.graph, self.catalog = graph, Catalog()
        self.catalog.attrs, self.catalog.library = graph.attrs, graph.library
        self.catalog.add_file_ops(bytes_span(op_list))
        self.opened = -4 * <long long>graph.library.functions.count

    cdef tuple called_by(self, Draft draft, int32_t node):
        op = self.op(draft, node)
        if op.origin == FUNCTION:
            return callee_of(self, op, draft.nodes[node].first_attr, draft.nodes[node].num_attrs)
        function = draft.attr(node, "f")
        if op.role != CALL or function == NULL or function.kind != FUNC_KIND or function.is_list:
            return None
        return self.referred_to(function.spans[0])

    cdef tuple referred_to(self, Span function):
        op = self.catalog.find_op(bytes_field(function, FUNC_NAME))
        if op.origin != FUNCTION:
            return None
        attrs = self.graph.attrs
        first = attrs.lists.count
        r = read(function)
        while next_field(&r):
            if holds(&r, FUNC_ATTR, BYTES):
                attrs.lists.push(attrs.intern(r.bytes))
        return callee_of(self, op, first, attrs.lists.count - first)

    cdef Instance open(self, tuple callee):
        self.opened += 1
        if self.opened > MOST_EXTRA_INSTANCES:
            fail("The graph's functions are used in over {} different ways.", MOST_EXTRA_INSTANCES)
        body, attrs = Instance(), self.graph.attrs
        name = self.graph.library.names.name(callee[0])
        body.name, body.draft = text_of(name), open_function(self.graph, callee[0])
        first = attrs.lists.count
        for id in callee[1:]:
            attrs.lists.push(id)
        try:
            body.signature = self.catalog.signature(self.catalog.find_op(name), first, len(callee) - 1, -1)
            bind_placeholders(body, callee[1:])
            number_wires(self, body)
        except ValueError as error:
            raise restated(error, f"In function {body.name!r}") from None
        return body

    cdef int store(self, Instance body) except -1:
        draft = body.draft
        for node in range(draft.nodes.count):
            for i in range(0 if draft.nodes[node].flags & DROPPED else draft.nodes[node].num_data):
                wire = draft.input(node, i)
                if wire.output == ABSENT and not draft.nodes[wire.node].flags & ARGUMENT:
                    spell(self, draft, &wire)
                    draft.set_input(node, i, wire)
        return store_function(draft)


cdef tuple callee_of(Instances instances, const Op* op, int32_t first_attr, int32_t num_attrs):
    callee = [op.index]
    for i in range(op.num_attrs):
        id = instances.graph.attrs.find(first_attr, num_attrs, op.attrs[i].key)
        if id == ABSENT and op.attrs[i].default_value == ABSENT:
            fail_on(op.name, "A call of function {name} leaves out an attr that has no default.")
        callee.append(op.attrs[i].default_value if id == ABSENT else id)
    return tuple(callee)


cdef int bind_placeholders(Instance body, tuple values) except -1:
    draft = body.draft
    for node in range(draft.nodes.count if values else 0):
        row = &draft.nodes[node]
        row.flags |= CHANGED
        for at in range(row.first_attr, row.first_attr + row.num_attrs):
            id = bound(body, values, draft.attrs.lists[at])
            draft.attrs.lists[at] = id
    return 0


cdef int32_t bound(Instance body, tuple values, int32_t id) except -1:
    """It recurses on nested attrs, which validation has limited."""
    cdef Span value
    attrs, op = body.draft.attrs, body.signature.op
    attr = attrs.rows[id]
    for i in range(op.num_attrs if attr.kind == PLACEHOLDER_KIND else 0):
        if same(op.attrs[i].name, attr.spans[0]):
            attrs.value_of(values[i], &value)
            return attrs.compose(attr.key, value)
    if attr.kind != FUNC_KIND:
        return id
    out = Writer()
    items = out.begin(LIST_FIELD) if attr.is_list else 0
    for i in range(attr.numbers.count):
        start = out.begin(LIST_FUNC_FIELD if attr.is_list else <int>FUNC_KIND)
        copy_fields(attr.spans[i], 1 << FUNC_ATTR, out)
        r = read(attr.spans[i])
        while next_field(&r):
            if holds(&r, FUNC_ATTR, BYTES):
                inner = bound(body, values, attrs.intern(r.bytes))
                out.bytes_field(FUNC_ATTR, attrs.rows[inner].entry)
        out.end(start)
    if attr.is_list:
        out.end(items)
    if out.size > 1 << 20:  # placeholders can double it at each call
        fail("an attr that names functions grows past 1 MiB")
    return attrs.compose(attr.key, out.written())


cdef int number_wires(Instances instances, Instance body) except -1:
    cdef int32_t start, count
    draft, op = body.draft, body.signature.op
    body.first_positions.push(0)
    for i in range(op.num_inputs):
        length = instances.catalog.arg_length(body.signature, &op.inputs[i])
        body.first_positions.push(body.first_positions[i] + length)
    for node in range(draft.nodes.count):
        old = draft.nodes[node]
        if old.flags & MISSING:
            fail_on(old.name, "input {name} does not exist")
        draft.clear_inputs(node)
        draft.nodes[node].room = 0  # so that the old run stays as it is
        for at in range(old.first_input, old.first_input + old.num_inputs):
            wire = draft.wires[at]
            if wire.port == CONTROL or not find_ports(instances, body, wire, &start, &count):
                draft.add_input(node, wire)
                continue
            for port in range(start, start + count):
                draft.add_input(node, tensor_wire(wire.node, port))
            if draft.wires.count > MOST_WIRES:
                fail("its nodes have too many inputs")
        if draft.is_written(node):
            require_inputs(instances.op(draft, node), &draft.nodes[node])
    for i in range(draft.returns.count):
        for k in range(draft.nodes[draft.returns[i]].num_data):
            body.results.push(draft.input(draft.returns[i], k))
    if body.results.count != body.signature.num_outputs:
        fail("it returns {} tensors, but declares {}", body.results.count, body.signature.num_outputs)
    return 0


cdef int require_inputs(const Op* op, const DraftNode* node) except -1:
    """Edits read inputs by position, and an import does not look into branches and loops."""
    cdef int32_t least = 0
    for i in range(op.num_inputs):
        least += op.inputs[i].number_attr == ABSENT and op.inputs[i].type_list_attr == ABSENT
    if node.num_data < least:
        fail_on(node.name, "node {name} has {} inputs, but its op needs {}", node.num_data, least)
    return 0


cdef const Signature* signature_of(Instances instances, Draft draft, int32_t node) except NULL:
    row = draft.nodes[node]
    return instances.catalog.signature(instances.op(draft, node), row.first_attr, row.num_attrs, -1)


cdef bint find_ports(Instances instances, Instance body, Wire wire, int32_t* start, int32_t* count) except -1:
    """Those that an input stands for. False if its op has no definition."""
    draft = body.draft
    start[0], count[0] = 0, -1
    if draft.nodes[wire.node].flags & ARGUMENT:
        index = wire.node - draft.arguments[0]
        count[0] = body.first_positions[index + 1] - body.first_positions[index]
    elif instances.op(draft, wire.node).origin == OPAQUE and wire.output != ABSENT:
        return False
    elif wire.output != ABSENT:
        signature = signature_of(instances, draft, wire.node)
        for i in range(signature.op.num_outputs):
            length = instances.catalog.arg_length(signature, &signature.op.outputs[i])
            if same(signature.op.outputs[i].name, draft.output_names.name(wire.output)):
                count[0] = length
                break
            start[0] += length
    if count[0] < 0 or (wire.spells_port and wire.port >= count[0]):
        fail_on(draft.nodes[wire.node].name, "an input names an output that node {name} does not have")
    if wire.spells_port:
        start[0], count[0] = start[0] + wire.port, 1
    return True


cdef int spell(Instances instances, Draft draft, Wire* wire) except -1:
    signature = signature_of(instances, draft, wire.node)
    for i in range(signature.op.num_outputs):
        length = instances.catalog.arg_length(signature, &signature.op.outputs[i])
        if wire.port < length:
            wire.output, wire.spells_port = draft.output_names.intern(signature.op.outputs[i].name), True
            return 0
        wire.port -= length
    return fail_on(draft.nodes[wire.node].name, "Node {name} has fewer outputs than are read.")
