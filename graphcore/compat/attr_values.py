"""An AttrValue as the Python value that `Operation.get_attr` returns."""

from typing import Any

from graphcore._core.views.dtype import as_dtype
from graphcore.messages import AttrValue


def decode_attr(attr_value: AttrValue) -> Any:
    """Bytes, a number, a bool, a DType, a message or a list of one of those; [] if nothing is set.

    Shapes, tensors and functions are parts of `attr_value`, not copies.
    """
    kind = attr_value.WhichOneof("value")
    if kind is None:
        return []
    if kind == "type":
        return as_dtype(attr_value.type)
    if kind != "list":
        return getattr(attr_value, kind)
    for field, items in attr_value.list.ListFields():
        return [as_dtype(number) for number in items] if field.name == "type" else list(items)
    return []
