"""Folds the name scopes of a graph into a few boxes."""

import heapq
import re
from collections import Counter
from typing import NamedTuple

from graphcore._core.analysis.scope_tree import ScopeTree
from graphcore.reports import op_groups
from graphcore.reports.node_roles import NodeRoles

# Keras names the layers of a block alike, as in "block_3_expand" or "conv2_block1_1_bn".
_BLOCK_NAME = re.compile(r"(.*[A-Za-z]_?\d+[a-z]?)_[\d_]*[A-Za-z]")
_LONGEST_LAYER_NAME = 200


class Box(NamedTuple):
    nodes: list[int]  # their ids
    first: str  # the name of its node or scope
    last: str | None  # set for a run of several, which follow one another in the flow of data
    frames: tuple[str, ...]  # the opened scopes around it, outermost first


class _Fold(NamedTuple):
    entries: tuple[int, ...]
    frames: tuple[str, ...]
    title: str | None = None  # A block of layers may have a name.


def fold(roles: NodeRoles, members: int, most_boxes: int, keeps_layers: bool) -> list[Box]:
    """Opens the largest scopes first, for as long as their contents fit.

    With `keeps_layers`, a scope with at most one product, lookup or loop stays a box, named after that scope.
    """
    cores = roles.where(op_groups.is_core_of_layer) & members if keeps_layers else 0
    tree, total = ScopeTree(roles.nodes, members, cores), members.bit_count()

    def is_one_layer(part: _Fold) -> bool:
        is_most = 2 * _size(tree, part) > total > most_boxes
        return bool(cores) and not is_most and sum(map(tree.marked, part.entries)) < 2

    folds = _open(tree, _Fold((0,), ())) if members else []
    if len(folds) > most_boxes:
        runs = _in_runs(tree, _in_blocks(tree, folds, cores), most_boxes)
        return [_box(tree, each, bool(cores)) for each in runs]
    closed = [(-_size(tree, each), each) for each in folds]
    heapq.heapify(closed)
    settled: list[_Fold] = []
    while closed:
        # Scopes of one size are mostly copies of one layer, and look best opened all together or not at all.
        size, alike = closed[0][0], []
        while closed and closed[0][0] == size:
            alike.append(heapq.heappop(closed)[1])
        room = most_boxes - len(closed) - len(settled)
        if size < -1 and (layers := list(filter(is_one_layer, alike))):
            settled += layers
            alike = [each for each in alike if not is_one_layer(each)]
            room -= len(layers)
        inner = [part for each in alike for part in _open(tree, each)] if size < -1 else []
        if inner and len(inner) > room and len(alike) == 1 and -size > total // 2 and room > 3:
            settled += _in_runs(tree, _in_blocks(tree, inner, cores), room)  # One box would hide too much.
        elif inner and len(inner) <= room:
            for part in inner:
                heapq.heappush(closed, (-_size(tree, part), part))
        else:
            settled += alike
    return [_box(tree, each, bool(cores)) for each in settled]


def _size(tree: ScopeTree, part: _Fold) -> int:
    return sum(map(tree.size, part.entries))


def _open(tree: ScopeTree, part: _Fold) -> list[_Fold]:
    """Opens one level of scopes, and any further scopes that hold just one thing."""
    entries, name = list(part.entries), ""
    while len(entries) == 1 and (children := tree.children(entries[0])):
        entries, name = children, tree.name(entries[0])
    frames = (*part.frames, name) if name and len(entries) > 1 else part.frames
    return [_Fold((entry,), frames) for entry in entries]


def _in_blocks(tree: ScopeTree, parts: list[_Fold], cores: int) -> list[_Fold]:
    """Joins the layers of each residual block, those that are named alike, and those that only follow one."""
    if not cores:
        return parts
    blocks: list[tuple[list[int], str | None]] = []
    for entries, has_core in tree.segments([entry for part in parts for entry in part.entries]):
        titles = Counter(filter(None, (_block_name(tree.name(entry)) for entry in entries)))
        title = (
            max(titles, key=titles.__getitem__)
            if 2 * max(titles.values(), default=0) > titles.total()
            else None
        )
        if blocks and title and title in (blocks[-1][1], tree.name(blocks[-1][0][0])):
            blocks[-1][0].extend(entries)
            blocks[-1] = blocks[-1][0], title
        elif blocks and not title and not has_core:
            blocks[-1][0].extend(entries)
        else:
            blocks.append((entries, title))
    found = [_Fold(tuple(entries), parts[0].frames, title) for entries, title in blocks]
    is_lopsided = 2 * max(_size(tree, each) for each in found) > sum(_size(tree, each) for each in found)
    return parts if is_lopsided else found


def _block_name(name: str) -> str | None:
    scope, slash, layer = name.rpartition("/")
    found = _BLOCK_NAME.match(layer[:_LONGEST_LAYER_NAME])
    return f"{scope}{slash}{found[1]}" if found else None


def _in_runs(tree: ScopeTree, parts: list[_Fold], count: int) -> list[_Fold]:
    """Joins neighbours in the flow of data, so that the runs hold about as many nodes each."""
    if len(parts) <= count:
        return parts
    total, passed = sum(_size(tree, part) for part in parts), 0
    runs: dict[int, list[int]] = {}
    for part in parts:
        size = _size(tree, part)
        runs.setdefault((2 * passed + size) * count // (2 * total), []).extend(part.entries)
        passed += size
    return [_Fold(tuple(run), parts[0].frames) for run in runs.values()]


def _box(tree: ScopeTree, part: _Fold, is_layer: bool) -> Box:
    entries = list(part.entries)
    while not is_layer and len(entries) == 1 and len(children := tree.children(entries[0])) == 1:
        entries = children
    if part.title and len(entries) > 1:
        return Box(tree.nodes(entries), part.title, None, part.frames)
    last = tree.name(entries[-1]) if len(entries) > 1 else None
    return Box(tree.nodes(entries), tree.name(entries[0]), last, part.frames)
