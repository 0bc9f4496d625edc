"""Turns variables that nothing writes into values. A handle to one becomes its value, wherever it goes."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport after, bytes_of, bytes_span, literal, starts_with, text_of, text_span
from graphcore._core.passes.draft cimport CHANGED, DROPPED, MISSING, Draft, Wire, control_wire, tensor_wire
from graphcore._core.passes.effects cimport prune_control_edges
from graphcore._core.passes.reach cimport ALL_EDGES, NodeSet
from graphcore._core.passes.resources cimport (
    BRANCHES, HOLDS, PASSES_ON, READS, WRITES, Resource, Scope, Step, Tracer, function_keys,
)
from graphcore._core.passes.retyping cimport add_helper, add_identity, change_op, number_attr, set_types
from graphcore._core.wire.attrs cimport (
    FUNC_KIND, LIST_FIELD, LIST_FUNC_FIELD, SHAPE_KIND, TENSOR_KIND, TYPE_KIND,
)
from graphcore._core.wire.fields cimport (
    DT_BOOL, DT_INT32, FUNC_NAME, TENSOR_BOOLS, TENSOR_DTYPE, TENSOR_INTS, TENSOR_SHAPE,
)
from graphcore._core.wire.writer cimport Writer

HANDLE_ATTRS = b"_handle_dtypes", b"_handle_shapes", b"_read_only_resource_inputs"


def freeze_variables(Tracer tracer not None, rewrite_header, bint prunes_control_edges=True):
    """Freezes each resource whose `is_frozen` is set. The nodes that hold them are left as they are.

    Their only uses are writes, which lose their effect. None is held in a function.

    `rewrite_header(header, name, arguments, results, lost_control_outputs)` gives a function's new header.
    """
    cdef Scope scope
    cdef Step step
    freezer = Freezer()
    freezer.tracer, freezer.names, freezer.harmless_scopes = tracer, {}, set()
    for scope in tracer.scopes:
        if scope.body is not None and not has_variable(scope.arguments):
            continue
        freezer.draft, freezer.harmless = scope.draft, NodeSet(scope.draft)
        for step in scope.steps:
            if has_variable(step.inputs):
                freezer.rewrite(step)
        if scope.body is not None:
            effects = prune_control_edges(tracer.instances, scope.draft, freezer.harmless)
            freezer.store(scope, effects, rewrite_header)
        elif prunes_control_edges:
            prune_control_edges(tracer.instances, scope.draft, freezer.harmless)


def move_name_to_producer(Draft draft not None, str name not None, may_rename):
    """Gives the name of an Identity that nothing reads to the node that computes its value, if it can.

    Some runtimes drop every Identity, and its name with it.
    """
    node = identity = draft.node_named(name)
    while draft.is_op(node, "Identity") and draft.nodes[node].num_inputs == 1:
        if draft.input(node, 0).port:
            return
        node = draft.input(node, 0).node
    if draft.nodes[node].num_data and may_rename(draft.name_of(node)):
        draft.drop(identity)
        draft.rename(node, draft.nodes[identity].name)


def take_variables(Tracer tracer not None):
    """Leaves the variable nodes that are not dropped for the caller to write.

    Gives the resource, name, device and control inputs of each.
    """
    cdef Step step
    draft, taken = tracer.instances.graph, []
    for step in (<Scope>tracer.scopes[-1]).steps:
        if step.action != HOLDS or not has_variable(step.outputs) or not draft.is_written(step.node):
            continue
        row = &draft.nodes[step.node]
        row.flags |= MISSING
        controls = [draft.name_of(draft.input(step.node, i).node) for i in range(row.num_inputs)]
        taken.append((step.outputs[0], text_of(row.name), text_of(row.device), controls))
    return taken


cdef bint has_variable(tuple resources) except -1:
    cdef Resource resource
    for resource in resources:
        if resource is not None and resource.is_frozen:
            return True
    return False


cdef dict variables_among(tuple resources):
    """By position."""
    return {index: resource for index, resource in enumerate(resources) if has_variable((resource,))}


@cython.final
cdef class Freezer:
    cdef Tracer tracer
    cdef dict names  # of the new functions, by scope
    cdef set harmless_scopes
    # Of the scope in hand:
    cdef Draft draft
    cdef NodeSet harmless  # stateful ops whose functions did nothing with state but read variables

    cdef int rewrite(self, Step step) except -1:
        draft, node = self.draft, step.node
        row = &draft.nodes[node]
        row.source.size = 0  # its full type may speak of handles
        row.flags |= CHANGED
        for key in HANDLE_ATTRS:
            draft.remove_attr(node, key)
        if step.action == READS:
            return self.rewrite_read(node, step.inputs[0])
        if step.action == WRITES:
            return self.ignore_write(node, step.inputs[0])
        if starts_with(row.op, "Ref"):
            row.op = after(row.op, 3)
            return 0
        self.retype(node, "Tin", step.inputs[step.action == BRANCHES:])
        self.retype(node, "Tout", step.outputs)
        self.retype(node, "T", step.outputs)
        self.reshape(node, "_output_shapes", step.outputs)
        if step.action != PASSES_ON:
            self.reshape(node, "output_shapes", step.outputs)
            self.use_new_functions(step)
        return 0

    cdef int retype(self, int32_t node, const char* key, tuple resources) except -1:
        attr, variables = self.draft.attr(node, key), variables_among(resources)
        if attr == NULL or attr.kind != TYPE_KIND:
            return 0
        dtypes = []
        for i in range(attr.numbers.count):
            dtypes.append(variables[i].dtype if i in variables else attr.numbers.items[i])
        if attr.is_list:
            return set_types(self.draft, node, key, dtypes)
        return self.draft.set_number(node, key, TYPE_KIND, dtypes[0])

    cdef int reshape(self, int32_t node, const char* key, tuple resources) except -1:
        attr, variables = self.draft.attr(node, key), variables_among(resources)
        if attr == NULL or attr.kind != SHAPE_KIND:
            return 0
        out = Writer()
        start = out.begin(LIST_FIELD)
        for i in range(attr.numbers.count):
            shape = bytes_span((<Resource>variables[i]).shape) if i in variables else attr.spans[i]
            out.bytes_field(SHAPE_KIND, shape)
        out.end(start)
        return self.draft.set_attr(node, literal(key), out.written())

    cdef int use_new_functions(self, Step step) except -1:
        keys = function_keys(self.draft, step.node)
        for index, key in enumerate(keys):
            out = Writer()
            if key == b"branches":
                start = out.begin(LIST_FIELD)
                for scope in step.scopes:
                    write_function(out, LIST_FUNC_FIELD, self.names[scope])
                out.end(start)
            else:
                write_function(out, FUNC_KIND, self.names[step.scopes[index]])
            self.draft.set_attr(step.node, bytes_span(key), out.written())
        return self.harmless.add(step.node) if self.harmless_scopes.issuperset(step.scopes) else 0

    cdef int rewrite_read(self, int32_t node, Resource variable) except -1:
        draft = self.draft
        source = draft.input(node, 0)
        if draft.is_op(node, "ReadVariableOp"):
            return self.swap_op(node, "Identity", "T", variable)
        if draft.is_op(node, "VariableShape"):
            return self.swap_op(node, "Shape", "T", variable)
        if draft.is_op(node, "ResourceGatherNd"):
            return self.swap_op(node, "GatherNd", "Tparams", variable)
        if draft.is_op(node, "ResourceGather"):
            axis = add_helper(draft, node, b"axis", "Const")
            set_scalar(draft, axis, DT_INT32, TENSOR_INTS, number_attr(draft, node, "batch_dims"))
            draft.add_input(axis, control_wire(source.node))  # into its loop's frame, if it has one
            draft.add_input(node, tensor_wire(axis, 0))
            draft.remove_attr(node, "validate_indices")
            draft.set_number(node, "Taxis", TYPE_KIND, DT_INT32)
            return self.swap_op(node, "GatherV2", "Tparams", variable)
        # The rest need no value, but must still run only where the handle would have come.
        draft.remove_input(node, 0)
        draft.add_input(node, control_wire(add_identity(draft, node, b"variable", source, variable.dtype)))
        draft.nodes[node].num_attrs = 0
        if draft.is_op(node, "DisableCopyOnRead"):
            draft.nodes[node].op = literal("NoOp")
            return 0
        draft.nodes[node].op = literal("Const")
        return set_scalar(draft, node, DT_BOOL, TENSOR_BOOLS, True)

    cdef int ignore_write(self, int32_t node, Resource variable) except -1:
        """A write that gives the variable back becomes an Identity of it, and any other a NoOp."""
        cdef Rows[Wire] kept
        draft = self.draft
        has_output = self.tracer.instances.op(draft, node).num_outputs > 0
        for i in range(draft.nodes[node].num_inputs):
            wire = draft.input(node, i)
            kept.push(wire if i == 0 and has_output else control_wire(wire.node))
        change_op(draft, node, "Identity" if has_output else "NoOp")
        for i in range(kept.count):
            draft.add_input(node, kept[i])
        return draft.set_number(node, "T", TYPE_KIND, variable.dtype) if has_output else 0

    cdef int swap_op(self, int32_t node, const char* op, const char* type_key, Resource variable) except -1:
        wanted = number_attr(self.draft, node, "dtype")
        if wanted and wanted != variable.dtype:
            reader = self.draft.name_of(node)
            raise ValueError(f"Node {reader!r} reads variable {variable.name!r} as another dtype.")
        self.draft.nodes[node].op = literal(op)
        self.draft.remove_attr(node, "dtype")
        return self.draft.set_number(node, type_key, TYPE_KIND, variable.dtype)

    cdef int store(self, Scope scope, NodeSet effects, rewrite_header) except -1:
        draft, lost = scope.draft, []
        if effects.members.count == 0:
            self.harmless_scopes.add(scope)
        for i in range(draft.returns.count):
            effects.add(draft.returns[i])
            if draft.nodes[draft.returns[i]].flags & DROPPED:
                lost.append(draft.name_of(draft.returns[i]))
        effects.spread_upstream(ALL_EDGES)
        effects.drop_others()
        name = f"{scope.body.name}_frozen"
        while draft.library.names.find(text_span(name)) != ABSENT:
            name = f"{name}_{len(self.names)}"
        self.names[scope] = name
        arguments, results = variables_among(scope.arguments), variables_among(scope.results)
        header = rewrite_header(bytes_of(draft.header), name, arguments, results, lost)
        draft.owners.append(header)
        draft.header = bytes_span(header)
        return self.tracer.instances.store(scope.body)


cdef int write_function(Writer out, int field, str name) except -1:
    start = out.begin(field)
    out.bytes_field(FUNC_NAME, text_span(name))
    return out.end(start)


cdef int set_scalar(Draft draft, int32_t node, int dtype, int field, long long value) except -1:
    out = Writer()
    start = out.begin(TENSOR_KIND)
    out.number_field(TENSOR_DTYPE, dtype)
    out.field_head(TENSOR_SHAPE, 0)
    out.number_field(field, value)
    out.end(start)
    draft.set_number(node, "dtype", TYPE_KIND, dtype)
    return draft.set_attr(node, literal("value"), out.written())
