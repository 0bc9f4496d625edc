"""Frees a graph from the machine that it was made on."""

from graphcore._core.passes import devices
from graphcore.graph import Graph
from graphcore.transforms.edit import Edit


def clear_devices(graph: Graph) -> Graph:
    """A copy in which no node, in the graph or its functions, asks for a device. Colocation stays."""
    edit = Edit(graph)
    devices.clear_devices(edit.module)
    return edit.finish()
