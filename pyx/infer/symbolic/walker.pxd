cimport cython

from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.expressions cimport Expressions
from graphcore._core.infer.refiner cimport Refiner
from graphcore._core.infer.symbolic.call_scopes cimport CallScopes
from graphcore._core.infer.symbolic.findings cimport Findings
from graphcore._core.infer.symbolic.joins cimport Joins
from graphcore._core.infer.symbolic.stacks_and_arrays cimport StacksAndArrays
from graphcore._core.ir.walks cimport NodeSet


@cython.final
cdef class Walker(Refiner):
    # Infers a whole graph in symbolic precision, into facts of its own. A node that refuses has unknown
    # outputs, and the walk goes on.
    cdef Expressions algebra
    cdef Joins joins
    cdef Findings findings
    cdef StacksAndArrays containers
    cdef bint replaces  # a given shape need not fit the one that the graph gives the tensor
    cdef CallScopes scopes  # None unless the shapes inside functions are kept
    cdef NodeSet wanted  # If this is set, only these nodes are inferred. It has all that they read.

    cdef int infer_graph(self) except -1 nogil  # leaves in `findings.failure` what stops the graph
    cdef int walk_graph(self) except -1 nogil  # The same, but values stay until the caller calls `finish`.
