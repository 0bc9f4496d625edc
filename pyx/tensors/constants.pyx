"""Reads the weights of a loaded graph where they lie."""

from graphcore._core.base.span cimport Span, bytes_span
from graphcore._core.tensors.arrays cimport memory_of
from graphcore._core.tensors.reading cimport read_tensor
from graphcore._core.views.elements cimport Operation, Tensor
from graphcore._core.wire.attrs cimport TENSOR_KIND
from graphcore._core.wire.reader cimport BYTES, holds, next_field, read


def read_constant(constant):
    """The value of a Const, as a read-only array. Weights are not copied, and may be larger than 2 GiB."""
    op = constant.op if isinstance(constant, Tensor) else constant
    if not isinstance(op, Operation):
        raise TypeError(f"Expected an operation or a tensor, not {type(op).__name__}.")
    if op.type not in ("Const", "HostConst"):
        raise ValueError(f"{op.name!r} is a {op.type}, not a constant.")
    cdef Span tensor
    stored = op._attr_bytes("value")
    r = read(memory_of(stored))
    if next_field(&r) and holds(&r, TENSOR_KIND, BYTES) and r.at == r.end:
        tensor = r.bytes
    else:
        stored = op.get_attr("value").SerializeToString()  # Protobuf merges a tensor's parts.
        tensor = bytes_span(stored)
    try:
        return read_tensor(tensor, op.outputs[0].dtype, stored, False)
    except ValueError as error:
        raise ValueError(f"Cannot read the constant {op.name!r}: {error}") from None
