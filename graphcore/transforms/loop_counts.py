"""Finds loops over the rows of a tensor whose count is a constant.

`map_fn`, `scan` and recurrent layers make them. Given more rows, they drop the rest without an error.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from graphcore._core.ops.traits import MEASURING_OPS
from graphcore._core.views.elements import Operation, Tensor
from graphcore.transforms.dropped_rows import INDEXING_OPS, indexed_axes
from graphcore.transforms.size_changes import (
    CALL,
    LOOPS,
    Change,
    Finding,
    SizeChanges,
    open_body,
    skip_identities,
    unstacked,
)

LIST_READS = ("TensorListGetItem", "TensorListGather", "TensorListPopBack")
ARRAY_READS = ("TensorArrayReadV2", "TensorArrayReadV3", "TensorArrayGatherV2", "TensorArrayGatherV3")
_ARRAY_FILLS = ("TensorArrayScatterV2", "TensorArrayScatterV3")
_INCLUSIVE = ("LessEqual", "GreaterEqual")
_COMPARISONS = ("Less", "Greater", "NotEqual", "Equal", *_INCLUSIVE)
_LOGIC = ("LogicalAnd", "LogicalOr", "LogicalNot", "Squeeze", "All", "Any")


class Read(NamedTuple):
    """A node reads some rows of an axis whose size changes."""

    indices: tuple[Tensor, ...]
    rows: tuple[int, int]  # This is the size of that axis, before and after.


class _Comparison(NamedTuple):
    """A test in a loop's condition. A loop variable stands for its first value."""

    operands: list[tuple[SizeChanges, Tensor]]
    is_inclusive: bool


def reads_of_changed_axes(changes: SizeChanges) -> Iterator[Read]:
    for op in changes.operations(INDEXING_OPS):
        yield from (Read(op.inputs[1:], rows) for rows in indexed_axes(changes, op))
    for op in changes.operations(LIST_READS + ARRAY_READS):
        filled = _first_value(op.inputs[0 if op.type in LIST_READS else 2])
        rows = filled.op.inputs[2] if filled.op.type in _ARRAY_FILLS else unstacked(filled)
        old, new = changes.sizes(rows) or ((), ())
        if old and new and old[0] is not None and new[0] is not None and old[0] != new[0]:
            yield Read((op.inputs[0 if op.type == "TensorListPopBack" else 1],), (old[0], new[0]))


def index_sources(read: Read, arguments: Iterable[Tensor] = ()) -> list[Tensor]:
    """Finds the arguments and the variables of Switch/Merge loops that the indices are computed from."""
    pending, seen, ends, found = list(read.indices), set(read.indices), set(arguments), []
    while pending:
        tensor = pending.pop()
        if tensor in ends or _is_loop_variable(tensor):
            found.append(tensor)
        elif tensor.op.type not in (*MEASURING_OPS, "Exit"):
            inputs = tensor.op.inputs
            for source in (inputs[tensor.value_index],) if tensor.op.type == "IdentityN" else inputs:
                if source not in seen and (source.dtype.is_integer or not source.shape.rank):
                    seen.add(source)
                    pending.append(source)
    return found


def switch_loop_of(variable: Tensor) -> Operation:
    """Returns the LoopCond node, which stands for its loop."""
    return variable.op.inputs[1].op


def short_loops(changes: SizeChanges, loops: dict[Operation, set[tuple[int, int]]]) -> Iterator[Finding]:
    """`loops` maps While and LoopCond nodes to the changed axes that they index, each as `Read.rows`."""
    tests = {loop: _comparisons(changes, loop) for loop in loops}
    frames: dict[bytes, list[Tensor]] = defaultdict(list)
    for enter in changes.operations(["Enter"]) if loops else ():
        frames[enter.get_attr("frame_name")] += enter.inputs
    given = {loop: loop.inputs if loop.type in LOOPS else frames[_frame_name(loop)] for loop in loops}
    results = {loop: _lengths(changes, given[loop]) for loop in loops}
    scalars: dict[SizeChanges, list[Tensor]] = defaultdict(list)
    for loop in loops:
        for owner, tensor in [*(each for test in tests[loop] for each in test.operands), *results[loop]]:
            scalars[owner].append(tensor)
    values = {
        tensor: value for owner, some in scalars.items() for tensor, value in owner.values(some).items()
    }
    for loop, axes in loops.items():
        for old, new in sorted(axes):
            if limits := _old_limits(tests[loop], values, old, new):
                sizes = [tensor for _, tensor in results[loop] if values[tensor] == (old, old)]
                problem = f"runs a fixed number of times, over what were {old} rows"
                yield Finding(loop, problem, tuple(dict.fromkeys(limits + sizes)))
                break


