"""From a file to a checked graph."""

from __future__ import annotations

from graphcore._core.wire.validation import DamagedMessage
from graphcore.errors import OpError
from graphcore.files import sources
from graphcore.graph import Graph
from graphcore.model.record import Model


def load(
    source: sources.PathOrContent,
    tags: sources.Tags = None,
    *,
    function: str | None = None,
    training: bool = False,
) -> Graph:
    """Opens a graph, checks every node and infers every shape.

    `source` is a GraphDef, MetaGraphDef, SavedModel, TensorBoard event file or TensorFlow.js graph model,
    the folder of one, its bytes, or a checkpoint prefix; `tags` picks among meta graphs. `function` makes
    one of a SavedModel's functions the signature, as it was traced for inference, or else for `training`.
    A file that is no graph raises ValueError, and a broken graph an `errors.OpError`.
    """
    if function is None and training:
        raise ValueError("training=True chooses among the traces of a function, so name the function too.")
    if function is not None and not isinstance(function, str):
        raise TypeError(f"Expected the name of a function, not {type(function).__name__}.")
    choice = tags if function is None else sources.ChosenFunction(function, bool(training), tags)
    return load_source(open_chosen(source, choice))


def open_chosen(
    source: sources.PathOrContent, choice: sources.Tags | sources.ChosenFunction, on_demand: bool = False
) -> sources.Source:
    if not isinstance(choice, sources.ChosenFunction):
        return sources.open_source(source, choice, on_demand)
    from graphcore.model.function_graphs import with_function  # It imports protobuf.

    return with_function(sources.open_source(source, choice.tags, True), choice.name, choice.training)


def load_source(opened: sources.Source) -> Graph:
    graph = Graph()
    try:
        graph._fill(opened.graph_def, opened.op_list, opened.signature_tensors)
    except DamagedMessage as error:
        raise sources.explain_damage(opened, error) from None
    except OpError as error:
        error.message = f"{opened.label}: {error.message}"
        raise
    if opened.function:
        from graphcore._core.passes.functions import drop_unused_functions

        with graph._transaction():
            drop_unused_functions(graph._module)
    del opened.graph_def  # Graphs that are edited from this one share the source, but not its bytes.
    graph._model = Model.of_file(opened, graph._num_rows)
    return graph
