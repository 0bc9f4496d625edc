"""The edits that users make in place. Each is a thin layer over the graph's mutators."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_span, same, text_of, text_span
from graphcore._core.building.attrs cimport encode_attr, encode_undeclared_attr
from graphcore._core.building.conversion cimport as_tensor
from graphcore._core.editing.constants cimport set_array
from graphcore._core.editing.editor cimport Editing, Editor, note_outputs, rename_node
from graphcore._core.editing.frames cimport Frames, frames_of
from graphcore._core.editing.loop_checks cimport loop_fault, loops_around
from graphcore._core.editing.rewiring cimport (
    Slot, add_control, list_slots, remove_control, rewire, update_outputs,
)
from graphcore._core.ir.attrs cimport colocated_name, colocation, remove_attr, set_value
from graphcore._core.ir.checking cimport describe_node, require_valid_name
from graphcore._core.ir.colocation cimport mend_colocation
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.order cimport list_ancestors, unmark
from graphcore._core.ir.ranks cimport update_ranks
from graphcore._core.ir.rows cimport (
    ARGUMENT, BUILT, CHANGED, EQUIVALENT, REDEFINED, RETURN, SEEN, Edge, control_edge, data_edge,
)
from graphcore._core.ir.walks cimport is_read
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.traits cimport (
    ANY_SWITCH, CONSTANT, ENTER, EXIT, IDENTITY, MERGE, STARTS_CONDITION, SWITCH, VARIABLE,
)
from graphcore._core.passes.effects cimport holds_state
from graphcore._core.passes.resources cimport resource_key
from graphcore._core.views.attr_values cimport is_message
from graphcore._core.views.dtype cimport dtype_of
from graphcore._core.views.elements cimport Operation, Tensor, row_of
from graphcore._core.views.scopes cimport ScopedGraph
from graphcore._core.wire.attrs cimport TENSOR_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport base_dtype

from operator import index as as_index

from graphcore._core.ops.traits import CONSTANT_OPS
from graphcore.devices import DeviceSpec
from graphcore.model import following


cdef object refusal(Operation op, str doing, reason):
    return ValueError(f"Cannot {doing} node {op.name!r} ({op.type}): {str(reason).removesuffix('.')}.")


cdef int32_t own_node(Operation op, str doing) except -1:
    """Gives the id of a node that is no argument or result of a function."""
    if row_of(op).flags & (ARGUMENT | RETURN):
        raise refusal(op, doing, "the function's callers rely on it")
    return op.index


cdef Edge edge_for(Operation op, str doing, value, int dtype) except *:
    """Gives the edge of a tensor, or of a new constant with a plain value."""
    cdef Tensor tensor
    graph = <ScopedGraph>op.graph
    if isinstance(value, Operation):
        raise TypeError(f"Expected a tensor, not the operation {value.name!r}. Take one of its outputs.")
    try:
        tensor = as_tensor(graph, value, None, dtype_of(base_dtype(dtype)) if dtype else None)
    except (TypeError, ValueError) as error:
        raise refusal(op, doing, error) from None
    if tensor.graph is not graph:
        raise refusal(op, doing, f"{tensor.name!r} belongs to another graph")
    index = tensor.checked()
    return data_edge(graph.ir.outputs[index].node, graph.ir.port(index))


cdef int rewire_within_frames(Editor editor, ScopedGraph graph, Rows[Slot]* slots, Edge new) except -1:
    cdef Frames frames = frames_of(graph) if slots.count else None
    if frames is None:
        return rewire(graph, slots, new, False)
    frames.refresh(slots.items[0].reader)
    frames.refresh(new.node)
    before = frames.conditions.of_edge(graph.ir.input(slots.items[0].reader, slots.items[0].index))
    loops = loops_around(frames, graph.ir.input(slots.items[0].reader, slots.items[0].index))
    if graph.owner is None:
        count_imported_as_built(editor, graph.ir)
    is_constant = frames.admit(new)
    rewire(graph, slots, new, False)
    for slot in slots[0]:
        frames.keep_in_place(slot.reader, slot.index, before, is_constant)
    if frames.conditions.of_edge(new).loop != ABSENT:
        for slot in slots[0]:
            note_if_stray(editor, graph, slot.reader, loops, frames)
    return 0


cdef int count_imported_as_built(Editor editor, IrGraph graph) except -1:
    """A graph that is imported onto a tensor in a loop has constants that must enter the loop too."""
    first = editor.first_imported
    for node in range(first, graph.nodes.count):
        if not graph.nodes[node].flags & BUILT and not graph.has_trait(node, ENTER):
            graph.edit(node).flags |= BUILT
    editor.first_imported = graph.nodes.count

    def undo():
        editor.first_imported = first

    return graph.journal.on_rollback(undo) if first < graph.nodes.count else 0


cdef int note_if_stray(Editor editor, ScopedGraph graph, int32_t node, list before, Frames frames) except -1:
    """Later edits of a block may mend the loop, so the end of the edit looks again."""
    if loop_fault(frames, node, before) is not None:
        editor.strays.append((graph.operation(node), before))
        graph.module.journal.on_rollback(editor.strays.pop)
    return 0


def set_input(Operation op not None, position, value):
    cdef Rows[Slot] slots
    row_of(op)
    with Editing(op.graph) as editor:
        row, index = row_of(op)[0], as_index(position)
        if not -row.num_data <= index < row.num_data:
            raise refusal(op, f"set input {index} of", f"it has {row.num_data} inputs")
        slots.push(Slot(op.index, index % row.num_data))
        dtype = row.signature.input_dtypes[slots[0].index] if slots[0].index < row.signature.num_inputs else 0
        rewire_within_frames(editor, op.graph, &slots, edge_for(op, f"set input {index} of", value, dtype))


def replace_uses(Tensor tensor not None, value):
    cdef Rows[Slot] slots
    tensor.checked()
    graph = <ScopedGraph>tensor.graph
    edit = Editing(graph)
    with edit as editor:
        new = edge_for(tensor.op, "replace the uses of", value, tensor.dtype_number())
        old = data_edge(graph.ir.outputs[tensor.checked()].node, graph.ir.port(tensor.index))
        list_slots(graph.ir, old, &slots)
        drop_slots_needed_by(graph.ir, new.node, old.node, &slots)
        rewire_within_frames(editor, graph, &slots, new)
        follow_replacement(editor, graph, old, new)
        edit.is_harmless = graph.frames is None and is_equivalent(graph.ir, old, new, &slots)


cdef bint is_equivalent(IrGraph graph, Edge old, Edge new, Rows[Slot]* slots) noexcept:
    """Tells whether no reader can see that it has got the new edge."""
    for slot in slots[0]:
        if not graph.nodes[slot.reader].flags & EQUIVALENT:
            return False
    return graph.outputs[graph.tensor(old)].dtype == graph.outputs[graph.tensor(new)].dtype


cdef int drop_slots_needed_by(IrGraph graph, int32_t node, int32_t source, Rows[Slot]* slots) except -1:
    """The slots read `source`, so only nodes that rank after it can lead to one."""
    cdef Rows[int32_t] needed
    cdef int32_t kept = 0
    has_cycle = update_ranks(graph) != ABSENT
    list_ancestors(graph, node, -(1 << 62) if has_cycle else graph.rank(source), &needed)
    for each in needed:
        graph.nodes[each].flags |= SEEN
    for slot in slots[0]:
        if not graph.nodes[slot.reader].flags & SEEN:
            slots.items[kept] = slot
            kept += 1
    slots.count = kept
    unmark(graph, &needed)
    return 0


cdef int follow_replacement(Editor editor, ScopedGraph graph, Edge old, Edge new) except -1:
    if graph.owner is None and graph._model.has_signatures:
        entries = following.follow_replacement(graph, graph.ir.edge_name(old), graph.ir.edge_name(new))
        editor.repointed.update(entries)
    return 0


def set_control_inputs(Operation op not None, operations):
    row_of(op)
    graph = <ScopedGraph>op.graph
    if isinstance(operations, (str, Operation, Tensor)):
        operations = [operations]
    with Editing(graph) as editor:
        node = own_node(op, "set the control inputs of")
        try:
            sources = [graph._operation_of(each)._id - 1 for each in operations or ()]
        except (KeyError, ValueError) as error:
            raise refusal(op, "set the control inputs of", error.args[0]) from None
        frames = frames_of(graph)
        while graph.ir.nodes[node].num_inputs > graph.ir.nodes[node].num_data:
            remove_control(graph.ir, node, graph.ir.nodes[node].num_inputs - 1)
        for source in dict.fromkeys(sources):
            if graph.ir.nodes[<int32_t>source].flags & RETURN:
                raise refusal(op, "set the control inputs of", "nothing can wait for a function's result")
            add_control(graph.ir, node, source)
        if frames is not None:
            frames.note_controls(node)
            note_if_stray(editor, graph, node, None, frames)


def set_device(Operation op not None, device):
    row_of(op)
    if device is not None and not isinstance(device, (str, DeviceSpec)):
        raise TypeError(f"A device is a name or a DeviceSpec, not {device!r}.")
    with Editing(op.graph):
        own_node(op, "set the device of")
        try:
            if isinstance(device, str):
                DeviceSpec.from_string(device)
        except ValueError as error:
            raise refusal(op, "set the device of", error) from None
        op._set_device(device)


def set_attr(Operation op not None, str name not None, value):
    row_of(op)
    graph, key = <ScopedGraph>op.graph, name.encode()
    with Editing(graph):
        ir, node = graph.ir, own_node(op, f"set attr {name!r} of")
        old_key = resource_key(ir, node) if holds_state(ir.op(node)) else None
        if name == "_class":
            mend_colocation(ir)  # The value has the names of today, which earlier renames must not reach.
            ir.change(node)
        try:
            if value is None:
                remove_attr(ir, node, key)
            else:
                encoded = attr_bytes(op, name, value)
                set_value(ir, node, key, bytes_span(encoded))
            if name == "_class" and graph.owner is None:
                require_colocated_nodes(ir, node)
        except (TypeError, ValueError) as error:
            raise refusal(op, f"set attr {name!r} of", error) from None
        if ir.nodes[node].flags & CHANGED and not name.startswith("_"):
            redefine(graph, node)
        if old_key is not None:
            following.follow_state(graph, old_key, resource_key(ir, node), True)


cdef int require_colocated_nodes(IrGraph graph, int32_t node) except -1:
    cdef Span name
    groups = colocation(graph.attrs, &graph.nodes[node])
    for i in range(0 if groups == NULL else groups.numbers.count):
        if colocated_name(groups.spans[i], &name) and graph.find(name) == ABSENT:
            raise ValueError(f"the graph has no node {text_of(name)!r}")
    return 0


cdef bytes attr_bytes(Operation op, str name, value):
    definition = row_of(op).signature.op
    for i in range(definition.num_attrs):
        if same(definition.attrs[i].name, text_span(name)):
            if is_message(value, "AttrValue"):
                return value.SerializeToString()
            if definition.attrs[i].kind == TENSOR_KIND and not definition.attrs[i].is_list:
                from graphcore.tensors import make_tensor_proto

                value = make_tensor_proto(value, op.get_attr("dtype") if op.type in CONSTANT_OPS else None)
            elif definition.attrs[i].kind != TYPE_KIND and hasattr(value, "tolist"):  # It comes from numpy.
                value = value.tolist()
            return encode_attr(op.graph.catalog.attrs, &definition.attrs[i], value)
    if not name or "\0" in name or not (name.startswith("_") or definition.origin == OPAQUE):
        declared = [text_of(definition.attrs[i].name) for i in range(definition.num_attrs)]
        raise ValueError(f"its op has only the attrs {', '.join(declared)}" if declared else "it takes none")
    return encode_undeclared_attr(op.graph.catalog.attrs, value)


cdef int redefine(ScopedGraph graph, int32_t node) except -1:
    """The node's dtypes follow at once. If its attrs do not fit yet, the check at the end says so."""
    graph.ir.change(node).flags |= REDEFINED
    if graph.owner is None and graph.ir.nodes[node].num_outputs > 1:
        note_outputs(graph.deferral, graph.ir.node_name(node), graph.ir.nodes[node].num_outputs)
    try:
        update_outputs(graph, node)
    except ValueError:
        pass
    return 0


