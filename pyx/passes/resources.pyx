"""Traces resources through a draft and the functions that it runs."""

cimport cython

from graphcore._core.base.faults cimport fail
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of, bytes_span, text_of
from graphcore._core.ops.definition cimport FUNCTION, OPAQUE, REGISTERED
from graphcore._core.passes.draft cimport Wire
from graphcore._core.passes.effects cimport holds_state, list_in_order, may_skip_outputs
from graphcore._core.passes.flow cimport is_merge
from graphcore._core.passes.retyping cimport number_attr, text_attr
from graphcore._core.wire.attrs cimport FUNC_KIND, SHAPE_KIND
from graphcore._core.wire.fields cimport DT_REF


cdef enum:
    DEEPEST_NESTING = 100

VARIABLE_OPS = frozenset(["VarHandleOp", "Variable", "VariableV2"])
READING_OPS = frozenset([
    "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp",
    "IsVariableInitialized", "DisableCopyOnRead",
])
WRITING_OPS = ("Assign", "Resource", "Destroy")  # how their names start
HANDLE_PASSING_OPS = frozenset([
    "Identity", "IdentityN", "Snapshot", "StopGradient", "Enter", "Exit", "Merge", "NextIteration", "Switch",
    "_SwitchN",
])
REF_PASSING_OPS = frozenset([
    "RefIdentity", "RefEnter", "RefExit", "RefMerge", "RefNextIteration", "RefSwitch",
])
ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # as a shared_name
UNKNOWN_RANK = b"\x18\x01"  # as a TensorShapeProto


@cython.final
cdef class Resource:
    pass


@cython.final
cdef class Use:
    pass


@cython.final
cdef class Step:
    pass


@cython.final
cdef class Scope:
    def __cinit__(self, Draft draft, Instance body, tuple arguments):
        self.draft, self.body, self.arguments = draft, body, arguments
        self.held, self.steps = {}, []


@cython.final
cdef class Tracer:
    """Making one traces the graph, with its branches, loops and other functions."""

    def __cinit__(self, Instances instances not None):
        self.instances, self.resources, self.scopes_by_use, self.scopes = instances, {}, {}, []
        trace(self, Scope(instances.graph, None, ()))


cdef tuple function_keys(Draft draft, int32_t node):
    if draft.is_op(node, "If") or draft.is_op(node, "StatelessIf"):
        return b"then_branch", b"else_branch"
    if draft.is_op(node, "Case") or draft.is_op(node, "StatelessCase"):
        return (b"branches",)
    if draft.is_op(node, "While") or draft.is_op(node, "StatelessWhile"):
        return b"cond", b"body"
    if draft.is_op(node, "PartitionedCall") or draft.is_op(node, "StatefulPartitionedCall"):
        return (b"f",)
    return ()


cdef Resource held_by(Scope scope, Wire wire):
    cdef tuple outputs = scope.held.get(wire.node, ())
    return outputs[wire.port] if wire.port < len(outputs) else None


cdef int trace(Tracer tracer, Scope scope) except -1:
    cdef Rows[int32_t] order
    cdef Step step
    draft, body = scope.draft, scope.body
    for i in range(draft.arguments.count):
        first, past = body.first_positions[i], body.first_positions[i + 1]
        scope.held[draft.arguments[i]] = scope.arguments[first:past]
    list_in_order(draft, &order)
    for at in range(order.count):
        if draft.is_written(order[at]):
            if body is None:
                tracer.top = order[at]
            visit(tracer, scope, order[at])
    for step in scope.steps:
        if is_merge(draft, step.node):  # its back edges are known only now
            if body is None:
                tracer.top = step.node
            require_one(tracer, scope, step.node, resources_into(tracer, scope, step.node))
    results = []
    for i in range(0 if body is None else body.results.count):
        results.append(held_by(scope, body.results[i]))
    scope.results = tuple(results)
    tracer.scopes.append(scope)
    return 0


