import pickle

import ml_dtypes
import numpy as np
import pytest
from builders import T, const, placeholder, sketch
from functions import define

import graphcore as tf
from graphcore import raw_ops as raw
from graphcore.tensors.evaluation import tensor_value
from graphcore.transforms import compress_weights

pytestmark = pytest.mark.filterwarnings("error")

CONV = {"strides": [1, 1, 1, 1], "padding": "SAME"}


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def anything():
    return tf.placeholder(tf.float32)


def compressed(values, dtype, layer=tf.identity):
    """Gives the new graph, the weight as it restores it, and the report."""
    with tf.Graph().as_default() as graph:
        layer(tf.constant(values, name="w"))
    reports = []
    smaller = compress_weights(graph, dtype, report=reports.append)
    assert graph.get_operation_by_name("w").type == "Const"
    smaller = tf.load(smaller.as_graph_def().SerializeToString())
    return smaller, tensor_value(smaller.get_tensor_by_name("w:0")), reports[0]


def stored_as(graph):
    constants = [op.name for op in graph.get_operations() if op.type == "Const" and op.name[0] == "w"]
    return constants[0].removeprefix("w/")


@pytest.mark.parametrize(
    ("source", "target", "bound"),
    [
        (np.float32, "float16", 1 / 2000),
        (np.float64, tf.float16, 1 / 2000),
        (np.float32, np.int8, 1 / 250),
        (np.float64, "int8", 1 / 250),
        (np.float16, "int8", 1 / 200),
        (ml_dtypes.bfloat16, "int8", 1 / 100),
    ],
)
def test_a_weight_shrinks_and_the_report_has_its_true_error(source, target, bound):
    values = normal(3, 700, 100, dtype=source)
    graph, restored, report = compressed(values, target)
    error = np.abs(restored.astype(float) - values.astype(float)).max()
    assert restored.dtype == source
    assert 0 < error == pytest.approx(report.largest_error)
    assert error < bound * float(values.max())
    assert report.bytes_before == values.nbytes
    assert (
        report.bytes_after < graph.as_graph_def().ByteSize() < 1.01 * values.size * tf.as_dtype(target).size
    )
    assert f"largest error is {error:.3g}, in 'w'" in str(report)


def transposed_conv(w):
    return raw.Conv2DBackpropInput(input_sizes=[1, 4, 4, 16], filter=w, out_backprop=anything(), **CONV)


@pytest.mark.parametrize(
    ("shape", "layer", "scales"),
    [
        ((3, 3, 16, 8), lambda w: raw.Conv2D(input=anything(), filter=tf.identity(w), **CONV), (1, 1, 1, 8)),
        ((3, 3, 16, 8), transposed_conv, (1, 1, 16, 1)),
        (
            (3, 3, 64, 2),
            lambda w: raw.DepthwiseConv2dNative(input=anything(), filter=w, **CONV),
            (1, 1, 64, 2),
        ),
        ((40, 30), lambda w: raw.MatMul(a=anything(), b=w), (1, 30)),
        ((40, 30), lambda w: raw.MatMul(a=anything(), b=w * 2, transpose_b=True), (40, 1)),
        ((40, 30), lambda w: raw.MatMul(a=w, b=anything()), (40, 1)),
        ((40, 30), lambda w: raw.MatMul(a=anything(), b=raw.Transpose(x=w, perm=[1, 0])), (40, 1)),
        ((40, 5, 6), lambda w: raw.MatMul(a=anything(), b=raw.Reshape(tensor=w, shape=[40, 30])), (1, 5, 6)),
        ((3, 16, 32), lambda w: transposed_conv(raw.ExpandDims(input=w, axis=0)), (1, 16, 1)),
        ((2, 40, 30), lambda w: raw.BatchMatMulV2(x=anything(), y=w, adj_y=True), (2, 40, 1)),
        ((5, 6, 40), lambda w: raw.Einsum(inputs=[anything(), w], equation="...c,abc->...ab"), (5, 6, 1)),
        ((40, 30), lambda w: raw.GatherV2(params=w, indices=[1], axis=0), (40, 1)),
        ((40, 30, 1), lambda w: raw.Shape(input=w), (1, 30, 1)),
        ((20_000,), tf.identity, (1,)),
        ((40, 50), lambda w: tf.raw_ops.MatMul(a=normal(1, 20), b=w[:, :20], transpose_b=True), (40, 1)),
    ],
)
def test_int8_has_a_scale_for_each_output_channel(shape, layer, scales):
    sizes = 10 ** np.linspace(-6, 6, np.prod(scales), dtype=np.float32).reshape(scales)
    values = normal(*shape) * sizes
    graph, restored, _ = compressed(values, "int8", layer)
    assert graph.get_tensor_by_name("w/scale:0").shape == scales
    assert (np.abs(restored - values) < 0.02 * sizes).all()


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_nan_and_infinities_are_kept(dtype):
    values = normal(40, 40)
    values[0, :3] = np.nan, np.inf, -np.inf
    graph, restored, report = compressed(values, dtype)
    assert stored_as(graph) == "float16"
    np.testing.assert_allclose(restored, values, atol=report.largest_error)
    assert report.largest_error < 2e-3


