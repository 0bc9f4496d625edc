"""Finds what has to run for some outputs."""

from graphcore._core.analysis.census cimport Census, packed
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.dims.dim cimport known, size, value
from graphcore._core.infer.frame cimport Facts
from graphcore._core.infer.symbolic.functional cimport truth_of
from graphcore._core.ir.attrs cimport given_attr
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.module cimport body_at
from graphcore._core.ir.rows cimport ARGUMENT, control_edge, data_edge
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.ops.definition cimport FUNCTION
from graphcore._core.ops.traits cimport (
    ANY_SWITCH, CALL, CASE, IF_ELSE, RUNS_FUNCTIONS, SWITCH, VARIABLE_READ, WHILE,
)
from graphcore._core.wire.attrs cimport FUNC_KIND
from graphcore._core.wire.fields cimport FUNC_NAME
from graphcore._core.wire.reader cimport bytes_field
from graphcore._core.wire.scan cimport CONTROL


def live_nodes(Census census not None, members, list outputs, list fed):
    """Finds what runs for a set of nodes and a list of tensors, when other tensors are fed.

    Maps None, for the graph, and the name of each function that runs to two sets: the nodes that run, and
    those with an output that is used.
    """
    found = {}
    with census.graph.lock:
        live, roots = Liveness(census.graph.module, census.ir, None), census.node_set(members)
        live.search([each._id - 1 for each in outputs], &roots.members, [each._id - 1 for each in fed])
        for id in range(live.parts.count):
            part = live.parts[id]
            ir = <IrGraph>part.ir
            running, used = NodeSet(ir), NodeSet(ir)
            for node in range(ir.nodes.count):
                if live.nodes[part.first_node + node].runs and ir.is_operation(node):
                    running.add(node)
            for tensor in range(ir.outputs.count):
                node = ir.outputs[tensor].node
                if live.tensors[part.first_tensor + tensor] == NEEDED and running.has(node):
                    used.add(node)
            found[text_of((<Body>ir).name) if id else None] = packed(running), packed(used)
    return found


cdef class Liveness:
    def __cinit__(self, Module module not None, IrGraph graph not None, Walker walker):
        self.module, self.walker = module, walker
        add_part(self, graph, <Frame*>NULL if walker is None else &walker.graph)

    cdef int search(self, list outputs, Rows[int32_t]* nodes, list fed) except -1:
        cdef int32_t tensor, done = 0
        graph = <IrGraph>self.parts[0].ir
        for tensor in fed:
            self.tensors[tensor] |= FED
        for tensor in outputs:
            need(self, 0, data_edge(graph.outputs[tensor].node, graph.port(tensor)))
        for i in range(nodes.count):
            need_whole(self, 0, nodes.items[i])
        while self.pending.count:
            done += 1
            poll_signals(done)
            demand = self.pending.pop()
            if not self.nodes[self.parts[demand.part].first_node + demand.node].runs:
                start(self, demand.part, demand.node)
            if demand.port != CONTROL:
                need_sources(self, demand)
        return 0

    cdef Dim branch_taken(self, int32_t part, int32_t node) except Dim.ERROR:
        cdef Facts predicate
        c, ir = self.walker.context, <IrGraph>self.parts[part].ir
        c.move_to(self.parts[part].frame, node)
        try:
            self.walker.joins.take(c.source(ir.has_trait(node, ANY_SWITCH)), &predicate)
        except ValueError:
            return c.unknown()
        if ir.has_trait(node, IF_ELSE | SWITCH):
            return truth_of(c, &predicate)
        if predicate.value == NULL or predicate.value.count != 1 or not known(<Dim>predicate.value.items[0]):
            return c.unknown()
        last = (c.attr_length("branches") if ir.has_trait(node, CASE) else c.num_outputs) - 1
        return size(predicate.value.items[0] if 0 <= predicate.value.items[0] < last else last)


cdef int32_t add_part(Liveness live, IrGraph ir, Frame* frame) except -1:
    part = Part(<void*>ir, frame, live.nodes.count, live.tensors.count, ABSENT)
    live.nodes.pad(<long long>live.nodes.count + ir.nodes.count, NodeUse(False, 0, 0))
    live.tensors.pad(<long long>live.tensors.count + ir.outputs.count, 0)
    return live.parts.push(part)


