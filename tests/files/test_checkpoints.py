import os
import pickle
import shutil
import subprocess
import sys
from itertools import pairwise, product, starmap
from pathlib import Path

import numpy as np
import pytest

from graphcore import TensorShape, dtypes, errors, load, train, write_checkpoint
from graphcore._core.checkpoints import regions, snappy
from graphcore._core.checkpoints.checksums import masked_crc
from graphcore.files.checkpoints import read_checkpoint
from graphcore.files.checkpoints.table import MAGIC
from graphcore.files.checkpoints.writing import Piece, write_files
from graphcore.messages import BundleEntryProto, BundleHeaderProto, TensorSliceProto

FIXTURES = Path(__file__).parents[1] / "data/checkpoints"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "copy")


def test_values():
    checkpoint = read_checkpoint(FIXTURES / "plain")
    assert {name: array.tolist() for name, array in checkpoint.items()} == {
        "empty": [],
        "layer/bias": [1.5, -2],
        "layer/kernel": [[1, 2, 3], [4, 5, 6]],
        "step": 2**40,
        "words": [b"caf\xc3\xa9", b"", b"a\0" * 100],
    }
    assert checkpoint.get("absent") is None


def test_names_dtypes_and_shapes_need_no_shard(folder):
    (folder / "plain.data-00000-of-00001").unlink()
    checkpoint = read_checkpoint(folder / "plain")
    assert "step" in checkpoint
    assert (checkpoint.dtype("layer/bias"), checkpoint.shape("empty")) == (dtypes.bfloat16, (0, 2))
    with pytest.raises(errors.NotFoundError, match=r"plain\.data-00000-of-00001 is missing"):
        checkpoint["step"]


def test_partitioned_tensors_are_put_together():
    checkpoint = read_checkpoint(FIXTURES / "sharded")
    assert list(checkpoint) == ["grid", "half_saved"]
    assert np.array_equal(checkpoint["grid"], np.arange(600).reshape(200, 3))
    assert checkpoint.read("grid", "200 3 129,2:1,2").tolist() == [[388, 389], [391, 392]]
    assert checkpoint.read("half_saved", "4 0,2").tolist() == [1, 2]
    with pytest.raises(errors.DataLossError, match="do not cover"):
        checkpoint["half_saved"]


def test_a_slice_of_a_whole_tensor():
    assert read_checkpoint(FIXTURES / "plain").read("layer/kernel", "2 3 -:2,1").tolist() == [[3], [6]]


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [("2 3", "not a shape and"), ("2 4 -:-", "stored shape"), ("2 3 -", "1 axes"), ("2 3 1,2:-", "outside")],
)
def test_bad_slices(spelling, cause):
    with pytest.raises(ValueError, match=cause):
        read_checkpoint(FIXTURES / "plain").read("layer/kernel", spelling)


def test_other_ways_to_name_a_checkpoint(folder):
    assert read_checkpoint(folder / "plain.index").prefix == str(folder / "plain")
    (folder / "checkpoint").write_text('model_checkpoint_path: "sharded"')
    assert read_checkpoint(folder).prefix == str(folder / "sharded")
    (folder / "checkpoint").unlink()
    (folder / "saved_model.pb").touch()
    (folder / "variables").mkdir()
    shutil.copy(folder / "plain.index", folder / "variables/variables.index")
    assert read_checkpoint(folder).prefix == str(folder / "variables/variables")


def test_what_is_no_checkpoint(folder):
    with pytest.raises(errors.NotFoundError, match=r"absent\.index does not exist"):
        read_checkpoint(folder / "absent")


def test_damage_to_any_byte_of_a_shard_is_noticed(folder):
    shard = folder / "plain.data-00000-of-00001"
    intact = shard.read_bytes()
    checkpoint = read_checkpoint(folder / "plain")
    for position, byte in enumerate(intact):
        for damaged in (intact[:position], intact[:position] + bytes([byte ^ 0x81]) + intact[position + 1 :]):
            shard.write_bytes(damaged)
            with pytest.raises(errors.DataLossError, match=r"00001 is (damaged|cut short)"):
                dict(checkpoint)


