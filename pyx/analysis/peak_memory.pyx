"""Finds the most that activations hold at once."""

cimport cython
from libc.string cimport memmove

from graphcore._core.analysis.amounts cimport (
    add_to, is_vague, multiply_by, multiply_by_axes, number, size_in, slot_of,
)
from graphcore._core.analysis.schedule cimport IN_BODY, OPERATION
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.limits cimport FREE_PEAK_STEPS, MAX_PEAK_CANDIDATES, PEAK_STEPS_PER_TENSOR
from graphcore._core.base.names cimport ABSENT
from graphcore._core.dims.dim cimport Dim
from graphcore._core.ops.definition cimport REGISTERED
from graphcore._core.ops.dtypes cimport element_size
from graphcore._core.ops.registry cimport builtin_count, builtin_indices
from graphcore._core.wire.fields cimport DT_REF, DT_VARIANT


cdef enum:
    VIEW = -1  # Its output lies in the memory of its first input.


# Each registered op has 0, VIEW, or the index of the input that it stores in its first input.
cdef Rows[int] HANDLING
HANDLING.pad(builtin_count(), 0)

for handling, names in {
    VIEW: """
        Bitcast CheckNumerics EnsureShape ExpandDims PreventGradient Reshape Squeeze TensorListFromTensor
        TensorListScatter TensorListScatterV2 TensorListSplit
    """,
    1: """
        StackPush StackPushV2 TensorArraySplitV2 TensorArraySplitV3 TensorListPushBack TensorListPushBackBatch
        TensorListScatterIntoExistingList
    """,
    2: "TensorArrayScatterV2 TensorArrayScatterV3 TensorArrayWriteV2 TensorArrayWriteV3 TensorListSetItem",
}.items():
    for op_index in builtin_indices(names):
        HANDLING[op_index] = handling


cdef class Memory:
    cdef int trace(self, Schedule schedule, Rows[uint8_t]* activations) except -1:
        self.s, self.unsized, self.sizes, self.last_shape = schedule, [], [], Shape.ERROR
        self.owners.pad(schedule.flows.count, ABSENT)
        self.last_steps.pad(schedule.flows.count, 0)
        self.allocations.reserve(schedule.steps.count)
        for id in range(schedule.steps.count):
            poll_signals(id)
            if activations.items[id]:
                place_outputs(self, id)
        for hold in schedule.holds:
            owner = owner_of(self, hold.tensor)
            if owner != ABSENT:
                self.last_steps[owner] = max(self.last_steps[owner], schedule.regions[hold.loop].last_step)
        self.first_freed.pad(schedule.steps.count + 1, ABSENT)
        for id in range(self.allocations.count):
            last = self.last_steps[self.allocations[id].owner]
            self.allocations[id].freed_with, self.first_freed[last] = self.first_freed[last], id
        self.s = None
        return 0

    cdef list peaks(self):
        cdef int32_t next = 0
        cdef bint has_grown = False
        steps = FREE_PEAK_STEPS + <int64_t>PEAK_STEPS_PER_TENSOR * self.allocations.count
        peaks = Peaks(len(self.sizes), steps)
        for step in range(self.first_freed.count):
            poll_signals(step)
            while next < self.allocations.count and self.allocations[next].step == step:
                peaks.change(self.allocations[next].slot, self.allocations[next].scale)
                next, has_grown = next + 1, True
            freed = self.first_freed[step]
            if freed != ABSENT and has_grown:
                peaks.offer()
                has_grown = False
            while freed != ABSENT:
                peaks.change(self.allocations[freed].slot, -self.allocations[freed].scale)
                freed = self.allocations[freed].freed_with
        return peaks.sums(self.sizes)


cdef inline int32_t owner_of(Memory m, int32_t origin) noexcept:
    return <int32_t>ABSENT if origin == ABSENT else m.owners[origin]


cdef int place_outputs(Memory m, int32_t id) except -1:
    step = &m.s.steps[id]
    if step.kind != OPERATION:
        return place(m, id, step.tensor, owner_of(m, step.source))
    signature = step.signature
    op = signature.op
    handling = HANDLING[op.index] if op.origin == REGISTERED and op.index < HANDLING.count else 0
    first_input = owner_of(m, m.s.input(step, 0)) if signature.num_inputs else <int32_t>ABSENT
    if handling > 0:
        return store(m, id, first_input, m.s.input(step, handling))
    for port in range(signature.num_outputs):
        if m.s.live.tensors[step.tensor + port]:
            is_same_list = signature.output_dtypes[port] == DT_VARIANT and signature.num_inputs and (
                signature.input_dtypes[0] == DT_VARIANT
            )
            place(m, id, step.tensor + port, first_input if handling == VIEW or is_same_list else ABSENT)
    return 0


