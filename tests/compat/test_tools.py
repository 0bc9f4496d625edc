"""The libraries of `python.tools`, Grappler and `TransformGraph`."""

from collections import Counter

import numpy as np
import pytest
from graphcore.python.grappler.tf_optimizer import OptimizeGraph
from graphcore.python.tools import (
    freeze_graph,
    inspect_checkpoint,
    optimize_for_inference_lib,
    strip_unused_lib,
)
from graphcore.tools.graph_transforms import TransformGraph

import graphcore as tf

PIXELS = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)


@pytest.fixture
def network():
    """It is a convolution with a batch norm, between a step before it and one after it."""
    with tf.Graph().as_default() as graph, tf.device("/cpu:0"):
        x = tf.add(tf.placeholder(tf.float32, [1, 2, 2, 2], "raw"), 2, "x")
        y = tf.nn.conv2d(x, tf.identity(tf.constant([[[[1.0], [2.0]]]])), 1, "SAME")
        statistics = {"scale": [3.0], "offset": [1.0], "mean": [2.0], "variance": [4.0]}
        y = tf.raw_ops.FusedBatchNormV3(x=y, **statistics, is_training=False).y
        tf.negative(tf.nn.relu(tf.check_numerics(y, "bad"), "y"))
    return graph.as_graph_def()


def ops(graph_def):
    return Counter(node.op for node in graph_def.node if node.op != "Const")


def result(graph_def):
    with tf.Graph().as_default():
        return tf.import_graph_def(graph_def, {"x:0": tf.constant(PIXELS)}, ["y:0"])[0].numpy()


def expected():
    return np.maximum((PIXELS @ [[1], [2]] - 2) * 3 / np.sqrt(4 + 1e-4) + 1, 0)


def test_optimizing_for_inference_folds_the_batch_norm(network):
    optimized = optimize_for_inference_lib.optimize_for_inference(network, ["x"], ["y"], 1)
    assert ops(optimized).keys() - {"BiasAdd", "AddV2"} == {"Placeholder", "Conv2D", "Relu"}
    np.testing.assert_allclose(result(optimized), expected(), rtol=1e-6)


def test_stripping_names_a_wrong_input(network):
    assert "AddV2" not in ops(strip_unused_lib.strip_unused(network, ["x"], ["y"], [tf.float32]))
    with pytest.raises(KeyError, match="'absent'"):
        strip_unused_lib.strip_unused(network, ["absent"], ["y"], 1)
    with pytest.raises(ValueError, match="names of nodes"):
        strip_unused_lib.strip_unused(network, ["x:0"], ["y"], 1)


def test_transforms_are_given_as_text(network):
    steps = [
        'strip_unused_nodes(type=float, shape="-1,2,2,2") remove_nodes(op=Identity, op=CheckNumerics)',
        "fold_constants(ignore_errors=true)",
        "fold_old_batch_norms remove_device sort_by_execution_order",
    ]
    before = network.SerializeToString(deterministic=True)
    changed = TransformGraph(network, ["x"], ["y:0"], steps)
    assert ops(changed).keys() - {"BiasAdd", "AddV2"} == {"Placeholder", "Conv2D", "Relu"}
    assert {node.device for node in changed.node} == {""}
    assert tf.load(changed.SerializeToString())["x:0"].shape == [None, 2, 2, 2]
    np.testing.assert_allclose(result(changed), expected(), rtol=1e-6)
    assert network.SerializeToString(deterministic=True) == before
    with pytest.raises(NotImplementedError, match="no transform 'quantize_nodes'"):
        TransformGraph(network, ["x"], ["y"], ["quantize_nodes"])


def test_grappler_keeps_the_fetches(network):
    with tf.Graph().as_default():
        meta_graph = tf.train.export_meta_graph(graph_def=network)
    meta_graph.collection_def["train_op"].node_list.value[:] = ["y:0"]
    optimized = OptimizeGraph(tf.ConfigProto(), meta_graph)
    assert ops(optimized).keys().isdisjoint(["Neg", "FusedBatchNormV3", "Identity"])
    assert {"raw", "y"} <= {node.name for node in optimized.node}


def test_freezing_finds_entries_by_name_or_by_the_graphs_saver(tmp_path, capsys):
    with tf.Session(graph=tf.Graph()) as session:
        a, b = tf.Variable(2.0, name="a"), tf.Variable(3.0, name="b")
        tf.multiply(a, b, "y")
        session.run(tf.global_variables_initializer())
        prefix = tf.train.Saver({"a": a, "renamed": b}).save(session, tmp_path / "model")
        path = tf.io.write_graph(session.graph, tmp_path, "graph.pbtxt")
    freeze_graph.freeze_graph(path, "", False, prefix, "y", "", "", str(tmp_path / "frozen.pb"), True, "")
    assert tf.load(tmp_path / "frozen.pb")["y:0"].numpy() == 6
    inspect_checkpoint.print_tensors_in_checkpoint_file(prefix, "renamed", False)
    assert capsys.readouterr().out == "tensor: renamed (float32) []\n3.0\n# Total number of params: 2\n"


def test_the_profilers_builder_changes_in_place_and_filters_are_refused(capsys):
    builder = tf.profiler.ProfileOptionBuilder(tf.profiler.ProfileOptionBuilder.float_operation())
    builder.with_empty_output()
    with tf.Graph().as_default() as graph:
        tf.square([1.0, 2.0])
    assert (tf.profiler.profile(graph, options=builder.build()).total_float_ops, capsys.readouterr().out) == (
        2,
        "",
    )
    with pytest.raises(NotImplementedError, match="whole graph"):
        tf.profiler.profile(graph, options=builder.build() | {"min_float_ops": 10})
