"""`graphcore cost`."""

import click

import graphcore
from graphcore.cli import options, terminal


@click.command(short_help="Multiply-adds, flops, parameters and memory, as formulas.")
@options.file
@options.input_shapes
@click.option("--signature", metavar="NAME", help="The signature to count.  [default: serving_default]")
@options.repeated("--output", "outputs", "NAME", "Count only what this tensor or node needs.")
@click.option(
    "--depth",
    type=click.IntRange(min=1),
    metavar="N",
    default=2,
    help="Levels of scopes to show.  [default: 2]",
)
@options.repeated(
    "--at", "values", "NAME=NUMBER", "The value of a named size, for the shares and the figures."
)
@options.tags
@options.show_all
@options.as_json
def cost(
    file: str,
    inputs: tuple[str, ...],
    signature: str | None,
    outputs: tuple[str, ...],
    depth: int,
    values: tuple[str, ...],
    tags: options.Tags,
    show_all: bool,
    as_json: bool,
) -> None:
    """Count what one call of a model costs, in total and for each scope, without running it.

    An open size of an input gets a name, unless --input gives the shape.

    \b
    Examples:
      graphcore cost saved_model/
      graphcore cost model.pb --input ids=batch,seq --at seq=512
      graphcore cost model.pb --input image=1,224,224,3 --json | jq .macs
    """
    from graphcore.cli.cost_page import show_cost  # The other commands start sooner without these.
    from graphcore.reports.open_sizes import sample_sizes

    shapes = options.shapes(inputs, "--input ids=batch,128")
    with terminal.working(f"Reading {file}"):
        found = graphcore.cost(file, shapes, signature, outputs=outputs or None, tags=tags)
    sizes = _with_values(sample_sizes(found.inputs), values)
    if as_json:
        fields = ("signature", "inputs", "macs", "flops", "parameters", "peak_bytes", "uncounted", "unsized")
        report = {field: getattr(found, field) for field in fields}
        terminal.emit_json(report | {"scopes": found.scopes(depth), "ops": found.ops, "nodes": found.nodes})
        return
    show_cost(file, found, sizes, depth, show_all)


def _with_values(sizes: dict[str, int], values: tuple[str, ...]) -> dict[str, int]:
    for name, text in options.assignments(values, "--at seq=512").items():
        if name not in sizes:
            known = f"The named sizes are: {', '.join(sizes)}" if sizes else "No size has a name."
            raise click.UsageError(f"No input has the size {name!r}. {known}")
        if not (text and text.isascii() and text.isdigit()):
            raise click.UsageError(f"The size {name} must be a number, as in: --at {name}=512")
        sizes[name] = int(text)
    return sizes
