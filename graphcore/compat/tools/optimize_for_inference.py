"""`optimize_for_inference_lib`: cutting a frozen graph out for serving, and folding its batch norms."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphcore.compat.graph_util import remove_training_nodes
from graphcore.compat.tools import optimizers
from graphcore.compat.tools.optimizers import graph_of, message_like, rewritten
from graphcore.compat.tools.strip_unused import strip_unused
from graphcore.messages import GraphDef, NodeDef
from graphcore.names import node_of
from graphcore.tensors import make_ndarray
from graphcore.transforms.fixing import fix_inputs

_LEARNING_PHASE = "keras_learning_phase"


def optimize_for_inference(
    input_graph_def: GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: Any,
    toco_compatible: bool = False,
    placeholder_to_const_names: Iterable[str] | None = None,
) -> GraphDef:
    """Strips the graph, takes out what only training needs, and folds batch norms into the weights."""
    ensure_graph_is_valid(input_graph_def)
    stripped = strip_unused(input_graph_def, input_node_names, output_node_names, placeholder_type_enum)
    fixed = convert_placeholder_to_const(stripped, placeholder_to_const_names)
    return rewritten(
        remove_training_nodes(fixed, output_node_names), output_node_names, optimizers.BATCH_NORMS
    )


def convert_placeholder_to_const(
    input_graph_def: GraphDef, nodes_to_convert: Iterable[str] | None = None
) -> GraphDef:
    """Fixes the inputs that are spelled "name=True" or "name=False", and Keras's learning phase as False."""
    spelled = (entry.partition("=") for entry in nodes_to_convert or () if entry)
    wanted = {_LEARNING_PHASE: "False"} | {name.strip(): value.strip() for name, _, value in spelled}
    if wrong := [name for name, value in wanted.items() if value.title() not in ("True", "False")]:
        raise ValueError(f"Spell the value of {wrong[0]!r} as name=True or name=False.")
    names = {node.name for node in input_graph_def.node if node.op.startswith("Placeholder")}
    values = {name: value.title() == "True" for name, value in wanted.items() if name in names}
    if not values:
        return input_graph_def
    return message_like(input_graph_def, fix_inputs(graph_of(input_graph_def), values))


def fold_batch_norms(input_graph_def: GraphDef) -> GraphDef:
    return rewritten(input_graph_def, (), optimizers.BATCH_NORMS)


fuse_decomposed_batch_norm = fold_batch_norms


def fuse_resize_and_conv(input_graph_def: GraphDef, output_node_names: Sequence[str]) -> GraphDef:
    """Returns a copy. The fused ops exist only in TensorFlow's own runtime, so graphcore writes none."""
    return type(input_graph_def).FromString(input_graph_def.SerializeToString())


def ensure_graph_is_valid(graph_def: GraphDef) -> None:
    """Raises ValueError if two nodes have one name, or if a node reads one that is not there."""
    names: set[str] = set()
    for node in graph_def.node:
        if node.name in names:
            raise ValueError(f"Two nodes have the name {node.name!r}.")
        names.add(node.name)
    if absent := {node_of(name) for node in graph_def.node for name in node.input} - names:
        raise ValueError(f"The graph reads {min(absent)!r}, but has no such node.")


def node_name_from_input(node_name: str) -> str:
    return node_of(node_name)


def node_from_map(node_map: Mapping[str, NodeDef], name: str) -> NodeDef:
    if node_of(name) not in node_map:
        raise ValueError(f"There is no node {node_of(name)!r}.")
    return node_map[node_of(name)]


def values_from_const(node_def: NodeDef) -> Any:
    if node_def.op != "Const":
        raise ValueError(f"Node {node_def.name!r} is a {node_def.op}, not a constant.")
    return make_ndarray(node_def.attr["value"].tensor)