cdef int place(Memory m, int32_t id, int32_t tensor, int32_t owner) except -1:
    """Without an owner, the tensor gets memory of its own."""
    if owner == ABSENT:
        owner = tensor
        allocate(m, id, owner, bytes_of(m, tensor))
    m.owners[tensor] = owner
    m.last_steps[owner] = max(m.last_steps[owner], id, m.s.flows[tensor].last_reader)
    return 0


cdef int store(Memory m, int32_t id, int32_t container, int32_t element) except -1:
    """A list, an array or a stack keeps what each iteration of the loops within its life gives it."""
    step = &m.s.steps[id]
    place(m, id, step.tensor, container)
    if element == ABSENT:
        return 0
    owner, amount, region = m.owners[step.tensor], bytes_of(m, element), &m.s.regions[step.region]
    outer = m.s.step_of(owner).region if m.s.step_of(owner).kind == OPERATION else (
        max(m.s.regions[m.s.step_of(owner).region].parent, 0)
    )
    while region.depth > m.s.regions[outer].depth:
        if region.kind == IN_BODY:
            multiply_by(m.s.context, &amount, m.s.regions[region.parent].count)
        region = &m.s.regions[region.parent]
    return allocate(m, id, owner, amount)


cdef Amount bytes_of(Memory m, int32_t tensor) except *:
    dtype, shape = m.s.dtype(tensor), m.s.facts(tensor).shape
    if dtype > DT_REF or element_size(dtype) == 0:
        return number(0)
    if shape != m.last_shape:
        m.last_shape, m.last_count = shape, number(1)
        multiply_by_axes(m.s.context, &m.last_count, shape)
    amount = m.last_count
    multiply_by(m.s.context, &amount, <Dim>element_size(dtype))
    return amount


cdef int allocate(Memory m, int32_t id, int32_t owner, Amount amount) except -1:
    if is_vague(amount):
        m.unsized.append(id)
    elif amount.scale > 0:
        slot = slot_of(amount)
        m.slots.pad(slot + 1, ABSENT)
        if m.slots[slot] == ABSENT:
            m.slots[slot] = len(m.sizes)
            m.sizes.append(<int64_t>size_in(slot))
        m.allocations.push(Allocation(amount.scale, m.slots[slot], id, owner, ABSENT))
    return 0


@cython.final
cdef class Peaks:
    # It keeps each sum that no other sum covers term by term. No size is negative, so one is the peak.
    # Past its limits it gives one sum with the greatest scale of each size, which is an upper bound.
    cdef Rows[int64_t] held  # Each slot has the scale that is held now.
    cdef Rows[int64_t] highest  # Each slot has the greatest scale that it has held.
    cdef Rows[int64_t] kept  # Each candidate has a run with a scale for each slot.
    cdef int64_t steps_left

    def __cinit__(self, int32_t slots, int64_t steps):
        self.held.pad(slots, 0)
        self.highest.pad(slots, 0)
        self.steps_left = steps

    cdef inline int change(self, int32_t slot, int64_t scale) except -1:
        add_to(&self.held[slot], scale)
        self.highest[slot] = max(self.highest[slot], self.held[slot])
        return 0

    cdef int offer(self) except -1:
        cdef bint is_covered, covers
        cdef int32_t slot = 0
        width, at = self.held.count, self.kept.count
        while at > 0 and self.steps_left >= 0:
            at -= width
            is_covered = covers = True
            for slot in range(width):
                is_covered &= self.held[slot] <= self.kept[at + slot]
                covers &= self.held[slot] >= self.kept[at + slot]
                if not is_covered and not covers:
                    break
            self.steps_left -= slot + 1
            if is_covered:
                return 0
            if covers:
                self.kept.count -= width
                memmove(self.kept.items + at, self.kept.items + self.kept.count, width * sizeof(int64_t))
        if self.kept.count >= <int64_t>MAX_PEAK_CANDIDATES * width:
            self.steps_left = -1
        if self.steps_left >= 0:
            self.steps_left -= width
            memmove(self.kept.extend(width), self.held.items, width * sizeof(int64_t))
        return 0

    cdef list sums(self, list sizes):
        if self.steps_left < 0:
            self.kept.copy_from(self.highest)
        width = self.held.count
        return [
            {sizes[slot]: self.kept[at + slot] for slot in range(width) if self.kept[at + slot]}
            for at in range(0, self.kept.count, max(width, 1))
        ]
