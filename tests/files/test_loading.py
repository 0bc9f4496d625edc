import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from builders import T, const, loaded, names, placeholder, recorded, shape_of, sketch

import graphcore
from graphcore.errors import InvalidArgumentError
from graphcore.messages import SavedModel

EXAMPLE = Path(__file__).parents[2] / "examples/encoder.pb"
X = placeholder("x", [None, 4])
MODEL = sketch(X, f"y Relu x | {T}; {recorded([7, 4])}", f"z MatMul y y | {T}; transpose_b=b: true")
BINARY, TEXT = MODEL.SerializeToString(), str(MODEL).encode()


def saved_model(*tag_sets, graph_def=MODEL):
    model = SavedModel(saved_model_schema_version=1)
    for tags in tag_sets:
        meta = model.meta_graphs.add(graph_def=graph_def, meta_info_def={"tags": tags})
        meta.signature_def["_".join(tags)].outputs["out"].name = "z:0"
    return model


@pytest.mark.parametrize(
    "content",
    [
        BINARY,
        TEXT,
        gzip.compress(BINARY),
        gzip.compress(TEXT),
        b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
        saved_model(["serve"]).SerializeToString(),
        str(saved_model(["serve"])).encode(),
        saved_model(["serve"]).meta_graphs[0].SerializeToString(),
    ],
    ids=range(8),
)
def test_content_decides_how_a_file_is_read(tmp_path, content):
    path = tmp_path / "model.any"
    path.write_bytes(content)
    graph = graphcore.load(path)
    assert graphcore.read_graph_def(path) == MODEL
    path.write_bytes(b"gone")
    assert shape_of(graph, "z") == shape_of(graphcore.load(content), "z") == [7, 7]


