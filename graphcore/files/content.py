"""Brings a file's bytes into memory."""

import io
import os

from graphcore._core.base.buffers import Block
from graphcore._core.base.threads import Beside, claim_view

_SMALLEST_MAPPED = 8 << 20
_SMALLEST_SHARED = 2 << 20
GZIP_MAGIC = b"\x1f\x8b"

_CHUNK = 1 << 16


def read_content(path: str, on_demand: bool = False) -> memoryview:
    """Returns a private copy, which survives the file.

    `on_demand` maps a large file instead, so that weights are read only if something looks at them. It is
    for a caller who is done with the bytes when it returns.
    """
    with open(path, "rb", buffering=0) as stream:
        size = os.fstat(stream.fileno()).st_size
        if not size or not stream.seekable():
            streamed = bytearray()
            while chunk := stream.read(_CHUNK):
                streamed += chunk
            return memoryview(streamed).toreadonly()
        if on_demand and size > _SMALLEST_MAPPED:
            import mmap

            return memoryview(mmap.mmap(stream.fileno(), size, access=mmap.ACCESS_READ))
        content = memoryview(Block(size))
        return content[: _fill(content, stream)].toreadonly()


def _fill(content: memoryview, stream: io.FileIO) -> int:
    """Reads the start of a file, and counts the bytes. Two threads share a large one."""
    ends = {}

    def read_part(start: int, end: int) -> None:
        at = start
        while at < end and (count := _read_at(stream, content[at:end], at)):
            at += count
        ends[start] = at

    size = len(content)
    if size >= _SMALLEST_SHARED and hasattr(os, "preadv"):
        middle = size // 2
        claim_view(content[middle:])
        with Beside(lambda: read_part(middle, size)):
            read_part(0, middle)
        return ends[middle] if ends[0] == middle else ends[0]
    read_part(0, size)
    return ends[0]


def _read_at(stream: io.FileIO, into: memoryview, offset: int) -> int:
    """Without preadv, the stream must stand at the offset."""
    return os.preadv(stream.fileno(), [into], offset) if hasattr(os, "preadv") else stream.readinto(into)


def own_content(given: bytes | bytearray | memoryview) -> memoryview:
    """Returns a view of bytes that cannot change. It copies any that could."""
    view = memoryview(given)
    if isinstance(view.obj, bytes) and view.c_contiguous and view.nbytes:
        return view.cast("B")
    return memoryview(view.tobytes())
