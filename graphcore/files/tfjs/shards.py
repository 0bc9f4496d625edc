"""Reads the files that a manifest lists. A ValueError's message goes on from the model's name."""

import os
from typing import Any

from graphcore._core.base.buffers import Block
from graphcore._core.tfjs.weights import Weights, split_group
from graphcore.files.locating import is_inside
from graphcore.files.sniffing import failed_download
from graphcore.progress import tracked
from graphcore.wording import counted


def read_weights(manifest: Any, model_file: str | None) -> tuple[Weights, list[str]]:
    """Also returns the absolute paths of the shards."""
    if not isinstance(manifest, list):
        raise ValueError("its weightsManifest is not a list")
    weights: list[Any] = []
    shards: dict[str, str] = {}  # Each is listed under its real path.
    for group in manifest:
        match group:
            case {"paths": list(names), "weights": list(entries)}:
                paths = [_locate(name, model_file) for name in names]
            case _:
                raise ValueError("a group in its weightsManifest lacks a list of paths or of weights")
        for path in paths:
            if (real := os.path.realpath(path)) in shards:
                raise ValueError(f"its shard {path} is listed twice")
            shards[real] = os.path.abspath(path)
        weights += _read_group(paths, entries)
    return Weights(weights), list(shards.values())


def _locate(name: object, model_file: str | None) -> str:
    if model_file is None:
        raise ValueError("its weights lie in files beside it, so give its path and not its bytes")
    if not isinstance(name, str) or "\0" in name:
        raise ValueError(f"its weightsManifest has the path {name!r}")
    path = os.path.join(os.path.dirname(model_file), name)
    if "://" in name or not is_inside(path, model_file):
        raise ValueError(f"its shard {name!r} lies outside the model's folder, so it is not read")
    if not os.path.isfile(path):
        raise ValueError(f"its shard {path} is missing")
    return path


def _read_group(paths: list[str], entries: list[Any]) -> list[Any]:
    """The weights of a group lie end to end, and are cut into shards anywhere."""
    sizes = list(map(os.path.getsize, paths))
    content, at = memoryview(Block(sum(sizes))), 0
    for path, size in tracked(list(zip(paths, sizes, strict=True)), "Reading the shards"):
        with open(path, "rb") as stream:
            if stream.readinto(content[at : at + size]) != size:
                raise ValueError(f"its shard {path} changed while it was read")
        if description := failed_download(bytes(content[at : at + min(size, 512)])):
            raise ValueError(f"its shard {path} is {description}")
        at += size
    weights, needed = split_group(content, entries)
    if needed != len(content):
        raise ValueError(_size_mismatch(paths, sizes, needed))
    return weights


def _size_mismatch(paths: list[str], sizes: list[int], needed: int) -> str:
    """All shards but the last have one size, so one that differs is the likeliest to be at fault."""
    is_short, counts = needed > sum(sizes), f"the weights take {needed:,} bytes, and {sum(sizes):,} are there"
    if not paths:
        return f"its weightsManifest lists no shard: {counts}"
    usual = max(sizes) if is_short else min(sizes[:-1], default=0)
    odd = next((path for path, size in zip(paths[:-1], sizes, strict=False) if size != usual), paths[-1])
    state = "is cut short (truncated)" if is_short else "is too long"
    return f"its shard {odd} {state}, or belongs to another model: {counts} in {counted(len(paths), 'shard')}"
