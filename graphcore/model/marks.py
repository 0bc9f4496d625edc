"""The marks with which a saved GraphDef names the entry that fills a variable, its init op, and its assets.

A mark is the attr `_graphcore_mark`, which TensorFlow ignores. It holds JSON, such as
`{"model": 0, "entries": [["w", "", false, null]]}` or `{"init": true}`.
"""

import json
from typing import Any, NamedTuple

from graphcore.files.meta_graphs import field_head
from graphcore.model.asset_marks import AssetMark, read_asset_mark
from graphcore.model.bindings import Binding, Entry

_TEXT = 2  # the field of AttrValue


class Mark(NamedTuple):
    is_init_op: bool
    model: int  # tells merged models apart
    entries: tuple[Entry, ...] | None  # None on a node that holds no state
    assets: tuple[AssetMark, ...]


def read_mark(text: bytes) -> Mark | None:
    """None if it is damaged."""
    try:
        fields = json.loads(text)
        entries = tuple(map(_read_entry, fields["entries"])) if "entries" in fields else None
        assets = tuple(map(read_asset_mark, fields.get("assets", ())))
        return Mark(fields.get("init") is True, int(fields.get("model", 0)), entries, assets)
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return None


def _read_entry(fields: Any) -> Entry:
    match fields:
        case [str(name), str(slices), bool(is_reshaped), None | [*_] as offsets]:
            return Entry(name, slices, is_reshaped, None if offsets is None else tuple(map(int, offsets)))
    raise ValueError("The entry is damaged.")


def write_marks(
    bindings: dict[int, Binding], init_ops: list[int], assets: dict[int, list[AssetMark]]
) -> dict[int, bytes]:
    """A serialised AttrValue for each of these nodes."""
    numbers: dict[object, int] = {}
    marks: dict[int, dict[str, object]] = {
        node: {"model": numbers.setdefault(binding.origin.identity, len(numbers)), "entries": binding.entries}
        for node, binding in bindings.items()
    }
    for node in init_ops:
        marks.setdefault(node, {})["init"] = True
    for node, files in assets.items():
        marks.setdefault(node, {})["assets"] = files
    texts = {node: json.dumps(mark).encode() for node, mark in marks.items()}
    return {node: field_head(_TEXT, len(text)) + text for node, text in texts.items()}