cdef inline int need(Liveness live, int32_t part, Edge edge) except -1:
    row = &(<IrGraph>live.parts[part].ir).nodes[edge.node]
    if edge.port != CONTROL and edge.port < row.num_outputs:
        flags = &live.tensors[live.parts[part].first_tensor + row.first_output + edge.port]
        if not flags[0]:
            live.pending.push(Demand(part, edge.node, edge.port))
        flags[0] |= NEEDED
    elif not live.nodes[live.parts[part].first_node + edge.node].runs:
        live.pending.push(Demand(part, edge.node, CONTROL))
    return 0


cdef int need_whole(Liveness live, int32_t part, int32_t node) except -1:
    count = (<IrGraph>live.parts[part].ir).nodes[node].num_outputs
    for port in range(count):
        need(live, part, data_edge(node, port))
    return 0 if count else need(live, part, control_edge(node))


cdef inline bint is_plain_read(IrGraph ir, int32_t node) noexcept:
    """A function waits for each of its reads, even for one whose value nothing uses."""
    return (
        ir.has_trait(node, VARIABLE_READ) and ir.nodes[node].num_data == 1
        and ir.is_op(node, "ReadVariableOp")
    )


cdef int start(Liveness live, int32_t part, int32_t node) except -1:
    ir = <IrGraph>live.parts[part].ir
    row = &ir.nodes[node]
    live.nodes[live.parts[part].first_node + node].runs = True
    cdef bint calls = ir.has_trait(node, RUNS_FUNCTIONS) or ir.op(node).origin == FUNCTION
    cdef bint is_followed = calls and link_functions(live, part, node)
    for index in range(row.num_data if is_followed or is_plain_read(ir, node) else 0, row.num_inputs):
        need(live, part, ir.input(node, index))
    if is_followed or live.walker is not None or live.module.catalog.library.functions.count == 0:
        return 0
    if ir.op(node).origin == FUNCTION:
        need_function(live, ir.op(node).index)
    for id in ir.attr_ids(node):
        attr = ir.attrs.rows[id]
        for i in range(attr.numbers.count if attr.kind == FUNC_KIND and not attr.is_private else 0):
            need_function(live, function_id(live, &attr.spans[i]))
    return 0


cdef inline int32_t function_id(Liveness live, const Span* function) noexcept:
    return live.module.catalog.library.names.find(bytes_field(function[0], FUNC_NAME))


cdef int32_t shared_part(Liveness live, int32_t function) except -1:
    live.shared_parts.pad(function + 1, ABSENT)
    if live.shared_parts[function] == ABSENT:
        live.shared_parts[function] = add_part(live, live.module.body_of(function), NULL)
    return live.shared_parts[function]


cdef int need_function(Liveness live, int32_t function) except -1:
    """Needs all the results of a function whose use cannot be followed."""
    if function == ABSENT:
        return 0
    part = shared_part(live, function)
    for node in (<Body>live.parts[part].ir).returns:
        need(live, part, control_edge(node))
    return 0


cdef bint link_functions(Liveness live, int32_t part, int32_t node) except -1:
    """Gives False, and links nothing, if a function is missing or does not fit the node."""
    cdef Rows[Link] found
    cdef Rows[void*] bodies
    list_functions(live, part, node, &found)
    for link in found:
        bodies.push(body_of(live, link))
        if bodies[bodies.count - 1] == NULL or not fits(live, link, <Body>bodies[bodies.count - 1]):
            return False
    first = live.links.count
    live.nodes[live.parts[part].first_node + node] = NodeUse(True, first, found.count)
    for i in range(found.count):
        link, body = found[i], <Body>bodies[i]
        if live.walker is None:
            link.callee = shared_part(live, body.function)
        else:
            scope = live.walker.scopes.find(live.parts[part].frame, node, link.function)
            link.callee = add_part(live, body, live.walker.scopes.rows[scope].frame)
        link.previous_caller = live.parts[link.callee].last_caller
        live.parts[link.callee].last_caller = live.links.push(link)
    for id in range(first, live.links.count):
        start_link(live, live.links[id])
    return found.count > 0


