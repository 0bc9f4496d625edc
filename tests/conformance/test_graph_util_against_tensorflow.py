"""graph_util gives what TensorFlow's gives, on public graphs and in TensorFlow's own message classes."""

import gzip
import json
from pathlib import Path

import pytest

import graphcore

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1

GRAPHS = Path(__file__).resolve().parents[3] / "shared/graphs"
INDEX = GRAPHS / "expected.json.gz"
FACTS = json.loads(gzip.decompress(INDEX.read_bytes())) if INDEX.exists() else {}
IMPORTABLE = [name for name, facts in FACTS.items() if "outputs" in facts]


def read(name):
    return v1.GraphDef.FromString(graphcore.read_graph_def(GRAPHS / name).SerializeToString())


@pytest.mark.parametrize("name", IMPORTABLE)
def test_extract_sub_graph(name):
    model = read(name)
    ends = [node.name for node in model.node[:: -max(1, len(model.node) // 3)]]
    ours = graphcore.graph_util.extract_sub_graph(model, ends)
    assert type(ours) is v1.GraphDef
    assert ours == v1.graph_util.extract_sub_graph(model, ends)


@pytest.mark.parametrize("name", IMPORTABLE)
def test_remove_training_nodes(name):
    model = read(name)
    protected = [node.name for node in model.node[::7]]
    ours = graphcore.graph_util.remove_training_nodes(model, protected)
    theirs = v1.graph_util.remove_training_nodes(model, protected)
    assert (ours.library, ours.versions) == (model.library, model.versions)
    graphcore.load(ours.SerializeToString())
    removed = {node.name for node in model.node} - {node.name for node in theirs.node}
    checks = {node.name for node in model.node if node.op == "CheckNumerics"}
    stranded = {node.name for node in model.node if checks.intersection(node.input)}
    stranded |= {node.name for node in theirs.node if any(s.partition(":")[0] in removed for s in node.input)}
    assert [node for node in ours.node if node.name not in stranded] == [
        node for node in theirs.node if node.name not in stranded
    ]


@pytest.mark.parametrize("pinned", [False, True])
def test_must_run_on_cpu(pinned):
    for op in [*dir(tf.raw_ops), "Queue"]:
        for dtype in (tf.int32, tf.string, tf.float32):
            value = v1.AttrValue(type=dtype.as_datatype_enum)
            node = v1.NodeDef(op=op, attr=dict.fromkeys(["T", "dtype", "SrcT"], value))
            assert graphcore.graph_util.must_run_on_cpu(node, pinned) == v1.graph_util.must_run_on_cpu(
                node, pinned
            )
