"""Turns variables that nothing writes into values. A handle to one becomes its value, wherever it goes."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of, starts_with, text_of
from graphcore._core.ir.attrs cimport given_attr, list_attr, number_attr, remove_attr, set_dtype, set_list
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.rows cimport Edge, control_edge, data_edge
from graphcore._core.ir.walks cimport ALL_EDGES, NodeSet
from graphcore._core.passes.edits cimport (
    add_identity, add_scalar, change_op, make_relay, select_inputs, set_scalar, swap_op,
)
from graphcore._core.passes.effects cimport prune_control_edges
from graphcore._core.passes.functions cimport function_keys, reference_to, set_functions, unused_function_name
from graphcore._core.passes.resources cimport (
    BRANCHES, HOLDS, PASSES_ON, READS, WRITES, Resource, Scope, Step, Tracer,
)
from graphcore._core.wire.attrs cimport SHAPE_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport DT_BOOL, DT_INT32

HANDLE_ATTRS = b"_handle_dtypes", b"_handle_shapes", b"_read_only_resource_inputs"


def freeze_variables(Tracer tracer not None, rewrite_header, bint prunes_control_edges=True):
    """Freezes each resource whose `is_frozen` is set. The nodes that hold them are left as they are.

    Their writes lose their effect. The caller has checked that nothing else needs one of them as a variable,
    and that no function holds one.

    `rewrite_header(header, name, arguments, results, lost_control_outputs)` gives a function's new header.
    """
    cdef Scope scope
    cdef Step step
    names, harmless_scopes = {}, set()
    for scope in tracer.scopes:
        if scope.body is not None and not has_variable(scope.arguments):
            continue
        graph = scope.graph if scope.body is None else tracer.module.editable_copy(scope.body)
        freezer = Freezer(tracer.module, graph, names, harmless_scopes)
        for step in scope.steps:
            if has_variable(step.inputs):
                freezer.rewrite(step)
        if scope.body is not None:
            freezer.store(scope, rewrite_header)
        elif prunes_control_edges:
            prune_control_edges(graph, freezer.harmless)


def move_name_to_producer(Module module not None, str name not None, may_rename):
    """Gives the name of an Identity that nothing reads to the node that computes its value, if it can.

    Some runtimes drop every Identity, and its name with it.
    """
    graph = module.graph
    node = identity = graph.node_named(name)
    while graph.is_op(node, "Identity") and graph.nodes[node].num_inputs == 1:
        if graph.input(node, 0).port:
            return
        node = graph.source(node, 0)
    if graph.nodes[node].num_data and may_rename(graph.node_name(node)):
        graph.remove(identity)
        graph.rename(node, graph.names.name(identity))


def frozen_holders(Tracer tracer not None):
    """Gives the resource, name, device and control inputs of each node that still holds a frozen variable."""
    cdef Step step
    graph, taken = tracer.module.graph, []
    for step in (<Scope>tracer.scopes[-1]).steps:
        if step.action != HOLDS or not has_variable(step.outputs) or not graph.is_operation(step.node):
            continue
        row = &graph.nodes[step.node]
        controls = [graph.node_name(graph.source(step.node, i)) for i in range(row.num_inputs)]
        device = text_of(graph.catalog.devices.name(row.device))
        taken.append((step.outputs[0], graph.node_name(step.node), device, controls))
    return taken


cdef bint has_variable(tuple resources) except -1:
    cdef Resource resource
    for resource in resources:
        if resource is not None and resource.is_frozen:
            return True
    return False


cdef dict variables_among(tuple resources):
    """Maps each position that holds a frozen variable to that variable."""
    return {index: resource for index, resource in enumerate(resources) if has_variable((resource,))}


cdef class Freezer:
    def __cinit__(self, Module module, IrGraph graph, dict names, set harmless_scopes):
        self.module, self.graph, self.names, self.harmless_scopes = module, graph, names, harmless_scopes
        self.harmless = NodeSet(graph)

    cdef int rewrite(self, Step step) except -1:
        graph, node = self.graph, step.node
        graph.change(node).extras = ABSENT  # The node's full type may still mention handles.
        for key in HANDLE_ATTRS:
            remove_attr(graph, node, key)
        if step.action == READS:
            return self.rewrite_read(node, step.inputs[0])
        if step.action == WRITES:
            return self.ignore_write(node, step.inputs[0])
        if starts_with(graph.op(node).name, "Ref"):
            return swap_op(graph, node, bytes_of(graph.op(node).name).removeprefix(b"Ref"))
        self.retype(node, "Tin", step.inputs[step.action == BRANCHES:])
        self.retype(node, "Tout", step.outputs)
        self.retype(node, "T", step.outputs)
        self.reshape(node, "_output_shapes", step.outputs)
        if step.action != PASSES_ON:
            self.reshape(node, "output_shapes", step.outputs)
            self.use_new_functions(step)
        return 0

    cdef int retype(self, int32_t node, const char* key, tuple resources) except -1:
        attr, variables = given_attr(self.graph, node, key, TYPE_KIND), variables_among(resources)
        if attr == NULL:
            return 0
        old = list_attr(self.graph, node, key, TYPE_KIND)
        dtypes = [variables[i].dtype if i in variables else dtype for i, dtype in enumerate(old)]
        if attr.is_list:
            return set_list(self.graph, node, key, TYPE_KIND, dtypes)
        return set_dtype(self.graph, node, key, dtypes[0])

    cdef int reshape(self, int32_t node, const char* key, tuple resources) except -1:
        old, variables = list_attr(self.graph, node, key, SHAPE_KIND), variables_among(resources)
        shapes = [variables[i].shape if i in variables else shape for i, shape in enumerate(old)]
        return set_list(self.graph, node, key, SHAPE_KIND, shapes) if shapes else 0

    cdef int use_new_functions(self, Step step) except -1:
        references = [reference_to(self.names[scope]) for scope in step.scopes]
        for index, key in enumerate(function_keys(self.graph, step.node)):
            set_functions(self.graph, step.node, key, references[index:])
        return self.harmless.add(step.node) if self.harmless_scopes.issuperset(step.scopes) else 0

    cdef int rewrite_read(self, int32_t node, Resource variable) except -1:
        graph = self.graph
        source = graph.input(node, 0)
        if graph.is_op(node, "ReadVariableOp"):
            return self.read_value(node, "Identity", "T", variable)
        if graph.is_op(node, "VariableShape"):
            return self.read_value(node, "Shape", "T", variable)
        if graph.is_op(node, "ResourceGatherNd"):
            return self.read_value(node, "GatherNd", "Tparams", variable)
        if graph.is_op(node, "ResourceGather"):
            axis = add_scalar(graph, node, b"axis", DT_INT32, number_attr(graph, node, "batch_dims"))
            # This edge puts the axis in the loop's frame, if any.
            graph.add_input(axis, control_edge(source.node))
            graph.add_input(node, data_edge(axis, 0))
            remove_attr(graph, node, "validate_indices")
            set_dtype(graph, node, "Taxis", DT_INT32)
            return self.read_value(node, "GatherV2", "Tparams", variable)
        # The other reads need no value, but must still run only where the handle would have come.
        select_inputs(graph, node, ())
        graph.add_input(node, control_edge(add_identity(graph, node, b"variable", source, variable.dtype)))
        if graph.is_op(node, "DisableCopyOnRead"):
            return change_op(graph, node, "NoOp")
        change_op(graph, node, "Const")
        return set_scalar(graph, node, DT_BOOL, True)

    cdef int ignore_write(self, int32_t node, Resource variable) except -1:
        """A write that gives the variable back becomes an Identity of it, and any other a NoOp."""
        cdef Rows[Edge] kept
        graph = self.graph
        has_output = graph.op(node).num_outputs > 0
        for i in range(graph.nodes[node].num_inputs):
            edge = graph.input(node, i)
            kept.push(edge if i == 0 and has_output else control_edge(edge.node))
        make_relay(graph, node, [variable.dtype] if has_output else [])
        for edge in kept:
            graph.add_input(node, edge)
        return 0

    cdef int read_value(self, int32_t node, const char* op, const char* key, Resource variable) except -1:
        wanted = number_attr(self.graph, node, "dtype")
        if wanted and wanted != variable.dtype:
            reader = self.graph.node_name(node)
            raise ValueError(f"Node {reader!r} reads variable {variable.name!r} as another dtype.")
        swap_op(self.graph, node, op)
        remove_attr(self.graph, node, "dtype")
        return set_dtype(self.graph, node, key, variable.dtype)

    cdef int store(self, Scope scope, rewrite_header) except -1:
        cdef Body graph = self.graph
        module, effects, lost = self.module, prune_control_edges(graph, self.harmless), []
        if effects.members.count == 0:
            self.harmless_scopes.add(scope)
        for result in graph.returns:
            effects.add(result)
            if graph.is_removed(result):
                lost.append(graph.node_name(result))
        effects.spread_upstream(ALL_EDGES)
        effects.remove_others()
        name = self.names[scope] = unused_function_name(module, f"{text_of(graph.name)}_frozen")
        arguments, results = variables_among(scope.arguments), variables_among(scope.results)
        header = rewrite_header(module.header(graph.function), name, arguments, results, lost)
        return module.store(graph, header)
