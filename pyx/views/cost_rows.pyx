"""Counts what a run costs, and shows the rows to Python. Later edits of the graph do not reach them."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.analysis.amounts cimport Amount, Tally, add_to
from graphcore._core.analysis.census cimport Census
from graphcore._core.analysis.costs cimport Costs
from graphcore._core.analysis.liveness cimport Liveness
from graphcore._core.analysis.peak_memory cimport Memory
from graphcore._core.analysis.schedule cimport Schedule, Step
from graphcore._core.base.arena cimport Arena
from graphcore._core.base.limits cimport CALL_BUDGET, MAX_NAME_CHARACTERS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport text_of
from graphcore._core.dims.dim cimport Dim, is_unknown, known
from graphcore._core.dims.terms cimport BROADCAST, NAME, Terms
from graphcore._core.infer.symbolic.call_scopes cimport CallScopes, path_step
from graphcore._core.infer.symbolic.findings cimport Witness
from graphcore._core.infer.symbolic.walker cimport Walker
from graphcore._core.ir.attrs cimport text_attr
from graphcore._core.ir.body cimport Body
from graphcore._core.ops.traits cimport ENTER
from graphcore._core.views.cost_sums cimport greatest, total
from graphcore._core.views.symbolic_size cimport size_view
from graphcore._core.views.walking cimport InferenceLock, new_walker


@cython.final
cdef class CostRows:
    cdef Terms terms
    cdef Schedule schedule
    cdef Costs costs
    cdef object owner  # It keeps the names and signatures of the steps alive.
    cdef Memory memory  # It is traced on first need.
    cdef list prefixes  # Each part has one.
    cdef list ops  # It has the name of each id.
    cdef Rows[int32_t] outermost  # Each part but the graph has the node of the graph that leads to it.
    cdef readonly str failure
    cdef readonly bint was_tied
    cdef readonly object macs, flops
    cdef readonly int64_t parameters
    cdef readonly dict uncounted

    def __cinit__(
        self, Census census not None, dict inputs not None, list outputs not None, members, needed,
        list fed not None, tie, int64_t most_nodes,
    ):
        with InferenceLock(census.graph):
            walker = new_walker(census.graph, inputs)
            walker.spent = max(CALL_BUDGET - most_nodes, 0) if most_nodes else 0
            try:
                walker.scopes, walker.wanted = CallScopes(), census.node_set(needed)
                self.count(census, walker, [each._id - 1 for each in outputs], members, fed, tie)
            finally:
                walker.finish()

    cdef int count(self, Census census, Walker walker, list outputs, members, list fed, tie) except -1:
        roots = census.node_set(members)
        if isinstance(census.ir, Body):  # A census leaves out the arguments.
            for node in (<Body>census.ir).arguments:
                walker.wanted.add(node)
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
        self.schedule = Schedule(live)
        self.schedule.lay_out(outputs)
        self.costs, self.owner = Costs(self.schedule), walker.module.catalog.copy()
        self.costs.count()
        self.name_parts(live)
        self.ops = [text_of(each.name) for each in live.module.catalog.ops]
        self.add_up()
        names = self.names([step for step, _ in self.costs.uncounted])
        reasons = [why for _, why in self.costs.uncounted]
        loops = self.open_loops({why for why in reasons if isinstance(why, int)})
        self.uncounted = {name: loops.get(why, why) for name, why in zip(names, reasons)}
        return 0

    cdef int name_parts(self, Liveness live) except -1:
        cdef int64_t characters = 0
        self.prefixes = [""]
        self.outermost.push(ABSENT)
        for part in range(1, live.parts.count):  # Each comes after its caller.
            link = live.links[live.parts[part].last_caller]
            step = path_step(self.schedule.graph_of(link.caller), link.node, link.function)
            self.prefixes.append(self.prefixes[link.caller] + step)
            spend(&characters, self.prefixes[part])
            self.outermost.push(self.outermost[link.caller] if link.caller else link.node)
        return 0

    cdef int add_up(self) except -1:
        macs, other = Tally(), Tally()
        for charge in self.costs.charges:
            macs.add(charge.work.macs)
            other.add(charge.work.other)
            add_to(&self.parameters, charge.parameters)
        products, flops = macs.terms(), other.terms()
        flops = {term: 2 * products.get(term, 0) + flops.get(term, 0) for term in sorted(products | flops)}
        self.macs, self.flops = total(self.terms, products), total(self.terms, flops)
        return 0

    cdef dict open_loops(self, set tests):
        """Gives the reason for the nodes of each loop whose count is not known."""
        cdef int64_t characters = 0
        reasons = {}
        for test in tests:
            region = self.schedule.regions[test]
            ir = self.schedule.graph_of(region.part)
            name = ir.node_name(region.node)
            if ir.has_trait(region.node, ENTER):
                name = text_attr(ir, region.node, "frame_name").decode(errors="replace")
                name = name.removesuffix("/while_context")
            name = spend(&characters, self.prefixes[region.part] + name)
            reasons[test] = f"it is in the loop {name!r}, whose count is not known"
        return reasons

    cdef inline const Step* step(self, int32_t id) noexcept:
        return &self.schedule.steps[id]

    cdef list names(self, list steps):
        cdef int64_t characters = 0
        return [
            spend(&characters, self.prefixes[self.step(id).part] + text_of(self.step(id).name))
            for id in steps
        ]

    cdef list charged_ops(self):
        return [self.ops[charge.op] for charge in self.costs.charges]

    cdef list charged_names(self):
        return self.names([charge.step for charge in self.costs.charges])

    cdef list sum_charges(self, list keys):
        """Gives the key, multiply-adds, flops and parameters of each group of charges. None is no group."""
        groups, totals = {}, {}
        for id in range(self.costs.charges.count):
            charge = self.costs.charges[id]
            is_free = not (charge.work.macs.scale or charge.work.other.scale or charge.parameters)
            if keys[id] is not None and not is_free:
                group = groups.setdefault(keys[id], [{}, {}, 0])
                add_term(group[0], charge.work.macs, 1)
                add_term(group[1], charge.work.macs, 2)
                add_term(group[1], charge.work.other, 1)
                group[2] += charge.parameters
        for group in groups.values():
            for metric in range(2):  # Many groups cost the same.
                terms = tuple(group[metric].items())
                if terms not in totals:
                    totals[terms] = total(self.terms, group[metric])
                group[metric] = totals[terms]
        return [(key, *group) for key, group in groups.items()]

    cdef Memory traced_memory(self):
        if self.memory is None:
            memory = Memory()
            memory.trace(self.schedule, &self.costs.activations)
            self.memory = memory
        return self.memory

    def release_graph(self):
        """Copies all that is still needed of the graph, whose file may then change."""
        cdef Arena arena = Arena()
        self.traced_memory()
        for id in range(self.schedule.steps.count):
            arena.keep(&self.schedule.steps[id].name)
        self.owner, self.schedule.live, self.schedule.context, self.costs.c = arena, None, None, None

    def peak_bytes(self):
        return greatest(self.terms, self.traced_memory().peaks())

    def unsized(self):
        return list(dict.fromkeys(self.names(self.traced_memory().unsized)))

    def by_node(self):
        names = self.charged_names()
        ops = dict(zip(names, self.charged_ops()))
        return [(name, ops[name], *figures) for name, *figures in self.sum_charges(names)]

    def by_scope(self, int depth):
        return self.sum_charges([scope_of(name, depth) for name in self.charged_names()])

    def by_op(self):
        return self.sum_charges(self.charged_ops())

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
        keys = []
        for charge in self.costs.charges:
            step = self.step(charge.step)
            node = self.outermost[step.part] if step.part else step.node
            keys.append(group_of[node] if node < group_of.count and group_of[node] != ABSENT else None)
        return self.sum_charges(keys)


cdef str spend(int64_t* characters, str name):
    """Counts a name against the limit, and gives it back."""
    characters[0] += len(name)
    if characters[0] > MAX_NAME_CHARACTERS:
        raise ValueError("The names of the nodes in this graph's functions would take over 512 MiB.")
    return name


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