cdef tuple resources_into(Tracer tracer, Scope scope, int32_t node):
    """Empty if there are none. An op that takes no reference gets a variable's value."""
    cdef list inputs = None
    for i in range(scope.draft.nodes[node].num_data):
        resource = held_by(scope, scope.draft.input(node, i))
        if resource is not None and (not resource.is_ref or takes_ref(tracer, scope.draft, node, i)):
            inputs = inputs or [None] * scope.draft.nodes[node].num_data
            inputs[i] = resource
        elif resource is not None:
            resource.reads.append(tracer.top)
    return tuple(inputs or ())


cdef bint takes_ref(Tracer tracer, Draft draft, int32_t node, int32_t index) except -1:
    op = tracer.instances.op(draft, node)
    if op.origin == OPAQUE:
        return True
    row = draft.nodes[node]
    signature = tracer.instances.catalog.signature(op, row.first_attr, row.num_attrs, row.num_data)
    return signature.input_dtypes[index] > DT_REF


cdef int visit(Tracer tracer, Scope scope, int32_t node) except -1:
    draft = scope.draft
    op = tracer.instances.op(draft, node)
    inputs = resources_into(tracer, scope, node)
    if function_keys(draft, node):
        return visit_control_flow(tracer, scope, node, inputs)
    row = draft.nodes[node]
    for at in range(row.first_attr, row.first_attr + row.num_attrs):
        scopes_in(tracer, draft.attrs.lists[at], ())
    if holds_state(op) and op.origin != FUNCTION:
        return add_step(scope, node, HOLDS, (), (resource_of(tracer, scope, node),))
    if not inputs:
        return 0
    cdef Resource first = inputs[0]
    name = text_of(op.name)
    if name in HANDLE_PASSING_OPS or name in REF_PASSING_OPS:
        return add_step(scope, node, PASSES_ON, inputs, passed_on(draft, node, inputs))
    if name in READING_OPS and first is not None and first.is_variable:
        first.reads.append(tracer.top)
        return add_step(scope, node, READS, inputs, ())
    if first is not None and first.is_variable and op.origin == REGISTERED:
        if first.is_ref or name.startswith(WRITING_OPS):
            passes_ref_on = op.num_outputs and op.outputs[0].is_ref
            add_step(scope, node, WRITES, inputs, inputs[:1] if passes_ref_on else ())
            return add_uses(tracer, scope, node, inputs, first)
    return add_uses(tracer, scope, node, inputs)


cdef tuple passed_on(Draft draft, int32_t node, tuple inputs):
    if is_merge(draft, node):
        return tuple([resource for resource in inputs if resource is not None][:1])
    if may_skip_outputs(draft, node):
        return inputs[:1] * max(2, min(number_attr(draft, node, "num_outs"), 1 << 20))
    return inputs


cdef int add_step(Scope scope, int32_t node, Action action, tuple inputs, tuple outputs) except -1:
    step = Step()
    step.node, step.action, step.inputs, step.outputs = node, action, inputs, outputs
    scope.steps.append(step)
    scope.held[node] = outputs
    return 0


cdef int add_uses(Tracer tracer, Scope scope, int32_t node, resources, Resource written=None) except -1:
    cdef Resource resource
    for resource in dict.fromkeys(resources):
        if resource is not None:
            use = Use()
            use.name, use.op = scope.draft.name_of(node), text_of(scope.draft.nodes[node].op)
            use.top, use.written, use.is_in_function = tracer.top, written, scope.body is not None
            resource.uses.append(use)
    return 0


cdef int require_one(Tracer tracer, Scope scope, int32_t node, resources) except -1:
    """A tensor that is now one resource and now another cannot be followed, which counts as a use."""
    return add_uses(tracer, scope, node, resources) if len(set(resources)) > 1 else 0


