"""Counts the arithmetic and the parameters of each step."""

from graphcore._core.analysis.amounts cimport add_to, is_vague, multiply, multiply_by, number
from graphcore._core.analysis.op_costs cimport cost_of_op
from graphcore._core.analysis.schedule cimport CHOICE, INPUT, IN_BODY, IN_BRANCH, IN_TEST, OPERATION, Step
from graphcore._core.analysis.trip_counts cimport count_trips
from graphcore._core.analysis.weights cimport parameters_in
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.limits cimport SMALL_VALUE
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport spells, text_of
from graphcore._core.dims.dim cimport MULTIPLY, SUBTRACT, Dim, is_expression, is_unknown, size
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.folder cimport holds_dims, is_vague as is_vague_shape
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.definition cimport FUNCTION, OPAQUE, REGISTERED
from graphcore._core.ops.dtypes cimport COMPLEX, FLOATING, QUANTIZED, dtype_row, element_size
from graphcore._core.ops.registry cimport builtin_count
from graphcore._core.ops.traits cimport CONSTANT, DEFAULTED, VARIABLE, VARIABLE_READ
from graphcore._core.wire.attrs cimport FUNC_KIND

from graphcore._core.ops.traits import MEASURING_OPS


cdef enum:  # A level says what a step's outputs depend on. Only those of DATA cost anything.
    CONSTANTS  # A variable that the run does not change is a constant.
    SIZES  # They are a few numbers that follow from shapes and loop counters.
    DATA


cdef tuple GENERATORS = ("BroadcastTo", "Fill", "LinSpace", "OneHot", "Range", "Tile")
# These have no rule, and do arithmetic that their inputs do not show.
cdef tuple HIDDEN_WORK = (
    "Matrix", "MlirPassthroughOp", "PyFunc", "Rpc", "TPUExecute", "XlaCustomCall", "_XlaRun",
)


cdef class Costs:
    def __cinit__(self, Schedule schedule not None):
        self.s, self.c, self.uncounted = schedule, schedule.context, []

    cdef int count(self) except -1:
        cdef Rows[int64_t] parameters
        count_trips(self.s)
        count_repeats(self)
        self.levels.pad(self.s.steps.count, CONSTANTS)
        self.activations.pad(self.s.steps.count, False)
        parameters.pad(self.s.steps.count, 0)
        self.charges.reserve(self.s.steps.count)
        for origin in self.s.changed:  # A variable that the run changes is no constant.
            self.levels[self.s.flows[origin].step] = DATA
        seen = set()
        for id in range(self.s.steps.count):
            poll_signals(id)
            step = &self.s.steps[id]
            self.s.move_to(step)
            work = Work(number(0), number(0))
            if step.kind == OPERATION and step.signature.op.traits & (CONSTANT | VARIABLE):
                charge_weight(self, id, &parameters, seen)
            elif step.kind != CHOICE:
                self.levels[id] = level_of(self, step)
                self.activations[id] = self.levels[id] == DATA
            if step.kind == OPERATION and self.activations[id] and self.repeats[step.region].times.scale:
                reason = measure(self, step, &work)
                if reason is not None:
                    self.uncounted.append((id, reason))
                    work = Work(number(0), number(0))
            if work.macs.scale or work.other.scale or parameters[id]:
                self.charges.push(Charge(id, step.signature.op.id, work, parameters[id]))
        return keep_dearer_branches(self)


cdef int count_repeats(Costs costs) except -1:
    c = costs.c
    costs.repeats.push(Repeats(number(1), ABSENT, ABSENT, False))
    for id in range(1, costs.s.regions.count):
        region = costs.s.regions[id]
        loop = region.parent if region.kind == IN_BODY else id
        repeats, count = costs.repeats[costs.s.regions[loop].parent], costs.s.regions[loop].count
        if region.kind != IN_BRANCH:
            multiply_by(c, &repeats.times, c.add(count, Dim.ONE) if region.kind == IN_TEST else count)
            if is_unknown(count):
                repeats.open_loop = loop
        elif is_expression(count):  # The sizes decide which of two branches is taken.
            multiply_by(c, &repeats.times, count if region.branch else c.combine(SUBTRACT, Dim.ONE, count))
        else:
            repeats.open_branch = id
        costs.repeats.push(repeats)
    return 0


