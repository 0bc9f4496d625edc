"""Refusals and requirements."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport take_error
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of
from graphcore._core.dims.dim cimport Arithmetic
from graphcore._core.dims.intervals cimport Bounds
from graphcore._core.infer.frame cimport Frame
from graphcore._core.ir.body cimport Body

from graphcore.errors import OpError


cdef Place place_of(const Frame* frame, int32_t node) noexcept nogil:
    cdef Place place = Place(node, (<Body>frame.ir).id if frame.caller != NULL else <int32_t>ABSENT, node)
    while frame.caller != NULL:
        place.node = frame.call_node
        frame = frame.caller
    return place


cdef class Findings:
    def __cinit__(self):
        self.refusals = []

    cdef int32_t add_refusal(self, Refiner refiner) except -1:
        error = take_error()
        if not isinstance(error, (ValueError, OpError)):
            raise error
        refiner.context.requests.count = 0
        place = place_of(refiner.context.frame, refiner.context.node)
        op_name = text_of(refiner.ir.nodes[place.node].signature.op.name)
        name = refiner.ir.node_name(place.node)
        message = f"node {name!r} ({op_name}){refiner.describe_failure()}: {error}"
        self.refusals[self.num_refusals:] = [(place, message)]
        self.num_refusals += 1
        return self.num_refusals - 1


cdef int note(Witness witness, Dim a, Dim b, bint broadcasts) except -1 nogil:
    if witness.context.requests.count == 0:  # a kernel only repeats what its node's rule required
        place = place_of(witness.context.frame, witness.context.node)
        witness.findings.requirements.push(Requirement(place, a, b, broadcasts))
    return 0


cdef class Witness(Algebra):
    def __cinit__(self, Algebra algebra not None, Context context not None, Findings findings not None):
        self.algebra, self.context, self.findings = algebra, context, findings

    cdef int note_equal(self, Dim a, Dim b) except -1 nogil:
        self.algebra.note_equal(a, b)
        return note(self, a, b, False)

    cdef Dim broadcast(self, Dim a, Dim b) except Dim.ERROR nogil:
        result = self.algebra.broadcast(a, b)
        note(self, a, b, True)
        return result

    cdef Dim combine(self, Arithmetic operation, Dim a, Dim b) except Dim.ERROR nogil:
        return self.algebra.combine(operation, a, b)

    cdef bint never_equal(self, Dim a, Dim b) except -1 nogil:
        return self.algebra.never_equal(a, b)

    cdef Bounds bounds(self, Dim dim) noexcept nogil:
        return self.algebra.bounds(dim)

    cdef Bounds modest_bounds(self, Dim dim) noexcept nogil:
        return self.algebra.modest_bounds(dim)

    cdef int64_t complexity(self, Dim dim) noexcept nogil:
        return self.algebra.complexity(dim)

    cdef str describe(self, Dim dim):
        return self.algebra.describe(dim)
