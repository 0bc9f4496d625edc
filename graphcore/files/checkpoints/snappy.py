"""Snappy decompression, which some builds of TensorFlow apply to the blocks of an index.

Three bytes yield at most 64, so the output is bounded by the input whatever size it claims.
"""

from graphcore._core.checkpoints.table import read_varint

_LITERAL, _NEAR_COPY, _COPY, _FAR_COPY = range(4)
_LONGEST_INLINE_LITERAL = 60


def decompress(data: bytes) -> bytes:
    claimed_size, position = read_varint(data, 0)
    output = bytearray()

    def take(size: int) -> bytes:
        nonlocal position
        position += size
        if position > len(data):
            raise ValueError("A compressed block is cut short.")
        return data[position - size : position]

    while position < len(data):
        upper_bits, kind = divmod(take(1)[0], 4)
        length = upper_bits + 1
        if kind == _LITERAL:
            if length > _LONGEST_INLINE_LITERAL:
                length = int.from_bytes(take(length - _LONGEST_INLINE_LITERAL), "little") + 1
            output += take(length)
        elif kind == _NEAR_COPY:
            _repeat(output, upper_bits // 8 * 256 + take(1)[0], upper_bits % 8 + 4)
        else:
            _repeat(output, int.from_bytes(take(4 if kind == _FAR_COPY else 2), "little"), length)
    if len(output) != claimed_size:
        raise ValueError(f"A compressed block claims {claimed_size} bytes, but holds {len(output)}.")
    return bytes(output)


def _repeat(output: bytearray, distance: int, length: int) -> None:
    if not 0 < distance <= len(output):
        raise ValueError("A compressed block refers to bytes outside itself.")
    start = len(output) - distance
    # A copy longer than its distance runs on into what it has just written.
    output += (output[start : start + length] * (length // distance + 1))[:length]
