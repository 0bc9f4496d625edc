"""The checksum that guards a checkpoint's blocks and tensors."""

import google_crc32c

from graphcore.tensors.layout import Array


def masked_crc(*parts: bytes | Array) -> int:
    """The CRC-32C of the parts in turn, rotated and offset as it is in the files."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
