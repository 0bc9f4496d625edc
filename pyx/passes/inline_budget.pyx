"""Measures calls before they are inlined."""

cimport cython

from graphcore._core.base.faults cimport check_signals, fail_on
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.ir.attrs cimport number_attr
from graphcore._core.ir.walks cimport ALL_EDGES, NodeSet
from graphcore._core.ops.traits cimport CALL, STARTS_CONDITION
from graphcore._core.passes.effects cimport touches_state
from graphcore._core.passes.functions cimport function_attr, sound_body
from graphcore._core.wire.attrs cimport BOOL_KIND
from graphcore._core.wire.reader cimport number_field


cdef int64_t MOST_PARTS = 1 << 22  # beyond what the library itself has room for
cdef int64_t MOST_BYTES = <int64_t>1 << 31


@cython.final
cdef class Outline:
    pass


@cython.final
cdef class Expansion:
    def __cinit__(self, Module module not None, bint keeps_compiled_calls):
        cdef int64_t library_size = 0
        self.module, self.keeps_compiled_calls, self.outlines = module, keeps_compiled_calls, {}
        for function in module.function_ids():
            library_size += module.catalog.library.functions[function].definition.size
        self.parts_left, self.size_left = MOST_PARTS + library_size // 8, MOST_BYTES + library_size

    cdef Outline plan(self, IrGraph graph):
        cdef Outline outline, inner
        top = outline_of(self, graph)
        path, on_path = [(top, iter(top.calls))], set()
        while path:
            check_signals()
            outline, calls = path[-1]
            for _, callee in calls:
                inner = self.outlines.get(callee)
                if inner is None:
                    inner = self.outlines[callee] = outline_of_callee(self, callee)
                    path.append((inner, iter(inner.calls)))
                    on_path.add(inner)
                    break
                if inner in on_path:
                    fail_on(inner.body.name, "Function {name} is recursive, so it cannot be inlined.")
            else:
                add_up(self, outline)
                on_path.discard(path.pop()[0])
        self.parts_left -= top.parts
        self.size_left -= top.size
        return top


cdef int add_up(Expansion expansion, Outline outline) except -1:
    cdef Outline inner
    for _, callee in outline.calls:
        inner = expansion.outlines[callee]
        outline.parts += inner.parts
        outline.size += inner.size
        if outline.parts > expansion.parts_left or outline.size > expansion.size_left:
            raise ValueError(
                f"Inlining the calls of function {text_of(inner.body.name)!r} would pass the limit: "
                f"{MOST_PARTS:,} more nodes and edges, or 2 GiB."
            )
    return 0


cdef Outline outline_of_callee(Expansion expansion, int32_t callee):
    graph = sound_body(expansion.module, callee)
    outline, returned = outline_of(expansion, graph), NodeSet(graph)
    outline.body, outline.size = graph, graph.catalog.library.functions[graph.function].definition.size
    for node in range(graph.nodes.count):
        outline.parts += 1 + graph.nodes[node].num_inputs
    for i in range(graph.returns.count):
        returned.add(graph.returns[i])
    returned.spread_upstream(ALL_EDGES)
    mark(outline, returned, RETURNED)
    return outline


cdef Outline outline_of(Expansion expansion, IrGraph graph):
    outline, stateful, conditional = Outline(), NodeSet(graph), NodeSet(graph)
    outline.calls = []
    outline.traits.pad(graph.nodes.count, 0)
    for node in range(graph.nodes.count):
        if not graph.is_operation(node):
            continue
        callee = expansion.module.called_by(graph, node)
        if callee != ABSENT:
            body = expansion.module.bodies[callee]
            if not (expansion.keeps_compiled_calls and must_compile(graph, node, body)):
                outline.calls.append((node, callee))
        if touches_state(graph.op(node)):
            stateful.add(node)
        if graph.has_trait(node, STARTS_CONDITION):
            conditional.add(node)
    outline.is_stateful = stateful.members.count > 0
    mark(outline, stateful, STATEFUL)
    stateful.spread_downstream(ALL_EDGES)
    conditional.spread_downstream(ALL_EDGES)
    mark(outline, stateful, FOLLOWS_STATE)
    mark(outline, conditional, CONDITIONAL)
    return outline


cdef bint must_compile(IrGraph graph, int32_t call, Body callee) except -1:
    if not graph.has_trait(call, CALL):
        return False
    asked = function_attr(graph.catalog.library.functions[callee.function].definition, "_XlaMustCompile")
    return number_attr(graph, call, "_XlaMustCompile") != 0 or number_field(asked, BOOL_KIND) != 0


cdef void mark(Outline outline, NodeSet nodes, int trait) noexcept:
    for i in range(nodes.members.count):
        outline.traits[nodes.members[i]] |= trait
