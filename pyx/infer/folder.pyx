"""Lazy evaluation of small tensors."""

from graphcore._core.base.faults cimport fail, forgive_refusal
from graphcore._core.base.limits cimport FOLDING_BUDGET, MAX_FOLDED, SMALL_VALUE
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport is_unknown, known
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport ARGUMENT
from graphcore._core.ops.definition cimport REGISTERED
from graphcore._core.ops.registry cimport builtin_count, builtin_indices
from graphcore._core.wire.attrs cimport TENSOR_KIND, VALUE_KEY
from graphcore._core.wire.fields cimport DT_STRING, TENSOR_SHAPE, base_dtype
from graphcore._core.wire.reader cimport message_field

ctypedef int (*UncheckedKernel)(Folder f) noexcept nogil


cdef struct Entry:
    Kernel kernel
    Needs needs


cdef Rows[Entry] KERNELS  # for each op of the registry, in plain and then in symbolic precision
KERNELS.pad(2 * builtin_count(), Entry(NULL, NOTHING))

cdef Span EMPTY_STRING = Span(<const unsigned char*>b"", 0)


cdef int register_kernel(
    Kernel kernel, str op_names, Needs needs=OPERANDS, bint symbolic_only=False
) except -1:
    for index in builtin_indices(op_names):
        for precision in range(symbolic_only, 2):
            KERNELS[2 * index + precision] = Entry(kernel, needs)
    return 0


cdef bint is_vague(Folder f, Shape shape) noexcept nogil:
    for axis in range(f.rank(shape)):
        if is_unknown(f.at(shape, axis)):
            return True
    return not f.has_rank(shape)


cdef int advance(Folder f) except -1 nogil:
    """Answers the newest request, or makes another that it waits for."""
    request = &f.requests[f.requests.count - 1]
    f.move_to(request.frame, (<IrGraph>request.frame.ir).outputs[request.tensor].node)
    op = f.signature.op
    if f.row.flags & ARGUMENT and f.frame.caller != NULL:
        return pass_argument(f)
    if op.origin != REGISTERED or 2 * op.index >= KERNELS.count:
        return conclude(f)
    entry = &KERNELS[2 * op.index + f.symbolic]
    if entry.kernel == NULL or f.is_cramped():
        return conclude(f)
    # Inputs of open shape come first: they mostly end the search before any weights are decoded.
    while entry.needs != NOTHING and request.progress < f.num_inputs * (1 if entry.needs == SHAPES else 2):
        index = request.progress % f.num_inputs
        if (
            is_vague(f, f.input(index)) if entry.needs == SHAPES
            else f.fully_known(f.input(index)) == (request.progress >= f.num_inputs)
        ):
            source = f.source(index)
            if source != ABSENT and facts_of(f.frame, source).value == NULL:
                return f.requests.push(Request(f.frame, source, 0))
            if entry.needs == OPERANDS and not f.sees(f.operand(index)):
                return conclude(f)
            if entry.needs == PARTIAL_OPERANDS and index == 0 and not f.operand(0).known:
                return conclude(f)
        request.progress += 1
    if (<UncheckedKernel>entry.kernel)(f) == -1:
        for port in range(f.num_outputs):
            f.results[port].value = NULL
        if entry.needs == SHAPES:
            return -1
        forgive_refusal()
    return conclude(f)


cdef int pass_argument(Folder f) except -1 nogil:
    f.frame.read_argument_values = True
    for i in range(f.num_outputs):  # they are concluded together
        source = f.frame.arguments[(<Body>f.frame.ir).first_positions[f.node] + i]
        if source != ABSENT and f.results[i].value == NULL:
            f.results[i].value = facts_of(f.frame.caller, source).value
            if f.results[i].value == NULL:
                return f.requests.push(Request(f.frame.caller, source, 0))
    return conclude(f)


cdef int conclude(Folder f) except -1 nogil:
    """Gives every output of the current node its value, known or not."""
    for port in range(f.num_outputs):
        facts = &f.results[port]
        if f.frame.caller == NULL:
            f.evaluated.push(f.row.first_output + port)
        if facts.value == NULL or facts.value == &f.unseen:
            facts.value = stand_in(f, base_dtype(f.signature.output_dtypes[port]), facts.shape)
        elif not facts.value.known:
            f.seal(<Value*>facts.value)
    f.requests.count -= 1
    return 0


cdef const Value* stand_in(Folder f, int dtype, Shape shape) except NULL nogil:
    """Unknown items, where they could later be packed or concatenated with known ones."""
    if not f.symbolic or not holds_dims(dtype) or not 0 <= f.count_elements(shape) <= SMALL_VALUE:
        return &f.unseen
    if f.is_cramped():
        return &f.unseen
    value = f.new_value(dtype, shape)
    for i in range(value.count):
        value.items[i] = <int64_t>f.unknown()
    f.seal(value)
    return value


