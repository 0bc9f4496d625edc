"""TensorFlow's `graph_util`. Its edits work on any ops, known or not, and return the class they are given."""

from collections.abc import Iterable

from graphcore._core.passes import prune
from graphcore._core.views.elements import Operation
from graphcore._core.views.tensor_shape import TensorShape
from graphcore._core.wire.serialising import is_mostly_weights
from graphcore.compat.importing import import_graph_def
from graphcore.compat.unchecked_graphs import module_of_message, node_names, outline_of, with_nodes
from graphcore.graph import Graph
from graphcore.messages import DataType, GraphDef, NodeDef, is_message
from graphcore.names import with_port, without_port

__all__ = [
    "extract_sub_graph",
    "import_graph_def",
    "must_run_on_cpu",
    "remove_training_nodes",
    "tensor_shape_from_node_def_name",
]

_PINNED_OPS = frozenset(
    ["Variable", "VariableV2", "Queue", "TruncatedNormal", "Assign", "ScatterUpdate"]
    + [action + change for action in ("Assign", "Scatter") for change in ("Add", "Sub")]
)
_CPU_ONLY = {  # op: the attr that decides, and its dtypes
    "Const": ("dtype", ("DT_INT32", "DT_STRING")),
    "Cast": ("SrcT", ("DT_INT32",)),
    "DynamicStitch": ("T", ("DT_INT32",)),
    "ParallelDynamicStitch": ("T", ("DT_INT32",)),
}


def extract_sub_graph(graph_def: GraphDef, dest_nodes: Iterable[str]) -> GraphDef:
    """Returns the named nodes and all that they need, by data, control or colocation, in their old order."""
    is_heavy = is_message(graph_def, "GraphDef") and is_mostly_weights(graph_def)
    module = module_of_message(outline_of(graph_def) if is_heavy else graph_def, "graph_def", is_light=True)
    names = node_names(module, dest_nodes, "dest_nodes")
    part = type(graph_def).FromString(prune.needed_graph_def(module, names))
    return with_nodes(graph_def, {node.name for node in part.node}) if is_heavy else part


def remove_training_nodes(input_graph: GraphDef, protected_nodes: Iterable[str] | None = None) -> GraphDef:
    """Splices out CheckNumerics nodes, and each Identity or StopGradient that has no control edge.

    An output that is an Identity goes too, unless it is in `protected_nodes`.
    """
    module = module_of_message(input_graph, "input_graph")
    protected = [protected_nodes] if isinstance(protected_nodes, str) else protected_nodes or ()
    content = prune.without_training_nodes(module, [without_port(name) for name in protected])
    lean = type(input_graph).FromString(content)
    for field in ("library", "versions"):
        if not getattr(lean, field).ByteSize():  # TensorFlow's result has neither field
            lean.ClearField(field)
    return lean


def must_run_on_cpu(node: Operation | NodeDef, pin_variables_on_cpu: bool = False) -> bool:
    """Tells whether TensorFlow 1's device functions would keep this node off a GPU."""
    node_def: NodeDef = node if is_message(node, "NodeDef") else getattr(node, "node_def", None)
    if node_def is None:
        raise AssertionError(f"node must be an Operation or a NodeDef, not {type(node).__name__}.")
    if node_def.op not in _CPU_ONLY:
        return bool(pin_variables_on_cpu) and node_def.op in _PINNED_OPS
    key, dtypes = _CPU_ONLY[node_def.op]
    return key in node_def.attr and node_def.attr[key].type in map(DataType.Value, dtypes)


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """Returns the shape of the tensor that a NodeDef's input names: "a" or "a:1"."""
    return graph.get_tensor_by_name(with_port(input_name)).shape
