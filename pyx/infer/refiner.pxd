from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.infer.call_memo cimport Call, CallMemo
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.frame cimport Facts, Frame, no_facts
from graphcore._core.infer.rulebook cimport run_rule
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ops.definition cimport FUNCTION, REGISTERED
from graphcore._core.ops.traits cimport CALL


cdef class Refiner:
    # Runs each node's rule, and follows calls into function bodies.
    cdef Context context
    cdef IrGraph ir
    cdef Module module
    cdef bint is_lenient  # else a called function with an unknown op or an empty attr is refused
    cdef CallMemo memo
    cdef Rows[Facts] facts  # by tensor of the graph
    cdef Frame graph
    cdef Arena stack  # the frames of calls; a refusal leaves them for `describe_failure`
    cdef int64_t spent

    cdef inline int add_facts(self) except -1 nogil:
        """Adds unknown ones for the graph's new tensors."""
        self.facts.pad(self.ir.outputs.count, no_facts())
        self.graph.facts = self.facts.items
        return 0

    cdef inline int infer(self, Frame* frame, int32_t node) except -1 nogil:
        self.context.move_to(frame, node)
        if self.context.signature.op.traits & CALL or self.context.signature.op.origin == FUNCTION:
            return self.infer_call()
        return run_rule(self.context) if self.context.signature.op.origin == REGISTERED else 0

    # These work on the context's current node, and leave the context there.
    cdef int infer_call(self) except -1 nogil
    cdef int32_t body_of(self, const Span* function) except -2 nogil  # ABSENT if it cannot be entered
    cdef Call* prepare_call(self, int32_t body, const Span* function, int32_t first_input) except NULL nogil
    cdef int run_call(self, Call* call) except -1 nogil

    cdef int infer_body(self, Frame* frame, const Call* call) except -1 nogil
    cdef str describe_failure(self)  # where the context stands, and on what shapes
    cdef void start(self, int64_t nodes) noexcept nogil  # of an import or inference, of so many nodes
    cdef void finish(self) noexcept nogil  # drops what serves only one import
    cdef int trim(self) except -1 nogil  # Finishes, and gives back all spare room.
    cdef int copy_from(self, Refiner origin) except -1
    cdef mark(self)
    cdef rewind(self, mark)
