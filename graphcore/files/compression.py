"""Reading and writing gzip."""

from collections.abc import Iterable, Iterator

from zlib_ng import zlib_ng

from graphcore._core.base.limits import GZIP_FLOOR, GZIP_RATIO

_GZIP_FRAMING = 31  # zlib's `wbits` for a gzip header and checksum
_LEVEL = 5  # On graphs, this is within 3% of `gzip -6`. Level 4 makes text 18% larger.
_UNMEASURED = 16 << 20
_READ_CHUNK = 1 << 13  # unpacks to 9 MB at most
_DamagedStream: type[Exception] = zlib_ng.error  # type: ignore[assignment]  # Its stub is wrong.


def gunzip(packed: memoryview, label: str) -> memoryview:
    """Content that grows like a bomb is measured, without being kept, before any more of it is unpacked."""
    content, is_measured = bytearray(), False
    try:
        for taken, chunk in _unpacked_chunks(packed):
            content += chunk
            if not is_measured and len(content) > _UNMEASURED + GZIP_RATIO * taken:
                _require_within_limit(packed, label)
                is_measured = True
    except EOFError:
        raise ValueError(f"{label} is cut short: its gzip stream has no end.") from None
    except _DamagedStream as error:
        raise ValueError(f"{label} is a damaged gzip file: {error}.") from None
    return memoryview(content).toreadonly()


def gunzip_head(start: bytes, size: int) -> bytes:
    """Unpacks at most `size` bytes from the start of a file. A damaged start is returned as it is."""
    try:
        return zlib_ng.decompressobj(_GZIP_FRAMING).decompress(start, size)
    except _DamagedStream:
        return start


def gzipped(chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """Yields the pieces of a gzip file. It has no name or time in it, so equal contents give equal files."""
    packer = zlib_ng.compressobj(_LEVEL, wbits=_GZIP_FRAMING)
    yield from map(packer.compress, chunks)
    yield packer.flush()


def _require_within_limit(packed: memoryview, label: str) -> None:
    """The limit holds for each prefix of the file, so a bomb is refused long before its end."""
    size = 0
    for taken, chunk in _unpacked_chunks(packed):
        size += len(chunk)
        if size > GZIP_FLOOR + GZIP_RATIO * taken:
            raise ValueError(
                f"{label} expands past the limit for gzip, {GZIP_FLOOR >> 20} MiB plus {GZIP_RATIO} times "
                "the bytes read. If you trust it, unpack it first."
            )


def _unpacked_chunks(packed: memoryview) -> Iterator[tuple[int, bytes]]:
    """Yields the content, each chunk with the count of bytes read. Zeros may pad each member of the file."""
    member = None
    for start in range(0, len(packed), _READ_CHUNK):
        rest = bytes(packed[start : start + _READ_CHUNK])
        taken = start + len(rest)
        while rest := rest if member else rest.lstrip(b"\0"):
            member = member or zlib_ng.decompressobj(_GZIP_FRAMING)
            yield taken, member.decompress(rest)
            rest = member.unused_data
            if member.eof:
                member = None
    if member:
        raise EOFError
