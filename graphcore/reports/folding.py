"""Folds a graph into few enough boxes to read."""

import heapq
from typing import NamedTuple

from graphcore._core.analysis.scope_tree import ScopeTree
from graphcore.reports.node_roles import NodeRoles


class Box(NamedTuple):
    members: int  # a set of nodes
    first: str  # the name of its node or scope
    last: str | None  # set for a run of several, which follow one another in the flow of data
    frames: tuple[str, ...]  # the opened scopes around it, outermost first


class _Fold(NamedTuple):
    entries: tuple[int, ...]
    frames: tuple[str, ...]


def fold(roles: NodeRoles, members: int, most_boxes: int) -> list[Box]:
    """Opens the largest scopes first, for as long as their contents fit."""
    tree = ScopeTree(roles.nodes, members)
    folds = _open(tree, _Fold((0,), ())) if members else []
    if len(folds) > most_boxes:
        folds = _in_runs(tree, folds, most_boxes)
    closed = [(-_size(tree, each), each) for each in folds]
    heapq.heapify(closed)
    settled: list[_Fold] = []
    while closed:
        # Scopes of one size are mostly copies of one layer, and look best opened all together or not at all.
        size, alike = closed[0][0], []
        while closed and closed[0][0] == size:
            alike.append(heapq.heappop(closed)[1])
        room = most_boxes - len(closed) - len(settled)
        inner = [part for each in alike for part in _open(tree, each)] if size < -1 else []
        if inner and len(inner) > room and len(alike) == 1 and -size > members.bit_count() // 2 and room > 3:
            settled += _in_runs(tree, inner, room)  # one box would hide most of the graph
        elif inner and len(inner) <= room:
            for part in inner:
                heapq.heappush(closed, (-_size(tree, part), part))
        else:
            settled += alike
    return [_box(tree, each) for each in settled]


def _size(tree: ScopeTree, part: _Fold) -> int:
    return sum(map(tree.size, part.entries))


def _open(tree: ScopeTree, part: _Fold) -> list[_Fold]:
    """One level, past any scopes that hold just one thing."""
    entries, name = list(part.entries), ""
    while len(entries) == 1 and (children := tree.children(entries[0])):
        entries, name = children, tree.name(entries[0])
    frames = (*part.frames, name) if name and len(entries) > 1 else part.frames
    return [_Fold((entry,), frames) for entry in entries]


def _in_runs(tree: ScopeTree, parts: list[_Fold], count: int) -> list[_Fold]:
    """Neighbours in the flow of data, joined so that the runs hold about as many nodes each."""
    total, passed = sum(_size(tree, part) for part in parts), 0
    runs: dict[int, list[int]] = {}
    for part in parts:
        size = _size(tree, part)
        runs.setdefault((2 * passed + size) * count // (2 * total), []).extend(part.entries)
        passed += size
    return [_Fold(tuple(run), parts[0].frames) for run in runs.values()]


def _box(tree: ScopeTree, part: _Fold) -> Box:
    entries = list(part.entries)
    while len(entries) == 1 and len(children := tree.children(entries[0])) == 1:
        entries = children
    last = tree.name(entries[-1]) if len(entries) > 1 else None
    return Box(tree.members(entries), tree.name(entries[0]), last, part.frames)
