"""Turns single variables into constants, for `fix_inputs`."""

from graphcore._core.passes import state_queries
from graphcore._core.passes.freeze import freeze_variables
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.resources import Tracer
from graphcore.dtypes import string
from graphcore.graph import Graph
from graphcore.messages import TensorProto
from graphcore.model.serving import nodes_in
from graphcore.model.signatures import served_names
from graphcore.transforms.constant_nodes import constant_node
from graphcore.transforms.edit import Edit
from graphcore.transforms.function_headers import frozen_header
from graphcore.wording import some


def with_constant_variables(graph: Graph, values: dict[str, TensorProto]) -> Graph:
    """The nodes that initialise, restore or train these variables lose that effect."""
    edit = Edit(graph)
    tracer = Tracer(edit.module)
    by_key = {
        key: values[name]
        for node, name, _, key in state_queries.state_holders(graph)
        if node >= 0 and name in values
    }
    served = state_queries.upstream(edit.module, _outputs(graph))
    for variable in tracer.resources.values():
        variable.is_frozen = variable.key in by_key
        for use in variable.uses if variable.is_frozen else ():
            # Without signatures the ends of the graph count as outputs, and one may be a step of training.
            is_training = "Apply" in use.op and not served_names(graph.signatures)
            is_served = not is_training and use.top in served and served.keys() & variable.reads
            if use.written is not variable or is_served:
                does = (
                    "needs it as a variable" if use.written is not variable else "writes it for the outputs"
                )
                raise ValueError(f"Cannot fix variable {variable.name!r}: {use.op} node {use.name!r} {does}.")
        if variable.is_frozen and variable.function:
            raise ValueError(
                f"Cannot fix variable {variable.name!r}: function {variable.function!r} names it too."
            )
    freeze_variables(tracer, frozen_header, prunes_control_edges=False)
    for key, value in by_key.items():
        for holder in tracer.resources[key].holders:
            node_def = constant_node(value, edit.module.graph.name_of(holder))
            node_def.device = graph.get_operation_by_name(node_def.name).device
            edit.put(node_def)
    drop_unused_functions(edit.module)
    return edit.finish(shape_cause=f"Cannot fix {some(map(repr, values))} to what is given")


def _outputs(graph: Graph) -> list[str]:
    """The nodes that signatures give, or else the ends of the graph that compute numbers."""
    if titles := served_names(graph.signatures):
        return [name for title in titles for name in nodes_in(graph, graph.signatures[title].outputs)]
    finals = map(graph.get_tensor_by_name, state_queries.final_tensors(graph))
    ends = (end for end in finals if end.op.type != "ReadVariableOp")  # each assignment has such a result
    return [end.op.name for end in ends if end.dtype != string and end.dtype == end.dtype.base_dtype]
