"""Bounds on the elements of tensors."""

cimport cython
from libc.math cimport fabs, floor, trunc

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_span
from graphcore._core.ir.attrs cimport given_attr, number_attr
from graphcore._core.ops.traits cimport SWITCH
from graphcore._core.passes.splat_constants cimport read_uniform
from graphcore._core.wire.attrs cimport INT_KIND, TENSOR_KIND
from graphcore._core.wire.fields cimport (
    DT_BFLOAT16, DT_BOOL, DT_DOUBLE, DT_FLOAT, DT_HALF, DT_INT32, DT_INT64,
)


cdef enum Rule:
    CONSTANT
    SAME  # as its first input
    SAME_SHAPE
    REARRANGED
    SQUEEZED
    REDUCED
    FILLED
    UNIFORM
    ONES
    CAST
    FLOOR
    NOT
    ADD  # from here on, of two operands that broadcast
    SUBTRACT
    MULTIPLY
    DIVIDE
    LESS
    LESS_EQUAL
    GREATER
    GREATER_EQUAL
    EQUAL
    NOT_EQUAL
    AND
    OR
    BROADCAST


cdef int32_t UNSEEN = -2
cdef NameMap op_names = NameMap()
cdef Rows[Rule] rules  # by id in op_names
OPS = {
    rule: names.split() for rule, names in {
        CONSTANT: b"Const",
        SAME: b"Identity RefIdentity Snapshot StopGradient Enter Switch",
        SAME_SHAPE: b"Abs BiasAdd Elu Exp LeakyRelu Log Neg Relu Relu6 Sigmoid Softmax Sqrt Square Tanh",
        REARRANGED: b"BroadcastTo ExpandDims Reshape Tile",
        SQUEEZED: b"Squeeze",
        REDUCED: b"All Any",
        FILLED: b"Fill",
        UNIFORM: b"RandomUniform StatelessRandomUniform StatelessRandomUniformV2",
        ONES: b"OnesLike",
        CAST: b"Cast",
        FLOOR: b"Floor",
        NOT: b"LogicalNot",
        ADD: b"Add AddV2",
        SUBTRACT: b"Sub",
        MULTIPLY: b"Mul",
        DIVIDE: b"Div RealDiv",
        LESS: b"Less",
        LESS_EQUAL: b"LessEqual",
        GREATER: b"Greater",
        GREATER_EQUAL: b"GreaterEqual",
        EQUAL: b"Equal",
        NOT_EQUAL: b"NotEqual",
        AND: b"LogicalAnd",
        OR: b"LogicalOr",
        BROADCAST: b"Maximum Minimum Pow",
    }.items()
}
for op_rule, names in OPS.items():
    for name in names:
        op_names.intern(bytes_span(name))
        rules.push(op_rule)


@cython.final
cdef class Ranges:
    def __cinit__(self, IrGraph graph not None, NameMap strings not None):
        self.graph, self.strings, self.results = graph, strings, {}

    cdef int visit(self, int32_t node) except -1:
        while self.rows.count < self.graph.nodes.count:
            self.rows.push(unknown_range(self.rows.count, 0))
        op = self.graph.op(node)
        self.rule_ids.pad(op.id + 1, UNSEEN)
        if self.rule_ids[op.id] == UNSEEN:
            self.rule_ids[op.id] = op_names.find(op.name)
        id = self.rule_ids[op.id]
        if id == ABSENT:
            return 0
        if rules[id] == CONSTANT:
            self.rows[node] = of_constant(self, node)
        elif rules[id] >= ADD:
            self.rows[node] = of_binary(self, node, rules[id])
        else:
            self.rows[node] = of_unary(self, node, rules[id])
        return 0

    cdef Range of_edge(self, Edge edge) except *:
        if edge.node >= self.rows.count:
            return unknown_range(ABSENT, 0)
        if self.results and edge.node in self.results and edge.port < len(self.results[edge.node]):
            return self.results[edge.node][edge.port]
        if edge.port == 0 or self.graph.has_trait(edge.node, SWITCH):
            return self.rows[edge.node]
        return unknown_range(edge.node, edge.port)

    cdef Range of_input(self, int32_t node, int32_t index) except *:
        if index >= self.graph.nodes[node].num_data:  # a list may be empty
            return unknown_range(node, 0)
        return self.of_edge(self.graph.input(node, index))


cdef double steps_per_unit(int dtype) noexcept:
    """How many floats of this dtype lie between 1 and 2; 0 for any other dtype."""
    return (
        2.0**52 if dtype == DT_DOUBLE else 2.0**23 if dtype == DT_FLOAT
        else 2.0**10 if dtype == DT_HALF else 2.0**7 if dtype == DT_BFLOAT16 else 0
    )


cdef bint is_exact(double value, int dtype) noexcept:
    if dtype == DT_HALF or dtype == DT_BFLOAT16:
        return fabs(value) <= 2 and value * steps_per_unit(dtype) == floor(value * steps_per_unit(dtype))
    if dtype == DT_INT32 or dtype == DT_INT64:
        return fabs(value) < 2.0**31
    return dtype == DT_FLOAT or dtype == DT_DOUBLE or dtype == DT_BOOL


cdef void bound(Range* result, double low, double high, int dtype) noexcept:
    """Rounding keeps order, so rounded bounds hold for rounded results."""
    if dtype == DT_FLOAT:
        low, high = <float>low, <float>high
    result.low, result.high = low, high
    result.is_known = low <= high and is_exact(low, dtype) and is_exact(high, dtype)