@pytest.mark.parametrize(
    ("damage", "cause"), [(lambda data: data[:-1], "cut short"), (lambda data: b"\1" + data[1:], "checksum")]
)
def test_a_damaged_index(folder, damage, cause):
    index = folder / "plain.index"
    index.write_bytes(damage(index.read_bytes()))
    with pytest.raises(errors.DataLossError, match=rf"plain\.index is damaged.*{cause}"):
        read_checkpoint(index)


def varints(*numbers):
    return b"".join(BundleEntryProto(size=number).SerializeToString()[1:] or b"\0" for number in numbers)


def row(key, value, shared=0):
    return varints(shared, len(key), len(value)) + key + value


def block(rows, is_compressed=False):
    """Snappy's form of it is one literal, whose length takes one byte."""
    body = b"".join(rows) + bytes(4) + (1).to_bytes(4, "little")
    body = varints(len(body)) + bytes([0xF0, len(body) - 1]) + body + b"\1" if is_compressed else body + b"\0"
    return body + masked_crc(body).to_bytes(4, "little")


def forge(folder, rows, block_uses=1, **header):
    """A checkpoint whose index has valid checksums, whatever its rows claim."""
    data = block([row(b"", BundleHeaderProto(num_shards=1, **header).SerializeToString()), *rows])
    index = block([row(b"z", varints(0, len(data) - 5))] * block_uses)
    footer = varints(0, 0, len(data), len(index) - 5).ljust(40, b"\0") + MAGIC
    (folder / "forged.index").write_bytes(data + index + footer)
    (folder / "forged.data-00000-of-00001").write_bytes(bytes(16))
    return folder / "forged"


def entry(size_of_axis, dtype="DT_UINT8", **fields):
    return BundleEntryProto(
        dtype=dtype, shape={"dim": [{"size": size_of_axis}]}, **fields
    ).SerializeToString()


HUGE = 2**50
ALL = TensorSliceProto(extent=[{}])
MOST = TensorSliceProto(extent=[{"length": HUGE - 1}])
MOST_KEY = regions.piece_key(b"x", [(0, HUGE - 1)])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([row(b"x", entry(HUGE, size=HUGE))], "cut short"),
        ([row(b"x", entry(HUGE, size=4))], "gives 4 bytes"),
        ([row(b"x", entry(HUGE, "DT_STRING", size=16))], "too few"),
        ([row(b"x", entry(4, size=4, offset=-1))], "lacks bytes -1"),
        ([row(b"x", entry(4, size=4, shard_id=7))], "shard 7"),
        ([row(b"x", entry(-4))], "negative size"),
        ([row(b"x", entry(4, 77))], "77 does not name a dtype"),
        ([row(b"x", b"\xff")], "Cannot read 'x'"),
        ([row(b"x", entry(HUGE, slices=[ALL]))], "no entry"),
        ([row(MOST_KEY, entry(HUGE - 1)), row(b"x", entry(HUGE, slices=[MOST]))], "cut short"),
        ([row(b"x" * 9999, b"")] + [row(b"y", b"", shared=9999)] * 999, "more bytes than its block"),
    ],
)
def test_false_claims_are_refused(tmp_path, rows, cause):
    with pytest.raises(errors.DataLossError, match=cause):
        read_checkpoint(forge(tmp_path, rows))["x"]


def test_a_block_cannot_be_listed_twice(tmp_path):
    with pytest.raises(errors.DataLossError, match="overlaps"):
        read_checkpoint(forge(tmp_path, [], block_uses=2))


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({}, "dtype variant"),
        ({"version": {"min_consumer": 2}}, "newer"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, header, cause):
    with pytest.raises(errors.UnimplementedError, match=cause):
        read_checkpoint(forge(tmp_path, [row(b"x", entry(1, "DT_VARIANT"))], **header))["x"]


def test_snappy_literals_and_copies():
    literal, near, middle, far = b"\xf0\x01ab", b"\x05\x02", b"\x06\x01\0", b"\x03\x08\0\0\0"
    assert snappy.decompress(b"\x0a" + literal + near + middle + far) == b"ab" + b"ababa" + b"aa" + b"b"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(varints(HUGE) + b"\0a", "but holds 1"), (b"\2\4a", "cut short"), (b"\5\0a\1\0", "outside itself")],
)
def test_damaged_snappy(data, cause):
    with pytest.raises(ValueError, match=cause):
        snappy.decompress(data)


