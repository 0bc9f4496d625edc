"""Finds the Reshapes that would move elements between rows at the new sizes.

A Reshape splits and merges axes. Where the axes before some point of its input hold as many elements as
those before some point of its output, the two share a boundary. A resize is sound if it keeps the boundaries:
[n, 5, 2] -> [-1, 2] keeps the one before the 2 with 7 steps, but [n, 4, 4] -> [-1, 16] loses the one after n
with a larger image.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from graphcore._core.views.elements import Operation, Tensor
from graphcore.tensors.static_values import small_value
from graphcore.transforms.size_changes import Change, Finding, SizeChanges, Sizes, skip_identities

_Axes: TypeAlias = tuple[Change, ...]
_OLD, _NEW = 0, 1


def mixing_reshapes(changes: SizeChanges) -> Iterator[Finding]:
    merged: dict[Change, set[_Axes]] = defaultdict(set)  # Earlier Reshapes merged these axes into one.
    sound = set()  # Layers repeat, so the shapes of each sound Reshape are remembered.
    for op in changes.operations(["Reshape"]):
        data, target = op.inputs
        names = data.name, op.name
        old, new = changes.before[names[0]], changes.after[names[0]]
        if old == new or (key := (old, new, changes.before[names[1]], changes.after[names[1]])) in sound:
            continue
        source, result = _axes(changes, data), _axes(changes, op.outputs[0])
        if not source or not result:
            continue
        mixes = not any(_keeps_boundaries(axes, result) for axes in _unmerged(source, merged))
        for axis, parts in _merged_axes(source, result):
            merged[axis].add(parts)
        if not mixes and not _moves_first_axis(source, result):
            sound.add(key)
        elif (mixes or _stays_moved(changes, op, result)) and (sources := _constants(target)):
            yield Finding(op, "would move elements from one row to another", sources)


def _axes(changes: SizeChanges, tensor: Tensor) -> _Axes:
    old, new = changes.sizes(tensor) or ((), ())
    if len(old) != len(new):  # Only the first axis can be told in both.
        return ((old[0], new[0]), (_product(old[1:]), _product(new[1:]))) if old and new else ()
    return tuple(zip(old, new, strict=True))


def _product(sizes: Sizes) -> int | None:
    return None if None in sizes else math.prod(sizes)  # type: ignore[arg-type]


def _is_boundary(source: _Axes, result: _Axes, i: int, j: int, when: int) -> bool | None:
    """Tells whether `source[:i]` and `result[:j]` hold as many elements, or None if that is unknown."""
    answer = None
    for parts in (source[:i], result[:j]), (source[i:], result[j:]):
        left, right = (_product(tuple(axis[when] for axis in axes)) for axes in parts)
        if left is not None and right is not None:
            answer = answer or left == right
    return answer


@lru_cache(maxsize=1024)
def _boundaries(source: _Axes, result: _Axes) -> tuple[tuple[int, int], ...]:
    """Lists the boundaries at the old sizes, in order."""
    pairs = ((i, j) for i in range(len(source) + 1) for j in range(len(result) + 1))
    return tuple(pair for pair in pairs if _is_boundary(source, result, *pair, _OLD))


@lru_cache(maxsize=1024)
def _keeps_boundaries(source: _Axes, result: _Axes) -> bool:
    """Axes of size 1 can be paired up in several ways, so it is enough that one way loses no boundary."""
    old = _boundaries(source, result)
    kept = tuple(pair for pair in old if _is_boundary(source, result, *pair, _NEW) is not False)
    return len(_longest_chain(kept)) == len(_longest_chain(old))


def _longest_chain(boundaries: tuple[tuple[int, int], ...]) -> list[tuple[int, int]]:
    """Returns the most boundaries of which each lies after the last in both shapes."""
    chains: list[list[tuple[int, int]]] = []
    for i, j in boundaries:
        earlier = (chain for chain in chains if chain[-1][0] < i and chain[-1][1] < j)
        chains.append([*max(earlier, key=len, default=[]), (i, j)])
    return max(chains, key=len, default=[])


@lru_cache(maxsize=1024)
def _merged_axes(source: _Axes, result: _Axes) -> tuple[tuple[Change, _Axes], ...]:
    """Pairs each changed axis of the result with the axes of the source that it merges."""
    kept = [pair for pair in _boundaries(source, result) if _is_boundary(source, result, *pair, _NEW)]
    found = []
    for j, axis in enumerate(result):
        starts, ends = ([i for i, at in kept if at == edge] for edge in (j, j + 1))
        if None not in axis and axis[_OLD] != axis[_NEW] and starts and ends and ends[0] - starts[0] > 1:
            found.append((axis, source[starts[0] : ends[0]]))
    return tuple(found)


def _unmerged(source: _Axes, merged: dict[Change, set[_Axes]]) -> list[_Axes]:
    """Lists the ways to split the source's first merged axis again, as in [batch * steps, 8]."""
    for at, axis in enumerate(source):
        if axis in merged:
            return [(*source[:at], *parts, *source[at + 1 :]) for parts in merged[axis]]
    return [source]


def _moves_first_axis(source: _Axes, result: _Axes) -> bool:
    """Decides what axes of size 1 leave open: a first axis that was passed on must stay the first."""
    return (
        bool(_is_boundary(source, result, 1, 1, _OLD)) and _is_boundary(source, result, 1, 1, _NEW) is False
    )


def _stays_moved(changes: SizeChanges, op: Operation, result: _Axes) -> bool:
    """It does no harm to merge steps into the first axis, if a later node splits them off again."""
    if result[0][_OLD] == result[0][_NEW]:
        return True
    return len(result) > 1 and _reaches_an_end(changes, op.outputs[0], result[0])


def _reaches_an_end(changes: SizeChanges, start: Tensor, axis: Change) -> bool:
    """Tells whether a merged axis is still there in a tensor that nothing reads."""
    pending, seen = [start], {start}
    while pending:
        readers = pending.pop().consumers()
        if not readers:
            return True
        for tensor in (tensor for op in readers for tensor in op.outputs):
            if tensor not in seen and axis in changes.changed_axes(tensor):
                seen.add(tensor)
                pending.append(tensor)
    return False


def _constants(target: Tensor) -> tuple[Tensor, ...]:
    """Finds the constants that make up a Reshape's sizes, or none if it measures every size."""
    op = skip_identities(target).op
    if op.type == "Const":
        return (target,)
    parts = op.inputs if op.type == "Pack" else op.inputs[:-1] if op.type == "ConcatV2" else ()
    values = {part: small_value(part) for part in parts if skip_identities(part).op.type != "Shape"}
    known = {part: value for part, value in values.items() if value is not None}
    if len(known) == len(set(parts)) or any((value == -1).any() for value in known.values()):
        return tuple(known)
    return ()
