"""`cut`, `freeze` and `optimize`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import graphcore
from graphcore._core.passes.frozen_handles import has_frozen_edges
from graphcore.cli import describing, options, terminal
from graphcore.cli.edit_options import Edits, Names, shared_options
from graphcore.cli.written import announcement, show_unless_streamed, warn_of_loss
from graphcore.wording import counted

if TYPE_CHECKING:
    from graphcore.reports.writing import Written

Tables = dict[str, list[list[str]]]  # It has rows of text under each title.

_signature = click.option(
    "--signature",
    "signatures",
    metavar="NAME",
    multiple=True,
    help="A signature to keep. May be repeated.  [default: serving_default]",
)
_keep_variables = click.option(
    "--keep-variables", is_flag=True, help="Leave variables as they are. Only a SavedModel gets their values."
)


@click.command(short_help="The part of a graph between some inputs and outputs.")
@options.file
@click.option(
    "--output",
    "outputs",
    metavar="NAME",
    multiple=True,
    required=True,
    help="A node or tensor to keep. May be repeated.",
)
@shared_options
@_keep_variables
def cut(file: str, outputs: Names, keep_variables: bool, **given: Any) -> None:
    """Keep only what the outputs need. Weights in a checkpoint go along, as constants.

    \b
    Examples:
      graphcore cut model.pb --output logits -o small.pb
      graphcore cut model.pb --input block_3/relu --output logits -o head.pb
    """
    edits = Edits(**given)
    with terminal.working(f"Reading {file}", steps=3) as work:
        graph, outputs = edits.load(file, work, outputs, None)
        written = edits.write(graph, work, outputs, keep_variables)
    _report(file, edits.out, written)


@click.command(short_help="One file, with the weights as constants.")
@options.file
@options.repeated("--output", "outputs", "NAME", "A node or tensor to keep.")
@_signature
@shared_options
def freeze(file: str, outputs: Names, signatures: Names, **given: Any) -> None:
    """Turn variables into constants, inline calls, and keep what the signature or the outputs need.

    \b
    Examples:
      graphcore freeze saved_model/ -o frozen.pb
      graphcore freeze model.ckpt-1000 --output logits --fix is_training=false -o frozen.pb
    """
    edits = Edits(**given)
    with terminal.working(f"Reading {file}", steps=4) as work:
        graph, outputs = edits.load(file, work, outputs, signatures)
        work.step("Freezing")
        graph = graphcore.transforms.freeze(graph, outputs or None, signatures or None, edits.checkpoint)
        written = edits.write(graph, work, outputs)
    _report_frozen(file, edits.out, written)


@click.command(short_help="A frozen graph with fewer nodes and the same results.")
@options.file
@options.repeated("--output", "outputs", "NAME", "A node or tensor to keep.")
@_signature
@shared_options
@_keep_variables
@options.repeated("--skip", "skip", "NAME", "A rewrite to leave out, by its name in the report.")
def optimize(
    file: str, outputs: Names, signatures: Names, keep_variables: bool, skip: Names, **given: Any
) -> None:
    """Freeze the model, fold its constants and batch norms, and remove what does nothing.

    Without outputs or signatures, every end of the graph stays.

    \b
    Examples:
      graphcore optimize saved_model/ -o lean.pb
      graphcore optimize frozen.pb --output logits --resize image=1,224,224,3 --weights int8 -o small.pb
    """
    from graphcore.model.signatures import served_names
    from graphcore.transforms.serving import served_nodes

    edits = Edits(**given)
    counts: dict[str, int] = {}
    with terminal.working(f"Reading {file}", steps=5) as work:
        graph, outputs = edits.load(file, work, outputs, signatures, takes_ends=True)
        is_served = bool(signatures or (not outputs and served_names(graph.signatures)))
        work.step("Freezing")
        if (is_served or graph.variables) and not keep_variables:
            graph = graphcore.transforms.freeze(graph, outputs or None, signatures or None, edits.checkpoint)
        work.step("Optimising")
        before = _size(graph)
        kept = [*outputs, *(served_nodes(graph, signatures or None) if is_served else ())]
        graph = graphcore.transforms.optimize(graph, kept or None, skip=skip, report=counts.update)
        written = edits.write(graph, work, outputs, keep_variables)
    sizes = zip(("nodes", "bytes"), before, _size(written.graph), strict=True)
    tables = {
        "Size": [[name, f"{old:,}", "->", f"{new:,}"] for name, old, new in sizes],
        "Rewrites": [[name, f"{count:,}"] for name, count in sorted(counts.items())],
    }
    (_report if keep_variables else _report_frozen)(file, edits.out, written, tables)
    if _has_dilations(written.graph):
        advice = " For OpenCV, add --skip dilation." if counts.get("dilation") else ""
        terminal.warn(f"OpenCV ignores the dilations of this model, and would give wrong numbers.{advice}")


def _has_dilations(graph: graphcore.Graph) -> bool:
    convolutions = graph.find(type=["Conv2D", "Conv3D", "DepthwiseConv2dNative"])
    return any(set(node.get_attr("dilations")) != {1} for node in convolutions)


def _size(graph: graphcore.Graph) -> tuple[int, int]:
    """Counts the nodes, those of functions included, and the bytes of the GraphDef."""
    nodes = graph._num_nodes + sum(len(body.find()) for body in graph.functions.values())
    return nodes, sum(map(len, graph._stored_pieces()))


def _report_frozen(file: str, out: str, written: Written, tables: Tables | None = None) -> None:
    """A frozen GraphDef names its outputs after their keys, which is all that it can hold of a signature."""
    lost = [part for part in written.left_behind if part != "signatures"]
    _report(file, out, written._replace(left_behind=lost), tables, "Repeat --signature to keep several.")


def _report(file: str, out: str, written: Written, tables: Tables | None = None, remedy: str = "") -> None:
    from graphcore.reports.summary import summarize_edited

    summary = summarize_edited(written.graph, written.outputs)
    weights = ", with the checkpoint's weights as constants" if written.was_frozen else ""
    page = announcement(out, f"a {written.kind} of {counted(summary.nodes, 'node')}{weights}")
    if written.compression is not None:
        page.line(str(written.compression))
    for title, rows in (tables or {}).items():
        if rows:
            page.heading(title)
            page.table(rows, [""] * len(rows[0]))
    describing.endpoints(page, summary, show_all=False)
    leftovers = graphcore.training_leftovers(written.graph, written.outputs or None)
    describing.leftovers(page, leftovers, show_all=False)
    if written.kind == "GraphDef" and (init_ops := written.graph._model.init_ops):
        page.heading("Run first", "to fill the tables")
        page.table([[name] for name in init_ops], [""])
    show_unless_streamed(page, out)
    if written.kind == "GraphDef":
        remedy = "" if "variables" in written.left_behind else "End OUT with / for a SavedModel, which does."
    warn_of_loss(out, file, written.left_behind, remedy)
    if has_frozen_edges(written.graph._module):
        terminal.warn(f"TensorFlow cannot import {out}, since it assigns to constants. --repair mends that.")
