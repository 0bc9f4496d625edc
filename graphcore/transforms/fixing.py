"""Turns tensors into constants."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from graphcore._core.ops.traits import INPUT_OPS, VARIABLE_OPS
from graphcore._core.passes.fix import fix
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.invalidate_shapes import forget_shapes
from graphcore._core.views.elements import Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.lookup import Key, by_tensor
from graphcore.messages import TensorProto
from graphcore.model.signatures import tensor_names, update_signature_shapes
from graphcore.model.variables import Variable
from graphcore.symbolic_shapes import Shape, Shapes, survey_shapes
from graphcore.tensors import make_tensor_proto
from graphcore.transforms.constant_nodes import constant_node
from graphcore.transforms.edit import Edit, require_graph
from graphcore.transforms.fixed_variables import with_constant_variables
from graphcore.transforms.function_headers import header_with_arguments, header_without_shapes
from graphcore.wording import some


def fix_inputs(graph: Graph, values: Mapping[Key, Any]) -> Graph:
    """A copy in which these tensors are constants, less what that makes dead, in functions too.

    That is the untaken branches of Switch, If, Case and Select, dropout that keeps everything, and all that
    only they needed. The value of a placeholder or a variable must fit its shape; any other tensor may
    change its shape.
    """
    require_graph(graph)
    protos = {tensor: _value_for(tensor, value) for tensor, value in by_tensor(graph, values).items()}
    if variables := {
        tensor.op.name: proto for tensor, proto in protos.items() if tensor.op.type in VARIABLE_OPS
    }:
        graph = with_constant_variables(graph, variables)
        protos = by_tensor(graph, protos)
    edit = Edit(graph)
    shapes = {tensor: TensorShape(proto.tensor_shape) for tensor, proto in protos.items()}
    outdated = [tensor.op.name for tensor, shape in shapes.items() if _may_change_shapes(tensor, shape)]
    if outdated:
        forget_shapes(edit.module, outdated, header_without_shapes)
    served = [
        name.rpartition(":")[0]
        for signature in graph.signatures.values()
        for info in signature.outputs.values()
        for name in tensor_names(info)
    ]
    moved = fix(
        edit.module,
        {tensor.name: constant_node(proto) for tensor, proto in protos.items()},
        [name for name in served if name in edit],
        _LazyShapes(graph, shapes).of,
        header_with_arguments,
    )
    drop_unused_functions(edit.module)
    edit.require_no_ref_readers(protos, "fix")
    cause = f"Cannot fix {some(repr(tensor.name) for tensor in protos)} to what is given"
    fixed = edit.finish(moved, unfed={tensor.name for tensor in protos}, shape_cause=cause)
    if outdated:
        update_signature_shapes(fixed)
    return fixed


def _value_for(tensor: Tensor, value: Any) -> TensorProto:
    variable = Variable(tensor.op, None) if tensor.op.type in VARIABLE_OPS else None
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


class _LazyShapes:
    """Symbolic shapes, which prove that a broadcast changes nothing. Most graphs need none."""

    def __init__(self, graph: Graph, fixed: dict[Tensor, TensorShape]) -> None:
        self._graph, self._fixed = graph, fixed

    def of(self, node: int, port: int) -> Shape:
        if node >= self._graph._num_rows:
            return None
        return self._shapes[self._graph._tensor_at(node, port).name]

    @cached_property
    def _shapes(self) -> Shapes:
        given: dict[Tensor, Any] = {}
        for operation in self._graph._operations_of_type("Placeholder"):
            (tensor,) = operation.outputs
            if tensor.shape.rank is not None:
                sizes = enumerate(tensor.shape.as_list())
                given[tensor] = [f"n{tensor._id}_{axis}" if size is None else size for axis, size in sizes]
        return survey_shapes(self._graph, given | self._fixed).shapes
