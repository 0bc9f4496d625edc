"""Turns tensors into constants."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from graphcore._core.ops.traits import INPUT_OPS, VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.passes.fix import fix
from graphcore._core.passes.freeze import freeze_variables
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.invalidate_shapes import forget_shapes
from graphcore._core.passes.resources import Tracer
from graphcore._core.views.elements import Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import string
from graphcore.graph import Graph
from graphcore.lookup import Key, by_tensor
from graphcore.messages import TensorProto
from graphcore.model.function_headers import frozen_header, header_with_arguments, header_without_shapes
from graphcore.model.signatures import served_names, update_signature_shapes
from graphcore.model.variables import Variable
from graphcore.names import without_port
from graphcore.symbolic_shapes import Shape, Shapes, named_input_sizes, survey_shapes
from graphcore.tensors import make_tensor_proto
from graphcore.transforms.constant_nodes import constant_node
from graphcore.transforms.edit import Edit, require_graph
from graphcore.transforms.serving import nodes_in, tensors_in
from graphcore.wording import some


def fix_inputs(graph: Graph, values: Mapping[Key, Any]) -> Graph:
    """Returns a copy in which these tensors are constants, less what that makes dead, in functions too.

    That is the untaken branches of Switch, If, Case and Select, dropout that keeps everything, and all that
    only they needed. The value of a placeholder or a variable must fit its shape; any other tensor may
    change its shape.
    """
    require_graph(graph)
    protos = {tensor: _value_for(tensor, value) for tensor, value in by_tensor(graph, values).items()}
    variables = {tensor.op.name: proto for tensor, proto in protos.items() if tensor.op.type in VARIABLE_OPS}
    if variables:
        graph = _with_constant_variables(graph, variables)
        protos = by_tensor(graph, protos)
    edit = Edit(graph)
    shapes = {tensor: TensorShape(proto.tensor_shape) for tensor, proto in protos.items()}
    outdated = [tensor.op.name for tensor, shape in shapes.items() if _may_change_shapes(tensor, shape)]
    if outdated:
        forget_shapes(edit.module, outdated, header_without_shapes)
    served = (name for signature in graph.signatures.values() for name in tensors_in(signature.outputs))
    constants = {tensor.name: constant_node(proto) for tensor, proto in protos.items()}
    kept = [node for node in map(without_port, served) if node in edit]
    moved = fix(edit.module, constants, kept, _lazy_shapes(graph, shapes), header_with_arguments)
    drop_unused_functions(edit.module)
    edit.require_no_ref_readers(protos, "fix")
    cause = f"Cannot fix {some(repr(tensor.name) for tensor in protos)} to what is given"
    fixed = edit.finish(moved, unfed={tensor.name for tensor in protos}, shape_cause=cause)
    if outdated:
        update_signature_shapes(fixed)
    return fixed


def _value_for(tensor: Tensor, value: Any) -> TensorProto:
    variable = Variable(tensor.op) if tensor.op.type in VARIABLE_OPS else None
    declared = tensor if variable is None else variable
    dtype = declared.dtype.base_dtype
    if not dtype.is_numpy_compatible:
        raise ValueError(f"Cannot fix {tensor.name!r}: no constant has the dtype {dtype.name}.")
    try:
        proto = make_tensor_proto(value, dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Cannot fix {tensor.name!r}, of dtype {dtype.name}: {error}") from None
    if proto.dtype != dtype.as_datatype_enum:
        raise TypeError(f"Cannot fix {tensor.name!r}, of dtype {dtype.name}, to a TensorProto of another.")
    shape = TensorShape(proto.tensor_shape)
    if (variable or tensor.op.type in INPUT_OPS) and not declared.shape.is_compatible_with(shape):
        raise ValueError(
            f"Cannot fix {tensor.name!r}, of shape {declared.shape}, to a value of shape {shape}."
        )
    return proto


def _may_change_shapes(tensor: Tensor, shape: TensorShape) -> bool:
    """Recorded shapes hold for whatever a placeholder is fed, but may rest on another tensor's value."""
    if tensor.op.type in INPUT_OPS:
        return False
    may_be_sizes = tensor.dtype.is_integer or (tensor.op.type == "Const" and not tensor.dtype.is_bool)
    return may_be_sizes or not tensor.shape.is_compatible_with(shape)


def _with_constant_variables(graph: Graph, values: dict[str, TensorProto]) -> Graph:
    """Turns variables into constants. The nodes that initialise, restore or train them lose that effect."""
    edit = Edit(graph)
    tracer = Tracer(edit.module)
    holders = state_queries.state_holders(graph)
    by_key = {key: values[name] for node, name, _, key in holders if node >= 0 and name in values}
    outputs = _outputs(graph)
    served = state_queries.upstream(edit.module, outputs)
    # An output that is a reference shows the variable without a read.
    ends = (tensor for name in outputs for tensor in graph.get_operation_by_name(name).outputs)
    refs = [end.op.name for end in ends if end.dtype != end.dtype.base_dtype]
    shown = state_queries.upstream(edit.module, refs, by_data=True)
    for variable in tracer.resources.values():
        variable.is_frozen = variable.key in by_key
        is_seen = served.keys() & variable.reads or shown.keys() & variable.holders
        for use in variable.uses if variable.is_frozen else ():
            # Without signatures the ends of the graph count as outputs, and one may be a step of training.
            is_training = "Apply" in use.op and not served_names(graph.signatures)
            is_served = not is_training and use.top in served and is_seen
            refusal = f"Cannot fix variable {variable.name!r}: {use.op} node {use.name!r}"
            if use.written is not variable:
                raise ValueError(f"{refusal} needs it as a variable.")
            if is_served:
                raise ValueError(f"{refusal} writes it for the outputs.")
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
    """Returns the nodes that signatures give, or else the ends of the graph that compute numbers."""
    if titles := served_names(graph.signatures):
        return [name for title in titles for name in nodes_in(graph, graph.signatures[title].outputs)]
    finals = map(graph.get_tensor_by_name, state_queries.final_tensors(graph))
    ends = (end for end in finals if end.op.type != "ReadVariableOp")  # Each assignment has such an end.
    return [end.op.name for end in ends if end.dtype != string and end.dtype == end.dtype.base_dtype]


def _lazy_shapes(graph: Graph, fixed: dict[Tensor, TensorShape]) -> Callable[[int, int], Shape]:
    """Looks up symbolic shapes, which prove that a broadcast changes nothing. Most graphs need none."""

    @cache
    def shapes() -> Shapes:
        return survey_shapes(graph, named_input_sizes(graph) | fixed).shapes

    return lambda node, port: shapes()[graph._tensor_at(node, port).name] if node < graph._num_rows else None
