"""Traces resources through a graph and the functions that it runs."""

from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport MAX_FUNCTIONAL_NESTING, MAX_OUTPUTS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport after, bytes_of, bytes_span, spells, text_of
from graphcore._core.ir.attrs cimport find_attr, given_attr, list_attr, number_attr, text_attr
from graphcore._core.ir.checking cimport signature_of
from graphcore._core.ir.frozen_edges cimport PASSES_HANDLES
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport Edge
from graphcore._core.ops.conventions cimport ANONYMOUS
from graphcore._core.ops.definition cimport FUNCTION, OPAQUE, REGISTERED
from graphcore._core.ops.traits cimport ANY_SWITCH, MERGE, RUNS_FUNCTIONS, VARIABLE, VARIABLE_READ
from graphcore._core.passes.effects cimport holds_state
from graphcore._core.passes.functions cimport function_keys, require_few_uses, sound_body
from graphcore._core.wire.attrs cimport FUNC_KIND, SHAPE_KIND, TENSOR_KIND
from graphcore._core.wire.fields cimport DT_REF, TENSOR_SHAPE
from graphcore._core.wire.reader cimport bytes_field

from graphcore._core.base.collector import CollectorPause
from graphcore._core.ops.conventions import UNKNOWN_RANK

WRITING_OPS = ("Assign", "Resource", "Destroy")  # The names of ops that write start like this.


cdef class Resource:
    pass


cdef class Use:
    pass


cdef class Step:
    pass


cdef class Scope:
    def __cinit__(self, IrGraph graph, Body body, tuple arguments):
        self.graph, self.body, self.arguments = graph, body, arguments
        self.held, self.holding, self.steps = {}, NodeSet(graph), []


cdef class Tracer:
    """The constructor traces the graph, with its branches, loops and other functions."""

    def __cinit__(self, Module module not None, FrozenHandles frozen=None):
        self.module, self.resources, self.scopes_by_use, self.scopes = module, {}, {}, []
        self.frozen = frozen
        with CollectorPause():  # Each variable gets about ten objects.
            trace(self, Scope(module.graph, None, ()))


cdef Resource held_by(Scope scope, Edge edge):
    if not scope.holding.has(edge.node):
        return None
    cdef tuple outputs = scope.held[edge.node]
    return outputs[edge.port] if edge.port < len(outputs) else None


cdef int trace(Tracer tracer, Scope scope) except -1:
    cdef Step step
    graph, body = scope.graph, scope.body
    for i in range(0 if body is None else body.arguments.count):
        node, first = body.arguments[i], body.first_positions[body.arguments[i]]
        scope.held[node] = scope.arguments[first:first + body.nodes[node].num_outputs]
        scope.holding.add(node)
    for position in range(ordered(graph)):
        node = graph.node_at(position)
        if graph.is_operation(node):
            if body is None:
                tracer.top = node
            visit(tracer, scope, node)
    for step in scope.steps:
        if graph.has_trait(step.node, MERGE):  # The back edges of a Merge are known only now.
            if body is None:
                tracer.top = step.node
            require_one(tracer, scope, step.node, resources_into(tracer, scope, step.node))
    scope.results = () if body is None else tuple([held_by(scope, edge) for edge in body.results])
    tracer.scopes.append(scope)
    return 0


cdef tuple resources_into(Tracer tracer, Scope scope, int32_t node):
    """Gives the resource on each input, or () if there is none. An op that takes no ref reads a value."""
    cdef list inputs = None
    for i in range(scope.graph.nodes[node].num_data):
        resource = held_by(scope, scope.graph.input(node, i))
        if resource is not None and takes_resource(tracer, scope.graph, node, i, resource):
            inputs = inputs or [None] * scope.graph.nodes[node].num_data
            inputs[i] = resource
        elif resource is not None:
            resource.reads.append(tracer.top)
    return () if inputs is None else tuple(inputs)