def _old_limits(tests: list[_Comparison], values: dict[Tensor, Change], old: int, new: int) -> list[Tensor]:
    """Finds the constants that hold a loop to `old` rows. A loop over pairs of rows counts to one less."""
    counts: dict[Tensor, int] = {}
    may_stop_sooner = False
    for test in tests:
        operands = {tensor: values[tensor] for _, tensor in test.operands}
        known = {tensor: was for tensor, (was, now) in operands.items() if was is not None and was == now}
        may_stop_sooner |= len(known) < len(operands)
        follows = any(was != now for was, now in operands.values())
        if known and not follows:
            limit = max(known, key=known.__getitem__)
            counts[limit] = known[limit] + test.is_inclusive
    if not may_stop_sooner and counts:  # The smallest limit decides, so a larger one is only a cap.
        least = min(counts.values())
        counts = {limit: count for limit, count in counts.items() if count <= max(least, old)}
    return [
        limit
        for limit, count in counts.items()
        if (count == old or (count not in (0, new, new - 1) and old - 1 <= count))
        and (count <= old or not may_stop_sooner)
    ]


def _comparisons(changes: SizeChanges, loop: Operation) -> list[_Comparison]:
    owner = open_body(changes, loop, loop.node_def.attr["cond"].func) if loop.type in LOOPS else changes
    if owner is None:
        return []
    pending = list((owner.graph.get_operation_by_name(CALL) if loop.type in LOOPS else loop).inputs)
    found, seen = [], set()
    while pending:
        op = skip_identities(pending.pop()).op
        if op.type in _LOGIC and op not in seen:
            pending += op.inputs
        elif op.type in _COMPARISONS and op not in seen and all(map(_is_count, op.inputs)):
            left, right = (_bounds(owner, tensor) for tensor in op.inputs)
            found += [_Comparison([a, b], op.type in _INCLUSIVE) for a in left for b in right]
        seen.add(op)
    return found


def _bounds(changes: SizeChanges, tensor: Tensor) -> list[tuple[SizeChanges, Tensor]]:
    """Finds where an operand comes from. Each side of a Minimum is a limit of its own."""
    owner, source = changes.origin(_first_value(tensor))
    if source.op.type == "Minimum":
        return [owner.origin(side) for side in source.op.inputs]
    return [(owner, source)]


def _lengths(changes: SizeChanges, given: Iterable[Tensor]) -> list[tuple[SizeChanges, Tensor]]:
    """Finds the lengths of a loop's lists and arrays, and of the ranges that gather from them."""
    sizes = []
    for op in (skip_identities(tensor).op for tensor in given):
        if op.type == "TensorListReserve":
            sizes.append(op.inputs[1])
        elif op.type == "TensorArrayV3":
            gathers = [each for each in op.outputs[0].consumers() if each.type == "TensorArrayGatherV3"]
            ranges = [each.inputs[1].op for each in gathers if each.inputs[1].op.type == "Range"]
            sizes += [op.inputs[0], *(each.inputs[1] for each in ranges)]
    return [changes.origin(tensor) for tensor in sizes if _is_count(tensor)]


def _frame_name(loop: Operation) -> bytes:
    merges = (switch.inputs[0].op for switch in loop.outputs[0].consumers() if switch.type == "Switch")
    enters = (tensor.op for merge in merges for tensor in merge.inputs if tensor.op.type == "Enter")
    return next((enter.get_attr("frame_name") for enter in enters), b"")


def _is_count(tensor: Tensor) -> bool:
    return tensor.dtype.name in ("int32", "int64") and not tensor.shape.rank


def _is_loop_variable(tensor: Tensor) -> bool:
    return tensor.op.type == "Switch" and switch_loop_of(tensor).type == "LoopCond"


def _first_value(tensor: Tensor) -> Tensor:
    """Follows a variable of a Switch/Merge loop back to what enters the loop."""
    tensor = skip_identities(tensor)
    if _is_loop_variable(tensor):
        tensor = tensor.op.inputs[0]
    if tensor.op.type == "Merge":
        return next((skip_identities(each) for each in tensor.op.inputs if each.op.type == "Enter"), tensor)
    return tensor
