"""What a saved GraphDef says of an asset: its name, where it is, and a digest of its contents.

The digest tells that the file is still the model's own. It also keeps a GraphDef from a stranger from naming
any file on the reader's machine, and having an export copy it.
"""

import hashlib
import os
import stat
from typing import Any, NamedTuple

from graphcore.model.stored_files import Asset, stamp_of


class AssetMark(NamedTuple):
    port: int  # of the tensor that takes the path
    name: str
    location: str
    size: int  # -1 if the file had gone or changed when the graph was saved
    digest: str


def mark_asset(port: int, asset: Asset) -> AssetMark:
    try:
        return AssetMark(port, asset.name, asset.path, os.path.getsize(asset), _digest(asset.path))
    except (OSError, ValueError):
        return AssetMark(port, asset.name, asset._location, -1, "")


def read_asset_mark(fields: Any) -> AssetMark:
    match fields:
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
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
