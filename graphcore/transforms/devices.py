"""Frees a graph from the machine that it was made on."""

from graphcore._core.passes import devices
from graphcore.graph import Graph
from graphcore.transforms.drafts import draft_of, graph_of


def clear_devices(graph: Graph) -> Graph:
    """A copy in which no node, in the graph or its functions, asks for a device. Colocation stays."""
    draft = draft_of(graph)
    devices.clear_devices(draft)
    return graph_of(draft, graph)
