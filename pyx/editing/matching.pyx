"""Finds a pattern in a graph, by backtracking."""

from libc.stdint cimport int64_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of, text_span
from graphcore._core.editing.pattern_checks cimport require_known_names
from graphcore._core.editing.patterns cimport (
    ANY_TENSOR, CONSTANT_VALUE, EITHER, OPERATION, Pattern, as_pattern,
)
from graphcore._core.ir.attrs cimport find_attr
from graphcore._core.ir.checking cimport describe_node
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport data_edge
from graphcore._core.ops.traits cimport COMMUTATIVE, CONSTANT, IDENTITY
from graphcore._core.views.elements cimport Operation, row_of
from graphcore._core.wire.fields cimport DT_STRING

from graphcore._core.base.limits import MAX_MATCH_STEPS

cdef int32_t MOST_TRIES = MAX_MATCH_STEPS


cdef enum:
    ROOT_PORT = -2  # The root of a match may be any of its node's outputs.


cdef enum Verdict:
    UNDECIDED
    REFUSED
    TAKEN


cdef struct Goal:  # The inputs of `node` from `index` on are still to be matched, and then the `rest`.
    int32_t step
    int32_t node
    int32_t index
    bint is_swapped
    const Goal* rest


def find_matches(ViewCache graph not None, pattern):
    found = []
    with graph.lock:
        require_known_names(graph.module, pattern)
        graph.settle()
        matcher, ir = Matcher(graph, pattern), graph.ir
        nodes = NodeSet(ir)
        for position in range(ordered(ir)):  # A function that tests an attr may edit the graph.
            if matcher.may_start_at(ir.op(ir.node_at(position)).id):
                nodes.add(ir.node_at(position))
        for node in nodes.members:
            if matcher.matches(node):
                found.append(matcher.last_match())
    return found


def explain(pattern, Operation op not None):
    with op.graph.lock:
        row_of(op)
        matcher = Matcher(op.graph, pattern)
        matcher.failures = []
        if matcher.matches(op.index):
            return None
    furthest = max([progress for progress, _ in matcher.failures])
    reasons = dict.fromkeys([reason for progress, reason in matcher.failures if progress == furthest])
    return "; ".join(reasons)


cdef class Matcher:
    def __cinit__(self, ViewCache graph not None, pattern):
        cdef Pattern part
        self.graph, self.ir, self.names, self.tested = graph, graph.ir, {}, {}
        self.patterns = [as_pattern(pattern)]
        for part in self.patterns:  # The loop also reaches the parts that it adds.
            capture = ABSENT if part.name is None else self.names.setdefault(part.name, len(self.names))
            first, has_tests = len(self.patterns), bool(part.attrs) or part.value is not None
            self.steps.push(
                Step(part.kind, capture, first, len(part.parts), part.port, part.takes_more, has_tests)
            )
            self.patterns += part.parts

    cdef bint may_start_at(self, int32_t op) except -1:
        return takes_op(self, 0, op)

    cdef bint matches(self, int32_t node) except -1:
        self.captures.count = self.nodes.count = self.tries = 0
        self.captures.pad(len(self.names), Capture(data_edge(ABSENT, 0), ANY_TENSOR))
        self.root = data_edge(node, 0)
        if not self.ir.is_operation(node):
            return self.failures is not None and note_misfit(self, node, "is no operation", 0)
        return match_edge(self, 0, data_edge(node, ROOT_PORT), NULL)

    cdef Match last_match(self):
        cdef Match match = Match.__new__(Match)
        match.graph, match.root, match.names = self.graph, self.root, self.names
        match.captures.copy_from(self.captures)
        return match


cdef inline bint takes_op(Matcher m, int32_t step, int32_t op) except -1:
    at = <int64_t>op * m.steps.count + step
    if at >= m.verdicts.count or m.verdicts[at] == UNDECIDED:
        m.verdicts.pad(at + 1, UNDECIDED)
        verdict = TAKEN if decide_op(m, step, op) else REFUSED
        m.verdicts[at] = verdict
    return m.verdicts[at] == TAKEN


