"""The functions that shape, join, split and index tensors."""

import builtins
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from graphcore import dtypes
from graphcore._core.building.conversion import constant, graph_of
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Tensor
from graphcore._core.views.operand import Operand
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat.building.basics import convert_to_tensor, identity
from graphcore.compat.building.op_calls import (
    call,
    either,
    is_index_dtype,
    older_order,
    positional,
    scoped,
    to_tensor,
)

newaxis = None
_LARGEST_LISTED = 1000  # TensorFlow fills a constant of this many elements or more when the graph runs.

bitcast = positional("Bitcast")
broadcast_to = positional("BroadcastTo")
check_numerics = positional("CheckNumerics")
ensure_shape = positional("EnsureShape", x="input")
fill = positional("Fill")
identity_n = positional("IdentityN")
reshape = positional("Reshape")
reverse = positional("ReverseV2")
scatter_nd = positional("ScatterNd")
shape_n = positional("ShapeN")
slice = positional("Slice", input_="input")
stop_gradient = positional("StopGradient")
strided_slice = positional("StridedSlice", input_="input")
tile = positional("Tile")
unique = positional("Unique")


def concat(values: Any, axis: Any, name: str = "concat") -> Tensor:
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) != 1:
        return call("ConcatV2", values=values, axis=axis, name=name)
    with scoped(name, "concat", values):
        to_tensor(axis, "concat_dim", dtypes.int32)
        return identity(values[0], name)


def stack(values: Any, axis: int = 0, name: str = "stack") -> Tensor:
    if axis == 0:
        return convert_to_tensor(values, name=name)
    return call("Pack", values=values, axis=axis, name=name)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str = "unstack") -> list[Tensor]:
    if num is None:
        value = convert_to_tensor(value)
        if value.shape.rank is not None and not -value.shape.rank <= axis < value.shape.rank:
            raise ValueError(f"{value.name!r} of shape {value.shape} has no axis {axis}.")
        num = None if value.shape.rank is None else value.shape.as_list()[axis]
        if num is None:
            raise ValueError(f"Give num, since the shape {value.shape} does not tell it.")
    return list(op_function("Unpack")(value=value, num=num, axis=axis, name=name))


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str = "split"
) -> list[Tensor]:
    if isinstance(num_or_size_splits, Integral):
        return list(op_function("Split")(axis=axis, value=value, num_split=num_or_size_splits, name=name))
    with graph_of([value, num_or_size_splits]).as_default():
        sizes = convert_to_tensor(num_or_size_splits)
    num = sizes.shape.num_elements() if num is None else num
    if num is None or sizes.shape.rank == 0:
        raise ValueError(f"Expected a number of parts, or a list of sizes of known length, not {sizes!r}.")
    return list(op_function("SplitV")(value=value, size_splits=sizes, axis=axis, num_split=num, name=name))


def squeeze(input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    axis = either(axis, squeeze_dims)
    return call("Squeeze", input=input, axis=[axis] if isinstance(axis, Integral) else axis, name=name)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    if axis is None and dim is None:
        raise ValueError("expand_dims needs an axis.")
    return call("ExpandDims", input=input, axis=either(axis, dim), name=name)


@older_order("a perm name conjugate")
def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str | None = "transpose") -> Tensor:
    with scoped(name, "transpose", a, perm) as scope:
        a = to_tensor(a, "a")
        if perm is None and a.shape.rank is None:
            perm = call("Range", start=call("Rank", input=a) - 1, limit=-1, delta=-1, name="range")
        elif perm is None:
            perm = list(reversed(builtins.range(a.shape.rank)))
        op = "ConjugateTranspose" if conjugate and a.dtype.is_complex else "Transpose"
        return call(op, x=a, perm=perm, name=scope)


_measuring_order = older_order("input name out_type", is_index_dtype)


@_measuring_order
def shape(input: Any, out_type: object = None, name: str | None = None) -> Tensor:
    return _measure("Shape", input, out_type, name)


