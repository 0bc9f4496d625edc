"""Whether two functions of one name are the same function. Importing this imports protobuf."""

from collections.abc import Mapping

from graphcore._core.ops.attr_equality import values_equal
from graphcore.messages import AttrValue, FunctionDef, NodeDef, OpDef
from graphcore.names import is_control, short_name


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


def _canonical_signature(signature: OpDef) -> bytes:
    signature.attr.sort(key=lambda attr: attr.name)
    signature.control_output.sort()
    return bytes(signature.SerializeToString(deterministic=True))


def _set_attrs(function: FunctionDef) -> dict[str, AttrValue]:
    return {key: value for key, value in function.attr.items() if value.WhichOneof("value")}


def _public_attrs(node: NodeDef) -> dict[str, AttrValue]:
    return {key: value for key, value in node.attr.items() if not key.startswith("_")}


def _wiring(node: NodeDef) -> tuple[str, str, str, list[str], list[str]]:
    data = [short_name(name) for name in node.input if not is_control(name)]
    return node.name, node.op, node.device, data, sorted(name for name in node.input if is_control(name))


def _nodes_equal(a: NodeDef, b: NodeDef) -> bool:
    return _wiring(a) == _wiring(b) and _attrs_equal(_public_attrs(a), _public_attrs(b))


def _attrs_equal(a: Mapping[str, AttrValue], b: Mapping[str, AttrValue]) -> bool:
    return set(a) == set(b) and all(values_equal(a[key], b[key]) for key in a)