cdef void decide(Range* result, bint is_true, bint is_false) noexcept:
    result.is_known, result.low, result.high = is_true or is_false, is_true, is_true


cdef Range of_constant(Ranges r, int32_t node) except *:
    result = unknown_range(node, 0)
    value = given_attr(r.graph, node, "value", TENSOR_KIND)
    if value != NULL and not value.is_list:
        uniform = read_uniform(value.spans[0], r.strings, r.graph.attrs.arena)
        result.is_known, result.low, result.high = uniform.is_known, uniform.value, uniform.value
        result.is_single, result.is_scalar = uniform.is_single, uniform.is_scalar
    return result


cdef void take_shape(Range* result, Range other) noexcept:
    result.is_single, result.is_scalar = other.is_single, other.is_scalar
    result.like_node, result.like_port = other.like_node, other.like_port


cdef Range of_unary(Ranges r, int32_t node, Rule rule) except *:
    graph = r.graph
    a = result = r.of_input(node, rule == FILLED)
    if rule == SAME:
        return result
    if rule == FILLED or rule == UNIFORM or rule == REARRANGED:
        take_shape(&result, unknown_range(node, 0))
        index = rule == REARRANGED
        if index < graph.nodes[node].num_data and graph.is_op(graph.source(node, index), "Shape"):
            if not graph.is_op(node, "Tile") and not graph.is_op(node, "ExpandDims"):
                take_shape(&result, r.of_input(graph.source(node, index), 0))
    if rule == SQUEEZED or rule == REDUCED:
        axes = given_attr(graph, node, "squeeze_dims", INT_KIND)
        take_shape(&result, unknown_range(node, 0))
        result.is_single = a.is_single
        loses_all_axes = rule == SQUEEZED and (axes == NULL or not axes.numbers.count)
        result.is_scalar = a.is_scalar or (a.is_single and loses_all_axes)
        result.is_known &= rule == SQUEEZED or a.is_single  # any other may be empty
    elif rule == UNIFORM:
        dtype = number_attr(graph, node, "dtype") or DT_FLOAT
        result.is_fixed, result.is_random = False, True
        bound(&result, 0, 1 - 1 / steps_per_unit(dtype) if steps_per_unit(dtype) else -1, dtype)
    elif rule == ONES:
        result.is_fixed = result.is_random = False
        bound(&result, 1, 1, number_attr(graph, node, "T"))
    elif rule == SAME_SHAPE or not a.is_known:
        result.is_known = False
    elif rule == FLOOR:
        result.low, result.high = floor(a.low), floor(a.high)
    elif rule == NOT:
        result.low, result.high = 1 - a.high, 1 - a.low
    elif rule == CAST:
        dtype = number_attr(graph, node, "DstT")
        if dtype == DT_BOOL:
            decide(&result, a.low > 0 or a.high < 0, a.low == a.high == 0)
        elif steps_per_unit(dtype):
            bound(&result, a.low, a.high, dtype)
            result.is_known &= not number_attr(graph, node, "Truncate")
        else:
            bound(&result, trunc(a.low), trunc(a.high), dtype)
    return result


cdef Range of_binary(Ranges r, int32_t node, Rule rule) except *:
    a, b, result = r.of_input(node, 0), r.of_input(node, 1), unknown_range(node, 0)
    if a.is_scalar:
        take_shape(&result, b)
    elif b.is_scalar or has_same_shape(a, b):
        take_shape(&result, a)
    result.is_fixed, result.is_random = a.is_fixed or b.is_fixed, a.is_random or b.is_random
    if rule == AND or rule == OR:
        decisive = rule == OR
        if (a.is_known and a.low == a.high == decisive) or (b.is_known and b.low == b.high == decisive):
            decide(&result, decisive, not decisive)
        elif a.is_known and b.is_known and a.low == a.high and b.low == b.high:
            decide(&result, not decisive, decisive)
    elif a.is_known and b.is_known and rule <= DIVIDE:
        calculate(&result, rule, a, b, number_attr(r.graph, node, "T"))
    elif a.is_known and b.is_known and rule != BROADCAST:
        compare(&result, rule, a, b)
    return result


cdef void calculate(Range* result, Rule rule, Range a, Range b, int dtype) noexcept:
    if rule == ADD:
        bound(result, a.low + b.low, a.high + b.high, dtype)
    elif rule == SUBTRACT:
        bound(result, a.low - b.high, a.high - b.low, dtype)
    elif rule == MULTIPLY and a.low >= 0 and b.low >= 0:
        bound(result, a.low * b.low, a.high * b.high, dtype)
    elif rule == DIVIDE and a.low >= 0 and b.low > 0 and steps_per_unit(dtype):
        bound(result, a.low / b.high, a.high / b.low, dtype)


cdef void compare(Range* result, Rule rule, Range a, Range b) noexcept:
    cdef bint equal = a.low == a.high == b.low == b.high, apart = a.high < b.low or b.high < a.low
    if rule == GREATER or rule == GREATER_EQUAL:
        a, b = b, a
    if rule == LESS or rule == GREATER:
        decide(result, a.high < b.low, a.low >= b.high)
    elif rule == LESS_EQUAL or rule == GREATER_EQUAL:
        decide(result, a.high <= b.low, a.low > b.high)
    elif a.is_scalar or b.is_scalar:  # else shapes that do not fit may make them unequal
        decide(result, equal if rule == EQUAL else apart, apart if rule == EQUAL else equal)
