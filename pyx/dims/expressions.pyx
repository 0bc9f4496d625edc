"""The symbolic algebra."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport span, text_span
from graphcore._core.dims.bounds cimport always_differ, at_most, bounds_if_modest, settle
from graphcore._core.dims.dim cimport (
    ADD, FLOOR_DIVIDE, FLOOR_MODULO, MAXIMUM, MINIMUM, MULTIPLY, SUBTRACT, Arithmetic, known,
)
from graphcore._core.dims.division cimport quotient_of, remainder_of
from graphcore._core.dims.extrema cimport absorb, broadcast_of, extremum_of
from graphcore._core.dims.formulas cimport formula_of
from graphcore._core.dims.intervals cimport Bounds
from graphcore._core.dims.polynomials cimport linear, multiply
from graphcore._core.dims.printing cimport formula_text
from graphcore._core.dims.terms cimport GREATEST, LEAST


cdef enum:
    BROADCASTING = -1  # an operation, beside those of Arithmetic


cdef struct Question:
    int64_t operation
    Dim a
    Dim b


cdef str text(Terms t, Dim dim):
    return formula_text(formula_of(t, dim))


cdef bint is_sign_of(Terms t, Dim sign, Dim dim) except -1 nogil:
    """Is it 0 where a size is 0, and 1 elsewhere?"""
    if known(sign) or t.rough(sign).high != 1:
        return False
    return at_most(t, Dim.ZERO, dim) and sign == extremum_of(t, LEAST, dim, Dim.ONE)


cdef Dim work_out(Terms t, int64_t operation, Dim a, Dim b) except Dim.ERROR nogil:
    if operation == ADD or operation == SUBTRACT:
        return linear(t, 1, a, 1 if operation == ADD else -1, b)
    if operation == MULTIPLY:
        return a if is_sign_of(t, b, a) else b if is_sign_of(t, a, b) else multiply(t, a, b)
    if operation == FLOOR_DIVIDE:
        if not known(b) and at_most(t, Dim.ZERO, a) and b == extremum_of(t, GREATEST, a, Dim.ONE):
            return extremum_of(t, LEAST, a, Dim.ONE)  # how gradients divide by a size that may be 0
        return quotient_of(t, a, b)
    if operation == FLOOR_MODULO:
        return remainder_of(t, a, b)
    if operation == MINIMUM or operation == MAXIMUM:
        # A graph's values fit in 64 bits, even where no bound shows it.
        neutral = <Dim>(INT64_MAX if operation == MINIMUM else INT64_MIN)
        if a == neutral or b == neutral:
            return b if a == neutral else a
        return extremum_of(t, LEAST if operation == MINIMUM else GREATEST, a, b)
    if always_differ(t, a, Dim.ONE) and always_differ(t, b, Dim.ONE) and always_differ(t, a, b):
        with gil:
            raise ValueError(f"sizes {text(t, a)} and {text(t, b)} cannot be broadcast together")
    return broadcast_of(t, a, b)


cdef Dim answer(Expressions algebra, int64_t operation, Dim a, Dim b) except Dim.ERROR nogil:
    cdef Question question = Question(operation, a, b)
    key = span(&question, sizeof(Question))
    id = algebra.questions.find(key)
    if id != ABSENT:
        return algebra.answers[id]
    result = settle(algebra.terms, absorb(algebra.terms, work_out(algebra.terms, operation, a, b)))
    algebra.answers.reserve(1)
    algebra.questions.intern_copy(key, algebra.arena)
    algebra.answers.push(result)
    return result


cdef int check_name(name) except -1:
    # Only symbolic inference needs these, so they stay out of start-up.
    from keyword import iskeyword
    from unicodedata import is_normalized

    if not isinstance(name, str):
        raise TypeError(f"The name of a size is a str, not the {type(name).__name__} {name!r}.")
    # Python reads an identifier in its normal form, and reads __debug__ as a constant.
    is_identifier = name.isidentifier() and is_normalized("NFKC", name)
    if not is_identifier or iskeyword(name) or name in ("min", "max", "__debug__"):
        raise ValueError(
            f"{name!r} cannot name a size: a name is a Python identifier that is not a keyword, min or max."
        )
    return 0


cdef class Expressions(Algebra):
    def __cinit__(self):
        self.terms = Terms()
        self.arena = Arena()
        self.questions = NameMap()
        self.views = {}

    cdef Dim symbol(self, name) except Dim.ERROR:
        check_name(name)
        return self.terms.named(text_span(str.__str__(name)))

    cdef Dim combine(self, Arithmetic operation, Dim a, Dim b) except Dim.ERROR nogil:
        return answer(self, operation, a, b)

    cdef Dim broadcast(self, Dim a, Dim b) except Dim.ERROR nogil:
        return answer(self, BROADCASTING, a, b)

    cdef bint never_equal(self, Dim a, Dim b) except -1 nogil:
        return always_differ(self.terms, a, b)

    cdef Bounds bounds(self, Dim dim) noexcept nogil:
        return self.terms.rough(dim) if known(dim) else self.terms.row(dim).tight

    cdef Bounds modest_bounds(self, Dim dim) noexcept nogil:
        return bounds_if_modest(self.terms, dim)

    cdef int64_t complexity(self, Dim dim) noexcept nogil:
        return 0 if known(dim) else self.terms.weight(dim)

    cdef str describe(self, Dim dim):
        return text(self.terms, dim)
