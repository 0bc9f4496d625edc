"""graphcore beside TensorFlow: each takes what the other makes."""

import subprocess
import sys

import numpy as np
import pytest
from twin_runs import tensorflow as tf

import graphcore

ROUND_TRIP = """
with graphcore.Graph().as_default() as ours:
    graphcore.identity(graphcore.constant(2.0) * 3, name="y")
with tensorflow.Graph().as_default() as theirs:
    message = tensorflow.compat.v1.GraphDef.FromString(ours.as_graph_def().SerializeToString())
    tensorflow.import_graph_def(message, name="")
    print(tensorflow.compat.v1.Session().run("y:0"))
print(graphcore.import_graph_def(theirs.as_graph_def(), return_elements=["y:0"])[0].name)
"""


@pytest.mark.parametrize("order", ["graphcore.messages, tensorflow", "tensorflow, graphcore.messages"])
def test_either_order_of_imports(order):
    done = subprocess.run(
        [sys.executable, "-c", f"import {order}\n{ROUND_TRIP}"], capture_output=True, text=True
    )
    assert done.stdout.split() == ["6.0", "import/y:0"], done.stderr


def test_tensorflows_messages_and_values_are_accepted(tmp_path):
    with tf.Graph().as_default() as theirs:
        tf.nn.relu(tf.placeholder(tf.float32, [None, 2], name="x"), name="y")
    tensor = tf.make_tensor_proto([[1.0, 2.0]])
    with graphcore.Session(graph=graphcore.Graph(), config=tf.ConfigProto()) as session:
        feed = graphcore.placeholder(tf.float32, tf.TensorShape([5, None]))
        (y,) = graphcore.import_graph_def(theirs.as_graph_def(), {"x": feed}, ["y:0"])
        constants = [graphcore.constant(tensor), graphcore.raw_ops.Const(value=tensor, dtype=tf.float32)]
        attrs = {"dtype": tf.AttrValue(type=1), "value": tf.AttrValue(tensor=tensor)}
        constants += session.graph.create_op("Const", [], attrs=attrs).outputs
    assert y.shape == tf.TensorShape([5, None])
    assert [graphcore.get_static_value(constant).tolist() for constant in constants] == [[[1.0, 2.0]]] * 3
    assert type(graphcore.graph_util.extract_sub_graph(theirs.as_graph_def(), ["x"])) is tf.GraphDef
    path = graphcore.io.write_graph(theirs, tmp_path, "theirs.pbtxt")
    assert graphcore.load(path).get_tensor_by_name("y:0").shape == [None, 2]


def test_tensorflow_runs_what_was_built_merged_and_saved(tmp_path):
    raw, weights = graphcore.raw_ops, np.arange(6, dtype="f").reshape(3, 2)
    with graphcore.Graph().as_default() as layer:
        w = raw.VariableV2(shape=[3, 2], dtype="float32", name="w")
        with graphcore.control_dependencies([raw.Assign(ref=w, value=weights)]):
            raw.Relu(
                features=graphcore.placeholder("float32", name="in") @ graphcore.identity(w) - 4, name="out"
            )
    with graphcore.Graph().as_default() as graph, graphcore.device("/cpu:0"):
        x = graphcore.placeholder("int32", [None, 3], name="x")
        halves = raw.Cast(x=x / 2, DstT="float32")
        (first,) = graphcore.import_graph_def(layer.as_graph_def(), {"in": halves}, ["out:0"])
        (second,) = graphcore.import_graph_def(layer.as_graph_def(), {"in": [[1.0, 0, 1]]}, ["out:0"])
        graphcore.identity(first + second, name="y")
    graph.save(tmp_path / "merged.pb")
    fed = np.array([[1, 2, 3], [0, 0, 1]])
    expected = np.maximum(fed / 2 @ weights - 4, 0) + np.maximum(np.array([[1, 0, 1]]) @ weights - 4, 0)
    for content in (
        (tmp_path / "merged.pb").read_bytes(),
        graph.as_graph_def(add_shapes=True).SerializeToString(),
    ):
        with tf.Session(graph=tf.Graph()) as session:
            tf.import_graph_def(tf.GraphDef.FromString(content), name="")
            np.testing.assert_array_equal(session.run("y:0", {"x:0": fed}), expected)
