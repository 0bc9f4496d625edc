"""`graphcore convert`."""

from typing import Any

import click

import graphcore
from graphcore.cli import options, terminal
from graphcore.cli.written import announcement, show_unless_streamed, warn_of_loss
from graphcore.wording import counted


@click.command(short_help="From binary to text, or back.")
@options.file
@options.out(
    "The file to write: text for .pbtxt or .txt, gzipped for .gz. For a SavedModel, also a new folder."
)
@click.option(
    "--to", "form", type=click.Choice(["binary", "text"]), help="The format, whatever OUT is named."
)
@click.option(
    "--strip-default-attrs",
    is_flag=True,
    help="Leave out attrs that hold their default, for an older runtime.",
)
@click.option("--graph-only", is_flag=True, help="Write the bare GraphDef of a SavedModel or MetaGraphDef.")
@options.tags
def convert(file: str, out: str, form: str | None, **choices: Any) -> None:
    """Write the same GraphDef, MetaGraphDef or SavedModel as binary or as text. It need not be valid.

    A SavedModel that goes to a folder takes its variables and assets along.

    \b
    Examples:
      graphcore convert model.pb -o model.pbtxt
      graphcore convert saved_model/ -o as_text/
      graphcore convert model.pb -o for_old_runtime.pb --strip-default-attrs
    """
    if choices["tags"] is not None and not choices["graph_only"]:
        raise click.UsageError(
            "--tags and --function need --graph-only; without that, every meta graph is converted."
        )
    with terminal.working(f"Converting {file}"):
        done = graphcore.convert(file, out, text=None if form is None else form == "text", **choices)
    stripped = (
        f", less {counted(done.stripped_attrs, 'default attr')}" if choices["strip_default_attrs"] else ""
    )
    page = announcement(done.path, f"a {'text' if done.is_text else 'binary'} {done.kind}{stripped}")
    show_unless_streamed(page, done.path)
    remedy = "`graphcore freeze` puts the weights in the graph." if "variables" in done.left_behind else ""
    if done.kind == "SavedModel":
        remedy = "Write to a new folder to keep them."
    warn_of_loss(done.path, file, done.left_behind, remedy)