@_measuring_order
def size(input: Any, out_type: object = None, name: str | None = None) -> Tensor:
    return _measure("Size", input, out_type, name)


def _measure(op: str, input: Any, out_type: object, name: str | None) -> Tensor:
    with scoped(name, op, input) as scope:
        input, out_type = to_tensor(input), out_type or dtypes.int32
        if not input.shape.is_fully_defined():
            return call(op, input=input, out_type=out_type, name=scope)
        known = input.shape.as_list() if op == "Shape" else input.shape.num_elements()
        return constant(known, out_type, name=scope)


def rank(input: Any, name: str | None = None) -> Tensor:
    with scoped(name, "Rank", input) as scope:
        input = to_tensor(input)
        if input.shape.rank is None:
            return call("Rank", input=input, name=scope)
        return constant(input.shape.rank, dtypes.int32, name=scope)


@older_order("params indices validate_indices name axis batch_dims")
def gather(
    params: Any,
    indices: Any,
    validate_indices: object = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    axis = batch_dims if axis is None else axis
    return call("GatherV2", params=params, indices=indices, axis=axis, batch_dims=batch_dims, name=name)


def _gather_v1(
    params: Any,
    indices: Any,
    validate_indices: object = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    return gather(params, indices, axis=axis, batch_dims=batch_dims, name=name)


@older_order("params indices name batch_dims")
def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: str | None = None) -> Tensor:
    if batch_dims:
        raise NotImplementedError("graphcore's gather_nd takes no batch_dims. Its gather does.")
    return call("GatherNd", params=params, indices=indices, name=name)


@older_order("tensor mask name axis")
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = "boolean_mask") -> Tensor:
    with scoped(name, "boolean_mask", tensor, mask):
        tensor, mask, axis = to_tensor(tensor, "tensor"), to_tensor(mask, "mask"), axis or 0
        if not mask.shape.rank:
            raise ValueError(f"A mask has a known rank of at least 1, and {mask.name!r} has not.")
        past = axis + mask.shape.rank
        tensor.shape[axis:past].assert_is_compatible_with(mask.shape)
        if mask.shape.rank > 1:
            sizes = shape(tensor)
            tensor = reshape(tensor, concat([sizes[:axis], [-1], sizes[past:]], 0))
            mask = reshape(mask, [-1])
        return gather(tensor, squeeze(where(mask), [1]), axis=axis)


def _holds_text(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return (
        isinstance(value, str | bytes) or as_dtype(getattr(value, "dtype", dtypes.float32)) == dtypes.string
    )


@older_order("tensor paddings mode name constant_values", lambda text, tensor: _holds_text(tensor))
def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: str | None = None
) -> Tensor:
    if mode.upper() in ("REFLECT", "SYMMETRIC"):
        padded = call("MirrorPad", input=tensor, paddings=paddings, mode=mode.upper(), name=name)
    elif mode.upper() != "CONSTANT":
        raise ValueError(f"The mode is CONSTANT, REFLECT or SYMMETRIC, not {mode!r}.")
    elif not isinstance(constant_values, Operand) and constant_values in (0, "", None):
        padded = call("Pad", input=tensor, paddings=paddings, name=name)
    else:
        padded = call("PadV2", input=tensor, paddings=paddings, constant_values=constant_values, name=name)
    before = padded.op.inputs[0].shape
    if before.rank and not padded.shape.is_fully_defined():  # The op's rule needs all the paddings, or none.
        added = _known_value(paddings)
        pairs = () if added is None else zip(before.as_list(), added, strict=True)
        sizes = [
            None if size is None or two is None or None in two else size + sum(two) for size, two in pairs
        ]
        if sizes and padded.shape != sizes:
            padded.set_shape(sizes)
    return padded


def _pad_v1(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: Any = 0
) -> Tensor:
    return pad(tensor, paddings, mode, constant_values=constant_values, name=name)


def _known_value(value: Any) -> Any:
    """Gives nested lists, with None for each tensor whose value the graph does not show."""
    from graphcore.tensors.static_values import get_static_value

    if isinstance(value, list | tuple):
        return list(map(_known_value, value))
    return get_static_value(value, partial=True) if isinstance(value, Operand) else value


