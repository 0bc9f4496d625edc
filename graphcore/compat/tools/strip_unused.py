"""`strip_unused_lib`: the part of a GraphDef between some nodes. It takes any ops."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from graphcore._core.passes.edits import put_nodes
from graphcore._core.passes.prune import keep_needed
from graphcore.compat.io import write_graph
from graphcore.compat.tools.message_files import read_message, split_names
from graphcore.compat.unchecked_graphs import message_of, module_of_message, node_names
from graphcore.messages import GraphDef
from graphcore.wording import some


def strip_unused(
    input_graph_def: GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Iterable[str],
    placeholder_type_enum: Any,
) -> GraphDef:
    """Makes placeholders of the inputs, of one dtype or one for each, and keeps what the outputs need."""
    module = module_of_message(input_graph_def, "input_graph_def")
    if tensors := [repr(name) for name in input_node_names if ":" in name]:
        raise ValueError(f"The inputs are the names of nodes, unlike {some(tensors)}.")
    if absent := [repr(name) for name in input_node_names if name not in module.graph]:
        raise KeyError(f"The graph has no node {some(absent)}.")
    is_list = isinstance(placeholder_type_enum, list | tuple)
    dtypes = placeholder_type_enum if is_list else [placeholder_type_enum] * len(input_node_names)
    if len(dtypes) < len(input_node_names):
        raise ValueError(f"There are {len(input_node_names)} inputs, but only {len(dtypes)} dtypes.")
    wanted, placeholders = dict(zip(input_node_names, dtypes, strict=False)), GraphDef()
    for node in (one for one in input_graph_def.node if one.name in wanted):
        added = placeholders.node.add(name=node.name, op="Placeholder")
        added.attr["dtype"].type = getattr(wanted[node.name], "as_datatype_enum", wanted[node.name])
        for key in ("shape", "_output_shapes"):
            if key in node.attr:
                added.attr[key].ParseFromString(node.attr[key].SerializeToString())
    put_nodes(module, placeholders.SerializeToString())
    keep_needed(module, node_names(module, output_node_names, "output_node_names"))
    return message_of(module, input_graph_def)


def strip_unused_from_files(
    input_graph: str,
    input_binary: bool,
    output_graph: str,
    output_binary: bool,
    input_node_names: str,
    output_node_names: str,
    placeholder_type_enum: Any,
) -> None:
    names = split_names(input_node_names), split_names(output_node_names)
    if not names[1]:
        raise ValueError("Name at least one node in output_node_names.")
    stripped = strip_unused(read_message(input_graph, GraphDef, input_binary), *names, placeholder_type_enum)
    write_graph(stripped, *os.path.split(output_graph), as_text=not output_binary)
    print(f"{len(stripped.node)} ops in the final graph.")
