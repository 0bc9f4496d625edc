"""`check` and `diff`, which exit with 1 when they find something."""

from __future__ import annotations

from itertools import takewhile
from typing import TYPE_CHECKING

import click

import graphcore
from graphcore.cli import options, terminal
from graphcore.cli.terminal import Page, Piece
from graphcore.wording import counted

if TYPE_CHECKING:
    from graphcore.reports.comparing import Change, Difference

_LONGEST_VALUE = 200


@click.command(short_help="All that would stop TensorFlow importing a graph, or running its functions.")
@options.file
@click.option("--import-only", is_flag=True, help="Leave out the faults that an import passes over.")
@options.tags
@options.as_json
def check(file: str, import_only: bool, tags: options.Tags, as_json: bool) -> int:
    """List all that would stop TensorFlow importing the graph or running its functions, and what to do.

    Exits with 1 if there is any such fault.

    \b
    Examples:
      graphcore check model.pb
      graphcore check edited.pbtxt --json
    """
    with terminal.working(f"Checking {file}"):
        faults = graphcore.check(file, tags, import_only=import_only)
    if as_json:
        terminal.emit_json({"faults": faults})
        return int(bool(faults))
    page = Page()
    for fault, following in zip(faults, [*faults[1:], None], strict=False):
        place = _named(fault.node, fault.op, fault.function) if fault.node is not None else ["the graph"]
        page.line((f"{fault.kind}: ", "bold red"), *place, f": {fault.message}")
        if not following or following.advice != fault.advice:
            page.line((f"  {fault.advice}", "dim"))
    if faults:
        stopped = "importing" if import_only else "importing or running"
        page.heading(f"{counted(len(faults), 'fault')} would stop TensorFlow {stopped} {file}.")
    else:
        page.line((f"No faults: TensorFlow can import {file}.", "green"))
    page.show()
    return int(bool(faults))


def _named(name: str, op: str | None, function: str | None) -> list[str | Piece]:
    return [(name or '""', "cyan"), f" ({op})" if op else "", f" in function {function}" if function else ""]


@click.command(short_help="How two models differ, down to the attr or weight.")
@click.argument("a", type=click.Path(readable=False))
@click.argument("b", type=click.Path(readable=False))
@options.repeated("--ignore-attr", "ignored", "NAME", "An attr that does not count, such as _output_shapes.")
@options.tags
@options.as_json
def diff(a: str, b: str, ignored: tuple[str, ...], tags: options.Tags, as_json: bool) -> int:
    """List the nodes, functions, signatures and variables that B adds to A, removes or changes.

    The order of nodes, the format of the files and attrs that hold their default do not count. Exits with 1
    if the models differ.

    \b
    Examples:
      graphcore diff old.pb new.pbtxt
      graphcore diff export/1/ export/2/ --ignore-attr _output_shapes
    """
    with terminal.working(f"Comparing {a} with {b}"):
        found = graphcore.diff(a, b, tags, ignored)
    if as_json:
        terminal.emit_json(found)
        return int(bool(found))
    page = Page()
    groups = ("-", "red", found.removed), ("+", "green", found.added), ("~", "yellow", found.changed)
    for mark, style, group in groups:
        for difference in group:
            _difference(page, (f"{mark} ", f"bold {style}"), difference)
    if found:
        page.heading(
            f"{len(found.added):,} added, {len(found.removed):,} removed, {len(found.changed):,} changed."
        )
    else:
        page.line(("No differences.", "green"))
    for note in found.notes:
        page.line((note, "dim"))
    page.show()
    return int(bool(found))


def _difference(page: Page, mark: Piece, difference: Difference) -> None:
    kind = "" if difference.kind == "node" else f"{difference.kind} "
    page.line(mark, kind, *_named(difference.name, difference.op, difference.function))
    for change in difference.changes:
        page.line(f"    {change.part}{f' {change.key}' if change.key else ''}: ", *_change(change))


def _excerpt(text: str | None, start: int) -> str:
    if text is None:
        return "(none)"
    end = start + _LONGEST_VALUE
    return f"{'...' * (start > 0)}{text[start:end]}{'...' * (end < len(text))}"


def _change(change: Change) -> list[str | Piece]:
    """Of two long values it shows the place where they first differ."""
    if change.before == change.after:
        return [f"{_excerpt(change.before, 0)}, " if change.before else "", change.detail or ""]
    shared = sum(takewhile(bool, map(str.__eq__, change.before or "", change.after or "")))
    start = shared - _LONGEST_VALUE // 4 if shared > 3 * _LONGEST_VALUE // 4 else 0
    before, after = _excerpt(change.before, start), _excerpt(change.after, start)
    return [(before, "red"), " -> ", (after, "green"), f"; {change.detail}" if change.detail else ""]