@pytest.mark.parametrize("dtype", ["float16", "int8"])
@pytest.mark.parametrize("outlier", [65520, -1e9, np.finfo(np.float32).min])
def test_a_weight_with_a_huge_value_stays(dtype, outlier):
    values = normal(40, 40)
    values[5, 5] = outlier
    graph, restored, report = compressed(values, dtype)
    assert (stored_as(graph), report.unchanged, report.largest_error) == ("w", ["w"], 0)
    assert np.array_equal(restored, values)


def test_tiny_values_do_not_vanish():
    values = normal(40, 40) * np.float32(1e-9)
    values[:, 0] = 0
    assert stored_as(compressed(values, "float16")[0]) == "w"
    graph, restored, _ = compressed(values, "int8")
    assert stored_as(graph) == "int8"
    np.testing.assert_allclose(restored, values, atol=2e-11)


@pytest.mark.parametrize("shape", [(2000,), (1, 1, 2000), (2, 1000)])
def test_float16_stands_in_where_int8_would_be_coarse_or_no_smaller(shape):
    assert stored_as(compressed(normal(*shape), "int8")[0]) == "float16"


@pytest.mark.parametrize("values", [normal(1023), normal(2000, dtype=np.float16), np.arange(2000)])
def test_other_constants_stay(values):
    graph, _, report = compressed(values, "float16")
    assert (stored_as(graph), report.errors, report.unchanged) == ("w", {}, [])


def test_a_repeated_value_is_not_spelled_out():
    with tf.Graph().as_default() as graph:
        tf.constant([1.0] * 2000, shape=[1000, 1000])
    assert compress_weights(graph, "int8").as_graph_def() == graph.as_graph_def()


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_a_second_run_changes_nothing(dtype):
    graph = compressed(normal(8, 20_000), dtype)[0]
    assert compress_weights(graph, dtype).as_graph_def() == graph.as_graph_def()


def test_new_constants_take_the_control_inputs_the_device_and_free_names():
    weight = const("w", normal(40, 40)).replace("Const", "Const ^x @/cpu:0")
    graph = tf.load(sketch(placeholder("x"), placeholder("w/scale"), weight).SerializeToString())
    smaller = compress_weights(graph, "int8")
    constants = [op for op in smaller.get_operations() if op.type == "Const"]
    assert [op.name for op in constants] == ["w/int8", "w/scale_1"]
    assert {(op.control_inputs[0].name, op.device) for op in constants} == {("x", "/cpu:0")}


@pytest.mark.parametrize("has_open_attrs", [False, True])
def test_weights_in_functions_and_passed_to_them(has_open_attrs):
    values = normal(40, 30)
    inner = sketch(const("w", values), f"y MatMul x w:output:0 | {T}; transpose_b=b: true")
    outer = sketch(const("passed", values[:35]), "y f passed")
    function = define(outer, "f", inner.node, "y:product:0")
    if has_open_attrs:
        function.signature.attr.add(name="unused", type="int", default_value={"i": 0})
    reports = []
    smaller = compress_weights(tf.load(outer.SerializeToString()), "int8", report=reports.append)
    assert list(reports[0].errors) == ["passed", "w@f"]
    smaller = pickle.loads(pickle.dumps(smaller))
    inlined = tf.transforms.inline_functions(smaller)
    np.testing.assert_allclose(tensor_value(inlined.get_tensor_by_name("y/w:0")), values, atol=0.02)
    assert inlined.get_tensor_by_name("y/w/scale:0").shape == (40, 1)
    assert inlined.get_tensor_by_name("passed/scale:0").shape == (35, 1)


def test_signatures_stay(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 40], name="x")
        w = tf.constant(normal(40, 40), name="w")
        raw.MatMul(a=x, b=w, name="y")
    graph.export_saved_model(tmp_path / "model", outputs=["y", "w"])
    model = tf.load(tmp_path / "model")
    assert compress_weights(model, "float16").signatures == model.signatures != {}


@pytest.mark.parametrize("dtype", ["int4", "float32", "small", None])
def test_another_dtype_is_refused(dtype):
    with pytest.raises(ValueError, match="float16 or int8, not to"):
        compress_weights(tf.Graph(), dtype)


def test_a_weight_that_multiplies_an_int8_input_is_no_scale():
    def layer(weight):
        return tf.cast(tf.placeholder(tf.int8), tf.float32) * weight

    assert stored_as(compressed(normal(64, 64), "float16", layer)[0]) == "float16"
