import json
import shutil

import numpy as np
import pytest
from builders import T, const, placeholder, sketch
from command_line import refusal, run
from google.protobuf import json_format
from other_sources import write_tfjs

import graphcore
from graphcore._core.wire.json_encoder import JsonError, encode_json
from graphcore.files.text import SCHEMA

KERNEL = np.float32([[0.5, -1.25, 3], [2, 0, -0.75]])
INFO = {"dtype": "DT_FLOAT", "tensorShape": {"dim": [{"size": "-1"}, {"size": "3"}]}}


def dense(*steps, operands="bias"):
    listed = " ".join(f's: "{step}"' for step in steps)
    return sketch(
        placeholder("x", [None, 2]),
        const("kernel", KERNEL),
        const("bias", np.float32([1, -2.5, 0.25])),
        f"y _FusedMatMul x kernel {operands} ^x @/device:CPU:0 | {T}; fused_ops=list {{ {listed} }}",
    )


def edit(folder, change):
    model = json.loads((folder / "model.json").read_text())
    change(model)
    (folder / "model.json").write_text(json.dumps(model))


def value(graph, name):
    return graphcore.read_constant(graph.get_operation_by_name(name))


@pytest.fixture
def web(tmp_path):
    return write_tfjs(tmp_path / "web", dense("BiasAdd", "Relu"), shard_size=14)


@pytest.mark.parametrize("quantised", [None, "uint8", "uint16", "float16"])
def test_weights_come_back_with_their_dtypes(tmp_path, quantised):
    arrays = {
        "kernel": KERNEL,
        "long": np.arange(600, dtype="f") % 50 / 4,
        "sizes": np.int64([-1, 3]),
        "wide": np.float64(0.5),
        "flags": np.array([True, False]),
        "words": np.array([b"caf\xc3\xa9", b""], object),
        "none": np.zeros([0, 2], "f"),
        "pair": np.complex64([1 + 2j, 3]),
    }
    names = ["kernel", "long", "wide"] + ["sizes"] * (quantised != "float16")
    source = sketch(*(const(name, array) for name, array in arrays.items()))
    graph = graphcore.load(
        write_tfjs(tmp_path / "web", source, dict.fromkeys(names, quantised), shard_size=7)
    )
    for name, array in arrays.items():
        np.testing.assert_array_equal(value(graph, name), array, strict=True)


def test_fused_ops_become_public_ones(web):
    nodes = [(node.name, node.op, node.input, node.device) for node in graphcore.read_graph_def(web).node[3:]]
    assert nodes == [
        ("y/MatMul", "MatMul", ["x", "kernel", "^x"], ""),
        ("y/BiasAdd", "BiasAdd", ["y/MatMul", "bias"], ""),
        ("y", "Relu", ["y/BiasAdd"], ""),
    ]
    assert not graphcore.check(web)


@pytest.mark.parametrize(
    ("steps", "operands", "cause"),
    [(["BiasAdd", "Odd"], "bias", "fuses 'Odd'"), (["BiasAdd"], "", "too few"), ([], "bias", "more inputs")],
)
def test_a_fused_op_that_makes_no_sense(tmp_path, steps, operands, cause):
    with pytest.raises(ValueError, match=rf"model\.json is .* node 'y' .*{cause}"):
        graphcore.load(write_tfjs(tmp_path / "web", dense(*steps, operands=operands)))


@pytest.mark.parametrize(
    ("fields", "inputs", "outputs"),
    [
        (
            {"signature": {"inputs": {"in": {"name": "x:0"}}, "outputs": {"out": {"name": "y:0", **INFO}}}},
            "in",
            "out",
        ),
        (
            {
                "signature": {
                    "inputs": {"x:0": {"name": "x:0"}, "gone": {"name": "z:0"}},
                    "outputs": {"y:0": {"name": "y:0"}},
                }
            },
            "x",
            "y",
        ),
        ({"userDefinedMetadata": {"signature": {"outputs": {"y": {"name": "y"}}}}}, "x", "y"),
    ],
)
def test_signatures(web, fields, inputs, outputs):
    edit(web, lambda model: model.update(fields))
    run("convert", web, "-o", f"{web}/saved/")
    for source in (web, web / "saved"):
        signature = graphcore.load(source).signatures["serving_default"]
        assert {key: info.name for key, info in signature.inputs.items()} == {inputs: "x:0"}
        assert {key: info.name for key, info in signature.outputs.items()} == {outputs: "y:0"}


def test_convert_writes_a_graph_def_and_spares_the_shards(web):
    run("convert", web, "-o", web / "out.pb")
    assert graphcore.GraphDef.FromString((web / "out.pb").read_bytes()) == graphcore.read_graph_def(web)
    assert "part of the input" in refusal("convert", web, "-o", web / "group1-shard1of3.bin")