def test_reading_into_given_bytes():
    checkpoint, room = read_checkpoint(FIXTURES / "sharded"), memoryview(bytearray(6))
    checkpoint.read("grid", "200 3 1,1:-", room)
    assert np.frombuffer(room, np.int16).tolist() == [3, 4, 5]


def write_pieces(prefix, whole, boxes):
    pieces = [Piece("w", whole.shape, box, whole[np.ix_(*box)]) for box in boxes]
    write_files(str(prefix), (), pieces, shard_bytes=200)
    return read_checkpoint(prefix)


@pytest.mark.parametrize("dtype", ["int16", "S"])
@pytest.mark.parametrize("cuts", [([2], [], []), ([], [1, 3], []), ([], [], [4]), ([1, 2, 3], [2], [1, 4])])
def test_any_part_of_a_tensor_however_it_is_cut(tmp_path, cuts, dtype):
    whole = np.arange(120).reshape(4, 5, 6).astype(dtype)
    whole = whole.astype(object) if dtype == "S" else whole
    axes = [starmap(range, pairwise([0, *at, size])) for at, size in zip(cuts, whole.shape, strict=True)]
    boxes = list(product(*axes))[::-1]
    checkpoint = write_pieces(tmp_path / "all", whole, boxes)
    np.testing.assert_array_equal(checkpoint["w"], whole, strict=True)
    for box in product(*[(range(size), range(1, 2), range(1, 4), range(2, 2)) for size in whole.shape]):
        spelling = "4 5 6 " + ":".join(f"{axis.start},{len(axis)}" for axis in box)
        assert checkpoint.read("w", spelling).tolist() == whole[np.ix_(*box)].tolist()


@pytest.mark.parametrize(
    "boxes",
    [
        [(range(2), range(2)), (range(1, 3), range(2))],
        [(range(3), range(2)), (range(1, 4), range(1))],
        [(range(1), range(2)), (range(2, 4), range(2)), (range(3, 4), range(2))],
    ],
)
def test_pieces_that_overlap_do_not_hide_a_gap(tmp_path, boxes):
    with pytest.raises(errors.DataLossError, match="do not cover"):
        write_pieces(tmp_path / "gap", np.ones([4, 2], "f"), boxes)["w"]


def test_the_listing_of_a_reader(tmp_path):
    reader = train.load_checkpoint(FIXTURES / "plain")
    assert reader.debug_string().splitlines()[:4] == [
        b"empty (DT_FLOAT) [0,2]",
        b"layer/bias (DT_BFLOAT16) [2]",
        b"layer/kernel (DT_FLOAT) [2,3]",
        b"step (DT_INT64) []",
    ]
    assert reader.get_variable_to_dtype_map()["words"] == dtypes.string
    for damaged in (entry(-4), entry(4, 77), b"\xff"):
        reader = train.load_checkpoint(forge(tmp_path, [row(b"x", damaged)]))
        for listing in (reader.debug_string, reader.get_variable_to_dtype_map):
            with pytest.raises(errors.DataLossError, match="Cannot read 'x'"):
                listing()


def test_a_state_file_with_a_folder_named_zero(tmp_path):
    write_checkpoint(tmp_path / "model", {"w": 1})
    (tmp_path / "checkpoint").write_text(r'model_checkpoint_path: "C:/runs\0/model"')
    assert read_checkpoint(tmp_path)["w"] == 1


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="It counts open files as Linux lists them.")
def test_no_file_stays_open():
    checkpoint, before = read_checkpoint(FIXTURES / "plain"), len(os.listdir("/proc/self/fd"))
    assert checkpoint["step"] == 2**40
    assert len(os.listdir("/proc/self/fd")) == before


def test_verify_reads_the_files_again(folder):
    checkpoint, shard = read_checkpoint(folder / "plain"), folder / "plain.data-00000-of-00001"
    checkpoint.verify()
    shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(errors.DataLossError, match="checksum"):
        checkpoint.verify()