cdef bint takes_resource(
    Tracer tracer, IrGraph graph, int32_t node, int32_t index, Resource resource
) except -1:
    if not resource.is_constant:
        return not resource.is_ref or takes_ref(graph, node, index)
    resource.is_ref |= graph.op(node).origin != OPAQUE and takes_ref(graph, node, index)
    return tracer.frozen.takes_handle(graph, node, index)


cdef bint takes_ref(IrGraph graph, int32_t node, int32_t index) except -1:
    return graph.op(node).origin == OPAQUE or signature_of(graph, node).input_dtypes[index] > DT_REF


cdef int visit(Tracer tracer, Scope scope, int32_t node) except -1:
    graph = scope.graph
    op = graph.op(node)
    inputs = resources_into(tracer, scope, node)
    if op.traits & RUNS_FUNCTIONS:
        return visit_control_flow(tracer, scope, node, inputs)
    for id in graph.attr_ids(node):
        if graph.attrs.rows[id].kind == FUNC_KIND:
            scopes_in(tracer, id, ())
    if holds_state(op) and op.origin != FUNCTION:
        return add_step(scope, node, HOLDS, (), (resource_of(tracer, scope, node),))
    if tracer.frozen is not None and scope.body is None and node in tracer.frozen.constants:
        return add_step(scope, node, HOLDS, (), (constant_resource(tracer, scope, node),))
    if not inputs:
        return 0
    cdef Resource first = inputs[0]
    if op.traits & PASSES_HANDLES:
        return add_step(scope, node, PASSES_ON, inputs, passed_on(graph, node, inputs))
    if op.traits & VARIABLE_READ and first is not None and first.is_variable:
        first.reads.append(tracer.top)
        return add_step(scope, node, READS, inputs, ())
    if first is not None and first.is_variable and op.origin == REGISTERED:
        if first.is_ref or text_of(op.name).startswith(WRITING_OPS):
            passes_ref_on = op.num_outputs and op.outputs[0].is_ref
            if op.num_outputs and not passes_ref_on:  # CountUpTo gives the old value.
                first.reads.append(tracer.top)
            add_step(scope, node, WRITES, inputs, inputs[:1] if passes_ref_on else ())
            return add_uses(tracer, scope, node, inputs, first)
    return add_uses(tracer, scope, node, inputs)


cdef tuple passed_on(IrGraph graph, int32_t node, tuple inputs):
    if graph.has_trait(node, MERGE):
        return tuple([resource for resource in inputs if resource is not None][:1])
    if graph.has_trait(node, ANY_SWITCH):
        return inputs[:1] * max(2, min(number_attr(graph, node, "num_outs"), <int>MAX_OUTPUTS))
    return inputs


cdef int add_step(Scope scope, int32_t node, Action action, tuple inputs, tuple outputs) except -1:
    step = Step()
    step.node, step.action, step.inputs, step.outputs = node, action, inputs, outputs
    scope.steps.append(step)
    scope.held[node] = outputs
    return scope.holding.add(node)


cdef int add_uses(Tracer tracer, Scope scope, int32_t node, resources, Resource written=None) except -1:
    cdef Resource resource
    for resource in dict.fromkeys(resources):
        if resource is not None:
            use = Use()
            use.name, use.op = scope.graph.node_name(node), text_of(scope.graph.op(node).name)
            use.top, use.written, use.is_in_function = tracer.top, written, scope.body is not None
            resource.uses.append(use)
    return 0


cdef int require_one(Tracer tracer, Scope scope, int32_t node, resources) except -1:
    """A tensor that is now one resource and now another cannot be followed, which counts as a use."""
    return add_uses(tracer, scope, node, resources) if len(set(resources)) > 1 else 0


cdef tuple resource_key(IrGraph graph, int32_t node):
    name = text_attr(graph, node, "shared_name")
    name = bytes_of(graph.names.name(node)) if name in (b"", <bytes>ANONYMOUS) else name
    kind = graph.op(node).name
    kind.size -= 2 if kind.size >= 2 and spells(after(kind, kind.size - 2), "V2") else 0
    return text_of(kind), text_attr(graph, node, "container"), name


