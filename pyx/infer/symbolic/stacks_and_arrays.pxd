cimport cython

from graphcore._core.base.rows cimport Rows
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.frame cimport Facts
from graphcore._core.infer.symbolic.joins cimport Joins


cdef struct Contents:
    Facts facts  # they cover all that is put in
    bint written
    bint read


@cython.final
cdef class StacksAndArrays:
    # The stacks and tensor arrays that carry a loop's tensors to its gradient. No edge need lead from
    # a write to a read, so what each holds is kept here, and a read that came early calls for another pass.
    cdef Joins joins
    cdef Rows[Contents] rows  # by the node that made it; nodes with one id in two functions share a row
    cdef bint lost  # something was put in a stack or array that could be any of them
    cdef bint outdated  # a read has missed something

    # Each follows the rule of the context's node.
    cdef int make(self, Context c) except -1 nogil
    cdef int push(self, Context c) except -1 nogil
    cdef int pop(self, Context c) except -1 nogil
    cdef int write_array(self, Context c) except -1 nogil
    cdef int read_array(self, Context c) except -1 nogil
