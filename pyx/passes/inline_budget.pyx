"""Measures calls before they are inlined."""

cimport cython

from graphcore._core.base.faults cimport check_signals
from graphcore._core.passes.effects cimport starts_condition, touches_state
from graphcore._core.passes.functions cimport function_attr
from graphcore._core.passes.reach cimport ALL_EDGES, NodeSet, Readers
from graphcore._core.passes.retyping cimport number_attr
from graphcore._core.wire.attrs cimport BOOL_KIND
from graphcore._core.wire.reader cimport number_field


cdef int64_t MOST_PARTS = 1 << 22  # beyond what the library itself has room for
cdef int64_t MOST_BYTES = <int64_t>1 << 31


@cython.final
cdef class Outline:
    pass


@cython.final
cdef class Expansion:
    def __cinit__(self, Instances instances not None):
        self.instances, self.outlines = instances, {}
        self.parts_left = MOST_PARTS + instances.graph.source_library.size // 8
        self.size_left = MOST_BYTES + instances.graph.source_library.size

    cdef Outline plan(self, Draft draft):
        cdef Outline outline, inner
        top = outline_of(self.instances, draft)
        path, on_path = [(top, iter(top.calls))], set()
        while path:
            check_signals()
            outline, calls = path[-1]
            for _, callee in calls:
                inner = self.outlines.get(callee)
                if inner is None:
                    inner = self.outlines[callee] = outline_of_callee(self.instances, callee)
                    path.append((inner, iter(inner.calls)))
                    on_path.add(inner)
                    break
                if inner in on_path:
                    raise ValueError(f"Function {inner.body.name!r} is recursive, so it cannot be inlined.")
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
                f"Inlining the calls of function {inner.body.name!r} would pass the limit: "
                f"{MOST_PARTS:,} more nodes and edges, or 2 GiB."
            )
    return 0


cdef Outline outline_of_callee(Instances instances, tuple callee):
    body = instances.open(callee)
    draft = body.draft
    outline, returned = outline_of(instances, draft), NodeSet(draft)
    outline.body, outline.size = body, draft.library.functions[callee[0]].definition.size
    for node in range(draft.nodes.count):
        outline.parts += 1 + draft.nodes[node].num_inputs
    for i in range(draft.returns.count):
        returned.add(draft.returns[i])
    returned.spread_upstream(ALL_EDGES)
    mark(outline, returned, RETURNED)
    return outline


cdef Outline outline_of(Instances instances, Draft draft):
    outline, stateful, conditional = Outline(), NodeSet(draft), NodeSet(draft)
    outline.calls = []
    outline.traits.pad(draft.nodes.count, 0)
    for node in range(draft.nodes.count):
        if not draft.is_written(node):
            continue
        callee = instances.called_by(draft, node)
        if callee is not None and not (instances.keeps_compiled_calls and must_compile(draft, node, callee)):
            outline.calls.append((node, callee))
        if touches_state(instances.op(draft, node)):
            stateful.add(node)
        if starts_condition(draft, node):
            conditional.add(node)
    outline.is_stateful = stateful.members.count > 0
    mark(outline, stateful, STATEFUL)
    readers = Readers(draft)
    stateful.spread_downstream(readers, ALL_EDGES)
    conditional.spread_downstream(readers, ALL_EDGES)
    mark(outline, stateful, FOLLOWS_STATE)
    mark(outline, conditional, CONDITIONAL)
    return outline


cdef bint must_compile(Draft draft, int32_t call, tuple callee) except -1:
    if draft.attr(call, "f") == NULL:
        return False
    asked = function_attr(draft.library.functions[callee[0]].definition, "_XlaMustCompile")
    return number_attr(draft, call, "_XlaMustCompile") != 0 or number_field(asked, BOOL_KIND) != 0


cdef void mark(Outline outline, NodeSet nodes, int trait) noexcept:
    for i in range(nodes.members.count):
        outline.traits[nodes.members[i]] |= trait
