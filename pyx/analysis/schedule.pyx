"""Lays out one run as a list of steps."""

from graphcore._core.analysis.liveness cimport BRANCH, CALLED, FED, NEEDED, Link, NodeUse
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.limits cimport MAX_SWITCH_NESTING
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span, span
from graphcore._core.dims.dim cimport known, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ir.attrs cimport given_attr, number_attr
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.order cimport has_back_edge, is_back_edge, ordered
from graphcore._core.ir.rows cimport ARGUMENT, RETURN
from graphcore._core.ops.traits cimport (
    ANY_SWITCH, ENTER, EXIT, IDENTITY, IF_ELSE, LOOP_COND, MERGE, NEXT_ITERATION, PLACEHOLDER, SWITCH,
    VARIABLE_READ,
)
from graphcore._core.wire.attrs cimport STRING_KIND
from graphcore._core.wire.fields cimport DT_REF, DT_RESOURCE
from graphcore._core.wire.scan cimport CONTROL


cdef enum:
    NEVER = -2  # This stands for the region of a branch that is known not to be taken.


cdef struct ChoiceKey:
    int32_t parent
    int32_t predicate
    int32_t num_branches
    int32_t is_boolean


cdef struct LoopKey:
    int32_t part
    int32_t frame_name


cdef class Schedule:
    def __cinit__(self, Liveness live not None):
        self.live, self.context = live, live.walker.context
        self.frame_names, self.region_keys, self.arena = NameMap(), NameMap(), Arena()

    cdef int lay_out(self, list outputs) except -1:
        cdef int32_t tensor
        self.flows.pad(self.live.tensors.count, Flow(ABSENT, 0, ABSENT, 0, ABSENT, ABSENT))
        self.steps.reserve(self.live.nodes.count)
        self.inputs.reserve(2 * <long long>self.live.nodes.count)
        self.node_regions.pad(self.live.nodes.count, 0)
        self.regions.push(Region(WHOLE_RUN, ABSENT, 0, 0, ABSENT, ABSENT, 0, 0, ABSENT, ABSENT, Dim.ONE))
        add_part(self, 0, 0)
        for tensor in outputs:
            note_reader(self, self.flows[tensor].origin, self.steps.count)
        for id in range(self.steps.count):
            step = &self.steps[id]
            if step.kind == LOOP_VARIABLE and step.partner != ABSENT:  # It came after this step.
                step.partner = self.flows[step.partner].origin
        for id in range(self.regions.count - 1, 0, -1):
            parent = &self.regions[self.regions[id].parent]
            parent.last_step = max(parent.last_step, self.regions[id].last_step)
        return 0


cdef inline void note_reader(Schedule s, int32_t origin, int32_t step) noexcept:
    if origin != ABSENT:
        flow = &s.flows[origin]
        flow.first_reader = step if flow.first_reader == ABSENT else flow.first_reader
        flow.last_reader = step


cdef inline void pass_on(Schedule s, int32_t source, int32_t tensor, int32_t region) noexcept:
    s.flows[tensor].origin, s.flows[tensor].region = s.flows[source].origin, region


cdef inline int32_t push_step(
    Schedule s, StepKind kind, IrGraph ir, int32_t part, int32_t node, int32_t region, int32_t tensor
) except -1:
    step = s.steps.extend(1)
    step.name, step.signature, step.kind = ir.names.name(node), ir.nodes[node].signature, kind
    step.part, step.node, step.region, step.tensor = part, node, region, tensor
    step.first_input, step.source, step.partner = s.inputs.count, ABSENT, ABSENT
    s.regions[region].last_step = s.steps.count - 1
    return s.steps.count - 1


cdef int add_step(
    Schedule s, StepKind kind, int32_t part, int32_t tensor, int32_t region, int32_t source=ABSENT,
    int32_t partner=ABSENT,
) except -1:
    """Adds a step that gives one tensor."""
    ir = s.graph_of(part)
    output = ir.outputs[tensor - s.live.parts[part].first_tensor]
    id = push_step(s, kind, ir, part, output.node, region, tensor)
    s.steps[id].source, s.steps[id].partner = source, partner
    s.flows[tensor] = Flow(tensor, region, id, output.dtype, ABSENT, ABSENT)
    note_reader(s, source, id)
    return 0


cdef int add_part(Schedule s, int32_t part, int32_t base) except -1:
    """It recurses on the depth of calls, which inference has limited."""
    ir, first_node = s.graph_of(part), s.live.parts[part].first_node
    for position in range(ordered(ir)):
        poll_signals(position)
        node = ir.node_at(position)
        use = s.live.nodes[first_node + node]
        if use.runs and not ir.nodes[node].flags & (RETURN | ARGUMENT if part else RETURN):
            add_node(s, ir, part, node, use, base)
        if part == 0:
            add_inputs(s, ir, node)
    return 0