cdef int charge_weight(Costs costs, int32_t id, Rows[int64_t]* parameters, set seen) except -1:
    """Charges a constant or a variable to the first step that reads it."""
    cdef int dtype
    c, step = costs.c, &costs.s.steps[id]
    reader = costs.s.flows[step.tensor].first_reader if c.num_outputs else ABSENT
    count = 0 if reader == ABSENT else parameters_in(<IrGraph>c.frame.ir, step.node, c, c.results, &dtype)
    if count and step.part:  # All the calls of a function share its weights.
        key = (<Body>c.frame.ir).function, step.node
        count = 0 if key in seen else count
        seen.add(key)
    return add_to(&parameters.items[reader if reader < parameters.count else id], count) if count else 0


cdef inline const OpKind* kind_of_op(Costs costs) except NULL:
    id = costs.c.signature.op.id
    if id >= costs.kinds.count or not costs.kinds[id].is_known:
        classify_op(costs)
    return &costs.kinds[id]


cdef int classify_op(Costs costs) except -1:
    op = costs.c.signature.op
    name = text_of(op.name)
    cdef bint is_builtin = op.origin == REGISTERED and op.index < builtin_count()
    cdef bint is_plain = is_builtin and not runs_function(costs.c)
    costs.kinds.pad(op.id + 1, OpKind(OpCost(NULL, 0), False, False, False, False))
    kind = &costs.kinds[op.id]
    if is_plain:
        kind.cost = cost_of_op(name)
    kind.is_known, kind.reads_shape, kind.generates = True, name in MEASURING_OPS, name in GENERATORS
    kind.hides_work = not is_plain or any([word in name for word in HIDDEN_WORK])
    return 0


cdef inline int level_at(Costs costs, int32_t origin) noexcept:
    return DATA if origin == ABSENT else costs.levels[costs.s.flows[origin].step]


cdef bint holds_few_numbers(Context c, int dtype, Shape shape) noexcept:
    if shape == Shape.SCALAR:
        return element_size(dtype) > 0
    return holds_dims(dtype) and c.rank(shape) <= 2 and 0 <= c.count_elements(shape) <= SMALL_VALUE


cdef int level_of(Costs costs, const Step* step) except -1:
    cdef int level = CONSTANTS
    s, c = costs.s, costs.c
    if step.kind != OPERATION:
        dtype = s.dtype(step.tensor)
        if step.kind == INPUT or level_at(costs, step.source) == DATA or not holds_dims(dtype):
            return DATA
        return SIZES if holds_few_numbers(c, dtype, s.facts(step.tensor).shape) else DATA
    op = c.signature.op
    if op.origin != REGISTERED or op.traits & DEFAULTED or (op.is_stateful and not op.traits & VARIABLE_READ):
        return DATA
    for index in range(c.num_inputs):
        level = max(level, level_at(costs, s.input(step, index)))
    if level == DATA:
        return SIZES if kind_of_op(costs).reads_shape else DATA
    for port in range(c.num_outputs if level == SIZES else 0):
        if not holds_few_numbers(c, c.output_dtype(port), c.results[port].shape):
            return DATA
    return DATA if level == SIZES and kind_of_op(costs).generates else level


cdef object measure(Costs costs, const Step* step, Work* work):
    """Sets the work of the context's node in the whole run. Gives the reason if that cannot be done."""
    c, cost = costs.c, kind_of_op(costs).cost
    if cost.rule == NULL:
        return why_no_rule(c) if kind_of_op(costs).hides_work or reads_floats(c) else None
    try:
        cost.rule(c, work, cost.factor)
        if is_vague(work.macs) or is_vague(work.other):
            return why_vague(c)
        repeats = &costs.repeats[step.region]
        if repeats.open_loop != ABSENT and (work.macs.scale or work.other.scale):
            return repeats.open_loop
        if step.region:
            multiply(c, &work.macs, repeats.times)
            multiply(c, &work.other, repeats.times)
    except ValueError as error:
        return str(error)
    return "its formula is too long" if is_vague(work.macs) or is_vague(work.other) else None


cdef bint runs_function(Context c) noexcept:
    op = c.signature.op
    for index in range(op.num_attrs):
        if op.attrs[index].kind == FUNC_KIND:
            return not spells(op.name, "OneShotIterator")
    return op.origin == FUNCTION


cdef bint reads_floats(Context c) except -1:
    for index in range(c.num_inputs):
        if dtype_row(c.input_dtype(index)).traits & (FLOATING | COMPLEX | QUANTIZED):
            return True
    return False


cdef str why_no_rule(Context c):
    op = c.signature.op
    name = text_of(op.name)
    if op.origin == OPAQUE:
        return f"the op {name} is not registered"
    if runs_function(c):
        return f"the op {name} runs a function that cannot be followed"
    return f"the op {name} has no rule for its cost"


