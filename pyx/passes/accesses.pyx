"""Lists the nodes of one scope that read or write the variables whose `is_frozen` is set.

An Identity of a ref variable copies nothing, and neither does a Switch or an Enter. So the node that
reads one of those sees the value that the variable has by then, just as in TensorFlow.
"""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.ir.attrs cimport number_attr
from graphcore._core.ir.rows cimport RETURN, Edge
from graphcore._core.ir.walks cimport DATA_EDGES
from graphcore._core.ops.traits cimport ANY_SWITCH, ENTER, IDENTITY, MERGE
from graphcore._core.passes.effects cimport touches_state
from graphcore._core.passes.pure_writes cimport ADDS, write_kind
from graphcore._core.passes.resources cimport HOLDS, PASSES_ON, READS, WRITES, Scope
from graphcore._core.wire.scan cimport CONTROL

VALUELESS_READS = ("VarIsInitializedOp", "IsVariableInitialized", "DisableCopyOnRead")
VIEWING_OPS = ("Reshape", "Squeeze", "ExpandDims", "EnsureShape", "Merge")


cdef class Carrier:
    def __cinit__(self, Resource variable, tuple origin, bint orders, Access maker=None, bint is_view=False):
        self.variable, self.origin, self.orders = variable, origin, orders
        self.maker, self.is_view = maker, is_view


cdef class Access:
    pass


cdef class Accesses:
    def __cinit__(self, IrGraph graph not None, Scope scope not None, dict summaries, NodeSet fetched):
        """`graph` is the scope's own, or a copy of it. Without `fetched`, every read counts."""
        cdef Step step
        self.graph, self.regions, self.summaries, self.first_of_node = graph, Regions(graph), summaries, {}
        self.steps = {step.node: step for step in scope.steps}
        self.positions = {step.node: first_positions(step.inputs) for step in scope.steps if step.scopes}
        self.carriers, self.initial, self.pending, self.visited, self.rows = {}, {}, [], set(), []
        self.observed = None if fetched is None else observed_nodes(self, fetched)
        for node, resources in scope.held.items():
            for port, variable in enumerate(resources):
                if variable is not None and (<Resource>variable).is_frozen:
                    add_carrier(self, node, port, carrier_of(self, node, port, variable))
        for node in self.pending:  # The list grows as aliases are found.
            visit_readers(self, node)
        self.rows.sort(key=sort_key)


def sort_key(Access access):
    return access.key


cdef dict summarise(list scopes):
    cdef Scope scope
    cdef Step step
    summaries = {}
    for scope in scopes:  # Each scope follows those that it runs.
        found = summaries[scope] = {}
        for step in scope.steps:
            if step.action == READS or step.action == WRITES:
                note(found, step.inputs[0], READ if step.action == READS else WRITE)
            for inner in step.scopes or ():
                for variable, kind in summaries[inner].items():
                    note(found, variable, kind)
    return summaries


cdef dict first_positions(tuple resources):
    return {resources[position]: position for position in reversed(range(len(resources)))}


cdef int note(dict summary, variable, int kind) except -1:
    summary[variable] = max(kind, summary.get(variable, kind))
    return 0


cdef NodeSet observed_nodes(Accesses accesses, NodeSet observed):
    cdef Step step
    graph = accesses.graph
    for node in range(graph.nodes.count):
        if graph.nodes[node].flags & RETURN or graph.has_trait(node, ANY_SWITCH):
            observed.add(node)
        elif graph.is_operation(node) and touches_state(graph.op(node)):
            step = accesses.steps.get(node)
            if step is None or step.action != READS:
                observed.add(node)
    observed.spread_upstream(DATA_EDGES)
    return observed


cdef int add_carrier(Accesses accesses, int32_t node, int32_t port, Carrier carrier) except -1:
    accesses.carriers[node, port] = carrier
    if not accesses.pending or accesses.pending[-1] != node:
        accesses.pending.append(node)
    return 0


cdef Carrier carrier_of(Accesses accesses, int32_t node, int32_t port, Resource variable):
    """Describes an output of a step or an argument. The carriers among the node's inputs are known."""
    cdef Step step = accesses.steps.get(node)
    cdef Carrier given
    graph = accesses.graph
    waits = graph.nodes[node].num_inputs > graph.nodes[node].num_data
    if step is None or step.action == HOLDS:
        first = accesses.initial.setdefault(variable, (node, port))
        # A loop's body may get one variable twice, and then hands on the new value in the first place only.
        return Carrier(variable, first if step is not None or first == (node, port) else None, waits)
    if step.action == WRITES:
        return Carrier(variable, (node, port), True)
    if step.action != PASSES_ON or not graph.has_trait(node, IDENTITY | ENTER | ANY_SWITCH):
        return Carrier(variable, None, True)
    edge = graph.input(node, port if graph.has_trait(node, IDENTITY) else 0)
    given = accesses.carriers[edge.node, edge.port]
    return Carrier(variable, given.origin, given.orders or waits or graph.is_op(node, "IdentityN"))


