"""Strings stored as all their lengths and then all their bytes, in tensors and checkpoints alike."""

from itertools import accumulate, pairwise

import numpy as np

from graphcore.tensors.layout import Array


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    number = 0
    for index, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, position + index + 1
    raise ValueError(f"The number at byte {position} has no end.")


def read_lengths(data: bytes, count: int) -> tuple[list[int], int]:
    """The `count` lengths that start `data`, and the position after them."""
    if count > len(data):
        raise ValueError(f"{len(data)} bytes are too few for {count} strings.")
    lengths = []
    position = 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    return lengths, position


def split_strings(data: bytes, start: int, lengths: list[int]) -> Array:
    if start + sum(lengths) != len(data):
        raise ValueError(f"The strings claim {sum(lengths)} bytes, but {len(data) - start} are there.")
    bounds = pairwise(accumulate(lengths, initial=start))
    return np.array([data[begin:end] for begin, end in bounds], dtype=object)
