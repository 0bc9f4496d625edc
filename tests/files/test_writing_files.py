"""Writing loses nothing of the input, and a failure leaves nothing behind."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from builders import T, loaded, placeholder
from command_line import classifier_in, contents, refusal, run

import graphcore
from graphcore.files.atomic import atomic_folder

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, signals and resource limits")


@pytest.fixture
def graph():
    return loaded(placeholder("x", [2]), f"y Relu x | {T}")


@pytest.fixture
def model(tmp_path):
    return classifier_in(tmp_path)


@pytest.mark.parametrize("ending", ["pbtxt", "txt", "TXTPB", "textproto", "prototxt"])
def test_save_writes_text_where_convert_does(graph, tmp_path, ending):
    graph.save(tmp_path / f"a.{ending}")
    assert 'op: "Relu"' in (tmp_path / f"a.{ending}").read_text()


@pytest.mark.parametrize("name", ["a.onnx", "a.TFLITE", "a.h5", "a.keras", "model.json", "a.tar.gz"])
def test_a_graph_is_not_passed_off_as_another_format(graph, model, tmp_path, name):
    with pytest.raises(ValueError, match="is named like"):
        graph.save(tmp_path / name)
    with pytest.raises(ValueError, match="is named like"):
        graphcore.convert(model, tmp_path / name)
    assert not (tmp_path / name).exists()
    with pytest.warns(UserWarning, match="is named like"):
        graphcore.convert(model, tmp_path / name, text=False)


def test_text_beside_the_binary_is_announced_and_spared(model):
    assert "have no effect" in run("convert", model, "-o", model).stderr
    text = model / "saved_model.pbtxt"
    text.write_text(text.read_text().replace('"scores"', '"my_scores"'))
    for out in (model, text):
        assert "part of the input" in refusal("convert", model, "-o", out)
    run("convert", text, "-o", model / "saved_model.pb")
    assert "my_scores" in graphcore.load(model).signatures["serving_default"].outputs


@pytest.mark.parametrize("name", ["fingerprint.pb", "keras_metadata.pb", "debug/saved_model_debug_info.pb"])
def test_no_file_of_the_model_is_overwritten(model, name):
    (model / name).parent.mkdir(exist_ok=True)
    (model / name).write_bytes(b"kept")
    assert "part of the input" in refusal("freeze", model, "-o", model / name)
    assert (model / name).read_bytes() == b"kept"


@posix_only
def test_assets_behind_links_are_copied(model, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/merges.txt").write_text("a b")
    (model / "assets").mkdir(exist_ok=True)
    (model / "assets/tokenizer").symlink_to(tmp_path / "store")
    (tmp_path / "store/loop").symlink_to(model)
    with pytest.warns(UserWarning, match="loop is left out"):
        graphcore.convert(model, tmp_path / "out")
    assert contents(tmp_path / "out/assets") == {"tokenizer/merges.txt": b"a b"}


@posix_only
def test_a_broken_link_is_named(model, tmp_path):
    (model / "variables/more").symlink_to("gone")
    assert "variables/more" in refusal("convert", model, "-o", tmp_path / "new/out")
    assert os.listdir(tmp_path) == ["classifier"]


def test_variables_that_may_not_be_listed_are_not_skipped(model, tmp_path, monkeypatch):
    def listdir(path, original=os.listdir):
        if os.path.basename(path) == "variables":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return original(path)

    monkeypatch.setattr(os, "listdir", listdir)
    with pytest.raises(PermissionError, match="variables"):
        graphcore.convert(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_empty_folder_is_filled_where_it_is(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph.export_saved_model(".")
    assert sorted(os.listdir()) == ["saved_model.pb", "variables"]


def test_a_folder_that_is_filled_meanwhile_is_left_alone(tmp_path):
    with pytest.raises(OSError, match="not empty"), atomic_folder(str(tmp_path)) as temporary:
        Path(temporary, "a").write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert contents(tmp_path) == {"a": b"theirs"}


@posix_only
@pytest.mark.parametrize("verb", ["freeze", "convert"])
def test_a_full_disk_is_blamed_on_the_output(model, tmp_path, verb):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    message = run(verb, model, "-o", f"{tmp_path}/new/serving/", status=2, preexec_fn=small_disk).stderr
    assert "serving" in message and ".tmp" not in message and "classifier" not in message
    assert os.listdir(tmp_path) == ["classifier"]


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("out", ["graph.pb", "folder"])
def test_a_stopped_command_leaves_no_temporary_file(model, tmp_path, name, out):
    script = f"""
import os, signal, graphcore.cli
signal.signal(signal.{name}, signal.SIG_DFL)
os.replace = lambda *_: signal.raise_signal(signal.{name})
graphcore.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "convert", model, "-o", tmp_path / out])
    assert done.returncode == -getattr(signal, name)
    assert os.listdir(tmp_path) == ["classifier"]
