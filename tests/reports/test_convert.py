import gzip

import pytest
from builders import T, placeholder, sketch
from command_line import EXAMPLES, classifier_in, contents, refusal, run, written
from google.protobuf import text_format

import graphcore
from graphcore.messages import GraphDef, MetaGraphDef, SavedModel


def test_a_graph_comes_back_the_same_even_if_it_is_broken(tmp_path):
    original = sketch(f"y Neg missing ^x ^x @junk | {T}", placeholder("x"), "x Nope")
    run("convert", written(tmp_path / "a.pb", original), "-o", tmp_path / "b.pbtxt.gz")
    assert text_format.Parse(gzip.decompress((tmp_path / "b.pbtxt.gz").read_bytes()), GraphDef()) == original
    run("convert", tmp_path / "b.pbtxt.gz", "-o", tmp_path / "c.pb")
    assert GraphDef.FromString((tmp_path / "c.pb").read_bytes()) == original


def test_the_format_can_be_named(tmp_path):
    run("convert", EXAMPLES / "encoder.pb", "-o", tmp_path / "graph", "--to", "text")
    assert (tmp_path / "graph").read_text().startswith("node {")


def test_stripping_removes_defaults_and_nothing_else(tmp_path):
    def graph(default):
        attr = default * 'attr { key: "out_type" value { type: DT_INT32 } }'
        body = f'node_def {{ name: "n" op: "Shape" {attr} }}'
        return sketch(
            f"y MatMul a b | {T}; transpose_a=b: true; _own=b: false" + default * "; transpose_b=b: false",
            "z Custom | transpose_b=b: false",
            extra=f'library {{ function {{ signature {{ name: "f" }} {body} }} }}',
        )

    source, out = written(tmp_path / "a.pb", graph(True)), tmp_path / "b.pb"
    assert "less 2 default attrs" in run("convert", source, "-o", out, "--strip-default-attrs").stdout
    assert graphcore.read_graph_def(out) == graph(False)


def test_a_saved_model_takes_everything_to_a_folder(tmp_path):
    model = classifier_in(tmp_path)
    (model / "assets").mkdir()
    (model / "assets/words.txt").write_text("a b")
    assert run("convert", model, "-o", f"{tmp_path}/text/").stderr == ""
    run("convert", tmp_path / "text", "-o", tmp_path / "binary")
    before, text, after = (contents(tmp_path / name) for name in ("classifier", "text", "binary"))
    assert text.pop("saved_model.pbtxt").startswith(b"saved_model_schema_version")
    assert SavedModel.FromString(after.pop("saved_model.pb")) == SavedModel.FromString(
        before.pop("saved_model.pb")
    )
    assert before == text == after


def test_a_saved_model_in_one_file_says_what_it_lacks(tmp_path):
    result = run("convert", EXAMPLES / "classifier", "-o", tmp_path / "model.pbtxt")
    assert "does not hold the variables of" in result.stderr
    assert "serving_default" in graphcore.load(tmp_path / "model.pbtxt").signatures
    result = run("convert", EXAMPLES / "classifier", "-o", tmp_path / "bare.pb", "--graph-only")
    assert "does not hold the variables and signatures of" in result.stderr
    assert graphcore.summarize(tmp_path / "bare.pb").kind == "GraphDef"


def test_every_meta_graph_is_stripped(tmp_path):
    graph_def = sketch(f"y MatMul a b | {T}; transpose_a=b: false")
    both = [MetaGraphDef(meta_info_def={"tags": [tag]}, graph_def=graph_def) for tag in ("train", "eval")]
    done = graphcore.convert(
        SavedModel(meta_graphs=both).SerializeToString(), tmp_path / "out", strip_default_attrs=True
    )
    assert done == (str(tmp_path / "out/saved_model.pb"), "SavedModel", False, 2, [])


def test_another_model_is_not_mixed_up_with_this_one(tmp_path):
    other = classifier_in(tmp_path)
    before = contents(tmp_path)
    for out in (other, other / "saved_model.pb", other / "saved_model.pbtxt"):
        assert "new or empty folder" in refusal("convert", EXAMPLES / "classifier", "-o", out)
    assert "place of a SavedModel" in refusal(
        "convert", EXAMPLES / "encoder.pb", "-o", other / "saved_model.pb"
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("ending", "name", "reason"),
    [(b"\xf8\x06\x01", "a.pbtxt", "text would lose"), (b"\x0a\x7f", "a.pb", "cut short")],
)
def test_a_refusal_writes_nothing(tmp_path, ending, name, reason):
    with pytest.raises(ValueError, match=reason):
        graphcore.convert(sketch(placeholder("x")).SerializeToString() + ending, tmp_path / name)
    assert contents(tmp_path) == {}
