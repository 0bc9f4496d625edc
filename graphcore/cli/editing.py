"""`cut` and `freeze`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import graphcore
from graphcore.cli import describing, options, terminal
from graphcore.cli.rewriting import announcement, show_unless_streamed, warn_of_loss
from graphcore.wording import counted

if TYPE_CHECKING:
    from graphcore.reports.writing import Written

_SHARED_OPTIONS = [
    click.option(
        "--input",
        "inputs",
        metavar="NAME[=SHAPE]",
        multiple=True,
        help="A tensor to turn into a placeholder, perhaps of another shape. May be repeated.",
    ),
    options.out("A GraphDef file, text for .pbtxt; or a new folder, ending in /, for a SavedModel."),
    click.option("--checkpoint", metavar="PREFIX", help="Where the weights are.  [default: the model's own]"),
    click.option(
        "--fix",
        metavar="NAME=VALUE",
        multiple=True,
        help="A tensor to turn into a constant, such as training=false or keep_prob=1.0. May be repeated.",
    ),
    click.option(
        "--resize",
        metavar="NAME=SHAPE",
        multiple=True,
        help="A new shape for a placeholder, such as image=?,224,224,3. May be repeated.",
    ),
    click.option(
        "--inline", is_flag=True, help="First inline function calls, so that their tensors can be named."
    ),
    click.option("--clear-devices", is_flag=True, help="Remove the device of every node."),
    options.tags,
]


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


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
@_shared_options
@click.option("--keep-variables", is_flag=True, help="Leave variables as they are, without their values.")
def cut(
    file: str, outputs: tuple[str, ...], out: str, checkpoint: str | None, keep_variables: bool, **edits: Any
) -> None:
    """Keep only what the outputs need. Weights in a checkpoint go along, as constants.

    \b
    Examples:
      graphcore cut model.pb --output logits -o small.pb
      graphcore cut model.pb --input block_3/relu --output logits -o head.pb
    """
    with terminal.working(f"Reading {file}", steps=3) as work:
        graph = _edited(file, work, list(outputs), **edits)
        work.step(f"Writing {out}")
        written = graphcore.write_model(
            graph, out, outputs, keep_variables=keep_variables, checkpoint=checkpoint
        )
    _report(file, out, written, outputs)


@click.command(short_help="One file, with the weights as constants.")
@options.file
@click.option(
    "--output", "outputs", metavar="NAME", multiple=True, help="A node or tensor to keep. May be repeated."
)
@click.option("--signature", metavar="NAME", help="The signature to keep.  [default: serving_default]")
@_shared_options
def freeze(
    file: str, outputs: tuple[str, ...], signature: str | None, out: str, checkpoint: str | None, **edits: Any
) -> None:
    """Turn variables into constants, inline calls, and keep what the signature or the outputs need.

    \b
    Examples:
      graphcore freeze saved_model/ -o frozen.pb
      graphcore freeze model.ckpt-1000 --output logits --fix is_training=false -o frozen.pb
    """
    with terminal.working(f"Reading {file}", steps=4) as work:
        graph = _edited(file, work, None, **edits)
        if not outputs and signature is None and not graph.signatures:
            likely = [each.name for each in graphcore.summarize(graph).outputs[:1]]
            guess = f", perhaps: --output {likely[0]}" if likely else "."
            raise click.UsageError(f"{file} has no signatures, so name its outputs{guess}")
        work.step("Freezing")
        graph = graphcore.transforms.freeze(graph, outputs or None, signature, checkpoint)
        work.step(f"Writing {out}")
        written = graphcore.write_model(graph, out, outputs, checkpoint=checkpoint)
    # To keep just one signature, as tensors named after its keys, is what freezing means.
    lost = [part for part in written.left_behind if not part.startswith("signature")]
    _report(file, out, written._replace(left_behind=lost), outputs)


def _edited(
    file: str,
    work: terminal.Work,
    outputs: list[str] | None,
    *,
    tags: list[str] | None,
    inputs: tuple[str, ...],
    fix: tuple[str, ...],
    resize: tuple[str, ...],
    inline: bool,
    clear_devices: bool,
) -> graphcore.Graph:
    from graphcore import transforms
    from graphcore.lookup import find_tensor

    values = options.assignments(fix, "--fix training=false")
    resized = options.shapes(resize, "--resize image=?,224,224,3")
    given = options.assignments(inputs, "--input features=?,7,7,64", needs_value=False)
    fed = {name: None if text is None else options.sizes(text) for name, text in given.items()}
    graph = graphcore.load(file, tags)
    work.step("Editing")
    if inline:
        graph = transforms.inline_functions(graph)
    if values:
        constants = {name: _value(text or "", find_tensor(graph, name)) for name, text in values.items()}
        try:
            graph = transforms.fix_inputs(graph, constants)
        except TypeError as error:
            raise ValueError(str(error)) from None
    if fed or outputs:
        graph = transforms.cut(graph, fed, outputs)
    if resized:
        graph = transforms.resize_inputs(graph, resized)
    return transforms.clear_devices(graph) if clear_devices else graph


def _value(text: str, tensor: graphcore.Tensor) -> Any:
    import json

    if tensor.dtype == graphcore.string and not text.startswith("["):
        return text
    try:
        value = json.loads(text if tensor.dtype == graphcore.string else text.lower())
    except ValueError:
        raise ValueError(
            f"Cannot fix {tensor.name!r} to {text!r}: give a number, true, false or a [list]."
        ) from None
    return bool(value) if tensor.dtype.is_bool and value in (0, 1) else value


def _report(file: str, out: str, written: Written, outputs: tuple[str, ...]) -> None:
    summary = graphcore.summarize(written.graph)
    weights = ", with the checkpoint's weights as constants" if written.was_frozen else ""
    page = announcement(out, f"a {written.kind} of {counted(summary.nodes, 'node')}{weights}")
    describing.endpoints(page, summary, show_all=False)
    describing.leftovers(page, graphcore.training_leftovers(written.graph, outputs or None), show_all=False)
    show_unless_streamed(page, out)
    could_keep = written.kind == "GraphDef" and "variables" not in written.left_behind
    remedy = "End OUT with / for a SavedModel, which does." if could_keep else ""
    warn_of_loss(out, file, written.left_behind, remedy)
