"""Guards, and the Switch and Merge nodes that make and end them."""

from graphcore._core.dims.dim cimport SUBTRACT, is_expression
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.frame cimport Facts
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.order cimport is_back_edge
from graphcore._core.ops.traits cimport NEXT_ITERATION, SWITCH_N


cdef inline Guard both(Guard a, Guard b) noexcept nogil:
    cdef bint takes_second = b.depth > a.depth or (b.depth == a.depth and not is_expression(a.condition))
    fate = <int32_t>UNTAKEN if a.fate == UNTAKEN or b.fate == UNTAKEN else max(a.fate, b.fate)
    return Guard(b.condition if takes_second else a.condition, max(a.depth, b.depth), fate)


cdef Guard tensor_guard(Context c, const Guards* guards, int32_t tensor) noexcept nogil:
    if guards.nodes == NULL or tensor < 0:
        return open_guard()
    return guards.tensors[tensor]


cdef Guard inherited_guard(Context c, const Guards* guards) noexcept nogil:
    guard = open_guard()
    for index in range(c.num_inputs):
        guard = both(guard, tensor_guard(c, guards, (<IrGraph>c.frame.ir).tensor(c.edges[index])))
    for index in range(c.num_inputs, c.row.num_inputs):
        if not is_back_edge(<IrGraph>c.frame.ir, c.node, index):
            guard = both(guard, guards.nodes[c.edges[index].node])
    if guard.fate != MAY_RUN and c.op_is("ControlTrigger"):
        return open_guard()
    return guard


cdef int set_guard(Context c, Guards* guards, Guard guard, Arena arena) except -1 nogil:
    if guards.nodes == NULL:
        count = <size_t>guards.num_nodes + guards.num_tensors
        guards.nodes = <Guard*>arena.allocate(count * sizeof(Guard))
        guards.tensors = guards.nodes + guards.num_nodes
        for i in range(count):
            guards.nodes[i] = open_guard()
    guards.nodes[c.node] = guard
    for port in range(c.num_outputs):
        guards.tensors[c.row.first_output + port] = guard
    return 0


cdef int guard_branches(Context c, Guards* guards, Guard guard, Arena arena) except -1 nogil:
    predicate = c.unknown() if c.signature.op.traits & SWITCH_N else c.scalar(1)
    cdef bint ends_loop = c.produced_by(c.source(1), "LoopCond")
    set_guard(c, guards, guard, arena)
    for port in range(c.num_outputs):
        condition = predicate if port else c.combine(SUBTRACT, Dim.ONE, predicate)
        branch = &guards.tensors[c.row.first_output + port]
        if not ends_loop:
            branch.condition, branch.depth = condition, guard.depth + 1
        if condition == Dim.ZERO:
            branch.fate = UNTAKEN
    return 0


cdef bint starts_loop(Context c) noexcept nogil:
    for index in range(c.num_inputs):
        if (<IrGraph>c.frame.ir).has_trait(c.edges[index].node, NEXT_ITERATION):
            return True
    return False


cdef int merge_inputs(Context c, Joins joins, const Guards* guards, Guard* guard) except -1 nogil:
    cdef Facts arriving
    cdef int32_t joined = 0, depth = 0, fate = UNTAKEN
    cdef Dim first_condition = Dim.ONE
    for index in range(c.num_inputs):
        if not is_back_edge(<IrGraph>c.frame.ir, c.node, index):
            branch = tensor_guard(c, guards, c.source(index))
            depth = max(depth, branch.depth)
            fate = <int32_t>MAY_RUN if fate == MAY_RUN or branch.fate == MAY_RUN else max(fate, branch.fate)
    guard[0] = Guard(Dim.ONE, depth if starts_loop(c) else max(depth - 1, 0), fate)
    for index in range(c.num_inputs):
        if is_back_edge(<IrGraph>c.frame.ir, c.node, index):
            continue
        branch = tensor_guard(c, guards, c.source(index))
        if fate == MAY_RUN and branch.fate != MAY_RUN:
            continue
        joins.take(c.source(index), &arriving)
        if joined == 0:
            c.results[0], first_condition = arriving, branch.condition
        elif joined == 1 and c.combine(SUBTRACT, Dim.ONE, branch.condition) == first_condition:
            joins.choose(first_condition, c.results, &arriving)
        else:
            joins.choose(c.unknown(), c.results, &arriving)
        joined += 1
    return c.set_output(1, Shape.SCALAR) if c.num_outputs > 1 else 0
