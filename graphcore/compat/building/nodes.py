"""Adds one node to a graph, by importing a GraphDef that holds only that node."""

from collections.abc import Iterable, Mapping, Sequence

from google.protobuf.message import Message

from graphcore._core.importer.importer import Importer
from graphcore._core.ops.registry import op_definition
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Operation, Tensor
from graphcore.compat.building.blocks import apply_blocks, control_inputs_for
from graphcore.errors import InvalidArgumentError
from graphcore.graph import Graph
from graphcore.messages import AttrValue, FunctionDef, GraphDef, NodeDef, OpDef, OpList, is_message
from graphcore.model.scalar_placeholders import record_scalar_shape


def add_node(
    graph: Graph,
    op_type: str,
    name: str,
    inputs: Sequence[Tensor],
    attrs: Mapping[str, AttrValue],
    compute_device: bool = True,
) -> Operation:
    """Within the caller's transaction. A name that ends with a slash is taken as it is, less the slash."""
    name = name[:-1] if name.endswith("/") else graph.unique_name(name)
    op = _import_node(graph, op_type, name, inputs, control_inputs_for(graph, inputs), attrs)
    if compute_device and graph._scopes.devices:
        op._set_device(graph._placed("", op))
    apply_blocks(graph, op._id - 1)
    return op


def _import_node(
    graph: Graph,
    op_type: str,
    name: str,
    inputs: Sequence[Tensor],
    control_inputs: Iterable[Operation],
    attrs: Mapping[str, AttrValue],
) -> Operation:
    graph._require_open()
    graph_def = GraphDef()
    graph_def.versions.producer = graph._versions[0]
    node = graph_def.node.add(op=op_type, name=name)
    node.input.extend([graph.as_graph_element(tensor).name.removesuffix(":0") for tensor in inputs])
    node.input.extend([f"^{op.name}" for op in control_inputs])
    for key, value in attrs.items():
        copy_message(value, node.attr[key])
    record_scalar_shape(graph, node)
    importer = Importer(graph)
    importer.extends_graph, importer.validate_colocation_constraints = True, False
    try:
        importer.run(graph_def.SerializeToString(deterministic=True))
    except InvalidArgumentError as error:
        raise ValueError(str(error)) from error.__cause__
    return graph._operation_at(graph._num_rows - 1)


def copy_message(source: Message, target: Message) -> None:
    """`source` may be of TensorFlow's class."""
    if type(source) is type(target):
        target.CopyFrom(source)
    else:
        target.ParseFromString(source.SerializeToString())


def create_op(
    graph: Graph,
    op_type: str,
    inputs: list[Tensor],
    input_types: Iterable[object] | None,
    name: str | None,
    attrs: Mapping[str, AttrValue],
    compute_device: bool,
) -> Operation:
    attrs = _completed_attrs(graph, op_type, inputs, input_types, attrs)
    with graph._transaction():
        return add_node(graph, op_type, op_type if name is None else name, inputs, attrs, compute_device)


def add_node_def(
    graph: Graph,
    node_def: NodeDef,
    inputs: list[Tensor],
    control_inputs: list[Operation | Tensor],
    input_types: Iterable[object] | None,
) -> Operation:
    if not is_message(node_def, "NodeDef"):
        raise TypeError(f"Expected a NodeDef, not {type(node_def).__name__}.")
    attrs = _completed_attrs(graph, node_def.op, inputs, input_types, node_def.attr)
    with graph._transaction():
        op = _import_node(
            graph, node_def.op, node_def.name, inputs, map(graph._operation_of, control_inputs), attrs
        )
        op._set_device(node_def.device)
    return op


def _completed_attrs(
    graph: Graph,
    op_type: str,
    inputs: list[Tensor],
    input_types: Iterable[object] | None,
    attrs: Mapping[str, AttrValue],
) -> dict[str, AttrValue]:
    """Checks what a user gave for a node, and adds the type attrs that its inputs decide."""
    for position, tensor in enumerate(inputs):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"Input {position} must be a tensor, not {type(tensor).__name__}.")
    for tensor, wanted in zip(inputs, map(as_dtype, input_types or ()), strict=False):
        if not wanted.is_compatible_with(tensor.dtype):
            raise TypeError(f"input_types has {wanted.name}, but {tensor.name!r} is {tensor.dtype.name}.")
    for key, value in attrs.items():
        if not is_message(value, "AttrValue"):
            raise TypeError(f"The attr {key!r} must be an AttrValue, not {type(value).__name__}.")
    return {**_types_of_inputs(find_op_def(graph, op_type), inputs, attrs), **attrs}


def _types_of_inputs(
    op_def: OpDef, inputs: list[Tensor], attrs: Mapping[str, AttrValue]
) -> dict[str, AttrValue]:
    found: dict[str, AttrValue] = {}
    position = 0
    for arg in op_def.input_arg:
        count = 1
        if length_attr := arg.number_attr or arg.type_list_attr:
            if length_attr not in attrs:
                break  # the importer names the attr that is missing
            count = attrs[length_attr].i if arg.number_attr else len(attrs[length_attr].list.type)
        if arg.type_attr and count > 0 and position < len(inputs):
            found.setdefault(arg.type_attr, AttrValue(type=int(inputs[position].dtype.base_dtype)))
        position += max(count, 0)
    return found


def find_op_def(graph: Graph, op_type: str) -> OpDef:
    if definition := op_definition(op_type):
        return OpDef.FromString(definition)
    if definition := graph._function_definition(op_type):
        return FunctionDef.FromString(definition).signature
    for op_def in OpList.FromString(graph._op_list()).op:
        if op_def.name == op_type:
            return op_def
    raise RuntimeError(f"The op {op_type!r} is neither registered nor a function of the graph.")
