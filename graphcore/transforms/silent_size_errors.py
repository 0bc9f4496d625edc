"""Finds the nodes that would run at the new sizes, but give a wrong result, in loops and branches too."""

from collections import defaultdict
from typing import NamedTuple

from graphcore._core.base.limits import MAX_RESIZED_NESTING
from graphcore._core.views.elements import Operation
from graphcore.messages import NameAttrList
from graphcore.transforms import loop_counts
from graphcore.transforms.dropped_rows import INDEXING_OPS, short_slices
from graphcore.transforms.loop_counts import ARRAY_READS, LIST_READS, Read
from graphcore.transforms.mixed_rows import mixing_reshapes
from graphcore.transforms.size_changes import (
    BRANCHES,
    CALL,
    LOOPS,
    Finding,
    SizeChanges,
    arguments_of,
    functions_of,
    open_body,
    unstacked,
)

SEARCHED_OPS = ("Reshape", *INDEXING_OPS, *LIST_READS, *ARRAY_READS)


class _Body(NamedTuple):
    findings: list[Finding]
    reads: list[tuple[int, tuple[int, int]]]  # Each has an argument's position and the rows that it indexes.


def find_silent_errors(changes: SizeChanges) -> list[Finding]:
    """A finding inside a function is reported for the loop or branch that runs it."""
    return _search(changes, {}, 0)[0]


def _search(changes: SizeChanges, done: dict[object, _Body], depth: int) -> tuple[list[Finding], list[Read]]:
    findings = [*mixing_reshapes(changes), *short_slices(changes)]
    has_switch_loops = bool(changes.operations(["LoopCond"]))
    reads = list(loop_counts.reads_of_changed_axes(changes)) if depth or has_switch_loops else []
    loops: dict[Operation, set[tuple[int, int]]] = defaultdict(set)
    for op in changes.operations(LOOPS + BRANCHES) if depth < MAX_RESIZED_NESTING else ():
        arguments = arguments_of(op)
        if not any(changes.has_changed(unstacked(tensor)) for tensor in arguments):
            continue
        for function in functions_of(op):
            body = _search_body(changes, op, function, done, depth)
            findings += [finding._replace(op=op) for finding in body.findings]
            reads += [Read((arguments[position],), rows) for position, rows in body.reads]
            if op.type in LOOPS and body.reads:
                loops[op].update(rows for _, rows in body.reads)
    for read in reads if has_switch_loops else ():
        for variable in loop_counts.index_sources(read):
            loops[loop_counts.switch_loop_of(variable)].add(read.rows)
    return [*findings, *loop_counts.short_loops(changes, loops)], reads


def _search_body(
    caller: SizeChanges, op: Operation, function: NameAttrList, done: dict[object, _Body], depth: int
) -> _Body:
    """Searches a function once for each set of shapes that it is given."""
    key = function.name, tuple(caller.sizes(unstacked(tensor)) for tensor in arguments_of(op))
    if key in done:
        return done[key]
    body = done[key] = _Body([], [])
    if (changes := open_body(caller, op, function)) is None:
        return body
    findings, reads = _search(changes, done, depth + 1)
    for inner, problem, sources in findings:
        place = f"runs function {function.name!r}, whose node {inner.name.removeprefix(f'{CALL}/')!r}"
        origins = (changes.origin(each)[1] if each.graph is changes.graph else each for each in sources)
        body.findings.append(Finding(op, f"{place} ({inner.type}) {problem}", tuple(origins)))
    positions = {tensor: position for position, tensor in enumerate(changes.arguments)}
    for read in reads:
        sources = tuple(loop_counts.index_sources(read, positions))
        body.reads.extend((positions[tensor], read.rows) for tensor in sources if tensor in positions)
    return body
