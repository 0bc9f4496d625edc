"""Whether two functions of one name are the same function. Importing this imports protobuf."""

import math
from collections.abc import Mapping

from google.protobuf.message import Message

from graphcore.messages import AttrValue, FunctionDef, NodeDef, OpDef, TensorProto

_MOST_EXPANDED = 1 << 22  # elements; a few bytes can claim a trillion


def functions_equal(first: bytes, second: bytes) -> bool:
    """Compares two serialised FunctionDefs as TensorFlow's importer does.

    These do not count: the order of nodes, maps, control inputs and declared attrs; a node's attrs
    that start with an underscore; attrs of arguments; debug info; and how a tensor is encoded.
    """
    a, b = FunctionDef.FromString(first), FunctionDef.FromString(second)
    a_nodes, b_nodes = (sorted(function.node_def, key=lambda node: node.name) for function in (a, b))
    return (
        _canonical_signature(a.signature) == _canonical_signature(b.signature)
        and dict(a.ret) == dict(b.ret)
        and dict(a.control_ret) == dict(b.control_ret)
        and _attrs_equal(_set_attrs(a), _set_attrs(b))
        and len(a_nodes) == len(b_nodes)
        and all(map(_nodes_equal, a_nodes, b_nodes))
    )


def _canonical(message: Message) -> bytes:
    return message.SerializeToString(deterministic=True)


def _canonical_signature(signature: OpDef) -> bytes:
    signature.attr.sort(key=lambda attr: attr.name)
    signature.control_output.sort()
    return _canonical(signature)


def _set_attrs(function: FunctionDef) -> dict[str, AttrValue]:
    return {key: value for key, value in function.attr.items() if value.WhichOneof("value")}


def _public_attrs(node: NodeDef) -> dict[str, AttrValue]:
    return {key: value for key, value in node.attr.items() if not key.startswith("_")}


def _wiring(node: NodeDef) -> tuple[str, str, str, list[str], list[str]]:
    data = [name.removesuffix(":0") for name in node.input if not name.startswith("^")]
    return node.name, node.op, node.device, data, sorted(name for name in node.input if name.startswith("^"))


def _nodes_equal(a: NodeDef, b: NodeDef) -> bool:
    return _wiring(a) == _wiring(b) and _attrs_equal(_public_attrs(a), _public_attrs(b))


def _attrs_equal(a: Mapping[str, AttrValue], b: Mapping[str, AttrValue]) -> bool:
    return set(a) == set(b) and all(_values_equal(a[key], b[key]) for key in a)


def _values_equal(a: AttrValue, b: AttrValue) -> bool:
    if _canonical(a) == _canonical(b):
        return True
    if a.HasField("func") and b.HasField("func"):
        return a.func.name == b.func.name and _attrs_equal(a.func.attr, b.func.attr)
    return a.HasField("tensor") and b.HasField("tensor") and _tensors_equal(a.tensor, b.tensor)


def _tensors_equal(a: TensorProto, b: TensorProto) -> bool:
    from graphcore.tensors.reading import make_ndarray

    sizes = [dim.size for dim in a.tensor_shape.dim]
    if a.dtype != b.dtype or sizes != [dim.size for dim in b.tensor_shape.dim]:
        return False
    if math.prod(map(float, sizes)) > max(_MOST_EXPANDED, a.ByteSize(), b.ByteSize()):
        return False
    try:
        x, y = make_ndarray(a), make_ndarray(b)
    except (TypeError, ValueError):
        return False
    return bool(x.tolist() == y.tolist() if x.dtype == object else x.tobytes() == y.tobytes())
