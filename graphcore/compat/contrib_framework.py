"""TensorFlow 1's `tf.contrib.framework`, as far as it handles graphs."""

from collections.abc import Iterable

from graphcore._core.passes.fuse import fuse
from graphcore._core.views.dtype import DType
from graphcore._core.views.elements import Tensor
from graphcore.compat.unchecked_graphs import message_of, module_of_message, node_names
from graphcore.graph import Graph
from graphcore.messages import GraphDef, NodeDef

__all__ = ["fuse_op", "get_placeholders"]


def fuse_op(
    graph_def: GraphDef,
    input_nodes: Iterable[str],
    output_nodes: Iterable[str],
    output_dtypes: Iterable[int | DType],
    output_quantized: bool,
    op_name: str,
    op_type: str,
) -> GraphDef:
    """Replaces the nodes between `input_nodes` and `output_nodes`, which both stay, by one node.

    It reads, of each input node in turn, the outputs that the block read. Output node i reads its output i.
    """
    module = module_of_message(graph_def, "graph_def")
    inputs = node_names(module, input_nodes, "input_nodes")
    outputs = node_names(module, output_nodes, "output_nodes")
    fused = NodeDef(name=op_name, op=op_type)
    fused.attr["_output_types"].list.type[:] = [
        getattr(dtype, "as_datatype_enum", dtype) for dtype in output_dtypes
    ]
    fused.attr["_output_quantized"].b = output_quantized
    fuse(module, inputs, outputs, fused.name, fused.SerializeToString())
    return message_of(module, graph_def)


def get_placeholders(graph: Graph) -> list[Tensor]:
    """Returns the output of every Placeholder, in the graph's order."""
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph, not {type(graph).__name__}.")
    return [operation.outputs[0] for operation in graph._operations_of_type("Placeholder")]