def set_array_value(Operation op not None, value):
    from graphcore.model.variables import set_variable_value
    from graphcore.tensors.layout import as_array

    row_of(op)
    graph = <ScopedGraph>op.graph
    with Editing(graph):
        if graph.ir.has_trait(op.index, VARIABLE):
            set_variable_value(graph, op, value)
            return
        if not graph.ir.has_trait(op.index, CONSTANT):
            raise refusal(op, "set the value of", "it is neither a constant nor a variable")
        dtype = op.get_attr("dtype")
        try:
            set_array(graph.ir, op.index, as_array(value, dtype), dtype)
        except (TypeError, ValueError) as error:
            raise refusal(op, "set the value of", error) from None
        redefine(graph, op.index)


def rename(Operation op not None, str name not None):
    row_of(op)
    graph, doing = <ScopedGraph>op.graph, f"give the name {name!r} to"
    edit = Editing(graph)
    with edit:
        node, holder = own_node(op, doing), graph.ir.find(text_span(name))
        if holder == node:
            return
        try:
            require_valid_name(text_span(name), False)
        except ValueError as error:
            raise refusal(op, doing, error) from None
        if holder != ABSENT:
            if edit.is_outermost or not graph.ir.is_operation(holder):
                raise refusal(op, doing, "another node has it")
            stopgap = graph.ir.unused_name(f"{name}/displaced")
            rename_node(graph, holder, stopgap)
            edit.editor.displaced.append((graph.operation(holder), stopgap, name))
        rename_node(graph, node, name)