def zeros(shape: Any, dtype: object = dtypes.float32, name: str | None = None) -> Tensor:
    return _filled(shape, as_dtype(dtype), 0, name or "zeros")


def ones(shape: Any, dtype: object = dtypes.float32, name: str | None = None) -> Tensor:
    return _filled(shape, as_dtype(dtype), 1, name or "ones")


def _filled(shape: Any, dtype: dtypes.DType, number: int, name: str) -> Tensor:
    dtype = dtype.base_dtype
    value = bool(number) if dtype.is_bool else "" if dtype == dtypes.string and not number else number
    with scoped(name, name, shape) as scope:
        parts = shape if isinstance(shape, Sequence) else [shape]
        if not any(isinstance(part, Operand) for part in parts):
            shape = TensorShape(shape)
            if shape.is_fully_defined() and (shape.num_elements() or 0) < _LARGEST_LISTED:
                return constant(value, dtype, shape.as_list(), scope)
        return call("Fill", dims=to_tensor(shape, None), value=constant(value, dtype), name=scope)


def zeros_like(
    input: Any = None, dtype: object = None, name: str | None = None, tensor: Any = None
) -> Tensor:
    return _filled_like(either(input, tensor), dtype, 0, name or "zeros_like")


def ones_like(input: Any = None, dtype: object = None, name: str | None = None, tensor: Any = None) -> Tensor:
    return _filled_like(either(input, tensor), dtype, 1, name or "ones_like")


def _filled_like(model: Any, dtype: object, number: int, name: str) -> Tensor:
    with scoped(name, name, model) as scope:
        model = to_tensor(model, "tensor")
        wanted = as_dtype(dtype or model.dtype)
        if model.shape.is_fully_defined():
            return _filled(model.shape, wanted, number, scope)
        if wanted != model.dtype:
            return _filled(shape(model), wanted, number, scope)
        return call("OnesLike" if number else "ZerosLike", x=model, name=scope)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: object = None,
    name: str | None = None,
) -> Tensor:
    with scoped(name, "one_hot", indices, depth, on_value, off_value) as scope:
        on = None if on_value is None else to_tensor(on_value, "on_value", dtype)
        off = None if off_value is None else to_tensor(off_value, "off_value", dtype)
        for value in (on, off):
            if value is not None and dtype is not None and value.dtype.base_dtype != as_dtype(dtype):
                raise TypeError(f"{value!r} is not of the dtype {as_dtype(dtype).name}.")
        dtype = next((one.dtype for one in (on, off) if one is not None), dtype or dtypes.float32)
        on = to_tensor(1, "on_value", dtype) if on is None else on
        off = to_tensor(0, "off_value", dtype) if off is None else off
        return call("OneHot", indices=indices, depth=depth, on_value=on, off_value=off, axis=axis, name=scope)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Picks from `x` and `y`, which broadcast as in TensorFlow 2. Without them it lists the true places."""
    if x is None or y is None:
        return _where_v1(condition, x, y, name)
    return call("SelectV2", condition=condition, t=x, e=y, name=name)


def _where_v1(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """A vector as the condition picks whole rows, as in TensorFlow 1."""
    if x is None and y is None:
        return call("Where", condition=condition, name=name)
    if x is None or y is None:
        raise ValueError("Give both x and y, or neither.")
    return call("Select", condition=condition, x=x, y=y, name=name)


where_v2 = where


_DATA_FORMATS = ("NHWC", "NCHW", "NCHW_VECT_C")
_block_order = older_order("input block_size name data_format", lambda text, input: text in _DATA_FORMATS)


@_block_order
def depth_to_space(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    return call("DepthToSpace", input=input, block_size=block_size, data_format=data_format, name=name)


@_block_order
def space_to_depth(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    return call("SpaceToDepth", input=input, block_size=block_size, data_format=data_format, name=name)
