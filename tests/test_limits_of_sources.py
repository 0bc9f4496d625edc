"""Small SavedModels, V1 checkpoints, event files and TensorFlow.js models that claim a great deal."""

import json
import shutil
from base64 import b64encode
from itertools import product
from pathlib import Path

import pytest
from builders import placeholder, shape_of, sketch
from capped import capped

import graphcore
from fuzz.wire import field
from graphcore._core.checkpoints.table_writer import table_bytes
from graphcore.errors import DataLossError
from graphcore.files import fields
from graphcore.files.records import framed, record_header
from graphcore.messages import Event, MetaGraphDef, SavedTensorSlices

MILLION = 2**20
START = b"".join(framed(Event(wall_time=1, file_version="brain.Event:2").SerializeToString()))
GRAPH = Event(wall_time=1, graph_def=sketch(placeholder("x", [2])).SerializeToString()).SerializeToString()


@capped
def test_composite_tensors_within_one_another():
    """Each comes in two parts, so that reading it makes a copy of all that it holds."""
    heads, size = [], 0
    for _ in range(100_000):
        component = fields.head(2, size)
        heads.append(field(5, b"") + fields.head(5, len(component) + size) + component)
        size += len(heads[-1])
    signature = field(1, field(1, b"x") + field(2, b"".join(reversed(heads))))
    content = MetaGraphDef(graph_def=sketch(placeholder("x"))).SerializeToString()
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        graphcore.load(content + field(5, field(1, b"s") + field(2, signature)))


@capped
def test_a_maze_of_links_among_the_assets(tmp_path):
    model = Path(shutil.copytree("examples/classifier", Path(tmp_path, "model")))
    shutil.rmtree(model / "assets", ignore_errors=True)
    for level in range(30):
        (model / f"d{level}").mkdir()
        for name in "ab":
            (model / f"d{level}" / name).symlink_to(f"../d{level + 1}")
    (model / "assets").symlink_to("d0")
    assert not graphcore.load(model).assets
    (model / "assets").unlink()
    (model / "assets").symlink_to("..")
    with pytest.warns(UserWarning, match="links to a folder that holds it"):
        assert not graphcore.load(model).assets


def open_v1(folder, name, sizes, slices):
    header = SavedTensorSlices(meta={"tensor": [{"name": name, "type": 1}]})
    (tensor,) = header.meta.tensor
    tensor.shape.dim.extend(graphcore.TensorShape(sizes).as_proto().dim)
    content = field(1, field(1, tensor.SerializeToString() + slices))
    Path(folder, "model").write_bytes(table_bytes({b"": content}))
    return graphcore.read_checkpoint(Path(folder, "model"))


@capped
def test_millions_of_v1_slices(tmp_path):
    with pytest.raises(DataLossError, match="more than 1,048,576 slices"):
        open_v1(tmp_path, "w", [], field(4, b"") * 10 * MILLION)


@capped
def test_many_v1_slices_with_a_long_name(tmp_path):
    with pytest.raises(DataLossError, match="more than a file of its size"):
        open_v1(tmp_path, "w" * 60_000, [], field(4, b"") * 100_000)


@capped
def test_v1_slices_that_claim_a_terabyte(tmp_path):
    extents = ({"extent": [{"start": i << 24, "length": 1 << 24}]} for i in range(20_000))
    (tensor,) = SavedTensorSlices(meta={"tensor": [{"slice": list(extents)}]}).meta.tensor
    with pytest.raises(DataLossError, match="more than a file of its size"):
        open_v1(tmp_path, "w", [20_000 << 24], tensor.SerializeToString())


@pytest.mark.parametrize("length", [2**40, 2**63, 2**64 - 1])
@capped
def test_an_event_that_claims_more_than_its_file(length):
    with pytest.raises(ValueError, match="ends within the graph"):
        graphcore.load(START + record_header(length) + GRAPH)


@capped
def test_a_million_graphs_in_one_event_file():
    assert shape_of(graphcore.load(START + b"".join(framed(GRAPH)) * MILLION), "x") == [2]


def load_tfjs(folder, nodes, **fields):
    x = {"name": "x", "op": "Placeholder", "attr": {"dtype": {"type": 1}}}
    Path(folder, "model.json").write_text(json.dumps({"modelTopology": {"node": [x, *nodes]}, **fields}))
    return graphcore.load(Path(folder, "model.json"))


def fused(name, steps):
    listed = {"list": {"s": [b64encode(step).decode() for step in steps]}}
    return {"name": name, "op": "_FusedMatMul", "input": ["x", "x"], "attr": {"fused_ops": listed}}


@capped
def test_deeply_nested_json(tmp_path):
    value = {"i": 1}
    for _ in range(100):
        value = {"func": {"name": "f", "attr": {"a": value}}}
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        load_tfjs(tmp_path, [{"name": "a", "op": "NoOp", "attr": {"_f": value}}])
    with pytest.raises(ValueError, match="JSON that is damaged"):
        graphcore.load(b'{"modelTopology": {"node": ' + b"[" * MILLION + b"]" * MILLION + b"}}")


@capped
def test_fused_ops_that_would_expand_without_end(tmp_path):
    assert load_tfjs(tmp_path, [fused("y", [b"Relu"] * 4)])["y"].type == "Relu"
    with pytest.raises(ValueError, match="fuses more than 4 ops"):
        load_tfjs(tmp_path, [fused("y" * 60_000, [b"GeluApproximate"] * 100_000)])
    with pytest.raises(ValueError, match="two nodes are named 'y'"):
        load_tfjs(tmp_path, [fused("y", [b"Relu"])] * 50_000)


@capped
def test_many_keys_that_are_spelled_alike(tmp_path):
    keys = [f"a{'a'.join(marks)}a" for marks in product(":_", repeat=15)]
    graph = load_tfjs(tmp_path, [], signature={"outputs": {key: {"name": "x:0"} for key in keys}})
    assert len(graph.signatures["serving_default"].outputs) == len(keys)


@pytest.mark.parametrize("dtype", ["float32", "string"])
@capped
def test_a_weight_that_claims_more_than_its_shard(tmp_path, dtype):
    Path(tmp_path, "shard").write_bytes(bytes(100))
    weight = {"name": "w", "shape": [2**31 - 1] * 32, "dtype": dtype}
    with pytest.raises(ValueError, match="cut short"):
        load_tfjs(tmp_path, [], weightsManifest=[{"paths": ["shard"], "weights": [weight]}])
