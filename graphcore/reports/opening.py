"""What the reports take: a Graph, or anything that `load` opens."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from graphcore.files.sources import Source, open_source
from graphcore.graph import Graph
from graphcore.loading import load
from graphcore.reports.op_groups import VARIABLES

if TYPE_CHECKING:
    from graphcore.files.sources import PathOrContent, Tags

    Model: TypeAlias = Graph | PathOrContent


def as_graph(model: Model, tags: Tags) -> Graph:
    return model if isinstance(model, Graph) else load(model, tags)


def as_source(model: Model, tags: Tags) -> Source:
    """Its bytes, unchecked. A Graph gives what `save` would write, with its signatures and checkpoint."""
    if not isinstance(model, Graph):
        return open_source(model, tags)
    with model._transaction():  # This refuses the body of a function, which is no GraphDef.
        source = Source("the graph", memoryview(model._stored_bytes()))
    source.signatures = {name: each.SerializeToString() for name, each in model.signatures.items()}
    if model._model.sources and any(map(model._operations_of_type, VARIABLES)):
        source.checkpoint = model._model.sources[0].checkpoint
    return source