cdef Resource resource_of(Tracer tracer, Scope scope, int32_t node):
    cdef Resource resource
    graph = scope.graph
    name, op = graph.node_name(node), text_of(graph.op(node).name)
    key = resource_key(graph, node)
    resource = tracer.resources.get(key)
    if resource is None:
        resource = tracer.resources[key] = Resource()
        resource.key, resource.name, resource.op, resource.function, resource.uses = key, name, op, "", []
        resource.holders, resource.reads = [], []
        resource.is_variable = resource.is_frozen = graph.has_trait(node, VARIABLE)
        resource.is_ref = graph.op(node).outputs[0].is_ref
        resource.dtype = number_attr(graph, node, "dtype")
        shapes = list_attr(graph, node, "shape", SHAPE_KIND)
        resource.shape = shapes[0] if shapes else UNKNOWN_RANK
        # The oldest op spells a scalar and an unknown shape alike.
        if op == "Variable" and not resource.shape:
            resource.shape = UNKNOWN_RANK
    resource.holders.append(tracer.top)
    if scope.body is not None:
        resource.function = text_of(scope.body.name)
    return resource


cdef Resource constant_resource(Tracer tracer, Scope scope, int32_t node):
    resource, value = resource_of(tracer, scope, node), given_attr(scope.graph, node, "value", TENSOR_KIND)
    resource.is_constant = resource.is_variable = True
    resource.shape = bytes_of(bytes_field(value.spans[0], TENSOR_SHAPE))
    return resource


cdef list scopes_in(Tracer tracer, int32_t attr_id, tuple arguments):
    """Traces each function in an attr. Gives None for one that is missing, or takes other arguments."""
    attr = tracer.module.catalog.attrs.rows[attr_id]
    if attr.kind != FUNC_KIND:
        return None
    return [scope_of(tracer, tracer.module.referred_to(attr.spans[i]), arguments)
            for i in range(attr.numbers.count)]


cdef Scope scope_of(Tracer tracer, int32_t callee, tuple arguments):
    cdef Scope scope = tracer.scopes_by_use.get((callee, arguments))
    if scope is not None or callee == ABSENT:
        return scope
    body = sound_body(tracer.module, callee)
    require_few_uses(tracer.module, len(tracer.scopes_by_use))
    if arguments and len(arguments) != body.signature.num_inputs:
        return None
    scope = tracer.scopes_by_use[callee, arguments] = Scope(body, body, arguments)
    tracer.depth += 1
    if tracer.depth > MAX_FUNCTIONAL_NESTING:
        fail("Branches and loops are nested more than {} deep.", MAX_FUNCTIONAL_NESTING)
    trace(tracer, scope)
    tracer.depth -= 1
    return scope


cdef int visit_control_flow(Tracer tracer, Scope scope, int32_t node, tuple inputs) except -1:
    cdef Scope inner
    graph, scopes = scope.graph, []
    keys = function_keys(graph, node)
    cdef Action action = LOOPS if keys[0] == b"cond" else CALLS if keys[0] == b"f" else BRANCHES
    for key in keys:
        id = find_attr(graph, node, graph.attrs.keys.find(bytes_span(key)))
        found = None if id == ABSENT else scopes_in(tracer, id, inputs[action == BRANCHES:])
        scopes += found or [None]
    # A function that is still being traced is recursive, and one with attrs cannot be given new types.
    for inner in scopes:
        if inner is None or inner.results is None or inner.body.signature.op.num_attrs:
            return add_uses(tracer, scope, node, inputs)
    results = [inner.results for inner in scopes]
    if action == LOOPS:
        results[0] = inputs or (None,) * graph.nodes[node].num_data
    # An import does not check that a function has a result for each output of the node that runs it.
    if {len(each) for each in results} != {signature_of(graph, node).num_outputs}:
        return add_uses(tracer, scope, node, inputs)
    for alternatives in zip(*results):
        require_one(tracer, scope, node, alternatives)
    add_step(scope, node, action, inputs, results[0])
    (<Step>scope.steps[-1]).scopes = scopes
    return 0