@pytest.mark.parametrize(
    ("shard", "content", "cause"),
    [
        (2, b"short", "is cut short"),
        (3, b"", "is cut short"),
        (1, bytes(20), "is too long"),
        (2, b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (2, None, "is missing"),
    ],
)
def test_the_shard_at_fault_is_named(web, shard, content, cause):
    path = web / f"group1-shard{shard}of3.bin"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(ValueError, match=rf"model\.json .*shard{shard}of3\.bin {cause}"):
        graphcore.load(web)


@pytest.mark.parametrize("name", ["../outside.bin", "{root}/outside.bin", "link.bin", "up/outside.bin"])
def test_no_shard_lies_outside_the_folder(web, tmp_path, name):
    (web / "group1-shard1of3.bin").rename(tmp_path / "outside.bin")
    (web / "link.bin").symlink_to(tmp_path / "outside.bin")
    (web / "up").symlink_to(tmp_path)
    edit(web, lambda model: model["weightsManifest"][0]["paths"].__setitem__(0, name.format(root=tmp_path)))
    with pytest.raises(ValueError, match="outside the model's folder"):
        graphcore.load(web)


def test_a_folder_of_links_and_a_renamed_model(web, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for path in web.iterdir():
        (snapshot / path.name.replace("model.json", "faces.json")).symlink_to(path)
    assert np.array_equal(value(graphcore.load(snapshot), "kernel"), KERNEL)
    graph = graphcore.load(web)
    shutil.rmtree(web)
    assert np.array_equal(value(graph, "kernel"), KERNEL)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(modelTopology={"model_config": {}}), "TensorFlow.js layers model"),
        (lambda m: m.pop("modelTopology"), "JSON, but no TensorFlow.js graph model"),
        (lambda m: m.pop("weightsManifest"), "no values for the constant 'kernel'"),
        (lambda m: m["weightsManifest"][0]["paths"].append("./group1-shard1of3.bin"), "listed twice"),
        (lambda m: m["weightsManifest"][0]["weights"][0].update(shape=[2**30, 2**30]), "cut short"),
        (lambda m: m["weightsManifest"][0]["weights"][0].update(shape=[-1]), r"has the shape \[-1\]"),
        (lambda m: m["weightsManifest"][0]["weights"][0].update(dtype="int4"), "unknown dtype"),
        (
            lambda m: m["weightsManifest"][0]["weights"][0].update(quantization={"dtype": "uint8"}),
            "quantisation",
        ),
        (lambda m: m["modelTopology"]["node"][0].pop("op"), "node 0 lacks a name or an op"),
        (
            lambda m: m["modelTopology"]["node"][0]["attr"].update(a={"i": "x"}),
            r"node\[0\]\.attr\.a\.i cannot be 'x'",
        ),
        (lambda m: m["modelTopology"]["node"][1].update(attr=[1]), "do not have the form"),
    ],
)
def test_a_description_that_is_wrong(web, change, cause):
    edit(web, change)
    with pytest.raises(ValueError, match=rf"model\.json is .*{cause}"):
        graphcore.load(web)


def test_a_description_that_is_cut_short_or_has_no_folder(web):
    content = (web / "model.json").read_bytes()
    with pytest.raises(ValueError, match="give its path"):
        graphcore.load(content)
    with pytest.raises(ValueError, match=r"cut short.*line 1"):
        graphcore.load(content[:-9])


@pytest.mark.parametrize("name", ["encoder.pb", "lstm_tagger.pb", "classifier"])
@pytest.mark.parametrize("is_plain", [False, True])
def test_json_is_encoded_as_protobuf_reads_it(name, is_plain):
    message = graphcore.read_graph_def(f"examples/{name}")
    spelled = json_format.MessageToDict(
        message, preserving_proto_field_name=is_plain, use_integers_for_enums=is_plain
    )
    assert (
        graphcore.GraphDef.FromString(bytes(encode_json(SCHEMA, "tensorflow.GraphDef", spelled))) == message
    )


def test_other_spellings_of_json():
    given = {
        "s": [[78, 72], "_-8", "QQ"],
        "i": [-1, "2", 3.0, "4e1"],
        "f": ["-Infinity", 1],
        "b": None,
        "newer": 1,
    }
    listed = graphcore.AttrValue.FromString(
        bytes(encode_json(SCHEMA, "tensorflow.AttrValue", {"list": given}))
    ).list
    assert (listed.s, listed.i, listed.f) == ([b"NH", b"\xff\xef", b"A"], [-1, 2, 3, 40], [-np.inf, 1])
    nested = {}
    for _ in range(60):
        nested = {"func": {"attr": {"a": nested}}}
    for wrong in (
        {"i": 1.5},
        {"i": "1.5"},
        {"i": "1e999"},
        {"i": 2**63},
        {"s": "*"},
        {"type": "DT_ODD"},
        {"b": "no"},
        {"list": []},
        nested,
    ):
        with pytest.raises(JsonError):
            encode_json(SCHEMA, "tensorflow.AttrValue", wrong)
