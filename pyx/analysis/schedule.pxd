"""Lays out one run as a list of steps, in which calls, branches and loops of both kinds look alike.

Nodes that only pass a tensor on have no step. Nodes and tensors have the numbers that Liveness gave them.
Once it is laid out, only `graph_of` and `move_to` read the graph, so the rest outlasts an edit.
"""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.analysis.liveness cimport Liveness
from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport Dim
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.frame cimport Facts
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.catalog cimport Signature


cdef enum StepKind:
    OPERATION  # The node computes its outputs.
    CHOICE  # The node chooses a branch. Each of the kinds below gives one tensor.
    INPUT
    JOIN  # The tensor is the result of one of several branches.
    LOOP_VARIABLE
    LOOP_RESULT


cdef struct Step:
    Span name  # This is the node's name within its part.
    const Signature* signature
    StepKind kind
    int32_t part
    int32_t node  # This is an id within the part.
    int32_t region
    int32_t tensor
    int32_t first_input  # This is an index of `inputs`. A join has only the first input of its node.
    # This is the newest result of a join's branches, the first value of a variable, or the last of a loop.
    int32_t source
    # This is a variable's next value, the variable of a loop's result, or the else branch's result of an If.
    int32_t partner


cdef enum RegionKind:
    WHOLE_RUN
    IN_BRANCH  # The branches of one choice are adjacent. Nodes that test one predicate share a choice.
    IN_TEST  # A loop's test runs once more than its body.
    IN_BODY  # It directly follows its test, which is its parent.


cdef struct Region:  # A region holds steps that run equally often. It comes after its parent.
    RegionKind kind
    int32_t parent
    int32_t depth
    int32_t part  # The node in this part opens the region.
    int32_t node
    int32_t predicate  # A loop's test gives this tensor. It may be ABSENT.
    int32_t branch
    int32_t num_branches
    int32_t choice  # A branch is chosen by this step.
    int32_t last_step
    Dim count  # This is the number of a loop's iterations, or the branch that a choice takes.


cdef struct Flow:  # Each tensor has one.
    int32_t origin  # This tensor has the same value, and a step of its own. It is ABSENT if nothing gives it.
    int32_t region
    # The other fields are kept for origins only.
    int32_t step
    int32_t dtype
    int32_t first_reader  # This is a step, or ABSENT.
    int32_t last_reader


cdef struct Hold:  # Each iteration of a loop reads the tensor again.
    int32_t tensor
    int32_t loop


@cython.final
cdef class Schedule:
    cdef Liveness live
    cdef Context context
    cdef Rows[Step] steps
    cdef Rows[Region] regions
    cdef Rows[Flow] flows
    cdef Rows[int32_t] inputs  # Each is an origin, or ABSENT.
    cdef Rows[int32_t] changed  # An op takes each of these origins as a handle or a reference, not to read.
    cdef Rows[Hold] holds
    cdef Rows[int32_t] node_regions
    cdef NameMap frame_names
    cdef NameMap region_keys
    cdef Rows[int32_t] keyed_regions  # Each id in region_keys has a region.
    cdef Arena arena

    cdef inline IrGraph graph_of(self, int32_t part):
        return <IrGraph>self.live.parts[part].ir

    cdef inline int32_t input(self, const Step* step, int32_t index) noexcept:
        return self.inputs[step.first_input + index]

    cdef inline const Step* step_of(self, int32_t origin) noexcept:
        return &self.steps[self.flows[origin].step]

    cdef inline const Facts* facts(self, int32_t origin) noexcept:
        part = &self.live.parts[self.step_of(origin).part]
        return &part.frame.facts[origin - part.first_tensor]

    cdef inline int dtype(self, int32_t origin) noexcept:
        return self.flows[origin].dtype

    cdef inline void move_to(self, const Step* step) noexcept:
        self.context.move_to(self.live.parts[step.part].frame, step.node)

    cdef int lay_out(self, list outputs) except -1  # The outputs are read after the last step.