cdef str why_vague(Context c):
    for index in range(c.num_inputs):
        if is_vague_shape(c, c.input(index)):
            return f"input {index} has the shape {c.describe(c.input(index))}, which is not fully known"
    if c.num_outputs and is_vague_shape(c, c.output(0)):
        return f"its output has the shape {c.describe(c.output(0))}, which is not fully known"
    return "its work depends on a value that is not known, or its formula is too long"


cdef inline int add_term(dict terms, int64_t term, scale) except -1:
    if scale:
        terms[term] = terms.get(term, 0) + scale
    return 0


cdef int add_work(dict sums, int32_t branch, Work work) except -1:
    """Each branch has the terms of its multiply-adds, and those of all its flops."""
    macs, flops = sums.setdefault(branch, ({}, {}))
    add_term(macs, <int64_t>work.macs.size, work.macs.scale)
    add_term(flops, <int64_t>work.macs.size, 2 * <object>work.macs.scale)
    return add_term(flops, <int64_t>work.other.size, work.other.scale)


cdef bint covers(dict a, dict b) except -1:
    return all([a.get(term, 0) >= scale for term, scale in b.items()])


cdef Dim as_dim(Context c, dict terms) except Dim.ERROR:
    total = Dim.ZERO
    for term, scale in terms.items():
        total = c.add(total, c.combine(MULTIPLY, <Dim><int64_t>term, size(scale)))
    return total


cdef Dim excess(Context c, dict chosen, list others) except Dim.ERROR:
    """Gives how much more than the chosen branch the dearest one costs. That may depend on the sizes."""
    rivals = [terms for terms in others if not covers(chosen, terms)]
    if not rivals:
        return Dim.ZERO
    own = most = as_dim(c, chosen)
    for terms in rivals:
        most = c.max(most, as_dim(c, terms))
    return c.combine(SUBTRACT, most, own)


cdef int choose_branch(Costs costs, dict sums, int32_t first) except -1:
    """Keeps the branch with the most multiply-adds. Its If or Switch is charged what another may add."""
    cdef int32_t best = 0
    c, region = costs.c, costs.s.regions[first]
    options = [sums.pop(first + branch, ({}, {})) for branch in range(region.num_branches)]
    for branch in range(1, region.num_branches):
        metric = options[branch][0] == options[best][0]
        if covers(options[branch][metric], options[best][metric]):
            best = branch
    for branch in range(region.num_branches):
        costs.repeats[first + branch].is_cheaper = branch != best
    work = Work(number(1), number(1))
    try:
        macs = excess(c, options[best][0], [option[0] for option in options])
        flops = excess(c, options[best][1], [option[1] for option in options])
        multiply_by(c, &work.macs, macs)
        multiply_by(c, &work.other, c.combine(SUBTRACT, flops, c.combine(MULTIPLY, macs, size(2))))
    except (ValueError, OverflowError):
        work.macs = Amount(1, c.unknown())
    if is_vague(work.macs) or is_vague(work.other):  # Counting them all gives an upper bound.
        work = Work(number(0), number(0))
        for branch in range(region.num_branches):
            costs.repeats[first + branch].is_cheaper = False
    elif work.macs.scale or work.other.scale:
        costs.charges.push(Charge(region.choice, costs.s.steps[region.choice].signature.op.id, work, 0))
    outer = costs.repeats[region.parent].open_branch
    if outer != ABSENT:
        add_work(sums, outer, work)
        for branch in range(region.num_branches):
            for metric in range(0 if costs.repeats[first + branch].is_cheaper else 2):
                for term, scale in options[branch][metric].items():
                    add_term(sums[outer][metric], term, scale)
    return 0


cdef inline const Repeats* repeats_of(Costs costs, int32_t charge) noexcept:
    return &costs.repeats[costs.s.steps[costs.charges[charge].step].region]


cdef int keep_dearer_branches(Costs costs) except -1:
    sums = {}
    for id in range(costs.charges.count if costs.s.regions.count > 1 else 0):
        if repeats_of(costs, id).open_branch != ABSENT:
            add_work(sums, repeats_of(costs, id).open_branch, costs.charges[id].work)
    if not sums:
        return 0
    for id in range(costs.s.regions.count - 1, 0, -1):  # Inner choices come later.
        if costs.repeats[id].open_branch == id and costs.s.regions[id].branch == 0:
            choose_branch(costs, sums, id)
    for id in range(1, costs.s.regions.count):
        costs.repeats[id].is_cheaper |= costs.repeats[costs.s.regions[id].parent].is_cheaper
    for id in range(costs.charges.count):
        if repeats_of(costs, id).is_cheaper:
            costs.charges[id].work = Work(number(0), number(0))
    return 0
