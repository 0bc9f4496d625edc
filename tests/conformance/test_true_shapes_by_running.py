"""Runs each graph on which graphcore contradicts TensorFlow's inference, to show which is right."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from rules.mistaken_graphs import MISTAKES

tf = pytest.importorskip("tensorflow")
execute = pytest.importorskip("tensorflow.python.eager.execute").execute
context = pytest.importorskip("tensorflow.python.eager.context").context


def in_tensorflow(mistake):
    return tf.compat.v1.GraphDef.FromString(mistake.graph_def.SerializeToString())


def plain_value(attr):
    kind = attr.WhichOneof("value")
    if kind == "list":
        return list(attr.list.i or attr.list.f)
    if kind == "shape":
        return None if attr.shape.unknown_rank else tf.TensorShape(attr.shape).as_list()
    return getattr(attr, kind)


def run(mistake):
    """One kernel after another, so that no inference stands in the way."""
    results = {}
    for node in in_tensorflow(mistake).node:
        if node.op == "Const":
            results[node.name] = [tf.constant(tf.make_ndarray(node.attr["value"].tensor))]
        elif node.op == "Placeholder":
            feed, dtype = mistake.feeds[node.name], tf.as_dtype(node.attr["dtype"].type)
            results[node.name] = [tf.ones(feed, dtype) if isinstance(feed, list) else tf.constant(feed)]
        else:
            inputs = [results[name][0] for name in node.input if not name.startswith("^")]
            attrs = tuple(part for key, attr in node.attr.items() for part in (key, plain_value(attr)))
            count = len(mistake.true_shapes) if node.name == "op" else 1
            results[node.name] = execute(node.op.encode(), count, inputs, attrs, context())
    return [tensor.shape for tensor in results["op"]]


def inferred_by_tensorflow(mistake):
    """None for a refusal."""
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(in_tensorflow(mistake), name="")
        except ValueError:
            return None
    return [tensor.shape for tensor in graph.get_operation_by_name("op").outputs]


def fit(inferred, real):
    return all(shape.is_compatible_with(guess) for guess, shape in zip(inferred, real, strict=True))


@pytest.mark.parametrize("name", MISTAKES)
def test_running_bears_out_graphcore_and_not_tensorflow(name):
    mistake = MISTAKES[name]
    real, theirs = run(mistake), inferred_by_tensorflow(mistake)
    assert fit(mistake.true_shapes, real)
    assert theirs is None or not fit(theirs, real)


def test_each_axis_of_a_volume_has_its_own_dilation():
    def convolve(volume):
        window = np.ones([2, 2, 2, 1, 1], "float32")
        attrs = {"strides": [1] * 5, "padding": "VALID", "dilations": [1, 2, 3, 4, 1]}
        return tf.raw_ops.Conv3D(input=volume, filter=window, **attrs)

    volume = tf.ones([1, 30, 30, 30, 1])
    compiled = tf.function(convolve, jit_compile=True, input_signature=[tf.TensorSpec(None)])
    assert compiled(volume).shape == [1, 28, 27, 26, 1]
    assert tf.function(convolve).get_concrete_function(volume).output_shapes == [1, 28, 26, 27, 1]


DEPTHWISE = """
import numpy as np, tensorflow.compat.v1 as tf
with tf.Graph().as_default(), tf.Session() as session:
    image = tf.placeholder(tf.quint8, [1, 8, 8, 2])
    result = tf.raw_ops.QuantizedDepthwiseConv2DWithBiasAndRelu(
        input=image, filter=tf.constant(np.ones([3, 3, 2, 1]), tf.qint8), bias=[1.0, 1.0],
        min_input=0.0, max_input=1.0, min_filter=0.0, max_filter=1.0,
        strides=[1] * 4, padding="VALID", padding_list=[0, 0, 1, 1, 1, 1, 0, 0])[0]
    print(result.shape, session.run(result, {image: np.ones([1, 8, 8, 2], "uint8")}).shape)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only oneDNN has a kernel")
def test_a_quantised_depthwise_convolution_is_padded_by_its_list():
    environment = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "1"}
    done = subprocess.run([sys.executable, "-c", DEPTHWISE], env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == "(1, 6, 6, 2) (1, 8, 8, 2)", done.stderr
