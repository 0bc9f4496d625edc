"""Turns a FunctionDef into rows."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr

from graphcore._core.base.faults cimport fail, fail_on, restated, take_error
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport after, literal, same, span, text_of
from graphcore._core.ir.graph cimport FREE_TENSORS, TENSORS_PER_NODE, Edge, Node
from graphcore._core.ir.scan_order cimport WAITING
from graphcore._core.ops.attr_checks cimport refuse_dtype
from graphcore._core.ops.definition cimport ARGUMENT, OPAQUE
from graphcore._core.wire.attrs cimport PLACEHOLDER_KIND, TENSOR_KIND
from graphcore._core.wire.fields cimport (
    ENTRY_KEY, ENTRY_VALUE, FUNCTION_RET, FUNC_ATTR, FUNC_NAME, base_dtype,
)
from graphcore._core.wire.reader cimport BYTES, bytes_field, holds, next_field, read
from graphcore._core.wire.scan cimport HAS_DATA_AFTER_CONTROL, HAS_EMPTY_ATTR, Input, parse_input, source_name

from graphcore import errors

ctypedef int (*UncheckedBuild)(Bodies bodies, Body* body) noexcept nogil


cdef enum:
    FIRST_ARGUMENT = -2  # as the source of an input; further arguments count down from here
    FREE_BUILDS = 4  # of one function


cdef struct Reference:
    const Span* function
    const Signature* outer


@cython.final
cdef class Bodies:
    def __cinit__(self, Catalog catalog not None):
        self.catalog = catalog
        self.ir = IrGraph(catalog)
        self.signatures = NameMap()
        self.references = NameMap()
        self.scan = Scan(catalog.attrs)
        self.order = Order(self.scan)
        self.argument_names = NameMap()
        self.return_names = NameMap()
        self.argument_op.name = literal("argument")
        self.argument_op.origin, self.argument_op.role = OPAQUE, ARGUMENT

    cdef int32_t of_signature(self, const Signature* signature) except -1 nogil:
        key = span(&signature, sizeof(signature))
        id = self.signatures.find(key)
        if id != ABSENT:
            return id
        body = Body(signature, NULL, self.ir.nodes.count, 0, self.ir.outputs.count, 0, 0)
        first_edge = self.ir.edges.count
        charge_for_build(self, signature)
        self.current = ABSENT
        if (<UncheckedBuild>build)(self, &body) == -1:
            with gil:
                refuse_body(self, signature, take_error())
        body.past_node, body.past_tensor = self.ir.nodes.count, self.ir.outputs.count
        body.cost = 1 + <int64_t>body.past_node - body.first_node + body.past_tensor - body.first_tensor
        body.cost += (self.ir.edges.count - first_edge) // 2 + attr_bytes(self.scan) // 64
        self.rows.push(body)
        return self.signatures.intern_copy(key, self.catalog.attrs.arena)

    cdef int32_t of_reference(self, const Span* function, const Signature* outer) except -2 nogil:
        cdef int32_t first = self.catalog.attrs.lists.count, count = 0
        if outer != NULL and outer.op.num_attrs == 0:
            outer = NULL
        reference = Reference(function, outer)
        id = self.references.find(span(&reference, sizeof(reference)))
        if id != ABSENT:
            return self.referenced[id]
        name = bytes_field(function[0], FUNC_NAME)
        if self.catalog.library.names.find(name) == ABSENT:
            return ABSENT
        op = self.catalog.find_op(name)
        r = read(function[0])
        while next_field(&r):
            if holds(&r, FUNC_ATTR, BYTES):
                self.catalog.attrs.lists.push(self.catalog.attrs.intern(r.bytes))
                count += 1
        if not bind_placeholders(self, first, count, outer):
            return ABSENT
        body = self.of_signature(self.catalog.signature(op, first, count, -1))
        self.referenced.push(body)
        self.references.intern_copy(span(&reference, sizeof(reference)), self.catalog.attrs.arena)
        return body

    cdef mark(self):
        return self.ir.mark(), self.rows.count, self.referenced.count

    cdef rewind(self, mark):
        ir, self.rows.count, self.referenced.count = mark
        self.ir.rewind(ir)
        self.builds.count = 0
        self.signatures.truncate(self.rows.count)
        self.references.truncate(self.referenced.count)
        self.scan, self.argument_names, self.return_names = Scan(self.catalog.attrs), NameMap(), NameMap()
        self.order = Order(self.scan)


cdef int charge_for_build(Bodies b, const Signature* signature) except -1 nogil:
    function = signature.op.index
    b.builds.pad(function + 1, 0)
    b.builds[function] += 1
    b.spent += signature.num_inputs
    if b.builds[function] > FREE_BUILDS:
        b.spent += b.catalog.library.functions[function].definition.size // 8
    return 0


cdef int64_t attr_bytes(Scan scan) noexcept nogil:
    """What rules may read at every call. A tensor is read only once."""
    cdef int64_t total = 0
    for index in range(scan.nodes.count):
        node = &scan.nodes[index]
        for at in range(node.first_attr, node.first_attr + node.num_attrs):
            attr = &scan.attrs.rows[scan.attrs.lists[at]]
            total += 8 if attr.is_private or attr.kind == TENSOR_KIND else attr.entry.size
    return total


cdef int refuse_body(Bodies b, const Signature* signature, error) except -1:
    place = f"in function {text_of(signature.op.name)!r}"
    if b.current != ABSENT:
        place += f", node {text_of(b.scan.names.name(b.current))!r}"
    raise restated(error, place)


cdef bint bind_placeholders(Bodies b, int32_t first, int32_t count, const Signature* outer) except -1 nogil:
    """False if one stands for a tensor, which a signature does not hold."""
    cdef Span value
    if outer == NULL:
        return True
    for at in range(first, first + count):
        attr = b.catalog.attrs.rows[b.catalog.attrs.lists[at]]
        for i in range(outer.op.num_attrs if attr.kind == PLACEHOLDER_KIND else 0):
            if same(outer.op.attrs[i].name, attr.spans[0]):
                if outer.op.attrs[i].kind == TENSOR_KIND:
                    return False
                b.catalog.attrs.value_of(outer.attrs[i], &value)
                bound = b.catalog.attrs.compose(attr.key, value)
                b.catalog.attrs.lists[at] = bound
    return True


cdef int build(Bodies b, Body* body) except -1 nogil:
    definition = b.catalog.library.functions[body.signature.op.index].definition
    b.scan.read_function(definition)
    if b.scan.repeats.count:
        b.current = b.scan.repeats[0]
        fail("an earlier node has the same name")
    add_arguments(b, body)
    for index in range(b.scan.nodes.count):
        b.current = index
        node = &b.scan.nodes[index]
        if node.flags & HAS_DATA_AFTER_CONTROL:
            fail("its control inputs must come after its data inputs")
        if node.flags & HAS_EMPTY_ATTR and not b.skips_unknown_ops:  # `load` lets this pass too
            fail("one of its attrs has no value")
        for i in range(node.first_input, node.first_input + node.num_inputs):
            look_up(b, &b.scan.inputs[i])
    b.order.start()
    b.back_edges.count = 0
    while b.order.remaining:
        b.current = b.order.next()
        if b.current == ABSENT:
            b.current = b.order.node_in_cycle()
            fail("it is part of a cycle")
        if not add_node(b, body, b.current):
            return 0
    for i in range(b.back_edges.count):
        back = b.back_edges[i]
        b.current = back.reader
        if add_edges(b, body, &b.scan.inputs[back.input]) != 1:
            fail("its back edge must be one tensor")
        b.ir.edges.count -= 1
        b.ir.edges[back.edge] = b.ir.edges[b.ir.edges.count]
        check_dtypes(b, &b.ir.nodes[b.order.placed[back.reader]])
    b.current = ABSENT
    return find_returns(b, body, definition)


cdef int add_arguments(Bodies b, Body* body) except -1 nogil:
    b.argument_names.truncate(0)
    b.argument_starts.count = 0
    op = body.signature.op
    for i in range(op.num_inputs):
        if b.argument_names.intern(op.inputs[i].name) != i:
            fail_on(op.inputs[i].name, "two arguments are named {name}")
        b.argument_starts.push(b.ir.outputs.count)
        b.ir.require_room(b.catalog.arg_length(body.signature, &op.inputs[i]) * TENSORS_PER_NODE)
        for _ in range(b.catalog.arg_length(body.signature, &op.inputs[i])):
            signature = b.catalog.opaque_signature(&b.argument_op, 0, 1)
            position = b.ir.outputs.count - body.first_tensor
            signature.output_dtypes = body.signature.input_dtypes + position
            node = Node(signature, b.ir.edges.count, 0, 0, 0, 0, 0, ABSENT)
            b.ir.add_node(&node)
            b.ir.names.append(b.ir.names.key(op.inputs[i].name))
    return b.argument_starts.push(b.ir.outputs.count)


cdef inline int64_t colon_in(Span name) noexcept nogil:
    found = <const uint8_t*>memchr(name.data, c":", name.size) if name.size else NULL
    return found - name.data if found != NULL else name.size


cdef int look_up(Bodies b, Input* input) except -1 nogil:
    """An input is an argument, or "node:output", either with or without an index."""
    name = source_name(input)
    colon = colon_in(name)
    argument = b.argument_names.find(name) if colon == name.size else ABSENT
    if argument != ABSENT:
        input.source = FIRST_ARGUMENT - argument
    else:
        input.source = b.scan.names.find(span(name.data, colon))
    if input.source == ABSENT:
        fail_on(name, "input {name} does not exist")
    return 0


cdef int32_t add_edges(Bodies b, const Body* body, const Input* input) except -1 nogil:
    """Adds an edge for each tensor that the input stands for, and says how many."""
    cdef int32_t first = 0, count = -1
    name = source_name(input)
    if input.source <= FIRST_ARGUMENT:
        first = b.argument_starts[FIRST_ARGUMENT - input.source]
        count = b.argument_starts[FIRST_ARGUMENT - input.source + 1] - first
    elif colon_in(name) < name.size:
        source = &b.ir.nodes[b.order.placed[input.source]]
        first = source.first_output
        output_name = after(name, colon_in(name) + 1)
        for i in range(source.signature.op.num_outputs):
            length = b.catalog.arg_length(source.signature, &source.signature.op.outputs[i])
            if same(source.signature.op.outputs[i].name, output_name):
                count = length
                break
            first += length
    if count < 0 or (input.spells_port and input.port >= count):
        fail_on(name, "input {name} names no output of that node")
    if input.spells_port:
        first, count = first + input.port, 1
    if count > 1 and b.ir.edges.count > FREE_TENSORS:
        fail("the graph's functions have more than {} inputs", FREE_TENSORS)
    for tensor in range(first, first + count):
        b.ir.edges.push(Edge(tensor, False))
    return count


cdef bint add_node(Bodies b, const Body* body, int32_t index) except -1 nogil:
    """False if the body must be given up."""
    scanned = &b.scan.nodes[index]
    op = b.catalog.find_op(b.scan.ops.name(scanned.op))
    if op.origin == OPAQUE and not b.skips_unknown_ops:
        with gil:
            raise errors.NotFoundError(None, None, f"op {text_of(op.name)!r} is not registered")
    if op.origin == OPAQUE or not bind_placeholders(b, scanned.first_attr, scanned.num_attrs, body.signature):
        return False
    node = Node(NULL, b.ir.edges.count, 0, 0, scanned.first_attr, scanned.num_attrs, 0, ABSENT)
    for i in range(scanned.first_input, scanned.first_input + scanned.num_inputs):
        input = &b.scan.inputs[i]
        if input.port < 0:
            continue
        if input.source >= 0 and b.order.placed[input.source] == WAITING:
            b.back_edges.push(BackEdge(index, i, b.ir.edges.push(Edge(ABSENT, False))))
        else:
            add_edges(b, body, input)
    num_inputs = b.ir.edges.count - node.first_edge
    node.signature = b.catalog.signature(op, node.first_attr, node.num_attrs, num_inputs)
    check_dtypes(b, &node)
    b.ir.require_room(node.signature.num_outputs)
    b.order.finish(index, b.ir.add_node(&node))
    b.ir.names.append(b.scan.names.keys[index])
    return True


cdef int check_dtypes(Bodies b, const Node* node) except -1 nogil:
    for i in range(node.signature.num_inputs):
        tensor = b.ir.edges[node.first_edge + i].source
        if tensor != ABSENT:
            found, wanted = b.ir.outputs[tensor].dtype, node.signature.input_dtypes[i]
            if base_dtype(found) != base_dtype(wanted):
                with gil:
                    refuse_dtype(i, b.ir.tensor_name(tensor), found, wanted)
    return 0


cdef int find_returns(Bodies b, Body* body, Span definition) except -1 nogil:
    b.return_names.truncate(0)
    b.return_values.count = 0
    r = read(definition)
    while next_field(&r):
        if holds(&r, FUNCTION_RET, BYTES):
            id = b.return_names.intern(bytes_field(r.bytes, ENTRY_KEY))
            b.return_values.pad(id + 1, r.bytes)
            b.return_values[id] = bytes_field(r.bytes, ENTRY_VALUE)
    first = b.ir.edges.count
    for i in range(body.signature.op.num_outputs):
        output = &body.signature.op.outputs[i]
        id = b.return_names.find(output.name)
        if id == ABSENT or b.return_values[id].size > 0xFFFF:
            fail_on(output.name, "nothing is returned as {name}")
        input = parse_input(b.return_values[id])
        look_up(b, &input)
        if add_edges(b, body, &input) != b.catalog.arg_length(body.signature, output):
            fail_on(output.name, "the wrong number of tensors is returned as {name}")
    returns = <int32_t*>b.catalog.attrs.arena.allocate(body.signature.num_outputs * sizeof(int32_t))
    for i in range(body.signature.num_outputs):
        returns[i] = b.ir.edges[first + i].source
        if base_dtype(b.ir.outputs[returns[i]].dtype) != base_dtype(body.signature.output_dtypes[i]):
            fail("the tensor returned as output {} has another dtype than the function declares", i)
    b.ir.edges.count = first
    body.returns = returns
    return 0
