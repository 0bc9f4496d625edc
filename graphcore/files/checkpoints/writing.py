"""Writes a V2 checkpoint."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from graphcore._core.checkpoints import regions
from graphcore._core.checkpoints.shard_writer import ShardWriter, entry_key
from graphcore._core.checkpoints.table_writer import table_bytes
from graphcore.dtypes import as_dtype
from graphcore.files.atomic import atomic_files
from graphcore.files.checkpoints.checkpoint import FORMAT_VERSION
from graphcore.files.local_files import AnyPath, local_path
from graphcore.files.locating import prefix_of_part
from graphcore.messages import BundleEntryProto, BundleHeaderProto
from graphcore.tensors.layout import Array

SHARD_BYTES = 1 << 30

Region: TypeAlias = tuple[range, ...]  # It has the indices along each axis.


class Piece(NamedTuple):
    """A part of a partitioned tensor."""

    name: str  # The name and the shape are those of the whole.
    shape: tuple[int, ...]
    region: Region
    array: Array


def write_checkpoint(prefix: AnyPath, arrays: Mapping[str, Any], *, shard_bytes: int = SHARD_BYTES) -> None:
    """Writes a V2 checkpoint, which takes the place of any at that prefix. A failure changes nothing.

    Each value is looked up once, when its turn comes, and is converted as by `make_tensor_proto`. A new
    shard begins where a tensor would take the last one past `shard_bytes`.
    """
    if not isinstance(arrays, Mapping):
        raise TypeError(f"Expected a mapping from names to arrays, not {type(arrays).__name__}.")
    if shard_bytes < 1:
        raise ValueError(f"shard_bytes must be positive, not {shard_bytes}.")
    with atomic_checkpoint(prefix) as temporary:
        write_files(temporary, arrays.items(), (), shard_bytes)


@contextmanager
def atomic_checkpoint(prefix: AnyPath, may_end_in_slash: bool = False) -> Iterator[str]:
    """Gives a prefix to write to. Its files replace the checkpoint when the block ends without an error."""
    path = local_path(prefix)
    folder, stem = os.path.split(path)
    if stem in (os.curdir, os.pardir) or not (stem or may_end_in_slash):
        raise ValueError(f"{path!r} names no checkpoint. Give a prefix such as 'run/model.ckpt'.")
    with atomic_files(folder, lambda name: name != stem and prefix_of_part(name) == stem) as temporary:
        yield os.path.join(temporary, stem)


def write_files(
    prefix: str, tensors: Iterable[tuple[str, Any]], pieces: Iterable[Piece], shard_bytes: int = SHARD_BYTES
) -> None:
    """Writes the shards and the index, none of which may exist yet."""
    wholes: dict[str, BundleEntryProto] = {}
    with ShardWriter(f"{prefix}.data-", shard_bytes) as shards:
        shards.add_all(tensors)
        for name, shape, region, array in pieces:
            if name not in wholes:
                sizes = {"dim": [{"size": size} for size in shape]}
                wholes[name] = BundleEntryProto(dtype=as_dtype(array.dtype).as_datatype_enum, shape=sizes)
            extents = [(axis.start, len(axis)) for axis in region]
            wholes[name].slices.add(extent=[{"start": start, "length": length} for start, length in extents])
            shards.add(regions.piece_key(entry_key(name), extents), name, array)
    for shard in range(shards.count):
        os.rename(f"{prefix}.data-{shard}", f"{prefix}.data-{shard:05}-of-{shards.count:05}")
    header = BundleHeaderProto(num_shards=shards.count, version={"producer": FORMAT_VERSION})
    rows = shards.entries
    rows[b""] = header.SerializeToString()
    rows |= {entry_key(name): entry.SerializeToString() for name, entry in wholes.items()}
    with open(f"{prefix}.index", "xb") as stream:
        stream.write(table_bytes(rows))