def test_tensors_of_any_size_and_offset(tmp_path):
    content = np.random.default_rng(0).bytes(2**21)
    offsets, sizes = [0, 2**16 - 1, 2**16, *range(7, 2**21 - 2**17, 70_001)], [0, 1, 2**14, 2**14 + 1, 2**17]
    parts = {f"{at}+{size}": (at, content[at : at + size]) for at in offsets for size in sizes}
    rows = [
        row(name.encode(), entry(len(part), offset=at, size=len(part), crc32c=masked_crc(part)))
        for name, (at, part) in parts.items()
    ]
    checkpoint = read_checkpoint(forge(tmp_path, rows))
    (tmp_path / "forged.data-00000-of-00001").write_bytes(content)
    assert all(checkpoint[name].tobytes() == part for name, (_, part) in parts.items())


def test_odd_names(tmp_path):
    rows = [row(b"\xff", entry(1)), row(b"x", entry(1)), row(b"x", entry(2)), row(b"\0piece", entry(1))]
    checkpoint = read_checkpoint(forge(tmp_path, rows))
    assert {name: checkpoint.shape(name) for name in checkpoint} == {"\udcff": (1,), "x": (2,)}
    assert len(checkpoint) == 2
    assert not any(name in checkpoint for name in ("", "\0piece", "\ud800", b"x", None))


def test_a_checkpoint_can_be_pickled():
    checkpoint = read_checkpoint(FIXTURES / "sharded")
    grid = checkpoint["grid"]
    assert np.array_equal(pickle.loads(pickle.dumps(checkpoint))["grid"], grid)


BIG_ENDIAN = {
    name: np.array([1, 2, 300]).astype(dtypes.as_dtype(name).as_numpy_dtype)
    for name in ("bfloat16", "bool", "complex64", "float64", "int16")
} | {
    "large": np.arange(9000, dtype="f"),
    "scalar": np.array(7),
    "words": np.array([b"a", b"b" * 300], object),
}


def write_big_endian(folder):
    rows, shard = [], b""
    for name, array in BIG_ENDIAN.items():
        if array.dtype == object:
            lengths = np.array([len(text) for text in array], ">u4").tobytes()
            rest = masked_crc(lengths).to_bytes(4, "big") + b"".join(array)
            content, checksum = varints(*map(len, array)) + rest, masked_crc(lengths + rest)
        else:
            width = 4 if name == "complex64" else array.itemsize
            content = np.frombuffer(array.tobytes(), "u1").reshape(-1, width)[:, ::-1].tobytes()
            checksum = masked_crc(content)
        stored = BundleEntryProto(offset=len(shard), size=len(content), crc32c=checksum)
        stored.dtype = dtypes.as_dtype(array.dtype).as_datatype_enum
        stored.shape.CopyFrom(TensorShape(array.shape).as_proto())
        rows.append(row(name.encode(), stored.SerializeToString()))
        shard += content
    prefix = forge(folder, rows, endianness="BIG")
    (folder / "forged.data-00000-of-00001").write_bytes(shard)
    return prefix


def test_a_checkpoint_from_a_big_endian_machine(tmp_path):
    checkpoint = pickle.loads(pickle.dumps(read_checkpoint(write_big_endian(tmp_path))))
    for name, array in BIG_ENDIAN.items():
        np.testing.assert_array_equal(checkpoint[name], array, strict=True)
    assert checkpoint.read("int16", "3 1,2").tolist() == [2, 300]


def test_checksums_without_their_compiled_library():
    script = f"""
import sys, graphcore
sys.modules["google_crc32c.cext"] = None
print(graphcore.read_checkpoint({str(FIXTURES / "plain")!r})["layer/bias"].tolist())
"""
    assert subprocess.check_output([sys.executable, "-Wignore", "-c", script], text=True) == "[1.5, -2.0]\n"


def test_a_saved_model_in_chunks_is_named_and_gives_its_variables(tmp_path):
    write_checkpoint(tmp_path / "variables/variables", {"w": 1})
    (tmp_path / "saved_model.cpb").write_bytes(bytes.fromhex("83af70d10d884a3f").ljust(64, b"\0"))
    assert read_checkpoint(tmp_path)["w"] == 1
    with pytest.raises(ValueError, match="a SavedModel in chunks"):
        load(tmp_path)