cdef bint decide_op(Matcher m, int32_t step, int32_t op) except -1:
    cdef Pattern pattern = m.patterns[step]
    if pattern.kind == EITHER:
        return takes_op(m, m.steps[step].first_part, op) or takes_op(m, m.steps[step].first_part + 1, op)
    if pattern.kind == CONSTANT_VALUE:
        return m.ir.catalog.ops[op].traits & (CONSTANT | IDENTITY) != 0
    return pattern.op_names is None or text_of(m.ir.catalog.ops[op].name) in pattern.op_names


cdef bint match_rest(Matcher m, const Goal* goal) except -1:
    if goal == NULL:
        return True
    if goal.index == m.steps[goal.step].num_parts:
        return match_rest(m, goal.rest)
    cdef Goal rest = Goal(goal.step, goal.node, goal.index + 1, goal.is_swapped, goal.rest)
    edge = m.ir.input(goal.node, goal.index ^ goal.is_swapped)
    return match_edge(m, m.steps[goal.step].first_part + goal.index, edge, &rest)


cdef bint match_edge(Matcher m, int32_t index, Edge edge, const Goal* rest) except -1:
    """A failure leaves the captures and nodes as they were."""
    step, count = m.steps[index], m.nodes.count
    m.tries += 1
    if m.tries > MOST_TRIES:
        raise ValueError(
            f"The pattern fits node {m.ir.node_name(m.root.node)!r} in part in too many ways; "
            f"the limit is {MOST_TRIES:,} steps. Match a smaller one."
        )
    if step.kind == EITHER:
        return match_edge(m, step.first_part, edge, rest) or match_edge(m, step.first_part + 1, edge, rest)
    if edge.port == ROOT_PORT:
        edge.port = m.root.port = step.port
    if step.kind == CONSTANT_VALUE:
        edge = behind_identities(m, edge)
    cdef bint is_new = step.capture != ABSENT and m.captures[step.capture].edge.node == ABSENT
    if fits(m, index, edge) and (is_new or step.capture == ABSENT or is_as_captured(m, index, edge)):
        if is_new:
            m.captures[step.capture] = Capture(edge, step.kind)
        if step.kind != ANY_TENSOR:
            m.nodes.push(edge.node)
        if match_inputs(m, index, edge.node, rest):
            return True
        if is_new:
            m.captures[step.capture].edge.node = ABSENT
    m.nodes.count = count
    return False


cdef bint match_inputs(Matcher m, int32_t index, int32_t node, const Goal* rest) except -1:
    cdef Goal goal = Goal(index, node, 0, False, rest)
    if match_rest(m, &goal):
        return True
    goal.is_swapped = True
    return 0 < m.steps[index].num_parts and commutes(m.ir, node) and match_rest(m, &goal)


cdef bint commutes(IrGraph graph, int32_t node) noexcept:
    row = &graph.nodes[node]
    if not graph.has_trait(node, COMMUTATIVE) or row.num_data != 2 or row.num_outputs != 1:
        return False
    return graph.outputs[row.first_output].dtype != DT_STRING


cdef Edge behind_identities(Matcher m, Edge edge) except *:
    for _ in range(m.ir.nodes.count):  # An unfinished edit may have made a cycle.
        if not m.ir.has_trait(edge.node, IDENTITY) or edge.port >= m.ir.nodes[edge.node].num_data:
            break
        if is_fed(m, edge.node):
            break
        m.nodes.push(edge.node)
        edge = m.ir.input(edge.node, edge.port)
    return edge


cdef inline bint is_fed(Matcher m, int32_t node) noexcept:
    return m.fed is not None and m.fed.has(node)


