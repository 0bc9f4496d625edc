"""Finds what runs a function."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.ir.module cimport body_at
from graphcore._core.ir.rows cimport OUTDATED, REDEFINED
from graphcore._core.ops.traits cimport WHILE
from graphcore._core.passes.functions cimport list_callees
from graphcore._core.passes.invalidate_shapes cimport forget


cdef class CallIndex:
    def __cinit__(self, Module module not None):
        self.module = module
        self.clear()

    def clear(self):
        self.callees, self.callers, self.nodes, self.states.count, self.revision = {}, {}, {}, 0, -1

    cdef list callees_first(self, set functions):
        catch_up(self)
        seen, order, path = set(), [], [(None, iter(sorted(functions)))]
        while path:
            following = next(path[-1][1], None)
            if following is None:
                order.append(path.pop()[0])
            elif following not in seen:
                seen.add(following)
                path.append((following, iter(sorted(self.callers.get(following, ())))))
        return order[-2::-1]

    cdef int mark_nodes(self, set changed, set reshaped) except -1:
        graph = self.module.graph
        start_update(self)
        if self.revision != graph.revision:
            self.nodes, self.revision = nodes_by_callee(graph), graph.revision
        return mark(graph, self.nodes, changed, reshaped)

    cdef void keep_nodes(self) noexcept:
        self.revision = self.module.graph.revision


cdef int start_update(CallIndex index) except -1:
    """A rollback frees ids and revisions for other uses, and a new function may be what old nodes name."""
    count = index.module.catalog.library.functions.count
    if index.states.count != count:
        index.clear()
        index.states.pad(count, BodyState(ABSENT, 0))
    return index.module.journal.on_rollback(index.clear)


cdef int catch_up(CallIndex index) except -1:
    module = index.module
    start_update(index)
    for function in range(index.states.count):
        state = BodyState(ABSENT, 0)
        if not module.catalog.library.functions[function].is_removed:
            state.body = module.own_body(function)
            state.revision = (<IrGraph>body_at(module, state.body)).revision
        if state.body != index.states[function].body or state.revision != index.states[function].revision:
            callees = () if state.body == ABSENT else nodes_by_callee(module.bodies[state.body])
            set_callees(index, function, set(callees))
            index.states[function] = state
    return 0


cdef int set_callees(CallIndex index, function, set callees) except -1:
    for callee in index.callees.get(function, ()):
        index.callers[callee].discard(function)
    index.callees[function] = callees
    for callee in callees:
        index.callers.setdefault(callee, set()).add(function)
    return 0


cdef dict nodes_by_callee(IrGraph graph):
    cdef Rows[int32_t] callees
    nodes = {}
    for node in range(graph.nodes.count):
        callees.count = 0
        if graph.is_operation(node):
            list_callees(graph, node, &callees)
        for callee in callees:
            nodes.setdefault(callee, []).append(node)
    return nodes


cdef int mark(IrGraph graph, dict nodes, set changed, set reshaped) except -1:
    cdef int32_t node
    for callee in sorted(nodes.keys() & changed | nodes.keys() & reshaped):
        for node in nodes[callee]:
            if callee in reshaped:
                forget(graph, node)
                # A loop hands its results back to its own functions.
                graph.change(node).flags |= OUTDATED if graph.has_trait(node, WHILE) else REDEFINED
            else:
                graph.change(node)
    return 0


cdef int mark_callers(IrGraph graph, set changed, set reshaped) except -1:
    return mark(graph, nodes_by_callee(graph), changed, reshaped)


cdef list callees_first(Module module, set functions):
    return CallIndex(module).callees_first(functions)


cdef set callees_leading_to(Module module, IrGraph graph, is_wanted):
    callers, pending = {}, list(nodes_by_callee(graph))
    seen = set(pending)
    for function in pending:
        for callee in nodes_by_callee(module.body_of(function)):
            callers.setdefault(callee, []).append(function)
            if callee not in seen:
                seen.add(callee)
                pending.append(callee)
    found = list(filter(is_wanted, pending))
    for function in found:
        found += callers.pop(function, ())
    return set(found)


def callers_first(Module module not None):
    """Lists the name of each function, with those of the functions that run it."""
    index, names = CallIndex(module), {}
    for function in module.function_ids():
        names[function] = text_of(module.catalog.library.names.name(function))
    return [
        (names[function], [names[caller] for caller in sorted(index.callers.get(function, ()))])
        for function in reversed(index.callees_first(set(names)))
    ]
