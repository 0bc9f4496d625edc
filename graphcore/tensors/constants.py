"""The weights of a loaded graph, read where they lie."""

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.wire.reader import top_fields
from graphcore.tensors.layout import Array
from graphcore.tensors.reading import read_tensor

_TENSOR = 8  # This field of AttrValue holds a tensor.


def read_constant(constant: Operation | Tensor) -> Array:
    """The value of a Const, as a read-only array. Weights are not copied, and may be larger than 2 GiB."""
    op = constant.op if isinstance(constant, Tensor) else constant
    if not isinstance(op, Operation):
        raise TypeError(f"Expected an operation or a tensor, not {type(op).__name__}.")
    if op.type not in ("Const", "HostConst"):
        raise ValueError(f"{op.name!r} is a {op.type}, not a constant.")
    fields, _ = top_fields(memoryview(op._attr_bytes("value")), 2)
    number, tensor = fields[0]
    if len(fields) > 1 or number != _TENSOR or not isinstance(tensor, memoryview):
        tensor = memoryview(op.get_attr("value").SerializeToString())  # Protobuf merges a tensor's parts.
    try:
        array = read_tensor(tensor, op.outputs[0].dtype)
    except ValueError as error:
        raise ValueError(f"Cannot read the constant {op.name!r}: {error}") from None
    array.flags.writeable = False
    return array
