"""What the bodies of a graph's functions hold. They are only scanned, so a broken one does no harm."""

from libc.stdint cimport int64_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, literal, same, spells, text_of
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.wire.attrs cimport BOOL_KIND, FUNC_KIND, TENSOR_KIND
from graphcore._core.wire.fields cimport (
    ARG_NAME, ARG_TYPE, DIM_SIZE, FUNC_NAME, GRADIENT_FUNCTION, OP_INPUT, SHAPE_DIM, TENSOR_DTYPE,
    TENSOR_SHAPE,
)
from graphcore._core.wire.reader cimport BYTES, bytes_field, holds, next_field, number_field, read
from graphcore._core.wire.scan cimport Scan, ScannedNode


cdef int add_functions_named(AttrTable attrs, int32_t first, int32_t count, set names) except -1:
    for at in range(first, first + count):
        attr = &attrs.rows[attrs.lists[at]]
        if attr.kind == FUNC_KIND and not attr.is_private:
            for i in range(attr.numbers.count):
                names.add(text_of(bytes_field(attr.spans[i], FUNC_NAME)))
    return 0


cdef bint leaves_training_on(AttrTable attrs, int32_t first, int32_t count) noexcept:
    id = attrs.find(first, count, attrs.keys.find(literal("is_training")))
    if id == ABSENT or attrs.rows[id].kind != BOOL_KIND or attrs.rows[id].is_list:
        return True
    return attrs.rows[id].numbers.items[0] != 0


cdef class FunctionBody:
    cdef readonly dict ops  # counts of nodes, as is `devices`
    cdef readonly dict devices
    cdef readonly set references  # the functions that its attrs name
    cdef readonly list noted  # (node, op, whether it leaves training on)
    cdef readonly list clashes  # (node, op) where a different node came earlier under that name
    cdef readonly dict constants  # elements by dtype number, scalars aside


def function_bodies(Workspace graph not None, is_noted):
    """By name. `is_noted(op)` says whether to list the nodes of an op."""
    bodies, noted_ops, scan = {}, {}, Scan(AttrTable())
    graph.hold()
    try:
        library = graph.catalog.library
        for id in range(library.functions.count):
            scan.read_function(library.functions[id].definition)
            bodies[text_of(library.names.name(id))] = body_of(scan, is_noted, noted_ops)
    finally:
        graph.release()
    return bodies


def gradient_functions(Workspace graph not None):
    """The name of each function's gradient function, by its own."""
    found = {}
    graph.wait()
    library = graph.catalog.library
    for id in range(library.gradients.count):
        gradient = text_of(bytes_field(library.gradients[id], GRADIENT_FUNCTION))
        found[text_of(library.differentiated.name(id))] = gradient
    return found


def untyped_arguments(Workspace graph not None):
    """(function, argument) wherever an attr, or nothing, gives an argument its dtype."""
    found = []
    graph.wait()
    library = graph.catalog.library
    for id in range(library.functions.count):
        r = read(library.functions[id].signature)
        while next_field(&r):
            if holds(&r, OP_INPUT, BYTES) and number_field(r.bytes, ARG_TYPE) == 0:
                found.append((text_of(library.names.name(id)), text_of(bytes_field(r.bytes, ARG_NAME))))
    return found


cdef FunctionBody body_of(Scan scan, is_noted, dict noted_ops):
    cdef Rows[int64_t] op_counts, device_counts
    cdef Rows[char] notes
    cdef list ops = []
    body = FunctionBody()
    body.ops, body.devices, body.references, body.noted, body.constants = {}, {}, set(), [], {}
    for id in range(scan.ops.keys.count):
        op = text_of(scan.ops.name(id))
        if op not in noted_ops:
            noted_ops[op] = bool(is_noted(op))
        ops.append(op)
        notes.push(noted_ops[op])
    op_counts.pad(scan.ops.keys.count, 0)
    device_counts.pad(scan.devices.keys.count, 0)
    for index in range(scan.nodes.count):
        node = &scan.nodes[index]
        op_counts[node.op] += 1
        device_counts[node.device] += 1
        add_functions_named(scan.attrs, node.first_attr, node.num_attrs, body.references)
        if notes[node.op]:
            is_training = leaves_training_on(scan.attrs, node.first_attr, node.num_attrs)
            body.noted.append((text_of(scan.names.name(index)), ops[node.op], is_training))
        if spells(scan.ops.name(node.op), "Const"):
            count_constant(scan.attrs, node, body.constants)
    body.clashes = []
    for i in range(scan.repeats.count):
        name, node = scan.names.name(scan.repeats[i]), &scan.nodes[scan.repeats[i]]
        if not same(node.bytes, scan.nodes[scan.names.find(name)].bytes):
            body.clashes.append((text_of(name), ops[node.op]))
    for id in range(op_counts.count):
        body.ops[ops[id]] = op_counts[id]
    for id in range(1, device_counts.count):
        body.devices[text_of(scan.devices.name(id))] = device_counts[id]
    return body


cdef int count_constant(AttrTable attrs, const ScannedNode* node, dict constants) except -1:
    cdef object elements = 1
    cdef int rank = 0
    id = attrs.find(node.first_attr, node.num_attrs, attrs.keys.find(literal("value")))
    if id == ABSENT or attrs.rows[id].kind != TENSOR_KIND or attrs.rows[id].is_list:
        return 0
    cdef Span tensor = attrs.rows[id].spans[0]
    r = read(bytes_field(tensor, TENSOR_SHAPE))
    while next_field(&r) and rank < 256:
        if holds(&r, SHAPE_DIM, BYTES):
            elements *= max(number_field(r.bytes, DIM_SIZE), 0)
            rank += 1
    if rank:
        dtype = number_field(tensor, TENSOR_DTYPE)
        constants[dtype] = constants.get(dtype, 0) + elements
    return 0