cdef inline int add_inputs(Schedule s, IrGraph graph, int32_t node) except -1:
    """A tensor that is fed, or whose shape is given, may hold anything."""
    row = &graph.nodes[node]
    for tensor in range(row.first_output, row.first_output + row.num_outputs):
        flow, flags = &s.flows[tensor], s.live.tensors[tensor]
        if flags == NEEDED | FED:
            add_step(s, INPUT, 0, tensor, 0)
        elif flags == NEEDED and s.context.given[tensor] != Shape.ERROR and flow.region != NEVER:
            if flow.origin != tensor or s.step_of(tensor).kind != INPUT:
                add_step(s, INPUT, 0, tensor, flow.region, flow.origin)
    return 0


cdef int add_node(Schedule s, IrGraph ir, int32_t part, int32_t node, NodeUse use, int32_t base) except -1:
    row, traits = &ir.nodes[node], ir.op(node).traits
    first = s.live.parts[part].first_tensor + row.first_output
    region = merged_region(s, ir, part, node) if traits & MERGE else inherited_region(s, ir, part, node, base)
    if traits & ENTER and region != NEVER:
        region = enter_loop(s, ir, part, node, region)
    s.node_regions[s.live.parts[part].first_node + node] = region
    if region == NEVER:
        for port in range(row.num_outputs):
            s.flows[first + port].region = NEVER
    elif use.num_links:
        add_functions(s, use, first, region)
    elif traits & (IDENTITY | ENTER | NEXT_ITERATION) or (
        traits & VARIABLE_READ and ir.is_op(node, "ReadVariableOp")
    ):
        for port in range(min(row.num_outputs, row.num_data)):
            pass_on(s, s.live.tensor(part, ir.input(node, port)), first + port, region)
    elif traits & ANY_SWITCH:
        add_switch(s, ir, part, node, first, region)
    elif traits & MERGE:
        add_merge(s, ir, part, node, first, region)
    elif traits & EXIT and s.regions[region].kind == IN_TEST:
        variable = s.flows[s.live.tensor(part, ir.input(node, 0))].origin
        region = s.node_regions[s.live.parts[part].first_node + node] = s.regions[region].parent
        add_step(s, LOOP_RESULT, part, first, region, variable, variable)
    elif traits & PLACEHOLDER or row.flags & ARGUMENT:
        for port in range(row.num_outputs):
            add_step(s, INPUT, part, first + port, region)
    else:
        add_operation(s, ir, part, node, first, region)
    return 0


cdef inline int add_operation(
    Schedule s, IrGraph ir, int32_t part, int32_t node, int32_t first, int32_t region
) except -1:
    row, traits, first_tensor = &ir.nodes[node], ir.op(node).traits, s.live.parts[part].first_tensor
    id, inputs = push_step(s, OPERATION, ir, part, node, region, first), s.inputs.extend(row.num_data)
    for index in range(row.num_data):
        inputs[index] = origin = s.flows[first_tensor + ir.input_tensor(node, index)].origin
        note_reader(s, origin, id)
        dtype = row.signature.input_dtypes[index]
        if (dtype == DT_RESOURCE or dtype > DT_REF) and origin != ABSENT and not traits & VARIABLE_READ:
            s.changed.push(origin)
    for port in range(row.num_outputs):
        dtype = ir.outputs[row.first_output + port].dtype
        s.flows[first + port] = Flow(first + port, region, id, dtype, ABSENT, ABSENT)
    if traits & LOOP_COND and s.regions[region].kind == IN_TEST:
        s.regions[region].predicate = inputs[0]
    return 0


cdef inline int32_t inherited_region(
    Schedule s, IrGraph ir, int32_t part, int32_t node, int32_t base
) noexcept:
    """A node runs as often as the innermost of its inputs comes."""
    cdef int32_t region = base, other
    for edge in ir.inputs(node):
        if edge.port == CONTROL:
            other = s.node_regions[s.live.parts[part].first_node + edge.node]
        else:
            other = s.flows[s.live.tensor(part, edge)].region
        if other == NEVER:
            return NEVER
        if other != region and s.regions[other].depth > s.regions[region].depth:
            region = other
    return region


