import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from builders import T, placeholder, shape_text, sketch
from command_line import refusal, report, run, written
from files.test_checkpoints import block, row, varints
from other_sources import write_v1

import graphcore
from graphcore import errors, read_checkpoint, transforms
from graphcore.files.checkpoints.table import MAGIC, read_table
from graphcore.messages import MetaGraphDef

GRID = np.arange(12, dtype="f").reshape(4, 3)


@pytest.fixture
def sharded(tmp_path):
    write_v1(tmp_path / "model-00000-of-00002", ("grid", GRID, (0, 1), (0, -1)), ("step", np.array(-7)))
    words = np.array([b"a", b""], object)
    write_v1(tmp_path / "model-00001-of-00002", ("grid", GRID, (1, 3), (0, -1)), ("words", words))
    return tmp_path


def write_meta(path):
    variable = f"grid VariableV2 | dtype=type: DT_FLOAT; shape={shape_text([4, 3])}"
    written(path, MetaGraphDef(graph_def=sketch(placeholder("x"), variable, f"y Mul x grid | {T}")))


def test_a_file_that_tensorflow_wrote():
    checkpoint = read_checkpoint(Path(__file__).parents[1] / "data/checkpoints/v1.ckpt")
    assert {name: (array.dtype, array.tolist()) for name, array in checkpoint.items()} == {"x": ("f", 1)}


@pytest.mark.parametrize("name", ["model", "model-?????-of-00002", "model-00001-of-00002"])
def test_slices_in_several_shards_are_put_together(sharded, name):
    checkpoint = read_checkpoint(sharded / name)
    values = {name: array.tolist() for name, array in checkpoint.items()}
    assert values == {"grid": GRID.tolist(), "step": -7, "words": [b"a", b""]}
    assert checkpoint.read("grid", "4 3 0,2:2,1").tolist() == [[2], [5]]
    assert checkpoint["grid"].flags.writeable
    assert pickle.loads(pickle.dumps(checkpoint))["step"] == -7


@pytest.mark.parametrize("name", ["", "checkpoint", "model", "model.meta", "model-00000-of-00002"])
def test_it_fills_the_variables_of_its_meta_graph(sharded, name):
    write_meta(sharded / "model.meta")
    (sharded / "checkpoint").write_text('model_checkpoint_path: "/elsewhere/model-?????-of-00002"')
    frozen = transforms.freeze(graphcore.load(sharded / name), "y")
    assert np.array_equal(graphcore.read_constant(frozen.get_operation_by_name("grid")), GRID)
    assert graphcore.train.latest_checkpoint(sharded) == str(sharded / "model-?????-of-00002")


def test_a_checkpoint_that_changed_is_not_taken_for_the_model_s(tmp_path):
    path = write_v1(tmp_path / "model.ckpt", ("grid", GRID))
    write_meta(tmp_path / "model.ckpt.meta")
    unread, opened = graphcore.load(path), graphcore.load(path)
    assert opened.variables["grid"].value.tolist() == GRID.tolist()
    checkpoint = read_checkpoint(path)
    assert "part of the input" in refusal("freeze", path, "--output", "y", "-o", path)
    os.utime(write_v1(path, ("grid", -GRID)), (1, 1))
    with pytest.raises(ValueError, match="has changed"):
        transforms.freeze(unread, "y")
    with pytest.raises(errors.DataLossError, match="has changed"):
        checkpoint["grid"]


def test_a_missing_shard_and_a_missing_slice(sharded):
    (sharded / "model-00001-of-00002").unlink()
    with pytest.raises(errors.NotFoundError, match="model-00001-of-00002 is missing"):
        read_checkpoint(sharded / "model")
    write_v1(sharded / "model-00001-of-00002", ("other", GRID))
    with pytest.raises(errors.DataLossError, match="do not cover"):
        read_checkpoint(sharded / "model")["grid"]