cdef int list_functions(Liveness live, int32_t part, int32_t node, Rows[Link]* found) except -1:
    ir = <IrGraph>live.parts[part].ir
    if ir.op(node).origin == FUNCTION:
        return found.push(Link(NULL, part, node, ABSENT, ABSENT, CALLED, 0))
    cdef long long taken = -1
    if live.walker is not None and ir.has_trait(node, IF_ELSE | CASE):
        taken = value(live.branch_taken(part, node))
    cdef tuple uses = (
        ((b"f", CALLED),) if ir.has_trait(node, CALL)
        else ((b"body", LOOP_BODY), (b"cond", LOOP_TEST)) if ir.has_trait(node, WHILE)
        else ((b"else_branch", BRANCH), (b"then_branch", BRANCH)) if ir.has_trait(node, IF_ELSE)
        else ((b"branches", BRANCH),)
    )
    cdef int32_t branch = 0
    for key, role in uses:
        attr = given_attr(ir, node, key, FUNC_KIND)
        if attr == NULL or attr.is_list != ir.has_trait(node, CASE):
            found.count = 0
            return 0
        for i in range(attr.numbers.count):
            if taken < 0 or taken == branch:
                found.push(Link(&attr.spans[i], part, node, ABSENT, ABSENT, role, branch))
            branch += 1
    return 0


cdef void* body_of(Liveness live, Link link) except? NULL:
    if live.walker is not None:
        scope = live.walker.scopes.find(live.parts[link.caller].frame, link.node, link.function)
        return NULL if scope == ABSENT else live.walker.scopes.rows[scope].frame.ir
    op = (<IrGraph>live.parts[link.caller].ir).op(link.node)
    function = op.index if link.function == NULL else function_id(live, link.function)
    return NULL if function == ABSENT else body_at(live.module, live.module.own_body(function))


cdef bint fits(Liveness live, Link link, Body body) noexcept:
    ir = <IrGraph>live.parts[link.caller].ir
    row = &ir.nodes[link.node]
    return (
        ir.is_checked and body.is_checked
        and body.signature.num_inputs == row.num_data - (link.role == BRANCH)
        and body.signature.num_outputs == (1 if link.role == LOOP_TEST else row.num_outputs)
        and (link.role != LOOP_BODY or row.num_data == row.num_outputs)
    )


cdef int start_link(Liveness live, Link link) except -1:
    body, first_tensor = <Body>live.parts[link.callee].ir, live.parts[link.callee].first_tensor
    if link.role == BRANCH:
        need(live, link.caller, (<IrGraph>live.parts[link.caller].ir).input(link.node, 0))
    if link.role == LOOP_TEST:
        need(live, link.callee, body.results[0])
    for node in body.returns:
        for index in range(body.nodes[node].num_data, body.nodes[node].num_inputs):
            need(live, link.callee, body.input(node, index))
    for node in body.arguments:  # Another caller may have needed these already.
        for port in range(body.nodes[node].num_outputs):
            if live.tensors[first_tensor + body.nodes[node].first_output + port]:
                need_argument(live, link, body.first_positions[node] + port)
    return 0


cdef int need_sources(Liveness live, Demand demand) except -1:
    """Needs what one output of a node comes from, if that is not simply all of its inputs."""
    part = live.parts[demand.part]
    ir, use = <IrGraph>part.ir, live.nodes[part.first_node + demand.node]
    if ir.nodes[demand.node].flags & ARGUMENT:
        id = part.last_caller
        while id != ABSENT:
            need_argument(live, live.links[id], (<Body>ir).first_positions[demand.node] + demand.port)
            id = live.links[id].previous_caller
    elif is_plain_read(ir, demand.node):
        need(live, demand.part, ir.input(demand.node, 0))
    for id in range(use.first_link, use.first_link + use.num_links):
        link = live.links[id]
        if link.role == LOOP_BODY:
            need_argument(live, link, demand.port)
        elif link.role != LOOP_TEST:
            need(live, link.callee, (<Body>live.parts[link.callee].ir).results[demand.port])
    return 0


cdef int need_argument(Liveness live, Link link, int32_t position) except -1:
    """A loop's variable comes from the loop's input at first, and from the body's result after that."""
    caller = live.parts[link.caller]
    need(live, link.caller, (<IrGraph>caller.ir).input(link.node, position + (link.role == BRANCH)))
    if link.role == LOOP_BODY or link.role == LOOP_TEST:
        body = live.links[live.nodes[caller.first_node + link.node].first_link].callee
        need(live, body, (<Body>live.parts[body].ir).results[position])
    return 0
