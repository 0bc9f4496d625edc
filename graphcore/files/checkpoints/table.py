"""The sorted table, in LevelDB's format, that a checkpoint's index is.

A footer points to an index block, whose values point to the data blocks. Damage raises ValueError.
"""

from graphcore._core.checkpoints.checksums import masked_crc
from graphcore._core.checkpoints.table import Table, read_varint
from graphcore.files.checkpoints import snappy
from graphcore.files.sniffing import failed_download

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
FOOTER_SIZE = 48
TRAILER_SIZE = 5  # after each block: a byte for its compression, and a checksum
UNCOMPRESSED, SNAPPY = 0, 1


def read_table(data: bytes) -> Table:
    if len(data) < FOOTER_SIZE or not data.endswith(MAGIC):
        if description := failed_download(data):
            raise ValueError(f"It is {description}.")
        raise ValueError("It does not end as an index does, so it is cut short or is another kind of file.")
    footer = data[-FOOTER_SIZE:]
    _, _, after_metadata_handle = _read_handle(footer, 0)
    offset, size, _ = _read_handle(footer, after_metadata_handle)
    blocks = []
    previous_end = 0
    for _, handle in Table([_read_block(data, offset, size)]).items():
        offset, size, _ = _read_handle(handle, 0)
        if offset < previous_end:
            raise ValueError(f"The block at byte {offset} overlaps the one before it.")
        previous_end = offset + size + TRAILER_SIZE
        blocks.append(_read_block(data, offset, size))
    return Table(blocks)


def _read_handle(data: bytes, position: int) -> tuple[int, int, int]:
    offset, position = read_varint(data, position)
    size, position = read_varint(data, position)
    return offset, size, position


def _read_block(data: bytes, offset: int, size: int) -> bytes:
    end = offset + size
    if end + TRAILER_SIZE > len(data) - FOOTER_SIZE:
        raise ValueError(f"The block at byte {offset} runs past the end of the file.")
    block, checksum = data[offset:end], int.from_bytes(data[end + 1 : end + TRAILER_SIZE], "little")
    if masked_crc(data[end : end + 1], before=block) != checksum:
        raise ValueError(f"The block at byte {offset} fails its checksum.")
    if data[end] not in (UNCOMPRESSED, SNAPPY):
        raise ValueError(f"The block at byte {offset} has an unknown kind of compression, {data[end]}.")
    return snappy.decompress(block) if data[end] == SNAPPY else block
