"""Works out bounds on the elements of tensors."""

from libc.math cimport NAN, fabs, floor, isnan, ldexp, trunc
from libc.stdint cimport int64_t, uint64_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span
from graphcore._core.infer.folder cimport real_of
from graphcore._core.ir.attrs cimport given_attr, number_attr
from graphcore._core.ops.definition cimport REGISTERED
from graphcore._core.ops.dtypes cimport dtype_row
from graphcore._core.ops.registry cimport builtin_count, builtin_indices
from graphcore._core.ops.traits cimport SWITCH
from graphcore._core.wire.attrs cimport INT_KIND, TENSOR_KIND
from graphcore._core.wire.fields cimport (
    DIM_SIZE, DT_BFLOAT16, DT_BOOL, DT_DOUBLE, DT_FLOAT, DT_HALF, DT_INT32, DT_INT64, DT_STRING, SHAPE_DIM,
    TENSOR_DTYPE, TENSOR_SHAPE,
)
from graphcore._core.wire.reader cimport (
    BYTES, float_from_bits, holds, message_field, next_field, number_field, read,
)
from graphcore._core.wire.tensors cimport Stored, next_bits, next_text, stored_values


cdef enum Rule:
    NO_RULE
    CONSTANT
    SAME  # The result has the range of the first input.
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
    ADD  # The rules from here on have two operands that broadcast.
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


cdef Rows[Rule] RULES  # The op registry's indices apply.
RULES.pad(builtin_count(), NO_RULE)

for op_rule, names in {
    CONSTANT: "Const",
    SAME: "Identity RefIdentity Snapshot StopGradient Enter Switch",
    SAME_SHAPE: "Abs BiasAdd Elu Exp LeakyRelu Log Neg Relu Relu6 Sigmoid Softmax Sqrt Square Tanh",
    REARRANGED: "BroadcastTo ExpandDims Reshape Tile",
    SQUEEZED: "Squeeze",
    REDUCED: "All Any",
    FILLED: "Fill",
    UNIFORM: "RandomUniform StatelessRandomUniform StatelessRandomUniformV2",
    ONES: "OnesLike",
    CAST: "Cast",
    FLOOR: "Floor",
    NOT: "LogicalNot",
    ADD: "Add AddV2",
    SUBTRACT: "Sub",
    MULTIPLY: "Mul",
    DIVIDE: "Div RealDiv",
    LESS: "Less",
    LESS_EQUAL: "LessEqual",
    GREATER: "Greater",
    GREATER_EQUAL: "GreaterEqual",
    EQUAL: "Equal",
    NOT_EQUAL: "NotEqual",
    AND: "LogicalAnd",
    OR: "LogicalOr",
    BROADCAST: "Maximum Minimum Pow",
}.items():
    for index in builtin_indices(names):
        RULES[index] = op_rule


cdef class Ranges:
    def __cinit__(self, IrGraph graph not None, NameMap strings not None):
        self.graph, self.strings, self.results = graph, strings, {}

    cdef int visit(self, int32_t node) except -1:
        while self.rows.count < self.graph.nodes.count:
            self.rows.push(unknown_range(self.rows.count, 0))
        op = self.graph.op(node)
        rule = RULES[op.index] if op.origin == REGISTERED and op.index < RULES.count else NO_RULE
        if rule == CONSTANT:
            self.rows[node] = of_constant(self, node)
        elif rule >= ADD:
            self.rows[node] = of_binary(self, node, rule)
        elif rule != NO_RULE:
            self.rows[node] = of_unary(self, node, rule)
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
        if index >= self.graph.nodes[node].num_data:  # A list of inputs may be empty.
            return unknown_range(node, 0)
        return self.of_edge(self.graph.input(node, index))


cdef double steps_per_unit(int dtype) noexcept:
    """Counts the floats of this dtype between 1 and 2. Gives 0 for any other dtype."""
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
    """Sets the bounds. Rounding keeps order, so rounded bounds hold for rounded results."""
    if dtype == DT_FLOAT:
        low, high = <float>low, <float>high
    result.low, result.high = low, high
    result.is_known = low <= high and is_exact(low, dtype) and is_exact(high, dtype)


cdef void decide(Range* result, bint is_true, bint is_false) noexcept:
    result.is_known, result.low, result.high = is_true or is_false, is_true, is_true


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
        result.is_known &= rule == SQUEEZED or a.is_single  # Any other input may be empty.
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
    elif a.is_scalar or b.is_scalar:  # Otherwise shapes that do not fit may make the operands unequal.
        decide(result, equal if rule == EQUAL else apart, apart if rule == EQUAL else equal)


cdef bint all_alike(Stored* stored) noexcept:
    """Tells whether all the stored numbers have the same bits, which it leaves in the cursor."""
    next_bits(stored)
    cdef uint64_t first = stored.bits
    while next_bits(stored):
        if stored.bits != first:
            return False
    return stored.content.size == 0


cdef Range of_constant(Ranges ranges, int32_t node) except *:
    """Reads a constant whose elements are all one value. Of any other it reads only the first few bytes."""
    cdef Span shape
    result, attr = unknown_range(node, 0), given_attr(ranges.graph, node, "value", TENSOR_KIND)
    if attr == NULL or attr.is_list:
        return result
    tensor_proto, result.is_single, result.is_scalar = attr.spans[0], True, True
    message_field(tensor_proto, TENSOR_SHAPE, ranges.graph.attrs.arena, &shape)
    r = read(shape)
    while next_field(&r):
        result.is_scalar = False
        result.is_single &= holds(&r, SHAPE_DIM, BYTES) and number_field(r.bytes, DIM_SIZE) == 1
    dtype = number_field(tensor_proto, TENSOR_DTYPE)
    stored = stored_values(tensor_proto, dtype_row(dtype).encoding)
    if dtype == DT_STRING and next_text(&stored) and not next_text(&stored):
        result.is_known, result.low = True, ranges.strings.intern(stored.text)
    elif dtype in (DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT32, DT_INT64, DT_BOOL):
        if all_alike(&stored):
            result.low = exact_number(dtype, stored.bits)
            result.is_known = not isnan(result.low)
    result.high = result.low
    return result


cdef double exact_number(int dtype, uint64_t bits) noexcept:
    """Decodes a stored number. It gives NaN for one that bounds cannot follow."""
    if dtype == DT_FLOAT or dtype == DT_BFLOAT16:
        return float_from_bits(bits if dtype == DT_FLOAT else bits << 16)
    if dtype == DT_DOUBLE:
        return real_of(bits)
    if dtype == DT_HALF:
        exponent = <int>(bits >> 10 & 31)
        magnitude = ldexp(<double>(bits & 1023) + (1024 if exponent else 0), max(exponent, 1) - 25)
        return NAN if exponent == 31 else -magnitude if bits & 0x8000 else magnitude
    if dtype == DT_BOOL:
        return bits != 0
    return <double><int32_t>bits if dtype == DT_INT32 or <int64_t>bits == <int32_t>bits else NAN