cdef int visit_readers(Accesses accesses, int32_t node) except -1:
    graph = accesses.graph
    edge = graph.first_use(node)
    while edge != ABSENT:
        reader, port = graph.uses[edge].reader, graph.edges[edge].port
        carrier = None if port == CONTROL else accesses.carriers.get((node, port))
        if carrier is not None and graph.is_operation(reader) and edge not in accesses.visited:
            accesses.visited.add(edge)
            visit(accesses, reader, edge - graph.nodes[reader].first_edge, carrier)
        edge = graph.uses[edge].next
    return 0


cdef int visit(Accesses accesses, int32_t node, int32_t index, Carrier carrier) except -1:
    cdef Step step = accesses.steps.get(node)
    graph, variable = accesses.graph, carrier.variable
    if step is None or index >= len(step.inputs) or step.inputs[index] is not variable:
        return visit_value_reader(accesses, node, index, carrier)
    if step.action == WRITES:
        add_access(accesses, node, index, carrier, ADD if write_kind(graph, node) == ADDS else WRITE, step)
    elif step.action == READS and text_of(graph.op(node).name) not in VALUELESS_READS:
        add_access(accesses, node, index, carrier, READ, step)
    elif step.scopes and accesses.positions[node][variable] == index:
        kind = max([accesses.summaries[inner].get(variable, IDLE) for inner in step.scopes])
        add_access(accesses, node, index, carrier, kind, step)
    return 0


cdef int visit_value_reader(Accesses accesses, int32_t node, int32_t index, Carrier carrier) except -1:
    graph, variable = accesses.graph, carrier.variable
    row = graph.nodes[node]
    waits = carrier.orders or row.num_inputs > row.num_data
    if variable.is_ref and index == 0 and passes_through(graph, node):
        passed = carrier if carrier.is_view else Carrier(variable, carrier.origin, waits)
        for port in range(2 if graph.has_trait(node, ANY_SWITCH) else 1):
            add_carrier(accesses, node, port, passed)
    elif variable.is_ref and graph.has_trait(node, IDENTITY) and not graph.is_op(node, "Snapshot"):
        if not carrier.is_view:
            access = add_access(accesses, node, index, carrier, IDLE, None)
            carrier = Carrier(variable, (node, index), waits or row.num_data > 1, access)
        add_carrier(accesses, node, index, carrier)
    elif carrier.is_view:
        add_access(accesses, node, index, carrier, VIEW, None)
    else:
        access = add_access(accesses, node, index, carrier, READ, None)
        is_view = variable.is_ref and text_of(graph.op(node).name) in VIEWING_OPS
        if is_view and (index == 0 or graph.has_trait(node, MERGE)) and (node, 0) not in accesses.carriers:
            add_carrier(accesses, node, 0, Carrier(variable, None, False, access, True))
    return 0


cdef bint passes_through(IrGraph graph, int32_t node) noexcept:
    if graph.has_trait(node, ENTER):
        return number_attr(graph, node, "is_constant") != 0
    return graph.is_op(node, "Switch")


cdef Access add_access(Accesses accesses, int32_t node, int32_t index, Carrier carrier, Kind kind, Step step):
    cdef Access access = Access()
    graph, conditions = accesses.graph, accesses.regions.conditions
    access.node, access.index, access.carrier, access.step = node, index, carrier, step
    access.variable, access.kind = carrier.variable, kind
    if kind == READ and accesses.observed is not None and not accesses.observed.has(node):
        access.kind = IDLE
    access.place = conditions.of_edge(graph.input(node, index))
    if not graph.has_trait(node, MERGE):  # Each input of a Merge comes from a branch of its own.
        first = <Access>accesses.first_of_node.setdefault(node, access)
        access.place = conditions.deepest_input(node) if first is access else first.place
        access.is_placed_by_variable = access.place.depth > 0 and not is_placed_by_others(accesses, access)
    access.region = accesses.regions.at(access.place)
    access.key = accesses.regions.sort_key(access.region, node), kind > READ
    accesses.rows.append(access)
    return access


cdef bint is_placed_by_others(Accesses accesses, Access access) except -1:
    """An input that stands for a variable does not count, since it may be replaced too."""
    cdef Edge edge
    for edge in accesses.graph.inputs(access.node):
        if accesses.regions.conditions.of_edge(edge).depth == access.place.depth:
            if (edge.node, edge.port) not in accesses.carriers:
                return True
    return False
