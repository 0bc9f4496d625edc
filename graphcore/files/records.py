"""The framing of records in an event file: a length, its checksum, the content, and its checksum."""

from functools import lru_cache

from graphcore._core.checkpoints.checksums import masked_crc

HEADER_SIZE = 12


@lru_cache(4096)  # The records of one file tend to have few different sizes.
def record_header(size: int) -> bytes:
    length = size.to_bytes(8, "little")
    return length + masked_crc(length).to_bytes(4, "little")


def framed(content: bytes) -> list[bytes]:
    """Returns the pieces of one record, to be written one after another."""
    return [record_header(len(content)), content, masked_crc(content).to_bytes(4, "little")]


def starts_with_record(head: bytes) -> bool:
    return head[:HEADER_SIZE] == record_header(int.from_bytes(head[:8], "little"))