def test_tags_choose_among_meta_graphs(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(saved_model(["train"], ["serve"]).SerializeToString())
    assert list(graphcore.load(tmp_path).signatures) == ["serve"]
    assert list(graphcore.load(tmp_path, tags=["train"]).signatures) == ["train"]
    with pytest.raises(ValueError, match="train"):
        graphcore.load(tmp_path, tags=["eval"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (BINARY[:-9], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "LFS"),
        (b"<!DOCTYPE html><html></html>", "HTML"),
        (b"\x1c\0\0\0TFL3" + bytes(64), "Lite"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), "HDF5"),
        (b"PK\x03\x04" + bytes(64), "zip"),
        (TEXT.decode().encode("utf-16"), "UTF"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_graph_has_its_cause_named(tmp_path, content, cause):
    (tmp_path / "model.pb").write_bytes(content)
    with pytest.raises(ValueError, match=rf"model\.pb.*{cause}"):
        graphcore.load(tmp_path / "model.pb")


def test_a_broken_graph_has_its_file_and_node_named(tmp_path):
    (tmp_path / "model.pb").write_bytes(sketch("a Mystery", f"b Add a a a | {T}").SerializeToString())
    with pytest.raises(InvalidArgumentError, match=r"model\.pb: node 'b'"):
        graphcore.load(tmp_path / "model.pb")


def test_an_unknown_op_has_the_outputs_that_are_read():
    graph = loaded("_a Mystery", "b Neg _a:1 | T=type: DT_INT32")
    for each in (graph, pickle.loads(pickle.dumps(graph))):
        assert [t.dtype.name for t in each.get_operation_by_name("_a").outputs] == ["variant", "int32"]


def test_an_unknown_op_takes_its_definition_from_the_file():
    model = saved_model(["serve"], graph_def=sketch("z Mystery"))
    model.meta_graphs[0].meta_info_def.stripped_op_list.op.add(name="Mystery").output_arg.add(
        name="o", type=9
    )
    graph = pickle.loads(pickle.dumps(graphcore.load(model.SerializeToString())))
    assert graph.get_tensor_by_name("z:0").dtype.name == "int64"
    assert graph.signatures["serve"].outputs["out"].name == "z:0"


def test_stale_recorded_shapes_give_way():
    assert shape_of(loaded(X, f"y Relu x | {T}; {recorded([1, 5])}"), "y") == [None, 4]
    later = loaded(X, placeholder("b", [3, 4]), f"y Relu x | {T}; {recorded([2, 4])}", f"z Add y b | {T}")
    assert shape_of(later, "z") == [3, 4]


@pytest.mark.parametrize("name", ["a.pb", "a.pbtxt", "a.pb.gz", "a.pbtxt.gz"])
def test_save_keeps_hints_and_adds_no_attr(tmp_path, name):
    graphcore.load(BINARY).save(tmp_path / name)
    assert graphcore.read_graph_def(tmp_path / name) == MODEL


def test_as_graph_def_shows_defaults_and_shapes():
    graph = graphcore.load(BINARY)
    assert "transpose_a" in graph.as_graph_def().node[2].attr
    (shape,) = graph.as_graph_def(add_shapes=True).node[2].attr["_output_shapes"].list.shape
    assert [dim.size for dim in shape.dim] == [7, 7]


def test_save_does_not_replace_a_saved_model(tmp_path):
    content = saved_model(["serve"]).SerializeToString()
    (tmp_path / "model.pb").write_bytes(content)
    for name in ("model.pb", "saved_model.pb", "model.meta"):
        with pytest.raises(ValueError, match="bare GraphDef"):
            graphcore.load(BINARY).save(tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_a_live_view_is_the_same_object():
    graph = graphcore.load(BINARY)
    y = graph.get_tensor_by_name("y:0")
    assert y is y.op.outputs[0] is graph.get_operation_by_name("z").inputs[1]
    assert names(y.consumers()) == ["z", "z"]


@pytest.mark.parametrize("value", [[[1.5, 2.0], [3.0, 4.0]], 7, [b"a", b""], []])
def test_read_constant_outlives_its_graph_and_cannot_change_it(value):
    array = graphcore.read_constant(loaded(const("k", value)).get_tensor_by_name("k:0"))
    assert array.tolist() == value
    assert not array.flags.writeable


def test_read_constant_refuses_content_that_is_too_short():
    tensor = 'tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } tensor_content: "abcd" }'
    graph = loaded(f"k Const | dtype=type: DT_FLOAT; value={tensor}")
    with pytest.raises(ValueError, match=r"'k'.*8 bytes"):
        graphcore.read_constant(graph.get_operation_by_name("k"))


def test_loading_imports_nothing_slow():
    code = f"""
import sys
before = set(sys.modules)
import graphcore
graphcore.load({str(EXAMPLE)!r}).get_operations()[0].outputs[0].shape
print(*(set(sys.modules) - before) & {{"numpy", "google.protobuf", "typing", "re"}})"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=EXAMPLE.parents[1], capture_output=True, check=True
    )
    assert done.stdout.split() == []


def test_stale_recorded_shapes_spare_the_sound_ones():
    nodes = [placeholder("a"), placeholder("three", [3]), f"sound Neg a | {T}; {recorded([7, 5])}"]
    nodes += [f"ranked Neg a | {T}; {recorded([None])}"]
    for i in range(30):
        nodes += [f"stale{i} Neg ranked | {T}; {recorded([4])}", f"sum{i} Add stale{i} three | {T}"]
    graph = loaded(*nodes)
    shapes = [shape_of(graph, name) for name in ("sound", "ranked", "stale29", "sum29")]
    assert shapes == [[7, 5], [None], [None], [3]]


def test_a_stale_recorded_shape_is_found_behind_many_others():
    nodes = [placeholder("a"), placeholder("three", [3]), f"sound Neg a | {T}; {recorded([7, 5])}"]
    nodes += [f"n0 Neg a | {T}; {recorded([None] * 12 + [4])}"]
    nodes += [f"n{i} Neg n{i - 1} | {T}; {recorded([2] * i + [None] * (13 - i))}" for i in range(1, 12)]
    assert shape_of(loaded(*nodes, f"sum Add n11 three | {T}"), "sound") == [7, 5]
