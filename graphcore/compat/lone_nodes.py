"""Builds the small graph behind an InferenceContext that is made for a node outside any graph."""

import re
from collections.abc import Sequence
from typing import Any

from graphcore._core.ops.registry import op_definition
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.messages import GraphDef, NodeDef, OpDef, is_message
from graphcore.tensors import make_tensor_proto

_DIM = r"(?:[0-9]+|\?\w*)"
_SPEC = re.compile(rf"\?|\[\s*(?:{_DIM}\s*(?:,\s*{_DIM}\s*)*)?\]")


def parse_shape_spec(spec: Any) -> Sequence[int | str | None] | None:
    """Returns a number, a label or None for each dimension, or None for an unknown rank."""
    if not isinstance(spec, str):
        shape = TensorShape(spec)
        return None if shape.rank is None else shape.as_list()
    if not _SPEC.fullmatch(spec.strip()):
        raise ValueError(f'{spec!r} is no shape spec; those look like "?", "[]" or "[1,?,?2]".')
    if spec.strip() == "?":
        return None
    return [int(dim) if dim.isdigit() else dim[1:] or None for dim in re.findall(_DIM, spec)]


def lone_node_graph(node_def: NodeDef, tensors: Sequence[Any], num_outputs: int) -> tuple[bytes, list[str]]:
    """Returns a GraphDef and the name of its last output, if there is one.

    The graph has a node for each input, and then an opaque node with the NodeDef's attrs.
    """
    if not is_message(node_def, "NodeDef"):
        raise TypeError(f"Expected a NodeDef, not {type(node_def).__name__}.")
    graph_def = GraphDef()
    for index, tensor in enumerate(tensors):
        source = graph_def.node.add(name=str(index), op="?")
        if tensor is not None:
            source.op = "Const"
            source.attr["value"].tensor.CopyFrom(make_tensor_proto(tensor))
            source.attr["dtype"].type = source.attr["value"].tensor.dtype
    node = graph_def.node.add(name="node", op="?", input=[source.name for source in graph_def.node])
    for declared in OpDef.FromString(op_definition(node_def.op) or b"").attr:
        if declared.HasField("default_value"):
            node.attr[declared.name].CopyFrom(declared.default_value)
    for name, value in node_def.attr.items():
        node.attr[name].ParseFromString(value.SerializeToString())
    return graph_def.SerializeToString(), [f"node:{num_outputs - 1}"] if num_outputs > 0 else []
