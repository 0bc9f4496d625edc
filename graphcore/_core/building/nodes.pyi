from collections.abc import Iterable, Mapping

from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.messages import AttrValue, NodeDef

def create_op(
    graph: Graph,
    op_type: str,
    inputs: list[Tensor],
    input_types: Iterable[object] | None,
    name: str | None,
    attrs: Mapping[str, AttrValue],
    compute_device: bool,
) -> Operation: ...
def add_node_def(
    graph: Graph,
    node_def: NodeDef,
    inputs: list[Tensor],
    control_inputs: list[Operation | Tensor],
    input_types: Iterable[object] | None,
) -> Operation: ...
def op_definition_in(graph: Graph, op_type: str) -> bytes: ...
