"""The options of the commands that edit a model, and the order in which they apply."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import graphcore
from graphcore.cli import options, terminal

if TYPE_CHECKING:
    from graphcore.reports.writing import Written

Names = tuple[str, ...]

_RENAME_EXAMPLE = "--rename output_0=scores"
_SHARED_OPTIONS = [
    options.repeated(
        "--input", "inputs", "NAME[=SHAPE]", "A tensor to turn into a placeholder, perhaps of another shape."
    ),
    options.out("A GraphDef file, text for .pbtxt; or a new folder, ending in /, for a SavedModel."),
    click.option("--checkpoint", metavar="PREFIX", help="Where the weights are.  [default: the model's own]"),
    options.repeated(
        "--fix",
        "fix",
        "NAME=VALUE",
        "A tensor to turn into a constant, such as training=false or keep_prob=1.0.",
    ),
    options.repeated(
        "--resize", "resize", "NAME=SHAPE", "A new shape for a placeholder, such as image=?,224,224,3."
    ),
    click.option(
        "--inline", is_flag=True, help="First inline function calls, so that their tensors can be named."
    ),
    click.option("--repair", is_flag=True, help="First mend a file that was frozen with its assignments."),
    click.option("--expose-state", is_flag=True, help="Make each written variable an input and an output."),
    click.option("--inference-mode", is_flag=True, help="Have batch norms take their moving averages."),
    click.option("--channels-last", is_flag=True, help="Give channels-first ops the layout of a CPU."),
    click.option("--older-ops", is_flag=True, help="Write Add for AddV2 and so on, where that is exact."),
    options.repeated("--rename", "rename", "OLD=NEW", "A new name for a node of the result, or for a key's."),
    click.option("--clear-devices", is_flag=True, help="Remove the device of every node."),
    click.option(
        "--weights",
        type=click.Choice(["float16", "int8"]),
        help="Store large weights at a half or a quarter of their size. This changes the numbers.",
    ),
    options.tags,
]


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


class Edits(NamedTuple):
    """What `shared_options` gives a command."""

    inputs: Names
    out: str
    checkpoint: str | None
    fix: Names
    resize: Names
    inline: bool
    repair: bool
    expose_state: bool
    inference_mode: bool
    channels_last: bool
    older_ops: bool
    rename: Names
    clear_devices: bool
    weights: str | None
    tags: options.Tags

    def load(
        self,
        file: str,
        work: terminal.Work,
        outputs: Names,
        signatures: Names | None,
        takes_ends: bool = False,
    ) -> tuple[graphcore.Graph, Names]:
        """Gives the graph and its outputs' names. `signatures` are those to freeze, or None for a cut.

        With `takes_ends`, every end of a graph without variables may serve if nothing else names outputs.
        """
        from graphcore import transforms
        from graphcore.lookup import by_tensor, find_output, find_tensor
        from graphcore.model.signatures import served_names
        from graphcore.reports.opening import as_graph

        options.assignments(self.rename, _RENAME_EXAMPLE)  # A mistake is refused before the work starts.
        values = options.assignments(self.fix, "--fix training=false")
        resized = options.shapes(self.resize, "--resize image=?,224,224,3")
        given = options.assignments(self.inputs, "--input features=?,7,7,64", needs_value=False)
        fed = {name: None if text is None else options.sizes(text) for name, text in given.items()}
        graph = as_graph(file, self.tags)
        work.step("Editing")
        if self.repair:
            graph = transforms.repair(graph)
        if self.inline:
            graph = transforms.inline_functions(graph)
        # Keys become names here, since an edit may drop their signature.
        outputs = tuple(find_output(graph, name).name for name in outputs)
        sizes = {tensor.name: shape for tensor, shape in by_tensor(graph, resized).items()}
        is_unnamed = signatures == () and not outputs and not served_names(graph.signatures)
        if is_unnamed and not (takes_ends and not graph.variables):
            summary = graphcore.summarize(graph)
            if summary.saved_functions:
                name = summary.saved_functions[0].name.partition("#")[0]
                raise click.UsageError(
                    f"{file} has no signatures, so name a function, perhaps: --function {name}"
                )
            likely = [each.name for each in summary.outputs[:1]]
            guess = f", perhaps: --output {likely[0]}" if likely else "."
            raise click.UsageError(f"{file} has no signatures, so name its outputs{guess}")
        if values:
            constants = {name: _value(text or "", find_tensor(graph, name)) for name, text in values.items()}
            try:
                graph = transforms.fix_inputs(graph, constants)
            except TypeError as error:
                raise ValueError(str(error)) from None
        if self.inference_mode:  # A cut would take away the updates that tell which the moving averages are.
            graph = transforms.inference_mode(graph, outputs if outputs and not signatures else None)
        if fed or resized or signatures is None:
            served = []
            if signatures or not (outputs or is_unnamed):
                from graphcore.transforms.serving import served_nodes

                served = served_nodes(graph, signatures or None)
            graph = transforms.cut(graph, fed, None if is_unnamed else [*outputs, *served])
        if self.expose_state:
            graph, outputs = _with_state_exposed(graph, signatures or None, outputs)
        if sizes := {name: shape for name, shape in sizes.items() if graph._find_tensor(name) is not None}:
            graph = transforms.resize_inputs(graph, sizes)
        if self.channels_last:
            graph = transforms.channels_last(graph)
        return transforms.clear_devices(graph) if self.clear_devices else graph, outputs

    def write(
        self, graph: graphcore.Graph, work: terminal.Work, outputs: Names, keep_variables: bool = False
    ) -> Written:
        """Applies the options that come after freezing."""
        work.step(f"Writing {self.out}")
        names = options.assignments(self.rename, _RENAME_EXAMPLE)
        return graphcore.write_model(
            graph,
            self.out,
            outputs,
            keep_variables=keep_variables,
            checkpoint=self.checkpoint,
            weights=self.weights,
            older_ops=self.older_ops,
            rename={old: new or "" for old, new in names.items()},
        )


def _with_state_exposed(
    graph: graphcore.Graph, signatures: Names | None, outputs: Names
) -> tuple[graphcore.Graph, Names]:
    """Named outputs are joined by the new state, or the next step would cut it away."""
    exposed = graphcore.transforms.expose_state(graph, signatures, outputs or None)
    if signatures or not outputs:
        return exposed, outputs
    known = {key for each in graph.signatures.values() for key in each.inputs}
    served = exposed.signatures.get("serving_default", graphcore.SignatureDef())
    keys = sorted(set(served.inputs).intersection(served.outputs) - known)
    return exposed, tuple(dict.fromkeys([*outputs, *(served.outputs[key].name for key in keys)]))


def _value(text: str, tensor: graphcore.Tensor) -> Any:
    """Reads a value as Python or JSON spells it."""
    import ast

    dtype = tensor.op.get_attr("dtype") if tensor.op.type == "VarHandleOp" else tensor.dtype.base_dtype
    if dtype == graphcore.string and not text.startswith("["):
        return text
    words = {"true": True, "false": False, **{word: float(word) for word in ("inf", "infinity", "nan")}}

    class Words(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Constant(words[node.id]) if node.id in words else node

    try:
        source = text if dtype == graphcore.string else text.lower()
        value = ast.literal_eval(Words().visit(ast.parse(source.strip(), mode="eval")))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(
            f"Cannot fix {tensor.name!r} to {text!r}: give a number, true, false or a [list]."
        ) from None
    return bool(value) if dtype.is_bool and value in (0, 1) else value