cdef bint fits(Matcher m, int32_t index, Edge edge) except -1:
    """Holds one node against one step, leaving its inputs aside."""
    cdef bint explains = m.failures is not None
    step, ir, node = m.steps[index], m.ir, edge.node
    if step.kind == ANY_TENSOR:
        return True
    if step.kind == CONSTANT_VALUE and not ir.has_trait(node, CONSTANT):
        return explains and note_misfit(m, node, "is no constant", 0)
    if not takes_op(m, index, ir.op(node).id) or not ir.is_operation(node):
        wanted = (<Pattern>m.patterns[index]).op_names
        return explains and note_misfit(m, node, f"is no {' or '.join(sorted(wanted or ['operation']))}", 0)
    if is_fed(m, node):
        return explains and note_misfit(m, node, "is an input of the model", 1)
    if edge.port != step.port or (step.port and step.port >= ir.nodes[node].num_outputs):
        return explains and note_misfit(m, node, f"does not give its output {step.port} here", 1)
    count = ir.nodes[node].num_data
    if step.kind == OPERATION and (count < step.num_parts if step.takes_more else count != step.num_parts):
        parts = step.num_parts
        return explains and note_misfit(m, node, f"has {count} inputs, but the pattern has {parts}", 1)
    return not step.has_tests or passes_tests(m, index, node)


cdef bint passes_tests(Matcher m, int32_t index, int32_t node) except -1:
    """Nodes share their attrs, so each is tested once."""
    cdef Pattern pattern = m.patterns[index]
    for name, wanted in pattern.attrs.items() if pattern.value is None else [("value", pattern.value)]:
        attr = find_attr(m.ir, node, m.ir.attrs.keys.find(text_span(name)))
        passes = False if attr == ABSENT else m.tested.get((index, attr))
        if passes is None:
            from graphcore.attr_matching import is_all, is_wanted

            test = is_wanted if pattern.value is None else is_all
            passes = m.tested[index, attr] = test(m.graph.operation(node).attrs[name], wanted)
        if not passes and m.failures is not None:
            has = f"no attr {name!r}" if attr == ABSENT else f"{name}={m.graph.operation(node).attrs[name]!r}"
            note_misfit(m, node, f"has {has}, but the pattern wants {wanted!r}", 1)
        if not passes:
            return False
    return True


cdef bint is_as_captured(Matcher m, int32_t index, Edge edge) except -1:
    captured = m.captures[m.steps[index].capture].edge
    if captured.node == edge.node and (captured.port == edge.port or m.steps[index].kind == OPERATION):
        return True
    if m.failures is not None:
        both = f"{m.ir.edge_name(captured)!r} and {m.ir.edge_name(edge)!r}"
        reason = f"{(<Pattern>m.patterns[index]).name!r} would stand for both {both}"
        m.failures.append((2 * m.nodes.count + 1, reason))
    return False


cdef bint note_misfit(Matcher m, int32_t node, str reason, int further) except -1:
    """Gives False. A failure at a node of the right op has come `further`."""
    m.failures.append((2 * m.nodes.count + further, f"{describe_node(m.ir, node)} {reason}"))
    return False


cdef class Match:
    """What a pattern has found. A name gives a Tensor, the array of a `Const`, or an Operation."""

    def __init__(self):
        raise TypeError("Matches come from Graph.match and transforms.rewrite.")

    @property
    def op(self):
        """The root of the match."""
        return self.graph._operation_at(self.root.node)

    @property
    def output(self):
        """The root's tensor, or None if it has no outputs."""
        has_outputs = row_of(self.op).num_outputs > 0
        return self.graph._tensor_at(self.root.node, self.root.port) if has_outputs else None

    def __getitem__(self, name):
        capture = self.captures[captured(self, name)]
        if capture.kind == ANY_TENSOR:
            return self.graph._tensor_at(capture.edge.node, capture.edge.port)
        op = self.graph._operation_at(capture.edge.node)
        return op if capture.kind == OPERATION else op.attrs["value"]

    def tensor(self, name):
        """The tensor behind any name, that of a `Const` too."""
        edge = self.captures[captured(self, name)].edge
        return self.graph._tensor_at(edge.node, edge.port)

    def get(self, name, default=None):
        """One side of `a | b` may lack a name."""
        return self[name] if name in self else default

    def __contains__(self, name):
        return name in self.names and self.captures[<int32_t>self.names[name]].edge.node != ABSENT

    def __iter__(self):
        return iter([name for name in self.names if name in self])

    def __repr__(self):
        return f"<match at {self.op.name!r}>"


cdef int32_t captured(Match match, name) except -1:
    if name not in match:
        names = ", ".join(map(repr, match)) or "no names"
        raise KeyError(f"The match has nothing named {name!r}. It has {names}.")
    return match.names[name]