cdef class Folder(Cursor):
    def __cinit__(self):
        self.value_arena = Arena()

    cdef int compute(self, int32_t tensor) except -1 nogil:
        cdef int outcome = 0
        frame, node = self.frame, self.node
        self.requests.count = 0
        self.requests.push(Request(frame, tensor, 0))
        while self.requests.count and outcome != -1:
            outcome = (<UncheckedKernel>advance)(self)
        self.move_to(frame, node)
        return outcome

    cdef void forget_values(self, Facts* graph_facts) noexcept nogil:
        for tensor in self.evaluated:
            graph_facts[tensor].value = NULL
        for id in self.used_constants:
            self.constants[id] = Constant(Shape.ERROR, False, NULL)
        self.evaluated.count = self.used_constants.count = self.ratios.count = self.spent = 0
        self.value_arena.clear()

    cdef Constant* constant_attr(self) except NULL nogil:
        cdef Span shape
        id = self.catalog.attrs.find(self.row.first_attr, self.row.num_attrs, VALUE_KEY)
        if id == ABSENT:
            fail("it has no attr 'value'")
        if id >= self.constants.count:
            self.constants.pad(self.catalog.attrs.rows.count, Constant(Shape.ERROR, False, NULL))
        if self.constants[id].shape == Shape.ERROR:
            tensor = self.single_attr("value", TENSOR_KIND).spans[0]
            self.used_constants.push(id)
            message_field(tensor, TENSOR_SHAPE, self.value_arena, &shape)
            self.constants[id].shape = self.from_proto(shape)
        return &self.constants[id]

    cdef const Value* operand(self, int64_t index) except NULL nogil:
        source = self.source(index)
        if source == ABSENT or facts_of(self.frame, source).value == NULL:
            return &self.unseen
        found = facts_of(self.frame, source).value
        # A call may pass a function an argument of another dtype, whose items would be misread.
        return found if found.dtype == self.input_dtype(index) else <const Value*>&self.unseen

    cdef const Ints* numbers(self, int64_t index, int64_t count=-1) except NULL nogil:
        found = &self.operand(index).ints
        if not found.known or 0 <= count != found.count:
            fail("input {} is not the right count of known integers", index)
        return found

    cdef int64_t number(self, int64_t index) except? -0x7000000000000000 nogil:
        return self.numbers(index, 1).items[0]

    cdef int64_t only_item(self, int64_t index) except? -0x7000000000000000 nogil:
        if self.operand(index).count != 1:
            fail("input {} must have one element", index)
        return self.operand(index).items[0]

    cdef Shape spelled_shape(self, int64_t index) except Shape.ERROR nogil:
        sizes = self.operand(index)
        self.with_rank_at_most(sizes.shape, 1)
        return self.from_dims(<const Dim*>sizes.items, sizes.count)

    cdef int64_t zero(self, int dtype) except -1 nogil:
        return <int64_t>&EMPTY_STRING if dtype == DT_STRING else 0

    cdef Dim new_ratio(self, Ratio ratio) except Dim.ERROR nogil:
        """Ratios take their ids from the far end of the unknowns'."""
        self.ratios.push(ratio)
        return <Dim>(<int64_t>Dim.PAST_IDS - self.ratios.count)

    cdef Ratio ratio_at(self, int64_t item) noexcept nogil:
        position = <int64_t>Dim.PAST_IDS - 1 - item
        return self.ratios[position] if 0 <= position < self.ratios.count else Ratio(self.unknown(), Dim.ONE)

    cdef int64_t count_elements(self, Shape shape) noexcept nogil:
        """-1 if a size is not a number; some number past MAX_FOLDED if there are more than that."""
        cdef int64_t count = 1, too_many = MAX_FOLDED + 1
        if not self.fully_known(shape):
            return -1
        for axis in range(self.rank(shape)):
            count = min(count * min(<int64_t>self.at(shape, axis), too_many), too_many)
        return count

    cdef int spend(self, int64_t steps) except -1 nogil:
        if steps > SMALL_VALUE:
            if steps > FOLDING_BUDGET - self.spent:
                fail("a value takes too long to compute")
            self.spent += steps
        return 0

    cdef Value* result(self, int64_t index, Shape shape) except NULL nogil:
        value = self.new_value(self.output_dtype(index), shape)
        self.results[index].value = value
        return value

    cdef int forward(self, int64_t index, const Value* value) except -1 nogil:
        self.output_dtype(index)
        self.results[index].value = value
        return 0

    cdef void* scratch(self, int64_t size) except NULL nogil:
        """Memory that lasts as long as values do."""
        if size < 0:
            fail("a buffer would have {} bytes", size)
        return self.value_arena.allocate(size)

    cdef Value* new_value(self, int dtype, Shape shape) except NULL nogil:
        count = self.count_elements(shape)
        if not 0 <= count <= MAX_FOLDED:
            fail("a value is too large to compute")
        self.spend(count * (1 + self.rank(shape) // 8))  # finding an item takes a step for each axis
        self.take_room(sizeof(Value) // sizeof(int64_t) + (count if count <= SMALL_VALUE else 0))
        value = <Value*>self.value_arena.allocate(sizeof(Value) + count * sizeof(int64_t))
        value[0] = Value(<int64_t*>(value + 1), count, dtype, shape, False, False, Ints(NULL, 0, False))
        return value

    cdef void seal(self, Value* value) noexcept nogil:
        value.known = value.complete = True
        for i in range(value.count):
            if not known(<Dim>value.items[i]):
                value.complete = False
        if value.complete and holds_dims(value.dtype):
            value.ints = Ints(value.items, value.count, True)
