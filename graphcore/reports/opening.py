"""What the reports take: a Graph, or anything that `load` opens."""

from typing import TypeAlias

from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore.files import sources
from graphcore.files.finding import NoGraphError
from graphcore.files.sniffing import CHECKPOINT
from graphcore.graph import Graph
from graphcore.loading import load_source, open_chosen

# `sources` is on the start-up path, so only a type checker sees its aliases.
Model: TypeAlias = "Graph | sources.PathOrContent"
Tags: TypeAlias = "sources.Tags | sources.ChosenFunction"


def as_graph(model: Model, tags: Tags) -> Graph:
    """A graph that is opened here may leave its weights in the file, so it must not outlive the report."""
    return model if isinstance(model, Graph) else load_source(as_source(model, tags))


def as_source_or_weights(model: Model, tags: Tags) -> sources.Source:
    """Also takes a checkpoint that has no graph, for which it gives a source of that kind with no nodes."""
    try:
        return as_source(model, tags)
    except NoGraphError as error:
        source = sources.Source(error.checkpoint, memoryview(b""))
        source.kind, source.checkpoint = CHECKPOINT, error.checkpoint
        return source


def as_source(model: Model, tags: Tags) -> sources.Source:
    """Reads a model unchecked. A Graph gives what `save` would write, with signatures and checkpoint."""
    if not isinstance(model, Graph):
        return open_chosen(model, tags, on_demand=True)
    model._require_whole()
    source = sources.Source("the graph", memoryview(model._stored_bytes()))
    source.signatures = {name: each.SerializeToString() for name, each in model.signatures.items()}
    if model._model.sources:
        first = model._model.sources[0]
        source.tags, source.meta_graph_rest, source.folder = model.tags, first.meta_graph_rest, first.folder
        if any(map(model._operations_of_type, VARIABLE_OPS)):
            source.checkpoint = first.checkpoint
    return source