def remove(Operation op not None):
    row_of(op)
    edit = Editing(op.graph)
    with edit:
        node = own_node(op, "remove")
        edit.is_harmless = not is_read(op.graph.ir, node)
        remove_node(op.graph, node, not edit.is_harmless)


cdef int remove_node(ScopedGraph graph, int32_t node, bint had_readers) except -1:
    if graph.owner is None and holds_state(graph.ir.op(node)):
        following.prepare_removal(graph, resource_key(graph.ir, node))
    graph.note_name(graph.ir.node_name(node), False)
    graph._has_removed_nodes = True
    if had_readers and graph.ir.has_trait(node, STARTS_CONDITION | MERGE | EXIT):
        graph.frames = None
    return graph.ir.remove(node)


def bypass(Operation op not None):
    cdef Rows[Slot] slots
    row_of(op)
    graph = <ScopedGraph>op.graph
    with Editing(graph) as editor:
        ir, node = graph.ir, own_node(op, "bypass")
        row = ir.nodes[node]
        if row.num_outputs and not row.num_data:
            raise refusal(op, "bypass", "it has no input for its readers to take")
        pass_on_control_edges(op)
        passed = row.num_data if ir.has_trait(node, IDENTITY) else 2 if ir.has_trait(node, SWITCH) else 1
        note_bypass(graph.frames, node, min(row.num_data, passed))
        for port in range(min(row.num_outputs, passed)):
            old, new = data_edge(node, port), ir.input(node, port if ir.has_trait(node, IDENTITY) else 0)
            slots.count = 0
            list_slots(ir, old, &slots)
            rewire(graph, &slots, new, ir.has_trait(node, IDENTITY))
            follow_replacement(editor, graph, old, new)
        remove_node(graph, node, True)


