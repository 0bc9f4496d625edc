"""Checkpoints. An input is one block of an index, which is sealed here, so that checksums hide nothing."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

from google.protobuf.message import DecodeError

from fuzz.mutations import mutate_bytes, mutate_message
from fuzz.uses import CHECKPOINTS
from fuzz.wire import varint
from graphcore import errors, read_checkpoint
from graphcore._core.checkpoints.checksums import masked_crc
from graphcore.files.checkpoints import table
from graphcore.messages import BundleEntryProto, BundleHeaderProto


def _block(entries: dict[bytes, bytes]) -> bytes:
    """With the byte that says it is not compressed."""
    rows = (b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in entries.items())
    return b"".join(rows) + bytes(4) + (1).to_bytes(4, "little") + bytes([table.UNCOMPRESSED])


def _index(block: bytes) -> bytes:
    def sealed(content: bytes) -> bytes:
        return content + masked_crc(content).to_bytes(4, "little")

    directory = _block({b"~": varint(0) + varint(len(block) - 1)})
    handles = bytes(2) + varint(len(sealed(block))) + varint(len(directory) - 1)
    return (
        sealed(block)
        + sealed(directory)
        + handles.ljust(table.FOOTER_SIZE - len(table.MAGIC), b"\0")
        + table.MAGIC
    )


def generate(random: Random) -> bytes:
    index = random.choice(sorted(CHECKPOINTS.glob("*.index")))
    return _block(dict(table.read_table(index.read_bytes()).items()))


def mutate(random: Random, data: bytes, other: bytes) -> bytes:
    roll = random.random()
    if roll < 0.05:
        return _index(data)
    if roll < 0.1:  # Snappy, as one long literal
        content = data[:-1] or b"\0"
        return (
            varint(len(content))
            + b"\xfc"
            + (len(content) - 1).to_bytes(4, "little")
            + content
            + bytes([table.SNAPPY])
        )
    with suppress(ValueError, DecodeError):
        if roll < 0.85 and (entries := dict(table.read_table(_index(data)).items())):
            key = random.choice(list(entries))
            entry = (BundleEntryProto if key else BundleHeaderProto).FromString(entries[key])
            mutate_message(random, entry)
            return _block(entries | {key: entry.SerializeToString()})
    return mutate_bytes(random, data, other)


def check(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for shard in CHECKPOINTS.glob("*.data-*"):
            shutil.copyfile(shard, Path(folder, f"model{shard.suffix}"))
        Path(folder, "model.index").write_bytes(data if data.endswith(table.MAGIC) else _index(data))
        with suppress(errors.OpError):
            checkpoint = read_checkpoint(Path(folder, "model"))
            for name in checkpoint:
                with suppress(errors.OpError):
                    assert checkpoint[name].shape == checkpoint.shape(name)
