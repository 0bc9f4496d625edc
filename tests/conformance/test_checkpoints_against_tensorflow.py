from pathlib import Path

import numpy as np
import pytest
from files.test_checkpoints import write_big_endian
from files.test_v1_checkpoints import write_compressed_v1
from files.test_writing_checkpoints import ARRAYS

from graphcore.dtypes import as_dtype
from graphcore.files.checkpoints import read_checkpoint
from graphcore.files.checkpoints.writing import Piece, write_files

tf = pytest.importorskip("tensorflow")

INDEXES = sorted((Path(__file__).resolve().parents[3] / "shared/graphs").rglob("*.index"))


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: "/".join(index.parts[-4:]))
def test_real_checkpoints(index):
    assert_read_alike(index.with_suffix(""))


@pytest.mark.parametrize("write", [write_big_endian, lambda folder: write_compressed_v1(folder / "model")])
def test_what_other_builds_of_tensorflow_write(tmp_path, write):
    assert_read_alike(write(tmp_path))


def assert_read_alike(prefix):
    ours, theirs = read_checkpoint(prefix), tf.train.load_checkpoint(str(prefix))
    assert {name: list(ours.shape(name)) for name in ours} == theirs.get_variable_to_shape_map()
    assert {name: ours.dtype(name) for name in ours} == theirs.get_variable_to_dtype_map()
    for name, array in ours.items():
        expected = np.array(theirs.get_tensor(name), array.dtype)
        np.testing.assert_array_equal(array, expected, strict=True)


@pytest.mark.parametrize("number", [number for number in range(1, 34) if as_dtype(number).size])
def test_every_dtype(tmp_path, number):
    dtype = as_dtype(number)
    expected = np.array([[1, 0], [0, 1]]).astype(dtype.as_numpy_dtype)
    prefix = str(tmp_path / "model")
    tensor = tf.constant(expected, tf.as_dtype(number))
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=["x"], shape_and_slices=[""], tensors=[tensor])
    array = read_checkpoint(prefix)["x"]
    assert (array.dtype, array.tolist()) == (expected.dtype, expected.tolist())


def test_an_index_of_many_blocks_with_pieces_far_apart(tmp_path):
    prefix = str(tmp_path / "model")
    starts = [0, 63, 64, 8191, 8192, 2**20, 2**34, 2**55, 2**62 - 1]
    entries = [("sparse", f"{2**62} {start},1", tf.constant([str(start)])) for start in starts]
    entries += [(f"{number}/{'long' * 50}", "", tf.constant(number)) for number in range(3000)]
    names, slices, tensors = zip(*entries, strict=True)
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=tensors)
    checkpoint = read_checkpoint(prefix)
    for name, spelling, tensor in entries:
        assert checkpoint.read(name, spelling).tolist() == tensor.numpy().tolist()


def test_tensorflow_reads_what_is_written(tmp_path):
    numeric = (as_dtype(number) for number in range(1, 34) if as_dtype(number).size)
    arrays = {dtype.name: np.array([[1, 0], [0, 1]]).astype(dtype.as_numpy_dtype) for dtype in numeric}
    arrays |= {name: ARRAYS[name] for name in ("scalar", "empty", "large", "words", "many words", "no words")}
    arrays |= {f"{number}/{'long' * 50}": np.array(number) for number in range(3000)}
    whole = np.arange(12).reshape(4, 3)
    regions = (range(1), range(3)), (range(1, 4), range(3))
    pieces = [Piece("whole", (4, 3), region, whole[region[0]]) for region in regions]
    write_files(str(tmp_path / "model"), arrays.items(), pieces, 1 << 20)
    arrays["whole"] = whole
    dtypes = [tf.as_dtype(as_dtype(array.dtype).as_datatype_enum) for array in arrays.values()]
    restored = tf.raw_ops.RestoreV2(
        prefix=str(tmp_path / "model"),
        tensor_names=list(arrays),
        shape_and_slices=[""] * len(arrays),
        dtypes=dtypes,
    )
    for tensor, array in zip(restored, arrays.values(), strict=True):
        found = np.array(tensor.numpy(), array.dtype)
        assert (found.shape, found.tolist()) == (array.shape, array.tolist())
