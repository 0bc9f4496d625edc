"""Forgets the shapes that a graph recorded for inputs that it no longer has."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, starts_with, text_span
from graphcore._core.passes.draft cimport Draft
from graphcore._core.passes.flow cimport is_enter, is_switch
from graphcore._core.passes.functions cimport list_callees, open_function, open_library, store_function
from graphcore._core.passes.reach cimport DATA_EDGES, NodeSet, Readers, needed_by
from graphcore._core.wire.attrs cimport LIST_FIELD, SHAPE_KIND
from graphcore._core.wire.fields cimport SHAPE_UNKNOWN_RANK
from graphcore._core.wire.writer cimport Writer

CONTROL_FLOW = frozenset(b"If StatelessIf Case StatelessCase While StatelessWhile".split())


def dependents(Draft draft not None, names):
    """The names of these nodes, and of all whose shapes may depend on theirs."""
    nodes = downstream(draft, names)
    return {draft.name_of(nodes.members[i]) for i in range(nodes.members.count)}


def forget_shapes(Draft graph not None, names, new_header):
    """Of those nodes, and of the functions that they run. Gives the ones that declare `output_shapes`.

    `new_header` is `function_headers.header_without_shapes`.
    """
    cdef Rows[int32_t] pending
    open_library(graph)
    nodes, declaring, done = downstream(graph, names), [], set()
    for i in range(nodes.members.count):
        list_callees(graph, nodes.members[i], &pending)
        if forget(graph, nodes.members[i]):
            declaring.append(graph.name_of(nodes.members[i]))
    while pending.count:
        pending.count -= 1
        function = pending[pending.count]
        if function in done:
            continue
        done.add(function)
        body = open_function(graph, function)
        for node in range(body.nodes.count):
            list_callees(body, node, &pending)
            forget(body, node)
        header = new_header(bytes_of(body.header))
        body.header = bytes_span(header)
        store_function(body)
    return declaring


def declare(Draft draft not None, str name not None, str key not None, bytes attr_value not None):
    """Sets an attr of a node."""
    draft.set_attr(draft.node_named(name), text_span(key), bytes_span(attr_value))


cdef bint is_store(Draft draft, int32_t node) noexcept:
    """An op of a stack or a TensorArray. What is read from one depends on what was written, by no edge."""
    return starts_with(draft.nodes[node].op, "Stack") or starts_with(draft.nodes[node].op, "TensorArray")


cdef NodeSet downstream(Draft draft, names):
    cdef int32_t seen = 0
    nodes, readers = needed_by(draft, names, 0), Readers(draft)
    nodes.spread = 0
    while seen < nodes.members.count:
        nodes.spread_downstream(readers, DATA_EDGES)
        node = nodes.members[seen]
        seen += 1
        if is_store(draft, node) and draft.nodes[node].num_data:
            handle = draft.input(node, 0).node
            while is_enter(draft, handle) or is_switch(draft, handle) or draft.is_op(handle, "Identity"):
                handle = draft.input(handle, 0).node
            if is_store(draft, handle):
                nodes.add(handle)
    return nodes


cdef bint forget(Draft draft, int32_t node) except -1:
    """True if it declares the shapes of its outputs."""
    draft.remove_attr(node, "_output_shapes")
    if is_store(draft, node):
        draft.remove_attr(node, "element_shape")
        draft.remove_attr(node, "element_shape_except0")
    if draft.is_op(node, "TensorListStack"):
        draft.remove_attr(node, "num_elements")
    declared = draft.attr(node, "output_shapes")
    if declared == NULL or not declared.numbers.count or bytes_of(draft.nodes[node].op) not in CONTROL_FLOW:
        return False
    out = Writer()  # a While that declares nothing claims to keep its inputs' shapes
    shapes = out.begin(LIST_FIELD)
    for _ in range(declared.numbers.count):
        shape = out.begin(SHAPE_KIND)
        out.number_field(SHAPE_UNKNOWN_RANK, True)
        out.end(shape)
    out.end(shapes)
    draft.set_attr(node, literal("output_shapes"), out.written())
    return True
