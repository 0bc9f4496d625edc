"""The marks with which a saved GraphDef names the entry that fills a variable, its init op, and its assets.

A mark is the attr `_graphcore_mark`, which TensorFlow ignores. It holds JSON, such as
`{"model": 0, "entries": [["w", "", false, null]]}` or `{"init": true}`. If the variable was given a value, a
zero byte and a serialised TensorProto follow the JSON.

The mark of an asset has a digest, which tells that the file is still the model's own. The digest also keeps a
stranger's GraphDef from naming any file on the reader's machine and having an export copy it.
"""

import hashlib
import json
import math
import os
import stat
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from graphcore.files import fields
from graphcore.model.bindings import Binding, Entry
from graphcore.model.stored_files import Asset, stamp_of

if TYPE_CHECKING:
    from graphcore.tensors.layout import Array


class AssetMark(NamedTuple):
    port: int  # of the tensor that takes the path
    name: str
    location: str
    size: int  # -1 if the file had gone or changed when the graph was saved
    digest: str


class Mark(NamedTuple):
    is_init_op: bool
    model: int  # tells merged models apart
    entries: tuple[Entry, ...] | None  # None on a node that holds no state
    assets: tuple[AssetMark, ...]
    value: "Array | None"


def read_mark(text: bytes) -> Mark | None:
    """Returns None if it is damaged."""
    text, has_value, tensor = text.partition(b"\0")
    try:
        value = _read_value(tensor) if has_value else None
        parts = json.loads(text)
        entries = tuple(map(_read_entry, parts["entries"])) if "entries" in parts else None
        assets = tuple(map(_read_asset_mark, parts.get("assets", ())))
        return Mark(parts.get("init") is True, int(parts.get("model", 0)), entries, assets, value)
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return None


def _read_value(tensor: bytes) -> "Array":
    from google.protobuf.message import DecodeError

    from graphcore.messages import TensorProto
    from graphcore.tensors import make_ndarray

    with suppress(DecodeError):
        proto = TensorProto.FromString(tensor)
        # Every element is written out, so a few bytes cannot claim a large array.
        if math.prod(dim.size for dim in proto.tensor_shape.dim) <= len(tensor):
            return make_ndarray(proto)
    raise ValueError("The value is damaged.")


def _read_entry(parts: Any) -> Entry:
    match parts:
        case [str(name), str(slices), bool(is_reshaped), None | [*_] as offsets]:
            return Entry(name, slices, is_reshaped, None if offsets is None else tuple(map(int, offsets)))
    raise ValueError("The entry is damaged.")


def write_marks(
    bindings: dict[int, Binding], init_ops: list[int], assets: dict[int, list[AssetMark]]
) -> dict[int, bytes]:
    """Returns a serialised AttrValue for each of these nodes."""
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
    for node, binding in bindings.items():
        if binding.value is not None:
            from graphcore.tensors import tensor_bytes

            texts[node] += b"\0" + tensor_bytes(binding.value)[0]
    return {node: fields.head(fields.TEXT, len(text)) + text for node, text in texts.items()}


def mark_asset(port: int, asset: Asset) -> AssetMark:
    try:
        return AssetMark(port, asset.name, asset.path, os.path.getsize(asset), _digest(asset.path))
    except (OSError, ValueError):
        return AssetMark(port, asset.name, asset._location, -1, "")


def _read_asset_mark(parts: Any) -> AssetMark:
    match parts:
        case [int(port), str(name), str(location), int(size), str(digest)] if name.startswith("assets/"):
            return AssetMark(port, name, location, size, digest)
    raise ValueError("The asset is damaged.")


def marked_asset(mark: AssetMark) -> Asset:
    """If the file is not the one that was marked, the asset raises an error when it is needed."""
    stamp = stamp_of(mark.location)
    try:
        status = os.stat(mark.location)
        if stat.S_ISREG(status.st_mode) and status.st_size == mark.size:
            return Asset(mark.name, mark.location, stamp if _digest(mark.location) == mark.digest else None)
    except (OSError, ValueError):
        pass
    return Asset(mark.name, mark.location, None)


def _digest(path: str) -> str:
    """Refuses a file that is longer than its size says, since some of the system's own files never end."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as stream:
        left = os.fstat(stream.fileno()).st_size
        while chunk := stream.read(min(left + 1, 1 << 20)):
            if (left := left - len(chunk)) < 0:
                raise ValueError(f"{path} is longer than its size.")
            digest.update(chunk)
    return digest.hexdigest()
