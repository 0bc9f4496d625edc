"""The weights of a loaded graph, read where they lie."""

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.wire.reader import top_fields
from graphcore.dtypes import DType
from graphcore.messages import TensorShapeProto
from graphcore.tensors.layout import Array, array_shape
from graphcore.tensors.reading import make_ndarray, view_content

_TENSOR = 8  # of AttrValue
_DTYPE, _SHAPE, _CONTENT = 1, 2, 4  # of TensorProto


def read_constant(constant: Operation | Tensor) -> Array:
    """The value of a Const, as a read-only array. Weights are not copied, and may be larger than 2 GiB."""
    op = constant.op if isinstance(constant, Tensor) else constant
    if not isinstance(op, Operation):
        raise TypeError(f"Expected an operation or a tensor, not {type(op).__name__}.")
    if op.type not in ("Const", "HostConst"):
        raise ValueError(f"{op.name!r} is a {op.type}, not a constant.")
    declared = op.outputs[0].dtype
    try:
        array = _in_place(memoryview(op._attr_bytes("value")), declared)
        if array is None:
            tensor = op.get_attr("value")
            if tensor.dtype != declared.as_datatype_enum:  # an import trusts the dtype attr
                raise ValueError(f"It is declared as {declared.name}, but its tensor has another dtype.")
            array = make_ndarray(tensor)
    except ValueError as error:
        raise ValueError(f"Cannot read the constant {op.name!r}: {error}") from None
    array.flags.writeable = False
    return array


def _in_place(attr_value: memoryview, declared: DType) -> Array | None:
    """None unless the tensor is one run of bytes, which is how writers store all but the smallest."""
    outer, _ = top_fields(attr_value, 2)
    if len(outer) != 1 or outer[0][0] != _TENSOR or not isinstance(outer[0][1], memoryview):
        return None
    fields, _ = top_fields(outer[0][1], 4)
    if [number for number, _ in fields] != [_DTYPE, _SHAPE, _CONTENT]:
        return None
    match [value for _, value in fields]:
        case [declared.as_datatype_enum, memoryview() as shape, memoryview() as content] if content:
            return view_content(content, declared, array_shape(TensorShapeProto.FromString(shape)))
    return None
