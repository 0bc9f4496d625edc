"""Opens, stores and drops a draft's functions."""

cimport cython

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, span, spells
from graphcore._core.ops.library cimport Function
from graphcore._core.passes.draft cimport ARGUMENT, RETURN, DraftNode, Wire
from graphcore._core.passes.writing cimport copy_fields, written
from graphcore._core.wire.attrs cimport FUNC_KIND, STRING_KIND
from graphcore._core.wire.fields cimport (
    ARG_NAME, ENTRY_KEY, ENTRY_VALUE, FUNCTION_CONTROL_RET, FUNCTION_NODE, FUNCTION_RET, FUNCTION_SIGNATURE,
    FUNC_ATTR, FUNC_NAME, GRADIENT_FUNCTION, OP_INPUT, OP_NAME, OP_OUTPUT,
)
from graphcore._core.wire.reader cimport BYTES, bytes_field, holds, message_field, next_field, read
from graphcore._core.wire.scan cimport CONTROL, Scan, parse_input
from graphcore._core.wire.writer cimport Writer


cdef enum:
    FUNCTION_ATTR = 5  # of FunctionDef
    REGISTERED_FUNCTION = 1  # of RegisteredGradient
    REGISTERED_OP_TYPE = 2


cdef int open_library(Draft graph) except -1 nogil:
    if not graph.library_is_open:
        graph.library_is_open = True
        graph.library.merge(graph.source_library)
    return 0


cdef Draft open_function(Draft graph, int32_t function):
    open_library(graph)
    stored = graph.library.functions[function]
    body, scan, header = Draft(outer=graph), Scan(graph.attrs), Writer()
    copy_fields(stored.definition, 1 << FUNCTION_NODE | 1 << FUNCTION_RET | 1 << FUNCTION_CONTROL_RET, header)
    body.owners.append(header)
    body.header = header.written()
    scan.read_function(stored.definition)
    body.take_nodes(scan)
    r = read(stored.signature)
    while next_field(&r):
        if holds(&r, OP_INPUT, BYTES):
            name = bytes_field(r.bytes, ARG_NAME)
            if body.find(name) != ABSENT:
                fail_on(name, "A function uses the name {name} twice.")
            argument = body.add(name, literal(""))
            body.nodes[argument].flags = ARGUMENT
            body.arguments.push(argument)
    for node in range(scan.nodes.count):
        body.take_inputs(node, scan, node)
    read_returns(body, stored)
    return body


cdef int32_t add_return(Draft body, Span name) except -1:
    """Results have names of their own, which no input can mean."""
    nothing = span(NULL, 0)
    node = body.nodes.push(DraftNode(name, nothing, nothing, nothing, 0, 0, 0, 0, 0, 0, RETURN))
    body.returns.push(node)
    return node


cdef int read_returns(Draft body, Function stored) except -1:
    cdef Wire wire
    cdef int32_t node
    outputs = NameMap()
    r = read(stored.signature)
    while next_field(&r):
        if holds(&r, OP_OUTPUT, BYTES):
            name = bytes_field(r.bytes, ARG_NAME)
            if outputs.intern(name) == body.returns.count:
                add_return(body, name)
    r = read(stored.definition)
    while next_field(&r):
        if not holds(&r, FUNCTION_RET, BYTES) and not holds(&r, FUNCTION_CONTROL_RET, BYTES):
            continue
        name, input = bytes_field(r.bytes, ENTRY_KEY), parse_input(bytes_field(r.bytes, ENTRY_VALUE))
        if holds(&r, FUNCTION_CONTROL_RET, BYTES):
            node, input.port = add_return(body, name), CONTROL
        elif outputs.find(name) != ABSENT:
            node = body.returns[outputs.find(name)]
        else:
            continue
        body.resolve(&input, &wire)
        body.clear_inputs(node)
        body.add_input(node, wire)
    return 0


cdef int32_t store_function(Draft body) except -1:
    cdef Function stored
    view = written(body)
    body.owners.append(view)
    stored.definition = view_span(view)
    message_field(stored.definition, FUNCTION_SIGNATURE, body.attrs.arena, &stored.signature)
    function = body.library.names.intern(bytes_field(stored.signature, OP_NAME))
    body.library.functions.pad(function + 1, stored)
    body.library.functions[function] = stored
    return function