cdef tuple resource_key(str op, bytes container, bytes shared_name, bytes node_name):
    """Nodes with one key hold the same variable or table."""
    return op.removesuffix("V2"), container, node_name if shared_name in (b"", ANONYMOUS) else shared_name


cdef Resource resource_of(Tracer tracer, Scope scope, int32_t node):
    cdef Resource resource
    draft = scope.draft
    name, op = draft.name_of(node), text_of(draft.nodes[node].op)
    container, shared_name = text_attr(draft, node, "container"), text_attr(draft, node, "shared_name")
    key = resource_key(op, container, shared_name, bytes_of(draft.nodes[node].name))
    resource = tracer.resources.get(key)
    if resource is None:
        resource = tracer.resources[key] = Resource()
        resource.key, resource.name, resource.op, resource.function, resource.uses = key, name, op, "", []
        resource.holders, resource.reads = [], []
        resource.is_variable = resource.is_frozen = op in VARIABLE_OPS
        resource.is_ref = tracer.instances.op(draft, node).outputs[0].is_ref
        resource.dtype = number_attr(draft, node, "dtype")
        shape = draft.attr(node, "shape")
        is_given = shape != NULL and shape.kind == SHAPE_KIND and not shape.is_list
        resource.shape = bytes_of(shape.spans[0]) if is_given else UNKNOWN_RANK
        if op == "Variable" and not resource.shape:  # the oldest op spells a scalar and an unknown alike
            resource.shape = UNKNOWN_RANK
    resource.holders.append(tracer.top)
    if scope.body is not None:
        resource.function = scope.body.name
    return resource


cdef list scopes_in(Tracer tracer, int32_t attr_id, tuple arguments):
    """Of the functions in an attr; None for one that the library lacks, or that takes other arguments."""
    attr = tracer.instances.graph.attrs.rows[attr_id]
    if attr.kind != FUNC_KIND:
        return None
    return [scope_of(tracer, tracer.instances.referred_to(attr.spans[i]), arguments)
            for i in range(attr.numbers.count)]


cdef Scope scope_of(Tracer tracer, tuple callee, tuple arguments):
    cdef Scope scope = tracer.scopes_by_use.get((callee, arguments))
    if scope is not None or callee is None:
        return scope
    body = tracer.instances.open(callee)
    if arguments and len(arguments) != body.signature.num_inputs:
        return None
    scope = tracer.scopes_by_use[callee, arguments] = Scope(body.draft, body, arguments)
    tracer.depth += 1
    if tracer.depth > DEEPEST_NESTING:
        fail("Branches and loops are nested more than {} deep.", DEEPEST_NESTING)
    trace(tracer, scope)
    tracer.depth -= 1
    return scope


cdef int visit_control_flow(Tracer tracer, Scope scope, int32_t node, tuple inputs) except -1:
    cdef Scope inner
    draft, scopes = scope.draft, []
    keys = function_keys(draft, node)
    cdef Action action = LOOPS if keys[0] == b"cond" else CALLS if keys[0] == b"f" else BRANCHES
    for key in keys:
        row = draft.nodes[node]
        id = draft.attrs.find(row.first_attr, row.num_attrs, draft.attrs.keys.find(bytes_span(key)))
        found = None if id == ABSENT else scopes_in(tracer, id, inputs[action == BRANCHES:])
        scopes += found or [None]
    # A function that is still being traced is recursive, and one with attrs cannot be given new types.
    for inner in scopes:
        if inner is None or inner.results is None or inner.body.signature.op.num_attrs:
            return add_uses(tracer, scope, node, inputs)
    results = [inner.results for inner in scopes]
    if action == LOOPS:
        results[0] = inputs or (None,) * draft.nodes[node].num_data
    for alternatives in zip(*results):
        require_one(tracer, scope, node, alternatives)
    add_step(scope, node, action, inputs, results[0])
    (<Step>scope.steps[-1]).scopes = scopes
    return 0
