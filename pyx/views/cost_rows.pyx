"""Counts what a run costs, and shows the rows to Python. They hold nothing of the graph."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.analysis.amounts cimport Amount, Tally, add_to
from graphcore._core.analysis.census cimport Census
from graphcore._core.analysis.costs cimport Costs
from graphcore._core.analysis.liveness cimport Liveness
from graphcore._core.analysis.op_costs cimport Work
from graphcore._core.analysis.peak_memory cimport Memory
from graphcore._core.analysis.schedule cimport Schedule
from graphcore._core.base.arena cimport Arena
from graphcore._core.base.bits cimport prefetch
from graphcore._core.base.limits cimport CALL_BUDGET, MAX_NAME_CHARACTERS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, text_of
from graphcore._core.dims.dim cimport Dim, is_unknown, known
from graphcore._core.dims.terms cimport BROADCAST, NAME, Terms
from graphcore._core.infer.symbolic.call_scopes cimport CallScopes, path_step
from graphcore._core.infer.symbolic.findings cimport Witness
from graphcore._core.infer.symbolic.walker cimport Walker
from graphcore._core.ir.attrs cimport text_attr
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.walks cimport ALL_EDGES
from graphcore._core.ops.traits cimport ENTER
from graphcore._core.views.cost_sums cimport greatest, total
from graphcore._core.views.symbolic_size cimport size_view
from graphcore._core.views.walking cimport InferenceLock, new_walker


cdef struct Row:
    Span name  # This is the node's name within its part.
    int32_t part
    int32_t op
    int32_t outermost  # This node of the graph is the row's node, or leads to it.
    Work work
    int64_t parameters


@cython.final
cdef class CostRows:
    cdef Terms terms
    cdef Memory memory
    cdef Arena arena
    cdef Rows[Row] rows
    cdef list prefixes  # Each part has one.
    cdef list ops  # It has the name of each id.
    cdef int64_t characters
    cdef readonly str failure
    cdef readonly bint was_tied
    cdef readonly object macs, flops
    cdef readonly int64_t parameters
    cdef readonly dict uncounted
    cdef readonly list unsized

    def __cinit__(
        self, Census census not None, dict inputs not None, list outputs not None, members, list fed not None,
        tie, int64_t most_nodes,
    ):
        self.arena, self.prefixes, self.ops = Arena(), [""], []
        with InferenceLock(census.graph):
            walker = new_walker(census.graph, inputs)
            walker.spent = max(CALL_BUDGET - most_nodes, 0) if most_nodes else 0
            try:
                self.count(census, walker, [each._id - 1 for each in outputs], members, fed, tie)
            finally:
                walker.finish()

    cdef int count(self, Census census, Walker walker, list outputs, members, list fed, tie) except -1:
        roots = census.node_set(members)
        walker.scopes, walker.wanted = CallScopes(), census.node_set(members)
        for tensor in outputs:
            walker.wanted.add(census.ir.outputs[tensor].node)
        walker.wanted.spread_upstream(ALL_EDGES)
        if tie is not None:
            walker.findings.keeps_early_passes = True
            walker.context.algebra = Witness(walker.algebra, walker.context, walker.findings)
        try:
            with nogil:
                walker.walk_graph()
        finally:
            walker.context.algebra, self.terms = walker.algebra, walker.algebra.terms
        self.was_tied = tie is not None and tie(equal_sizes(walker))
        if self.was_tied:
            return 0
        if walker.findings.failure != ABSENT:
            self.failure = walker.findings.refusals[walker.findings.failure][1]
            return 0
        live = Liveness(walker.module, walker.ir, walker)
        live.search(outputs, &roots.members, [each._id - 1 for each in fed])
        for node in roots.members:
            first = walker.ir.nodes[node].first_output
            outputs.extend(range(first, first + walker.ir.nodes[node].num_outputs))
        schedule = Schedule(live)
        schedule.lay_out(outputs)
        costs, self.memory = Costs(schedule), Memory()
        costs.count()
        self.memory.trace(schedule, &costs.activations)
        self.take_charges(costs)
        self.uncounted = {}
        for step, why in costs.uncounted:
            self.uncounted[self.step_name(schedule, step)] = (
                self.open_loop(schedule, why) if isinstance(why, int) else why
            )
        self.unsized = list(dict.fromkeys([self.step_name(schedule, step) for step in self.memory.unsized]))
        return 0

    cdef int spend(self, int64_t characters) except -1:
        self.characters += characters
        if self.characters > MAX_NAME_CHARACTERS:
            raise ValueError("The names of the nodes in this graph's functions would take over 512 MiB.")
        return 0

    cdef int take_charges(self, Costs costs) except -1:
        cdef Rows[int32_t] outermost
        live, macs, flops = costs.s.live, Tally(), Tally()
        self.ops = [text_of(each.name) for each in live.module.catalog.ops]
        self.rows.reserve(costs.charges.count)
        outermost.push(ABSENT)
        for part in range(1, live.parts.count):  # Each comes after its caller.
            link = live.links[live.parts[part].last_caller]
            step = path_step(costs.s.graph_of(link.caller), link.node, link.function)
            self.prefixes.append(self.prefixes[link.caller] + step)
            self.spend(len(self.prefixes[part]))
            outermost.push(outermost[link.caller] if link.caller else link.node)
        for charge in costs.charges:
            if not (charge.work.macs.scale or charge.work.other.scale or charge.parameters):
                continue
            ir = <IrGraph>live.parts[charge.part].ir
            name, op = ir.names.name(charge.node), ir.op(charge.node)
            self.spend(name.size + len(<str>self.prefixes[charge.part]))
            node = outermost[charge.part] if charge.part else charge.node
            self.rows.push(Row(name, charge.part, op.id, node, charge.work, charge.parameters))
            macs.add(charge.work.macs)
            flops.add(charge.work.macs, 2)
            flops.add(charge.work.other)
            add_to(&self.parameters, charge.parameters)
        for id in range(self.rows.count):  # The names lie far apart in the file.
            prefetch(self.rows[min(id + 16, self.rows.count - 1)].name.data)
            self.arena.keep(&self.rows[id].name)
        self.macs, self.flops = total(self.terms, macs.terms()), total(self.terms, flops.terms())
        return 0

    cdef str step_name(self, Schedule schedule, int32_t id):
        step = schedule.steps[id]
        name = self.prefixes[step.part] + schedule.graph_of(step.part).node_name(step.node)
        self.spend(len(name))
        return name

    cdef str open_loop(self, Schedule schedule, int32_t test):
        region = schedule.regions[test]
        ir = schedule.graph_of(region.part)
        name = ir.node_name(region.node)
        if ir.has_trait(region.node, ENTER):
            name = text_attr(ir, region.node, "frame_name").decode(errors="replace")
            name = name.removesuffix("/while_context")
        self.spend(len(name) + len(self.prefixes[region.part]))
        return f"it is in the loop {self.prefixes[region.part] + name!r}, whose count is not known"

    cdef list sum_rows(self, list keys):
        """Gives the key, multiply-adds, flops and parameters of each group of rows. None is no group."""
        groups, totals = {}, {}
        for id in range(self.rows.count):
            if keys[id] is not None:
                row, group = self.rows[id], groups.setdefault(keys[id], [{}, {}, 0])
                add_term(group[0], row.work.macs, 1)
                add_term(group[1], row.work.macs, 2)
                add_term(group[1], row.work.other, 1)
                group[2] += row.parameters
        for group in groups.values():
            for metric in range(2):  # Many groups cost the same.
                terms = tuple(group[metric].items())
                if terms not in totals:
                    totals[terms] = total(self.terms, group[metric])
                group[metric] = totals[terms]
        return [(key, *group) for key, group in groups.items()]

    cdef list names(self):
        return [self.prefixes[row.part] + text_of(row.name) for row in self.rows]

    def peak_bytes(self):
        return greatest(self.terms, self.memory.peaks())

    def by_node(self):
        names = self.names()
        ops = {names[id]: self.ops[self.rows[id].op] for id in range(self.rows.count)}
        return [(name, ops[name], *figures) for name, *figures in self.sum_rows(names)]

    def by_scope(self, int depth):
        return self.sum_rows([scope_of(name, depth) for name in self.names()])

    def by_op(self):
        return self.sum_rows([self.ops[row.op] for row in self.rows])

    def by_group(self, Census census not None, list groups not None, within):
        """Sums by lists of node ids. Any other node `within` a set joins the group of its first reader."""
        cdef Rows[int32_t] group_of
        group_of.pad(census.ir.nodes.count, ABSENT)
        grouped = census.node_set([])
        for index, members in enumerate(groups):
            chosen = census.node_set(members)
            for node in chosen.members:
                group_of[node] = index
                grouped.add(node)
        nodes = census.in_order(within)
        for position in range(nodes.members.count - 1, -1, -1):
            reader = nodes.members[position]
            for edge in census.ir.data_inputs(reader):
                if nodes.has(edge.node) and not grouped.has(edge.node) and group_of[reader] != ABSENT:
                    group_of[edge.node] = group_of[reader]
        keys = [group_of[row.outermost] if row.outermost < group_of.count else ABSENT for row in self.rows]
        return self.sum_rows([None if key == ABSENT else key for key in keys])


cdef inline int add_term(dict scales, Amount amount, int times) except -1:
    if amount.scale:
        scales[<int64_t>amount.size] = scales.get(<int64_t>amount.size, 0) + <object>amount.scale * times
    return 0


cdef str scope_of(str name, int depth):
    """The calls that TensorFlow wraps around a model are no level of their own."""
    cdef Py_ssize_t start = 0, end
    while True:
        end = name.find("/", start)
        if end < 0:
            return name
        depth -= not name.startswith(("StatefulPartitionedCall", "PartitionedCall"), start)
        if depth <= 0:
            return name[:end]
        start = end + 1


cdef list equal_sizes(Walker walker):
    """Lists each pair of names or numbers that some node needs to be equal, or broadcasts together."""
    terms, found = walker.algebra.terms, {}
    for row in walker.findings.requirements:
        a, b = plain_part(terms, row.a), plain_part(terms, row.b)
        if not is_unknown(a) and not is_unknown(b):
            found[<int64_t>a, <int64_t>b] = None
    return [tuple([size_view(walker.algebra, <Dim><int64_t>each) for each in pair]) for pair in found]


cdef Dim plain_part(Terms terms, Dim dim) noexcept:
    """Any operand stands for a broadcast, since the operands are listed as equal too."""
    if terms.kind(dim) == BROADCAST:
        dim = terms.operand(dim, 0)
    return dim if known(dim) or terms.kind(dim) == NAME else Dim.FIRST_UNKNOWN