cdef int add_callee(Draft draft, Span name, Rows[int32_t]* callees) except -1 nogil:
    function = draft.library.names.find(name)
    return 0 if function == ABSENT else callees.push(function)


cdef int add_callees_of_attr(Draft draft, int32_t id, Rows[int32_t]* callees) except -1 nogil:
    """It recurses on nested attrs, which validation has limited."""
    attr = draft.attrs.rows[id]
    for i in range(attr.numbers.count if attr.kind == FUNC_KIND else 0):
        add_callee(draft, bytes_field(attr.spans[i], FUNC_NAME), callees)
        r = read(attr.spans[i])
        while next_field(&r):
            if holds(&r, FUNC_ATTR, BYTES):
                add_callees_of_attr(draft, draft.attrs.intern(r.bytes), callees)
    return 0


cdef int list_callees(Draft draft, int32_t node, Rows[int32_t]* callees) except -1 nogil:
    row = &draft.nodes[node]
    add_callee(draft, row.op, callees)
    for at in range(row.first_attr, row.first_attr + row.num_attrs):
        add_callees_of_attr(draft, draft.attrs.lists[at], callees)
    return 0


cdef Span function_attr(Span definition, const char* key) noexcept:
    r = read(definition)
    while next_field(&r):
        if holds(&r, FUNCTION_ATTR, BYTES) and spells(bytes_field(r.bytes, ENTRY_KEY), key):
            return bytes_field(r.bytes, ENTRY_VALUE)
    return span(definition.data, 0)


cdef bytes interface_of(Span definition):
    """Functions with one `api_implements` are versions of each other, which the runtime picks among."""
    return bytes_of(bytes_field(function_attr(definition, "api_implements"), STRING_KIND))


@cython.final
cdef class Usage:
    cdef Draft graph
    cdef Rows[int32_t] pending
    cdef dict versions  # functions by their interface
    cdef dict custom_gradients  # function names by the `_gradient_op_type` that asks for them

    def __cinit__(self, Draft graph):
        self.graph, self.versions, self.custom_gradients = graph, {}, {}
        for id in range(graph.library.functions.count):
            self.versions.setdefault(interface_of(graph.library.functions[id].definition), []).append(id)
        self.versions.pop(b"", None)
        for id in range(graph.library.registered_gradients.keys.count):
            entry = graph.library.registered_gradients.name(id)
            op_type = bytes_of(bytes_field(entry, REGISTERED_OP_TYPE))
            self.custom_gradients[op_type] = bytes_of(bytes_field(entry, REGISTERED_FUNCTION))

    cdef int add_nodes(self, Draft draft) except -1:
        for node in range(draft.nodes.count):
            if not draft.is_written(node):
                continue
            list_callees(draft, node, &self.pending)
            if self.custom_gradients:
                op_type = draft.attr(node, "_gradient_op_type")
                if op_type != NULL and op_type.kind == STRING_KIND:
                    name = self.custom_gradients.get(bytes_of(op_type.spans[0]), b"")
                    add_callee(draft, bytes_span(name), &self.pending)
        return 0

    cdef int add_function(self, int32_t function) except -1:
        library = self.graph.library
        self.add_nodes(open_function(self.graph, function))
        gradient = library.differentiated.find(library.names.name(function))
        if gradient != ABSENT:
            add_callee(self.graph, bytes_field(library.gradients[gradient], GRADIENT_FUNCTION), &self.pending)
        for version in self.versions.pop(interface_of(library.functions[function].definition), ()):
            self.pending.push(version)
        return 0


cpdef drop_unused_functions(Draft graph):
    open_library(graph)
    if graph.library.functions.count == 0:
        return
    graph.kept_functions.count = 0
    graph.kept_functions.pad(graph.library.functions.count, False)
    usage = Usage(graph)
    usage.add_nodes(graph)
    while usage.pending.count:
        usage.pending.count -= 1
        function = usage.pending[usage.pending.count]
        if not graph.kept_functions[function]:
            graph.kept_functions[function] = True
            usage.add_function(function)
    registered, graph.library.registered_gradients = graph.library.registered_gradients, NameMap()
    for id in range(registered.keys.count):
        function = graph.library.names.find(bytes_field(registered.name(id), REGISTERED_FUNCTION))
        if function == ABSENT or graph.kept_functions[function]:
            graph.library.registered_gradients.intern(registered.name(id))
