"""Counts the arithmetic and the parameters of each step of a schedule."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from graphcore._core.analysis.amounts cimport Amount
from graphcore._core.analysis.op_costs cimport OpCost, Work
from graphcore._core.analysis.schedule cimport Schedule
from graphcore._core.base.rows cimport Rows
from graphcore._core.infer.context cimport Context


cdef struct Charge:  # It says what one step costs in the whole run.
    int32_t step
    int32_t op  # This is an id in the catalog.
    Work work
    int64_t parameters  # A weight is charged to the first node that reads it.


cdef struct Repeats:  # Each region has one.
    Amount times
    int32_t open_loop  # This is the test of a loop around it whose count is unknown, or ABSENT.
    int32_t open_branch  # This is the innermost branch, itself included, that only a run decides; or ABSENT.
    bint is_cheaper  # It lies in a branch that costs less than another.


cdef struct OpKind:
    OpCost cost
    bint is_known  # If not, the op has not been met, and the other fields mean nothing.
    bint reads_shape
    bint generates  # It makes a long tensor of a few sizes.
    bint hides_work  # If it has no rule, it is uncounted even where it reads no floats.


@cython.final
cdef class Costs:
    cdef Schedule s
    cdef Context c
    cdef Rows[Charge] charges
    cdef list uncounted  # Each item is a step and a reason, or a step and the test of its open loop.
    cdef Rows[uint8_t] activations  # It flags the steps whose outputs depend on the data.
    cdef Rows[uint8_t] levels  # Each step has one.
    cdef Rows[Repeats] repeats
    cdef Rows[OpKind] kinds  # It goes by an op's id.

    cdef int count(self) except -1
