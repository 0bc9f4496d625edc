import os
import shutil
from pathlib import Path

import pytest
from command_line import classifier_in

import graphcore
from graphcore import errors, train
from graphcore.files.checkpoints import read_checkpoint
from graphcore.messages import MetaGraphDef

FIXTURES = Path(__file__).parents[1] / "data/checkpoints"
SHARD = ".data-00000-of-00001"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 16\n"


def put_checkpoint(prefix):
    for ending in (".index", SHARD):
        shutil.copy(FIXTURES / f"plain{ending}", f"{prefix}{ending}")
    meta_graph = MetaGraphDef(graph_def={"node": [{"name": "trained", "op": "NoOp"}]})
    Path(f"{prefix}.meta").write_bytes(meta_graph.SerializeToString())
    return str(prefix)


@pytest.mark.parametrize(
    "text",
    [
        'model_checkpoint_path: "new-9"\nmodel_checkpoint_path: "new-5"\n',
        '\ufeffmodel_checkpoint_path: "new-5"\r\n',
        "# the best one\rmodel_checkpoint_path: 'new-5'\r",
        r'model_checkpoint_path: "C:\Users\me\new-5"',
        r'model_checkpoint_path: "C:\temp\run\new-5"',
        r'model_checkpoint_path: "C:\\temp\\run\\new-5"',
        r'model_checkpoint_path: ".\new-5"',
        'model_checkpoint_path: "new-5.index"',
    ],
)
def test_a_state_file_that_was_edited_by_hand(tmp_path, text):
    prefix = put_checkpoint(tmp_path / "new-5")
    put_checkpoint(tmp_path / "new-9")
    (tmp_path / "checkpoint").write_bytes(text.encode())
    assert os.path.normpath(train.latest_checkpoint(tmp_path)) == prefix
    assert graphcore.load(tmp_path).get_operation_by_name("trained")


@pytest.mark.parametrize("content", [b"", b"new-5", 'model_checkpoint_path: "a"'.encode("utf-16")])
def test_a_state_file_that_names_nothing(tmp_path, content):
    (tmp_path / "checkpoint").write_bytes(content)
    with pytest.raises(errors.DataLossError, match="does not name a checkpoint"):
        read_checkpoint(tmp_path)
    with pytest.warns(UserWarning, match="does not name a checkpoint"):
        assert train.latest_checkpoint(tmp_path) is None


def test_a_state_file_wins_over_a_saved_model_and_a_prefix(tmp_path):
    folder = classifier_in(tmp_path)
    put_checkpoint(folder / "trained")
    (folder / "checkpoint").write_text('model_checkpoint_path: "trained"')
    assert "layer/kernel" in read_checkpoint(folder)
    shutil.copy(folder / "variables/variables.index", f"{folder}.index")
    assert ("layer/kernel", [2, 3]) in train.list_variables(folder)


@pytest.mark.parametrize("ending", [".index", ".meta", SHARD])
def test_each_file_leads_to_its_checkpoint(tmp_path, ending):
    prefix = put_checkpoint(tmp_path / "model.ckpt-5")
    assert read_checkpoint(prefix + ending).prefix == prefix
    assert graphcore.load(prefix + ending).get_operation_by_name("trained")


def test_the_files_of_a_saved_model_lead_to_each_other(tmp_path):
    folder = classifier_in(tmp_path)
    for part in ("saved_model.pb", "variables"):
        assert Path(read_checkpoint(folder / part).prefix) == folder / "variables/variables"
    assert "serving_default" in graphcore.load(folder / f"variables/variables{SHARD}").signatures


def test_a_wrong_prefix_is_answered_with_those_that_exist(tmp_path):
    put_checkpoint(tmp_path / "model.ckpt-5")
    for path in (tmp_path, tmp_path / "model.ckpt"):
        with pytest.raises(errors.NotFoundError, match=r"model\.ckpt-5$"):
            read_checkpoint(path)


@pytest.mark.parametrize("ending", [".index", SHARD])
@pytest.mark.parametrize(("text", "cause"), [(POINTER, "Git LFS"), ("<!DOCTYPE html>" + " " * 999, "HTML")])
def test_a_failed_download_is_named(tmp_path, ending, text, cause):
    prefix = put_checkpoint(tmp_path / "model")
    Path(prefix + ending).write_text(text)
    with pytest.raises(errors.DataLossError, match=cause):
        read_checkpoint(prefix)["layer/kernel"]