def test_no_damage_gives_a_wrong_value(tmp_path):
    path = write_v1(tmp_path / "model.ckpt", ("grid", GRID))
    intact = path.read_bytes()
    for position, byte in enumerate(intact):
        for damaged in (intact[:position], intact[:position] + bytes([byte ^ 0x81]) + intact[position + 1 :]):
            path.write_bytes(damaged)
            try:
                assert np.array_equal(read_checkpoint(path)["grid"], GRID)
            except errors.OpError as error:
                assert "model.ckpt" in str(error)
                assert position < 16 or isinstance(error, errors.DataLossError)


def test_weights_alone_are_listed_and_compared(sharded):
    graphcore.write_checkpoint(
        sharded / "new/v2", {"grid": GRID + 1, "step": np.array(-7), "grid/Adam": GRID}
    )
    summary = report("summary", sharded / "new")
    assert (summary["kind"], summary["entries"]["grid"]) == (
        "checkpoint",
        {"dtype": "float32", "shape": [4, 3]},
    )
    assert (summary["parameters"]["total"], summary["parameters"]["in_other_variables"]) == (13, 12)
    assert "words  string   [2]" in run("summary", sharded / "model").stdout
    found = graphcore.diff(sharded / "model", sharded / "new/v2.index")
    assert [[each.name for each in side] for side in found[:3]] == [["grid/Adam"], ["words"], ["grid"]]
    assert not graphcore.diff(sharded / "new", sharded / "new/v2")
    assert "weights alone" in refusal("shapes", sharded / "model-00000-of-00002")
    assert "has no checkpoint" in refusal("diff", sharded / "new", "examples/encoder.pb")
    (sharded / "new/v2.data-00000-of-00001").write_bytes(bytes(9))
    assert "00001 is cut short" in refusal("summary", sharded / "new/v2")


@pytest.mark.parametrize("named", ["{root}/first/model", "../first/model", "link/model"])
def test_a_state_file_never_leads_out_of_its_folder(tmp_path, named):
    graphcore.write_checkpoint(tmp_path / "first/model", {"w": 1})
    (copy := tmp_path / "copy").mkdir()
    (copy / "link").symlink_to(tmp_path / "first")
    (copy / "checkpoint").write_text(f'model_checkpoint_path: "{named.format(root=tmp_path.as_posix())}"')
    with pytest.raises(errors.NotFoundError, match="outside its folder"):
        read_checkpoint(copy)
    graphcore.write_checkpoint(copy / "model", {"w": 2})
    assert read_checkpoint(copy)["w"] == 2


def write_compressed_v1(path):
    rows = read_table(write_v1(path, ("grid", GRID)).read_bytes()).items()
    data = block([row(key, value) for key, value in rows], is_compressed=True)
    index = block([row(b"z", varints(0, len(data) - 5))])
    path.write_bytes(data + index + varints(0, 0, len(data), len(index) - 5).ljust(40, b"\0") + MAGIC)
    return path


def test_a_file_that_is_compressed_with_snappy(tmp_path):
    path = write_compressed_v1(tmp_path / "model.ckpt")
    assert read_checkpoint(path)["grid"].tolist() == GRID.tolist()
    write_meta(tmp_path / "model.ckpt.meta")
    assert graphcore.load(path).variables["grid"].value.tolist() == GRID.tolist()


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_of_every_length(tmp_path, dtype):
    powers = 1 << np.arange(np.iinfo(dtype).bits - 1)
    values = np.concatenate([powers, powers - 1, -powers, ~powers, [np.iinfo(dtype).min, 1, 2]]).astype(dtype)
    checkpoint = read_checkpoint(write_v1(tmp_path / "model.ckpt", ("x", values)))
    np.testing.assert_array_equal(checkpoint["x"], values, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1"])
@pytest.mark.parametrize("count", [7, 8, 9, 200])
def test_long_runs_of_single_bytes(tmp_path, dtype, count):
    values = (np.arange(count) % (3 if dtype == "?" else 150)).astype(dtype)
    assert read_checkpoint(write_v1(tmp_path / "model", ("w", values)))["w"].tolist() == values.tolist()
