"""Up to producer 21, a Placeholder's empty shape means any shape. Only a recorded shape says scalar."""

from graphcore.graph import Graph
from graphcore.messages import AttrValue, NodeDef

RECORDED_SCALAR = AttrValue(list={"shape": [{}]})  # the value of `_output_shapes`
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22


def has_scalar_placeholders(graph: Graph) -> bool:
    return graph._versions[0] >= _FIRST_WITH_SCALAR_PLACEHOLDERS


def record_scalar_shape(graph: Graph, node: NodeDef) -> None:
    """Keeps a scalar Placeholder that is about to join an old graph from losing its rank."""
    if node.op == "Placeholder" and "shape" in node.attr and not has_scalar_placeholders(graph):
        shape = node.attr["shape"].shape
        if not shape.dim and not shape.unknown_rank:
            node.attr["_output_shapes"].CopyFrom(RECORDED_SCALAR)
