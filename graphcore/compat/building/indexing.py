"""The nodes that `tensor[key]` adds."""

from numbers import Integral
from typing import Any

from graphcore import dtypes
from graphcore._core.building.conversion import as_tensor, cast, graph_of
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.dimension import Dimension
from graphcore._core.views.elements import Tensor

_INDEX_DTYPES = (dtypes.int16, dtypes.int32, dtypes.int64)
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def index(tensor: Tensor, key: object) -> Tensor:
    """A StridedSlice. A list means what a tuple does, as in TensorFlow."""
    masks = dict.fromkeys(_MASKS, 0)
    items = key if isinstance(key, list | tuple) else [key]
    graph = graph_of([tensor, *(_parts(item) for item in items)])
    with graph._transaction():
        spans = []
        for position, item in enumerate(items):
            span, flags = _span(item)
            spans.append(span)
            for flag in flags:
                masks[flag] |= 1 << position
        with graph.name_scope("strided_slice") as scope:
            if spans:
                bounds = [as_tensor(graph, list(column), "stack") for column in zip(*spans, strict=True)]
            else:
                bounds = [as_tensor(graph, [], None, dtypes.int32)] * 3
            widest = max((bound.dtype for bound in bounds), key=lambda dtype: dtype.size)
            begin, end, strides = (cast(bound, widest) for bound in bounds)
            sliced: Tensor = op_function("StridedSlice")(
                input=tensor, begin=begin, end=end, strides=strides, name=scope, **masks
            )
    return sliced


def _parts(item: object) -> list[object]:
    return [item.start, item.stop, item.step] if isinstance(item, slice) else [item]


def _span(item: object) -> tuple[tuple[Any, Any, Any], list[str]]:
    """Its begin, end and stride, and the masks in which it has a bit."""
    if item is None or item is Ellipsis:
        return (0, 0, 1), ["new_axis_mask" if item is None else "ellipsis_mask"]
    if not isinstance(item, slice):
        at = _checked(item)
        is_int32 = not isinstance(at, Tensor) or at.dtype.base_dtype == dtypes.int32
        return (at, at + 1, 1 if is_int32 else _like(at, 1)), ["shrink_axis_mask"]
    start, stop, step = (None if part is None else _checked(part) for part in _parts(item))
    model = next((part for part in (stop, start, step) if isinstance(part, Tensor)), None)
    span = (
        _like(model, 0) if start is None else start,
        _like(model, 0) if stop is None else stop,
        _like(model, 1) if step is None else step,
    )
    return span, ["begin_mask"] * (start is None) + ["end_mask"] * (stop is None)


def _like(model: Tensor | None, number: int) -> Tensor | int:
    return number if model is None else as_tensor(model.graph, number, None, model.dtype.base_dtype)


def _checked(item: Any) -> Any:
    if isinstance(item, Tensor):
        if item.dtype.base_dtype in _INDEX_DTYPES and not item.shape.rank:
            return item
    elif isinstance(item, Dimension):
        return int(item)
    elif isinstance(item, Integral) and not isinstance(item, bool):
        return item
    raise TypeError(
        f"An index is an integer, a scalar integer tensor, a slice of those, ... or None, not {item!r}. "
        "To pick by a mask or by several positions, use raw_ops.GatherV2."
    )