cdef int32_t merged_region(Schedule s, IrGraph ir, int32_t part, int32_t node) noexcept:
    """Gives the innermost region around all the inputs that can come."""
    cdef int32_t region = NEVER
    for index in range(ir.nodes[node].num_data):
        other = s.flows[s.live.tensor(part, ir.input(node, index))].region
        if other == NEVER or is_back_edge(ir, node, index):
            continue
        region = other if region == NEVER else region
        while region != other:
            if s.regions[region].depth > s.regions[other].depth:
                region = s.regions[region].parent
            else:
                other = s.regions[other].parent
    return region


cdef int32_t add_region(Schedule s, RegionKind kind, int32_t parent, int32_t part, int32_t node) except -1:
    depth = s.regions[parent].depth + 1
    region = Region(kind, parent, depth, part, node, ABSENT, 0, 0, ABSENT, ABSENT, Dim.FIRST_UNKNOWN)
    return s.regions.push(region)


cdef int32_t add_loop(Schedule s, int32_t parent, int32_t part, int32_t node) except -1:
    """Gives the region of the test."""
    test = add_region(s, IN_TEST, parent, part, node)
    add_region(s, IN_BODY, test, part, node)
    return test


cdef int32_t* keyed_region(Schedule s, Span key) except NULL:
    id = s.region_keys.intern_copy(key, s.arena)
    s.keyed_regions.pad(id + 1, ABSENT)
    return &s.keyed_regions[id]


cdef int32_t choice_of(
    Schedule s, int32_t part, int32_t node, int32_t parent, int32_t count, Dim taken
) except -1:
    """Gives the region of the first branch."""
    ir = s.graph_of(part)
    predicate = s.flows[s.live.tensor(part, ir.input(node, ir.has_trait(node, ANY_SWITCH)))].origin
    key = ChoiceKey(parent, predicate, count, ir.has_trait(node, IF_ELSE | SWITCH))
    first = keyed_region(s, span(&key, sizeof(key)))
    if first[0] == ABSENT:
        first[0], choice = s.regions.count, push_step(s, CHOICE, ir, part, node, parent, ABSENT)
        for branch in range(count):
            region = &s.regions[add_region(s, IN_BRANCH, parent, part, node)]
            region.branch, region.num_branches, region.count, region.choice = branch, count, taken, choice
    return first[0]


cdef int32_t enter_loop(Schedule s, IrGraph ir, int32_t part, int32_t node, int32_t outer) except -1:
    key = LoopKey(part, s.frame_names.intern(given_attr(ir, node, "frame_name", STRING_KIND).spans[0]))
    test = keyed_region(s, span(&key, sizeof(key)))
    if test[0] == ABSENT:
        test[0] = add_loop(s, outer, part, node)
    loop = &s.regions[test[0]]
    # The first input of an inner loop may have been a constant of the outer one, which lies in its test.
    if outer == loop.parent + 1 and s.regions[outer].kind == IN_BODY and s.regions.count == test[0] + 2:
        loop.parent, loop.depth, loop[1].depth = outer, loop.depth + 1, loop.depth + 2
    if number_attr(ir, node, "is_constant"):
        s.holds.push(Hold(s.flows[s.live.tensor(part, ir.input(node, 0))].origin, test[0]))
    return test[0]


cdef int add_switch(
    Schedule s, IrGraph ir, int32_t part, int32_t node, int32_t first, int32_t region
) except -1:
    data, count = s.live.tensor(part, ir.input(node, 0)), ir.nodes[node].num_outputs
    predicate = s.flows[s.live.tensor(part, ir.input(node, 1))].origin
    if predicate != ABSENT and s.regions[region].kind == IN_TEST and count == 2:
        if s.graph_of(s.step_of(predicate).part).has_trait(s.step_of(predicate).node, LOOP_COND):
            pass_on(s, data, first, region)
            pass_on(s, data, first + 1, region + 1)
            return 0
    taken = s.live.branch_taken(part, node)
    cdef bint is_open = not known(taken) and s.regions[region].depth < MAX_SWITCH_NESTING
    branches = choice_of(s, part, node, region, count, taken) if is_open else ABSENT
    for port in range(count):
        is_untaken = known(taken) and value(taken) != port
        pass_on(s, data, first + port, branches + port if is_open else NEVER if is_untaken else region)
    return 0


cdef int add_merge(
    Schedule s, IrGraph ir, int32_t part, int32_t node, int32_t first, int32_t region
) except -1:
    cdef Rows[int32_t] results
    cdef int32_t next_value = ABSENT, back_edges = 0
    for index in range(ir.nodes[node].num_data):
        tensor = s.live.tensor(part, ir.input(node, index))
        if is_back_edge(ir, node, index):
            next_value, back_edges = tensor, back_edges + 1
        elif s.flows[tensor].region != NEVER:
            results.push(tensor)
    if has_back_edge(ir, node):
        start = s.flows[results[0]].origin if results.count == 1 else ABSENT
        add_step(s, LOOP_VARIABLE, part, first, region, start, next_value if back_edges == 1 else ABSENT)
    else:
        join(s, part, first, region, &results)
    for port in range(1, ir.nodes[node].num_outputs):
        s.flows[first + port].region = region
    return 0


