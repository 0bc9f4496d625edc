"""`summary` and `shapes`."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

import click

import graphcore
from graphcore.cli import listings, options, terminal
from graphcore.cli.terminal import Page
from graphcore.files.sniffing import CHECKPOINT, EVENT_FILE, TFJS_MODEL
from graphcore.wording import counted, shape_text, size_text

if TYPE_CHECKING:
    from graphcore.reports.leftovers import Leftover, PythonCall
    from graphcore.reports.summary import Endpoint, Summary

_MOST_INPUTS, _MOST_OUTPUTS, _MOST_OPS, _MOST_DEVICES, _MOST_SIGNATURES = 20, 8, 24, 6, 8
_TENSOR_STYLES = ("cyan", "green", "", "dim", "dim")
_REMARKS = {
    "extra": "the likeliest outputs do not need it",
    "optional": "has a default",
    "pipeline": "from the input pipeline",
    "chore": "for training, saving or setting up",
    **dict.fromkeys(["signature", "returned", "required", "prediction", "other"], ""),
}
_LIKELY_ROLES = ("signature", "returned", "prediction", "loss or metric")


@click.command(short_help="What is in a model: inputs, outputs, parameters and ops.")
@options.file
@options.tags
@options.show_all
@options.as_json
def summary(file: str, tags: options.Tags, show_all: bool, as_json: bool) -> None:
    """Show a model's inputs, likely outputs, signatures, parameters and ops.

    \b
    Examples:
      graphcore summary frozen.pb
      graphcore summary saved_model/ --json | jq -r '.outputs[0].name'
    """
    with terminal.working(f"Reading {file}"):
        report = graphcore.summarize(file, tags, None) if show_all else graphcore.summarize(file, tags)
    if as_json:
        terminal.emit_json(report)
        return
    page = Page()
    _overview(page, file, report)
    if report.signatures:
        _signatures(page, report, show_all)
    if report.kind == CHECKPOINT:
        _rest(page, listings.entries(page, report.entries, show_all))
    elif report.saved_functions:
        _rest(page, listings.functions(page, report.saved_functions, show_all), " functions")
    elif show_all or not report.signatures:
        endpoints(page, report, show_all)
    elif needed := [each for each in report.inputs if each.role in ("required", "optional")]:
        page.heading("Inputs outside the signatures")
        _tensors(page, needed[:_MOST_INPUTS])
        _rest(page, len(needed) - _MOST_INPUTS)
    leftovers(page, report.leftovers, show_all)
    _python_calls(page, report.python_calls, show_all)
    _counts(page, "Unknown ops", report.unknown_ops, None, "bold yellow")
    _counts(page, "Devices", report.devices, None if show_all else _MOST_DEVICES)
    _counts(page, "Ops", report.ops, None if show_all else _MOST_OPS)
    page.show()


def _overview(page: Page, file: str, report: Summary) -> None:
    kind = f"{'gzipped ' * report.is_gzipped}{'text' if report.is_text else 'binary'} {report.kind}"
    tagged = f" tagged {', '.join(report.tags)}" if report.tags else ""
    functions = f", and {report.function_nodes:,} in {counted(report.functions, 'function')}"
    if report.kind == CHECKPOINT:
        page.line((file, "bold"), "  checkpoint of weights alone, with no graph")
    else:
        title = report.kind if report.kind in (EVENT_FILE, TFJS_MODEL) else kind + tagged
        page.line((file, "bold"), f"  {title}, producer {report.producer}")
        page.line(counted(report.nodes, "node"), functions if report.functions else "")
    weights = report.parameters
    if not weights.in_variables:
        place = " in constants" if weights.total else ""
    elif weights.in_constants:
        place = f": {weights.in_variables:,} in variables, {weights.in_constants:,} in constants"
    else:
        place = " in variables"
    size = f" ({size_text(weights.bytes)})" if weights.total else ""
    page.line(counted(weights.total, "parameter"), size, place)
    if weights.in_other_variables:
        use = "are no weights, such as an optimiser's" if report.entries else "the outputs do not use"
        page.line((f"{weights.in_other_variables:,} more in variables that {use}", "dim"))
    if report.cost and report.cost.macs != 0:
        from graphcore.cli.cost_page import cost_line

        page.line(cost_line(report.cost.macs, report.cost.inputs, report.cost.uncounted > 0))
    if weights.in_variables and not report.checkpoint:
        page.line(("No checkpoint came with it, so the variables have no values here.", "yellow"))


def _cells(each: Endpoint) -> list[str]:
    return [each.name, each.dtype or "?", shape_text(each.shape)]


def _rest(page: Page, count: int, what: str = "") -> None:
    if count > 0:
        page.line((f"  and {count:,} more{what}; summary --all lists them", "dim"))


def _signatures(page: Page, report: Summary, show_all: bool) -> None:
    limit = None if show_all else _MOST_INPUTS
    for name, signature in list(report.signatures.items())[: None if show_all else _MOST_SIGNATURES]:
        page.heading(f"Signature {name}")
        sides = {"input": signature.inputs, "output": signature.outputs}
        rows = [
            [side, key, *_cells(each)] for side in sides for key, each in list(sides[side].items())[:limit]
        ]
        page.table(rows, ("dim", "bold", *_TENSOR_STYLES))
        _rest(page, sum(map(len, signature)) - len(rows))
    _rest(page, 0 if show_all else len(report.signatures) - _MOST_SIGNATURES, " signatures")


def endpoints(page: Page, report: Summary, show_all: bool) -> None:
    inputs = report.inputs + [each for each in report.other_inputs if show_all or each.role == "pipeline"]
    page.heading("Inputs", "" if inputs else "none")
    _tensors(page, inputs[: None if show_all else _MOST_INPUTS])
    _rest(page, 0 if show_all else len(inputs) - _MOST_INPUTS)
    likely = sum(each.role in _LIKELY_ROLES for each in report.outputs)
    page.heading("Outputs", "none" if not report.outputs else "likeliest first" * (len(report.outputs) > 1))
    limit = len(report.outputs) if show_all else min(likely or _MOST_OUTPUTS, _MOST_OUTPUTS)
    _tensors(page, report.outputs[:limit])
    _rest(page, len(report.outputs[limit:]) + report.unlisted_outputs, ", less likely")


def _tensors(page: Page, found: Sequence[Endpoint]) -> None:
    rows = [[*_cells(each), each.op, _REMARKS.get(each.role, each.role)] for each in found]
    page.table(rows, _TENSOR_STYLES)


def leftovers(page: Page, found: Sequence[Leftover], show_all: bool) -> None:
    if not found:
        return
    page.heading("Training leftovers", "the outputs depend on these", "bold yellow")
    by_kind: dict[str, list[Leftover]] = {}
    for each in found:
        by_kind.setdefault(each.kind, []).append(each)
    rows = []
    for kind, group in by_kind.items():
        more = f"and {len(group) - 1:,} more" if len(group) > 1 and not show_all else ""
        for each in group if show_all else group[:1]:
            rows.append([kind, each.node, each.op + (f" in {each.function}" if each.function else ""), more])
    page.table(rows, ("", "cyan", "dim", "dim"))


def _python_calls(page: Page, found: Sequence[PythonCall], show_all: bool) -> None:
    if found:
        page.heading(
            "Python functions", "their code is not in the file, so it cannot run elsewhere", "bold yellow"
        )
        shown = found[: None if show_all else _MOST_OUTPUTS]
        rows = [[each.node, each.op + (f" in {each.function}" if each.function else "")] for each in shown]
        page.table(rows, ("cyan", "dim"))
        _rest(page, len(found) - len(shown))


def _counts(page: Page, title: str, counts: dict[str, int], limit: int | None, style: str = "bold") -> None:
    if counts:
        page.heading(title, style=style)
        items = [f"{count:,} {name}" for name, count in counts.items()]
        shown = items[:limit]
        page.wrapped(shown + [f"and {len(items) - len(shown):,} more"] * (len(shown) < len(items)))


@click.command(short_help="The dtype and shape of every tensor.")
@options.file
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@options.input_shapes
@options.tags
@options.as_json
def shapes(
    file: str, patterns: tuple[str, ...], inputs: tuple[str, ...], tags: options.Tags, as_json: bool
) -> None:
    """List every tensor, or those that match a PATTERN, with its dtype and shape.

    A PATTERN with *, ? or [ must match a whole name. Any other matches a part of one.

    \b
    Examples:
      graphcore shapes model.pb logits
      graphcore shapes model.pb 'layer_0/*' --input ids=batch,128
    """
    sizes = options.shapes(inputs, "--input ids=batch,128")
    with terminal.working(f"Reading {file}"):
        rows = graphcore.list_tensors(file, patterns, sizes, tags)
    if as_json:
        terminal.emit_json_rows("tensors", ("name", "op", "dtype", "shape"), rows)
        return
    page = Page()
    *columns, sizes_column = (list(map(itemgetter(index), rows)) for index in range(4))
    texts = {shape: shape_text(shape) for shape in set(sizes_column)}
    page.columns(
        [*columns, list(map(texts.__getitem__, sizes_column))], ("cyan", "dim", "green", ""), indent=""
    )
    page.show()
