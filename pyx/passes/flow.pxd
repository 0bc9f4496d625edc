"""Ops that go by more than one name."""

from libc.stdint cimport int32_t

from graphcore._core.passes.draft cimport Draft


cdef inline bint is_switch(Draft draft, int32_t node) noexcept nogil:
    return draft.is_op(node, "Switch") or draft.is_op(node, "RefSwitch")


cdef inline bint is_merge(Draft draft, int32_t node) noexcept nogil:
    return draft.is_op(node, "Merge") or draft.is_op(node, "RefMerge")


cdef inline bint is_enter(Draft draft, int32_t node) noexcept nogil:
    return draft.is_op(node, "Enter") or draft.is_op(node, "RefEnter")


cdef inline bint is_exit(Draft draft, int32_t node) noexcept nogil:
    return draft.is_op(node, "Exit") or draft.is_op(node, "RefExit")


cdef inline bint is_next_iteration(Draft draft, int32_t node) noexcept nogil:
    return draft.is_op(node, "NextIteration") or draft.is_op(node, "RefNextIteration")


cdef inline bint is_placeholder(Draft draft, int32_t node) noexcept nogil:
    return draft.is_op(node, "Placeholder") or draft.is_op(node, "PlaceholderV2")
