"""A Python value as the AttrValue that an op declares."""

import numbers
from collections.abc import Callable
from typing import Any

from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat.strings import as_bytes
from graphcore.messages import AttrValue, NameAttrList, TensorProto, is_message


def encode_attr(declared: Any, value: Any) -> AttrValue:
    """`declared` is an AttrDef. The importer checks the rest: minimums, and the strings allowed."""
    kind = declared.type.removeprefix("list(").removesuffix(")")
    field, encode = _ENCODERS[kind]
    if kind == declared.type:
        encoded = encode(value)
        attr_value, items = AttrValue(**{field: encoded}), [encoded]
    elif isinstance(value, list | tuple):
        items = [encode(item) for item in value]
        attr_value = AttrValue(list={field: items})
    else:
        raise TypeError(f"expected a list, not {value!r}")
    if kind == "type" and (allowed := declared.allowed_values.list.type):
        for number in items:
            if number not in allowed:
                choices = ", ".join(as_dtype(choice).name for choice in allowed)
                raise TypeError(f"{as_dtype(number).name} is none of {choices}")
    return attr_value


def _integer(value: Any) -> int:
    if isinstance(value, str | bytes) or int(value) != value:
        raise TypeError(f"expected an integer, not {value!r}")
    return int(value)


def _float(value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"expected a number, not {value!r}")
    return float(value)


def _bool(value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"expected True or False, not {value!r}")
    return value


def _tensor(value: Any) -> TensorProto:
    if is_message(value, "TensorProto"):
        return TensorProto.FromString(value.SerializeToString())
    if not isinstance(value, str):
        raise TypeError(f"expected a TensorProto or its text, not {value!r}")
    from google.protobuf import text_format

    return text_format.Merge(value, TensorProto())


def _function(value: Any) -> NameAttrList:
    if is_message(value, "NameAttrList"):
        return NameAttrList.FromString(value.SerializeToString())
    return NameAttrList(name=as_bytes(value))


_ENCODERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "bool": ("b", _bool),
    "float": ("f", _float),
    "func": ("func", _function),
    "int": ("i", _integer),
    "shape": ("shape", lambda value: TensorShape(value).as_proto()),
    "string": ("s", as_bytes),
    "tensor": ("tensor", _tensor),
    "type": ("type", lambda value: as_dtype(value).base_dtype.as_datatype_enum),
}
