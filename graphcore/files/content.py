"""A file's bytes, in memory."""

import os

from graphcore._core.base.buffers import Block

LARGEST_MESSAGE = 2**31 - 1  # protobuf's limit
_SMALLEST_MAPPED = 8 << 20
GZIP_MAGIC = b"\x1f\x8b"

_CHUNK = 1 << 16


def read_content(path: str, on_demand: bool = False) -> memoryview:
    """A private copy, so that it survives the file.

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
        content, filled = memoryview(Block(size)), 0
        while filled < size and (count := stream.readinto(content[filled:])):
            filled += count
        return content[:filled].toreadonly()


def own_content(given: bytes | bytearray | memoryview) -> memoryview:
    """A view of bytes that cannot change; it copies any that could."""
    view = memoryview(given)
    if isinstance(view.obj, bytes) and view.c_contiguous and view.nbytes:
        return view.cast("B")
    return memoryview(view.tobytes())
