"""Works out how often each loop runs, from the counters that its test compares."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.analysis.schedule cimport IN_TEST, JOIN, LOOP_RESULT, LOOP_VARIABLE, OPERATION, Step
from graphcore._core.base.limits cimport MAX_TRIP_COUNT_VISITS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.dims.dim cimport ADD, FLOOR_DIVIDE, MULTIPLY, SUBTRACT, Dim, is_unknown, known, size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.folder cimport holds_dims, holds_sizes
from graphcore._core.ops.traits cimport IF_ELSE


cdef struct Line:  # In iteration n a scalar holds `first + n * stride`.
    Dim first
    Dim stride


cdef tuple SAME_TRUTH = ("All", "Any", "Reshape", "Squeeze", "ToBool")
# Each comparison has the index of its lesser side, and says whether the sides may be equal.
cdef dict COMPARISONS = {
    "Less": (0, False), "LessEqual": (0, True), "Greater": (1, False), "GreaterEqual": (1, True),
}


cdef int count_trips(Schedule schedule) except -1:
    counter = TripCounter(schedule)
    for loop in range(schedule.regions.count):
        if schedule.regions[loop].kind == IN_TEST:
            counter.visits = 0
            try:
                schedule.regions[loop].count = counter.trips(loop, schedule.regions[loop].predicate, True)
            except ValueError:  # A number is too large, so the count stays unknown.
                pass
    return 0


cdef inline bint is_line(Line line) noexcept:
    return not is_unknown(line.first) and not is_unknown(line.stride)


cdef inline Line no_line() noexcept:
    return Line(Dim.FIRST_UNKNOWN, Dim.FIRST_UNKNOWN)


@cython.final
cdef class TripCounter:
    # Its methods recurse, as far as MAX_TRIP_COUNT_VISITS lets them. Each tensor is an origin, or ABSENT.
    cdef Schedule s
    cdef Context c
    cdef int visits

    def __cinit__(self, Schedule schedule):
        self.s, self.c = schedule, schedule.context

    cdef bint visit(self, int32_t tensor) noexcept:
        self.visits += 1
        return tensor != ABSENT and self.visits <= MAX_TRIP_COUNT_VISITS

    cdef str op_of(self, const Step* step):
        return text_of(step.signature.op.name) if step.kind == OPERATION else ""

    cdef Dim fixed_value(self, int32_t tensor) except Dim.ERROR:
        """Gives the value that inference found for a scalar, which holds in every iteration."""
        if tensor == ABSENT or not holds_dims(self.s.dtype(tensor)):
            return self.c.unknown()
        if self.c.count_elements(self.s.facts(tensor).shape) != 1:
            return self.c.unknown()
        step = self.s.step_of(tensor)
        self.s.move_to(step)
        found = self.c.evaluate(tensor - self.s.live.parts[step.part].first_tensor)
        return <Dim>found.items[0] if found.known else self.c.unknown()

    cdef Dim trips(self, int32_t loop, int32_t test, bint truth) except Dim.ERROR:
        """Gives the most iterations for which a test can keep this truth."""
        if not self.visit(test):
            return self.c.unknown()
        if self.fixed_value(test) == (Dim.ZERO if truth else Dim.ONE):
            return Dim.ZERO
        step = self.s.step_of(test)
        op = self.op_of(step)
        if op == "LogicalNot" or op in SAME_TRUTH:
            return self.trips(loop, self.s.input(step, 0), truth != (op == "LogicalNot"))
        if op in ("LogicalAnd", "LogicalOr"):
            a = self.trips(loop, self.s.input(step, 0), truth)
            b = self.trips(loop, self.s.input(step, 1), truth)
            if truth != (op == "LogicalAnd"):
                return self.c.max(a, b)
            return b if is_unknown(a) else a if is_unknown(b) else self.c.min(a, b)
        if op in COMPARISONS:
            lesser, may_be_equal = COMPARISONS[op]
            return self.trips_in_order(loop, step, lesser == truth, may_be_equal == truth)
        if op == ("NotEqual" if truth else "Equal"):
            a = self.trips_in_order(loop, step, 0, False, True)
            return self.trips_in_order(loop, step, 1, False, True) if is_unknown(a) else a
        # AutoGraph writes a loop with `break` as `more_tests() if in_range else False`.
        if truth and step.kind == JOIN and self.fixed_value(step.partner) == Dim.ZERO:
            if step.signature.op.traits & IF_ELSE:
                return self.trips(loop, self.s.input(step, 0), True)
        return self.c.unknown()

    cdef Dim trips_in_order(
        self, int32_t loop, const Step* test, int lesser, bint may_be_equal, bint must_meet=False
    ) except Dim.ERROR:
        low = self.line(loop, self.s.input(test, lesser))
        high = self.upper_line(loop, self.s.input(test, 1 - lesser))
        closing = self.c.combine(SUBTRACT, low.stride, high.stride)
        if self.c.bounds(closing).low < 1 or (must_meet and closing != Dim.ONE):
            return self.c.unknown()
        gap = self.c.combine(SUBTRACT, self.c.combine(ADD, high.first, size(may_be_equal)), low.first)
        if must_meet and self.c.bounds(gap).low < 0:
            return self.c.unknown()
        padded = self.c.combine(ADD, gap, self.c.combine(SUBTRACT, closing, Dim.ONE))
        return self.c.max(self.c.combine(FLOOR_DIVIDE, padded, closing), Dim.ZERO)

    cdef Line upper_line(self, int32_t loop, int32_t tensor) except *:
        """A minimum is at most either of its sides, so it is enough to know one."""
        found = self.line(loop, tensor)
        if is_line(found) or not self.visit(tensor) or self.op_of(self.s.step_of(tensor)) != "Minimum":
            return found
        found = self.upper_line(loop, self.s.input(self.s.step_of(tensor), 0))
        return found if is_line(found) else self.upper_line(loop, self.s.input(self.s.step_of(tensor), 1))

    cdef Line line(self, int32_t loop, int32_t tensor, int32_t variable=ABSENT) except *:
        """Given a variable, the line goes by the value of that, and not by the iteration."""
        if not self.visit(tensor) or not holds_sizes(self.s.dtype(tensor)):
            return no_line()
        if tensor == variable:
            return Line(Dim.ZERO, Dim.ONE)
        fixed, step = self.fixed_value(tensor), self.s.step_of(tensor)
        if not is_unknown(fixed):
            return Line(fixed, Dim.ZERO)
        if step.kind == LOOP_VARIABLE and step.region == loop and variable == ABSENT:
            start, update = self.line(ABSENT, step.source), self.line(loop, step.partner, tensor)
            return Line(start.first, update.first) if update.stride == Dim.ONE else no_line()
        if step.kind == LOOP_RESULT and step.partner != ABSENT:  # A gradient counts the first loop's trips.
            earlier = self.s.step_of(step.partner).region
            counter = self.line(earlier, step.partner)
            growth = self.c.combine(MULTIPLY, counter.stride, self.s.regions[earlier].count)
            return Line(self.c.combine(ADD, counter.first, growth), Dim.ZERO)
        op = self.op_of(step)
        if op not in ("Add", "AddV2", "Cast", "Mul", "Sub"):
            return no_line()
        a = self.line(loop, self.s.input(step, 0), variable)
        if op == "Cast":
            return a
        b = self.line(loop, self.s.input(step, 1), variable)
        if op != "Mul":
            operation = SUBTRACT if op == "Sub" else ADD
            first = self.c.combine(operation, a.first, b.first)
            return Line(first, self.c.combine(operation, a.stride, b.stride))
        if a.stride == Dim.ZERO:
            a, b = b, a
        if b.stride != Dim.ZERO or not known(b.first):
            return no_line()
        return Line(self.c.combine(MULTIPLY, a.first, b.first), self.c.combine(MULTIPLY, a.stride, b.first))