cdef int join(Schedule s, int32_t part, int32_t tensor, int32_t region, Rows[int32_t]* results) except -1:
    cdef int32_t newest = ABSENT
    cdef bint are_same = True
    for i in range(results.count):
        origin = s.flows[results.items[i]].origin
        are_same &= origin == s.flows[results.items[0]].origin
        if origin != ABSENT:
            if s.flows[origin].first_reader == ABSENT:
                s.flows[origin].first_reader = s.flows[origin].step
            if newest == ABSENT or s.flows[origin].step > s.flows[newest].step:
                newest = origin
    if are_same:
        pass_on(s, results.items[0], tensor, region)
        return 0
    add_step(s, JOIN, part, tensor, region, newest, s.flows[results.items[0]].origin)
    edge = s.graph_of(part).input(s.step_of(tensor).node, 0)
    s.inputs.push(s.flows[s.live.tensor(part, edge)].origin)
    return 0


cdef inline int32_t result_of(Schedule s, Link link, int32_t position) noexcept:
    return s.live.tensor(link.callee, (<Body>s.live.parts[link.callee].ir).results[position])


cdef int list_arguments(Schedule s, Link link, Rows[int32_t]* tensors) except -1:
    body = <Body>s.live.parts[link.callee].ir
    for node in body.arguments:
        for port in range(body.nodes[node].num_outputs):
            tensors.push(s.live.parts[link.callee].first_tensor + body.nodes[node].first_output + port)
    return 0


cdef int add_functions(Schedule s, NodeUse use, int32_t first, int32_t region) except -1:
    cdef Rows[int32_t] tensors
    cdef Link link = s.live.links[use.first_link]
    if link.role != CALLED and link.role != BRANCH:
        return add_while(s, link, s.live.links[use.first_link + 1], first, region)
    ir, branches = s.graph_of(link.caller), region
    if use.num_links > 1:
        taken = s.live.branch_taken(link.caller, link.node)
        branches = choice_of(s, link.caller, link.node, region, use.num_links, taken)
    for branch in range(use.num_links):
        link, tensors.count = s.live.links[use.first_link + branch], 0
        list_arguments(s, link, &tensors)
        for position in range(tensors.count):
            given = s.live.tensor(link.caller, ir.input(link.node, position + (link.role == BRANCH)))
            pass_on(s, given, tensors[position], branches + branch)
        add_part(s, link.callee, branches + branch)
    for port in range(ir.nodes[link.node].num_outputs):
        tensors.count = 0
        s.flows[first + port].region = region
        if s.live.tensors[first + port] == NEEDED:
            for branch in range(use.num_links):
                tensors.push(result_of(s, s.live.links[use.first_link + branch], port))
            join(s, link.caller, first + port, region, &tensors)
    return 0


cdef int add_while(Schedule s, Link body, Link test, int32_t first, int32_t region) except -1:
    cdef Rows[int32_t] variables, tested
    ir, loop = s.graph_of(body.caller), add_loop(s, region, body.caller, body.node)
    list_arguments(s, body, &variables)
    list_arguments(s, test, &tested)
    for i in range(variables.count):
        given = s.live.tensor(body.caller, ir.input(body.node, i))
        start = s.flows[given].origin
        if start == ABSENT:
            pass  # Nothing needs this variable.
        elif (<Body>s.graph_of(body.callee)).hands_back(i) or s.dtype(start) == DT_RESOURCE:
            pass_on(s, given, variables[i], loop)
            s.holds.push(Hold(start, loop))
        else:
            add_step(s, LOOP_VARIABLE, body.callee, variables[i], loop, start, result_of(s, body, i))
        pass_on(s, variables[i], tested[i], loop)
    add_part(s, test.callee, loop)
    s.regions[loop].predicate = s.flows[result_of(s, test, 0)].origin
    add_part(s, body.callee, loop + 1)
    for i in range(variables.count):
        pass_on(s, variables[i], first + i, region)
        if s.flows[variables[i]].origin == variables[i]:
            last = s.flows[result_of(s, body, i)].origin
            add_step(s, LOOP_RESULT, body.caller, first + i, region, last, variables[i])
    return 0