cdef int note_bypass(Frames frames, int32_t node, int32_t passed) except -1:
    """A node's readers leave its branch or loop if only an input that is not passed on comes from there."""
    if frames is not None and not frames.is_stale:
        frames.catch_up()
        for index in range(passed):
            frames.note_move(node, frames.conditions.of_edge(frames.graph.input(node, index)))
    return 0


cdef int pass_on_control_edges(Operation op) except -1:
    """The node's readers wait for what it waited for, and those that waited for it also for its input."""
    cdef Rows[Slot] waiting
    cdef Rows[int32_t] readers
    ir, node = op.graph.ir, op.index
    row, use = ir.nodes[node], ir.first_use(node)
    while use != ABSENT:
        readers.push(ir.uses[use].reader)
        use = ir.uses[use].next
    for reader in readers:
        for i in range(row.num_data, row.num_inputs):
            if ir.has_trait(reader, MERGE) or ir.nodes[reader].flags & RETURN:
                raise refusal(op, "bypass", f"{describe_node(ir, reader)} cannot take its control inputs")
            add_control(ir, reader, ir.source(node, i))
    list_slots(ir, control_edge(node), &waiting)
    if waiting.count and row.num_data and ir.has_trait(ir.source(node, 0), ANY_SWITCH):
        raise refusal(op, "bypass", f"it keeps {describe_node(ir, waiting[0].reader)} in its branch or loop")
    for slot in waiting:
        if ir.nodes[slot.reader].flags & RETURN:
            continue
        for i in reversed(range(ir.nodes[slot.reader].num_data, ir.nodes[slot.reader].num_inputs)):
            if ir.source(slot.reader, i) == node:
                remove_control(ir, slot.reader, i)
        if row.num_data and not ir.nodes[ir.source(node, 0)].flags & ARGUMENT:
            add_control(ir, slot.reader, ir.source(node, 0))
    return 0
