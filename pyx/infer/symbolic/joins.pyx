"""Joining facts."""

cimport cython
from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport SUBTRACT, is_expression, is_unknown, known
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.dims.terms cimport BROADCAST, QUOTIENT, REMAINDER, SUM
from graphcore._core.infer.call_memo cimport with_fresh_unknowns
from graphcore._core.infer.folder cimport SMALL_VALUE, holds_dims
from graphcore._core.infer.frame cimport Value, facts_of
from graphcore._core.ir.graph cimport IrGraph


cdef bint is_total(Terms t, Dim dim) noexcept nogil:
    """Has it a value whatever the names are? One from a branch may need that branch to be taken."""
    if not is_expression(dim):
        return known(dim)
    if t.kind(dim) == SUM:
        for index in range(t.part_count(dim)):
            if not is_total(t, t.part(dim, index).product):
                return False
        return True
    if t.kind(dim) == BROADCAST:
        return False
    if (t.kind(dim) == QUOTIENT or t.kind(dim) == REMAINDER) and t.rough(t.operand(dim, 1)).low <= 0:
        return False
    for index in range(t.operand_count(dim)):
        if not is_total(t, t.operand(dim, index)):
            return False
    return True


cdef Dim either(Joins j, Dim condition, Dim a, Dim b) except Dim.ERROR nogil:
    if a == b or not is_total(j.terms, a) or not is_total(j.terms, b):
        return j.context.relax_dims(a, b)
    if is_expression(a) and is_expression(b) and j.context.combine(SUBTRACT, a, b) == Dim.ZERO:
        return a  # two forms of one size
    return j.context.select(condition, a, b) if is_expression(condition) else j.context.unknown()


cdef Shape either_shape(Joins j, Dim condition, Shape a, Shape b) except Shape.ERROR nogil:
    if j.context.identical(a, b) or j.context.rank(a) != j.context.rank(b):
        return j.context.relax(a, b)
    shape = j.context.copy(a)
    for axis in range(j.context.rank(a)):
        j.context.set_dim(shape, axis, either(j, condition, j.context.at(a, axis), j.context.at(b, axis)))
    return shape


cdef inline bint alike(Dim a, Dim b) noexcept nogil:
    return a == b or (is_unknown(a) and is_unknown(b))


cdef bint shapes_alike(Context c, Shape a, Shape b) noexcept nogil:
    if c.rank(a) != c.rank(b):
        return False
    for axis in range(c.rank(a)):
        if not alike(c.at(a, axis), c.at(b, axis)):
            return False
    return True


cdef bint handles_alike(Context c, Handle a, Handle b) noexcept nogil:
    for i in range(c.handle_length(a)):
        if c.handle_dtype(a, i) != c.handle_dtype(b, i):
            return False
        if not shapes_alike(c, c.handle_shape(a, i), c.handle_shape(b, i)):
            return False
    return c.handle_length(a) == c.handle_length(b)


cdef bint values_alike(const Value* value, const Value* wider) noexcept nogil:
    for i in range(value.count if value != NULL else 0):
        if not alike(<Dim>value.items[i], <Dim>wider.items[i] if wider != NULL else Dim.FIRST_UNKNOWN):
            return False
    return True


@cython.final
cdef class Joins:
    def __cinit__(self, Context context not None, Terms terms not None):
        self.context, self.terms = context, terms

    cdef int take(self, int32_t tensor, Facts* facts) except -1 nogil:
        cdef const Value* value = NULL
        frame = self.context.frame
        if tensor < 0:
            facts[0] = Facts(Shape.UNKNOWN, Handle.NONE, NULL)
            return 0
        dtype, found = (<IrGraph>frame.ir).outputs[tensor].dtype, facts_of(frame, tensor)[0]
        if holds_dims(dtype) and 0 <= self.context.count_elements(found.shape) <= SMALL_VALUE:
            value = self.context.evaluate(tensor)
            if not value.known:
                value = NULL
        facts[0] = Facts(found.shape, found.handle, value)
        return 0

    cdef int choose(self, Dim condition, Facts* facts, const Facts* other) except -1 nogil:
        cdef const Value* a = facts.value
        cdef const Value* b = other.value
        facts.shape = either_shape(self, condition, facts.shape, other.shape)
        facts.handle = self.context.relax_handles(facts.handle, other.handle)
        if a == NULL or b == NULL or a.dtype != b.dtype or not self.context.identical(a.shape, b.shape):
            facts.value = NULL
        elif a != b:
            value = self.context.new_value(a.dtype, a.shape)
            for i in range(value.count):
                value.items[i] = <int64_t>either(self, condition, <Dim>a.items[i], <Dim>b.items[i])
            self.context.seal(value)
            facts.value = value
        return 0

    cdef int renew_unknowns(self, Facts* facts) except -1 nogil:
        facts.shape = self.context.with_fresh_unknowns(facts.shape)
        facts.handle = with_fresh_unknowns(self.context, facts.handle)
        if facts.value != NULL and not facts.value.complete:
            value = self.context.new_value(facts.value.dtype, facts.value.shape)
            for i in range(value.count):
                item = <Dim>facts.value.items[i]
                value.items[i] = <int64_t>(self.context.unknown() if is_unknown(item) else item)
            self.context.seal(value)
            facts.value = value
        return 0

    cdef bint widen(self, Facts* facts, const Facts* other) except -1 nogil:
        cdef Facts wider = facts[0]
        self.choose(Dim.FIRST_UNKNOWN, &wider, other)
        if shapes_alike(self.context, facts.shape, wider.shape) and values_alike(facts.value, wider.value):
            if handles_alike(self.context, facts.handle, wider.handle):
                return False
        self.renew_unknowns(&wider)
        facts[0] = wider
        return True
