cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.editing.driver cimport Rewriter
from graphcore._core.editing.rewiring cimport Slot
from graphcore._core.ir.rows cimport Edge
from graphcore._core.optimizer.dependencies cimport Dependencies
from graphcore._core.optimizer.sizes cimport Sizes


@cython.final
cdef class Optimizer(Rewriter):
    # It drives the optimiser's rules over one graph or body, and keeps each node behind its anchors.
    cdef Dependencies dependencies
    cdef Sizes sizes
    cdef int64_t sizes_revision  # The sizes were inferred for this revision of the graph.
    cdef list arguments
    cdef object budget  # It counts the bytes by which all graphs' constants may still grow.
    cdef object twins  # The rule for duplicates keeps its table here, for one sweep.
    cdef bint has_replaced  # The current rule has replaced some node other than its root.
    cdef dict blocks  # It maps the attr of each large new constant to its place among the owners.
    cdef dict small_arrays  # Rules read sizes and axes again and again. The keys are an attr and a dtype.
    cdef list unused_attrs  # These are freed once no rule is running.

    cdef bint is_plain(self, int32_t node) except -1  # Tells whether a node is pure, and not an input.
    cpdef bint may_grow(self, int64_t more) except -1  # Takes the bytes from the budget, if it has them.
    # These have a data input, or all that reads or waits for a node, take another that is as good.
    cdef int redirect(self, Slot slot, Edge new) except -1
    cdef int redirect_all(self, int32_t old, int32_t new) except -1
    cdef int32_t count_uses(self, int32_t node, int32_t enough) except -1
