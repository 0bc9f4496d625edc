"""Reads a sorted table in LevelDB's format. A checkpoint's index is one, and so is a V1 checkpoint.

A footer points to an index block, whose values point to the data blocks. Damage raises ValueError.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from graphcore._core.checkpoints import snappy
from graphcore._core.checkpoints.checksums import masked_crc
from graphcore._core.checkpoints.table import Table, read_varint
from graphcore.files.sniffing import failed_download
from graphcore.tensors.layout import Array

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
FOOTER_SIZE = 48
TRAILER_SIZE = 5  # after each block: a byte for its compression, and a checksum
UNCOMPRESSED, SNAPPY = 0, 1
_HEAD_SIZE = 512

Read: TypeAlias = Callable[[int, int], Array]  # It takes an offset in the file and a size, and gives bytes.


def read_table(data: bytes) -> Table:
    content = np.frombuffer(data, np.uint8)

    def read(offset: int, size: int) -> Array:
        return content[offset : offset + size]

    return Table([read_block(read, len(data), *place) for place in block_places(read, len(data))[1]])


def block_places(read: Read, file_size: int) -> tuple[list[bytes], list[tuple[int, int]]]:
    """Returns a key for each block that none of its own exceeds, and each block's offset and size."""
    footer = read(max(file_size - FOOTER_SIZE, 0), FOOTER_SIZE).tobytes()
    if len(footer) < FOOTER_SIZE or not footer.endswith(MAGIC):
        if description := failed_download(read(0, _HEAD_SIZE).tobytes()):
            raise ValueError(f"It is {description}.")
        raise ValueError("It does not end as a table does, so it is cut short or is another kind of file.")
    _, _, after_metadata_handle = _read_handle(footer, 0)
    offset, size, _ = _read_handle(footer, after_metadata_handle)
    keys, places = [], []
    previous_end = 0
    for key, handle in Table([read_block(read, file_size, offset, size)]).items():
        offset, size, _ = _read_handle(handle, 0)
        if offset < previous_end:
            raise ValueError(f"The block at byte {offset} overlaps the one before it.")
        previous_end = offset + size + TRAILER_SIZE
        keys.append(key)
        places.append((offset, size))
    return keys, places


def _read_handle(data: bytes, position: int) -> tuple[int, int, int]:
    offset, position = read_varint(data, position)
    size, position = read_varint(data, position)
    return offset, size, position


def read_block(read: Read, file_size: int, offset: int, size: int) -> bytes | Array:
    if offset + size + TRAILER_SIZE > file_size - FOOTER_SIZE:
        raise ValueError(f"The block at byte {offset} runs past the end of the file.")
    stored = read(offset, size + TRAILER_SIZE)
    if masked_crc(stored[: size + 1]) != int.from_bytes(stored[size + 1 :].tobytes(), "little"):
        raise ValueError(f"The block at byte {offset} fails its checksum.")
    block, compression = stored[:size], int(stored[size])
    if compression not in (UNCOMPRESSED, SNAPPY):
        raise ValueError(f"The block at byte {offset} has an unknown kind of compression, {compression}.")
    return snappy.decompress(block) if compression == SNAPPY else block
