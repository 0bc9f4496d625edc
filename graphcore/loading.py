"""From a file to a checked graph."""

from __future__ import annotations

from graphcore._core.wire.validation import DamagedMessage
from graphcore.errors import OpError
from graphcore.files import sources
from graphcore.graph import Graph
from graphcore.model.record import Model


def load(source: sources.PathOrContent, tags: sources.Tags = None) -> Graph:
    """Opens a GraphDef, MetaGraphDef or SavedModel, checks every node and infers every shape.

    `source` is a file, its bytes, a SavedModel's folder or a checkpoint prefix; `tags` picks among
    meta graphs. A file that is no graph raises ValueError, and a broken graph an `errors.OpError`.
    """
    return load_source(sources.open_source(source, tags))


def load_source(opened: sources.Source) -> Graph:
    graph = Graph()
    try:
        graph._fill(opened.graph_def, opened.op_list, opened.signature_tensors)
    except DamagedMessage as error:
        raise sources.explain_damage(opened, error) from None
    except OpError as error:
        error.message = f"{opened.label}: {error.message}"
        raise
    del opened.graph_def  # graphs edited from this one share the source, and must not keep its bytes
    graph._model = Model.of_file(opened, graph._num_rows)
    return graph
