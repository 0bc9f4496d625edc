"""What single rewrites leave of small models. tests/conformance has TensorFlow compare the numbers."""

import numpy as np
import pytest
from builders import T, const, loaded, placeholder
from edited import FLOAT, attr, call, function, library

import graphcore as gc
from graphcore import raw_ops, transforms

ONES, GAINS = np.ones((4, 4), np.float32), np.float32([1, 2, 4, 8])
IMAGE = (None, 6, 6, 4)


def optimized(model, shape=(None, 4)):
    with gc.Graph().as_default() as graph:
        gc.identity(model(gc.placeholder(gc.float32, shape, "x")), "y")
    return transforms.optimize(graph, "y")


def ops(graph):
    return " ".join(op.type for op in graph.get_operations() if op.type not in ("Const", "Placeholder"))


def second_input(graph, op_name):
    return gc.read_constant(graph.find(type=op_name)[0].inputs[1].op)


def dense(x):
    return raw_ops.BiasAdd(value=raw_ops.MatMul(a=x, b=ONES), bias=GAINS)


def conv(x, padding="VALID", height=3):
    weights = np.ones((height, 3, 4, 4), np.float32)
    return raw_ops.Conv2D(input=x, filter=weights, strides=[1] * 4, padding=padding)


def relu(x):
    return raw_ops.Relu(features=x)


def test_a_normalised_input_goes_into_the_next_layer():
    graph = optimized(lambda x: dense(x * GAINS + 0.5))
    assert ops(graph) == "MatMul BiasAdd"
    assert second_input(graph, "MatMul").tolist() == (ONES * GAINS[:, None]).tolist()
    assert second_input(graph, "BiasAdd").tolist() == (GAINS + 2).tolist()


def test_a_large_mean_is_still_taken_off_first():
    assert ops(optimized(lambda x: dense(x - 1e6))) == "Sub MatMul BiasAdd"


@pytest.mark.parametrize(("padding", "left"), [("VALID", "Conv2D BiasAdd"), ("SAME", "AddV2 Conv2D BiasAdd")])
def test_a_shift_stays_before_padding(padding, left):
    assert ops(optimized(lambda x: raw_ops.BiasAdd(value=conv(x + 0.5, padding), bias=GAINS), IMAGE)) == left


def test_only_a_positive_scale_without_a_shift_passes_a_relu():
    assert ops(optimized(lambda x: relu(dense(x)) * GAINS)) == "MatMul BiasAdd Relu"
    assert ops(optimized(lambda x: relu(dense(x)) * (GAINS - 1.5))) == "MatMul BiasAdd Relu Mul"
    assert ops(optimized(lambda x: relu(dense(x)) * GAINS + GAINS)) == "MatMul BiasAdd Relu Mul AddV2"


def upsampled(x):
    batch, channels = x.shape.as_list()[0] or -1, x.shape.as_list()[3]
    rows = raw_ops.Tile(input=raw_ops.ExpandDims(input=x, axis=2), multiples=[1, 1, 2, 1, 1])
    x = raw_ops.Reshape(tensor=rows, shape=[batch, 12, 6, channels])
    columns = raw_ops.Tile(input=raw_ops.ExpandDims(input=x, axis=3), multiples=[1, 1, 1, 3, 1])
    return raw_ops.Reshape(tensor=columns, shape=[batch, 12, 18, channels])


def test_an_image_without_channels_is_not_resized():
    assert not optimized(upsampled, (1, 6, 6, 0)).find(type="ResizeNearestNeighbor")


def test_repeated_rows_and_columns_are_a_resize():
    graph = optimized(upsampled, IMAGE)
    assert ops(graph) == "ResizeNearestNeighbor"
    assert second_input(graph, "ResizeNearestNeighbor").tolist() == [12, 18]


def test_the_bias_and_the_scale_of_attention_heads_go_before_their_reshape():
    def model(x):
        heads = raw_ops.Reshape(tensor=raw_ops.MatMul(a=x, b=ONES), shape=[-1, 2, 2])
        return (heads + GAINS.reshape(2, 2)) * 0.5

    graph = optimized(model)
    assert ops(graph) == "MatMul BiasAdd Reshape"
    assert second_input(graph, "BiasAdd").tolist() == (GAINS / 2).tolist()


def test_a_dilated_convolution_of_an_open_size_has_explicit_padding():
    attrs = {"strides": [1] * 4, "padding": "SAME", "dilations": [1, 3, 2, 1]}
    graph = optimized(
        lambda x: raw_ops.Conv2D(input=x, filter=np.ones((2, 3, 4, 4), np.float32), **attrs), (1, None, 6, 4)
    )
    assert graph["y"].get_attr("explicit_paddings") == [0, 0, 1, 2, 2, 2, 0, 0]


def test_each_branch_keeps_its_own_constants():
    def model(x):
        off, on = raw_ops.Switch(data=x * 2.0, pred=gc.placeholder(gc.bool, []))
        return relu(raw_ops.Merge(inputs=[off + 2.0, relu(on - 2.0) * 2.0])[0]) - 2.0

    constants = optimized(model).find(type="Const")
    assert sorted(len(node.outputs[0].consumers()) for node in constants) == [1, 2, 2]


def test_transposes_cancel_across_a_slice():
    def model(x):
        cropped = raw_ops.Transpose(x=x, perm=[0, 3, 1, 2])[:, :, 1:, :2]
        return raw_ops.Transpose(x=cropped, perm=[0, 2, 3, 1])

    graph = optimized(model, IMAGE)
    assert ops(graph) == "StridedSlice" and graph["y:0"].shape.as_list() == [None, 5, 2, 4]


def test_a_transpose_moves_past_a_node_that_is_only_waited_for():
    def model(x):
        turned = raw_ops.Transpose(x=x, perm=[1, 0])
        with gc.control_dependencies([raw_ops.Transpose(x=relu(-turned), perm=[1, 0])]):
            waiting = raw_ops.Tanh(x=turned)
        return raw_ops.Transpose(x=raw_ops.Exp(x=waiting), perm=[1, 0])

    assert ops(optimized(model)) == "Tanh Exp"


def test_a_stack_of_1d_convolutions_keeps_its_axis():
    def layer(x):
        padded = raw_ops.ExpandDims(input=raw_ops.Pad(input=x, paddings=[[0, 0], [2, 0], [0, 0]]), axis=-3)
        return relu(raw_ops.Squeeze(input=conv(padded, height=1), axis=[-3]))

    graph = optimized(lambda x: layer(layer(x)), (None, None, 4))
    assert ops(graph) == "ExpandDims Conv2D Relu Conv2D Squeeze Relu"


@pytest.mark.parametrize(
    ("axis", "left"), [(1, "Exp Sin ConcatV2 Relu"), (0, "Exp Sin ConcatV2 ConcatV2 Relu")]
)
def test_concatenations_merge_along_one_axis(axis, left):
    def model(x):
        inner = raw_ops.ConcatV2(values=[relu(raw_ops.Exp(x=x)), relu(raw_ops.Sin(x=x))], axis=axis)
        return raw_ops.ConcatV2(values=[inner, relu(x)], axis=-1)

    assert ops(optimized(model, (None, None))) == left


def test_additions_merge_unless_they_broadcast():
    assert ops(optimized(lambda x: x + relu(x) + raw_ops.Exp(x=x))) == "Relu Exp AddN"
    assert not optimized(lambda x: x + relu(x) + x[:1]).find(type="AddN")


def test_a_mean_keeps_the_axes_that_a_reshape_would_put_back():
    def model(x):
        return raw_ops.Reshape(tensor=raw_ops.Mean(input=x, axis=[1, 2]), shape=[-1, 1, 1, 4])

    assert ops(optimized(model, IMAGE)) == "Mean"


@pytest.mark.parametrize(("width", "left"), [(4, "BatchMatMulV2"), (100, "Einsum")])
def test_tensordot_is_one_product(width, left):
    def model(x):
        rows = raw_ops.MatMul(a=raw_ops.Reshape(tensor=x, shape=[-1, 4]), b=np.ones((4, width), np.float32))
        return raw_ops.Reshape(tensor=rows, shape=[-1, 5, width])

    assert ops(optimized(model, (None, 5, 4))) == left


@pytest.mark.parametrize(("depth", "left"), [(1, "DepthwiseConv2dNative"), (2, "PartitionedCall")])
def test_a_compiled_convolution_with_a_group_for_each_channel_is_depthwise(depth, left):
    attrs = FLOAT + attr("strides", "list { i: [1, 1, 1, 1] }") + attr("padding", 's: "SAME"')
    body = function("f", ["image", "kernel"], "conv:output:0", ("conv", "Conv2D", ["image", "kernel"], attrs))
    sizes = " ".join(f"dim {{ size: {size} }}" for size in (1, 1, depth, 8))
    value = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ {sizes} }} float_val: {list(range(8 * depth))} }}"
    nodes = (
        f"w Const | dtype=type: DT_FLOAT; value={value}",
        call("c", "f", "x", "w") + "; _XlaMustCompile=b: true",
    )
    graph = loaded(placeholder("x", list(IMAGE)), *nodes, f"y Relu c | {T}", extra=library(body))
    result = transforms.optimize(graph, "y")
    assert ops(result) == f"{left} Relu"
    assert second_input(result, left).reshape(-1, 2)[:4].tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_no_depthwise_convolution_has_explicit_padding():
    def depthwise(x, **padding):
        weights = np.ones((3, 3, 4, 1), np.float32)
        return raw_ops.DepthwiseConv2dNative(input=x, filter=weights, strides=[1] * 4, **padding) + GAINS

    pads = [[0, 0], [0, 2], [1, 0], [0, 0]]
    for model in (
        lambda x: depthwise(raw_ops.Pad(input=x, paddings=pads), padding="VALID"),
        lambda x: depthwise(x, padding="EXPLICIT", explicit_paddings=np.ravel(pads).tolist()),
    ):
        graph = optimized(model, IMAGE)
        assert ops(graph) == "Pad DepthwiseConv2dNative BiasAdd"
        assert second_input(graph, "Pad").tolist() == pads


def test_the_defaults_that_opencv_needs_are_saved(tmp_path):
    transforms.optimize(loaded(placeholder("x"), f"y LeakyRelu x | {T}")).save(tmp_path / "lean.pb")
    assert gc.read_graph_def(tmp_path / "lean.pb").node[1].attr["alpha"].f == np.float32(0.2)


def test_a_pad_of_the_channels_stays_apart_from_its_convolution():
    graph = optimized(lambda x: conv(raw_ops.Pad(input=x, paddings=[[0, 0]] * 3 + [[0, 1]])), (1, 6, 6, 3))
    assert ops(graph) == "Pad Conv2D"
    assert (graph["y"].attrs["padding"], graph["y"].attrs["explicit_paddings"]) == ("EXPLICIT", [0] * 8)


@pytest.mark.parametrize(("result", "left"), [("abd", "Einsum BiasAdd"), ("ad", "AddV2 Einsum BiasAdd")])
def test_a_shift_stays_before_an_einsum_that_sums_over_another_axis(result, left):
    def model(x):
        product = raw_ops.Einsum(inputs=[x + 0.5, gc.constant(ONES)], equation=f"abc,cd->{result}")
        return raw_ops.BiasAdd(value=product, bias=GAINS)

    assert ops(optimized(model, (None, 3, 4))) == left


@pytest.mark.parametrize(
    ("model", "left"),
    [
        (lambda x: x * 1e-25 * 1e-25, "Mul Mul"),
        (lambda x: x / 3e38 + 1.0 + 2.0, "RealDiv AddV2"),
        (lambda x: raw_ops.MatMul(a=x, b=ONES * np.float32(-3e38)) * 2.0, "MatMul Mul"),
        (lambda x: raw_ops.MatMul(a=x * 2.0, b=ONES * np.float32(-3e38)), "Mul MatMul"),
        (lambda x: raw_ops.MatMul(a=x, b=ONES) * 1e11 * 1e11 * 1e11 * 1e11, "MatMul Mul"),
    ],
)
def test_no_folded_factor_overflows_or_vanishes(model, left):
    graph = optimized(model)
    assert ops(graph) == left
    for node in graph.find(type="Const"):
        sizes = np.abs(gc.read_constant(node))
        assert 1e-37 < sizes.min() <= sizes.max() < np.inf


def test_odd_weights_raise_no_float_error():
    with np.errstate(all="raise"):
        graph = optimized(lambda x: raw_ops.MatMul(a=x, b=ONES * np.inf) * (GAINS - 1))
    np.testing.assert_equal(second_input(graph, "MatMul")[0], [np.nan, np.inf, np.inf, np.inf])


def test_a_transpose_of_six_axes_stays_before_a_broadcast():
    def model(x):
        scaled = raw_ops.Transpose(x=x, perm=[0, 2, 4, 1, 3, 5]) * np.float32(range(8)).reshape(
            2, 2, 2, 1, 1, 1
        )
        return raw_ops.Transpose(x=scaled, perm=[0, 3, 1, 4, 2, 5])

    assert ops(optimized(model, [2] * 6)) == "Transpose Mul Transpose"


def test_reshapes_stay_around_a_broadcast_to_nothing():
    def model(x):
        empty = raw_ops.Reshape(tensor=x, shape=[3, 1]) * np.float32([])
        return raw_ops.Reshape(tensor=empty, shape=[0, 5])

    assert ops(optimized(model, (1, 3))) == "Reshape Mul Reshape"


@pytest.mark.parametrize("shape", [[1] * 33, [1] * 70, [0, 2**40, 2**22]])
def test_zeros_that_numpy_cannot_handle_stay_a_node(shape):
    assert ops(optimized(lambda x: raw_ops.ZerosLike(x=x), shape)) == "ZerosLike"


@pytest.mark.parametrize("value", [1.0, "a"])
def test_constants_of_33_axes_are_not_folded(value):
    def model(x):
        tall = raw_ops.Reshape(tensor=value, shape=[1] * 33)
        return raw_ops.Equal(x=tall, y=gc.constant(value, shape=[40] + [1] * 32))

    assert ops(optimized(model)) == "Reshape Equal"


def test_a_copy_of_any_variable_that_an_op_writes_stays():
    def model(x):
        weight, momentum = (raw_ops.VariableV2(shape=[4], dtype=gc.float32) for _ in range(2))
        copy = gc.identity(momentum) * 1.0
        with gc.control_dependencies([copy]):
            step = raw_ops.ApplyMomentum(var=weight, accum=momentum, lr=0.1, grad=x, momentum=0.9)
        with gc.control_dependencies([step]):
            return raw_ops.Exp(x=copy)

    assert "Mul ApplyMomentum Exp" in ops(optimized(model, [4]))


def test_ones_of_33_axes_are_matched():
    assert ops(optimized(lambda x: x * gc.constant(1.0, shape=[1] * 33))) == "Mul"


@pytest.mark.parametrize(
    ("model", "left"),
    [
        (lambda x: (x - 1e6) * 0.3 + 1.0, "Sub Mul AddV2"),
        (lambda x: x - 1e6 + 0.3, "Sub AddV2"),
        (lambda x: (x - 100.0) * 0.3 + 1.0, "Mul AddV2"),
        (
            lambda x: raw_ops.FusedBatchNorm(
                x=x, scale=GAINS, offset=GAINS, mean=GAINS * 1e6, variance=GAINS, is_training=False
            )[0],
            "FusedBatchNorm Identity",
        ),
    ],
)
def test_a_large_mean_is_taken_off_before_other_steps(model, left):
    assert ops(optimized(model, IMAGE)) == left


@pytest.mark.parametrize(("last", "count"), [(4, 1), (-1, 2)])
def test_reshapes_stay_apart_if_an_empty_batch_would_get_another_size(last, count):
    def model(x):
        batch, steps = (raw_ops.Shape(input=x)[axis] for axis in range(2))
        rows = raw_ops.Softmax(logits=raw_ops.Reshape(tensor=x, shape=[-1, 8]))
        whole = raw_ops.Reshape(tensor=rows, shape=raw_ops.Pack(values=[batch, steps, 8]))
        return raw_ops.Reshape(tensor=whole, shape=raw_ops.Pack(values=[batch, steps, 2, last]))

    assert len(optimized(model, (None, None, 8)).find(type="Reshape")) == 1 + count


@pytest.mark.parametrize(
    ("model", "left"),
    [
        (lambda x: x * raw_ops.OnesLike(x=x) + raw_ops.ZerosLike(x=x), "Relu"),
        (lambda x: x - raw_ops.Fill(dims=raw_ops.Shape(input=x), value=0.0), "Relu"),
        (lambda x: raw_ops.ZerosLike(x=x) - x, "ZerosLike Sub Relu"),
        (lambda x: x[:1] * raw_ops.OnesLike(x=x), "StridedSlice OnesLike Mul Relu"),
    ],
)
def test_ones_and_zeros_of_an_open_size_go_unless_they_broadcast(model, left):
    assert ops(optimized(lambda x: relu(model(x)))) == left


@pytest.mark.parametrize(("scales", "gains"), [(True, GAINS), (False, GAINS / GAINS)])
def test_the_oldest_batch_norm_goes_into_the_weights(scales, gains):
    values = {"mean": [2.0] * 4, "variance": [3.0] * 4, "offset": [5.0] * 4, "gain": GAINS.tolist()}
    attrs = f"{T}; variance_epsilon=f: 1; scale_after_normalization=b: {str(scales).lower()}"
    nodes = [const(name, value) for name, value in values.items()]
    norm = f"y BatchNormWithGlobalNormalization x {' '.join(values)} | {attrs}"
    graph = transforms.optimize(loaded(placeholder("x", list(IMAGE)), *nodes, norm, producer=8), "y")
    assert ops(graph) == "Mul AddV2"
    assert second_input(graph, "Mul").tolist() == (gains / 2).tolist()
    assert second_input(graph, "AddV2").tolist() == (5 - gains).tolist()


def test_a_scale_goes_into_a_transposed_3d_convolution():
    def model(x):
        attrs = {"filter": ONES.reshape(1, 1, 1, 4, 4), "strides": [1] * 5, "padding": "SAME"}
        return raw_ops.Conv3DBackpropInputV2(input_sizes=[1, 2, 2, 2, 4], out_backprop=x, **attrs) * GAINS

    graph = optimized(model, (1, 2, 2, 2, 4))
    assert ops(graph) == "Conv3DBackpropInputV2"
    assert second_input(graph, ops(graph))[0, 0, 0, :, 0].tolist() == GAINS.tolist()


@pytest.mark.parametrize(
    ("op_name", "amounts", "dilation", "padding"),
    [
        ("Conv2D", [[2, 2], [2, 2]], 2, "SAME"),
        ("Conv2D", [[1, 1], [1, 1]], 2, "EXPLICIT"),
        ("Conv3D", [[1, 1], [1, 1], [1, 1]], 1, "SAME"),
        ("Conv3D", [[2, 0], [1, 1], [1, 1]], 1, "VALID"),
    ],
)
def test_dilated_and_3d_convolutions_pad_their_own_input(op_name, amounts, dilation, padding):
    count = len(amounts)

    def model(x):
        return getattr(raw_ops, op_name)(
            input=raw_ops.Pad(input=x, paddings=[[0, 0], *amounts, [0, 0]]),
            filter=np.ones([3] * count + [4, 4], np.float32),
            strides=[1] * (count + 2),
            dilations=[1, *[dilation] * count, 1],
            padding="VALID",
        )

    graph = optimized(model, [None, *[6] * count, 4])
    assert (graph["y"].attrs["padding"], bool(graph.find(type="Pad"))) == (padding, padding == "VALID")


def test_a_constant_between_squeezes_gets_their_axis():
    def model(x):
        return raw_ops.ExpandDims(input=raw_ops.Squeeze(input=x, axis=[2]) * GAINS[:, None], axis=2)

    graph = optimized(model, (None, 4, 1, 5))
    assert ops(graph) == "Mul" and second_input(graph, "Mul").shape == (4, 1, 1)


@pytest.mark.parametrize(
    ("is_strict", "left"), [(True, "Atan Equal"), (False, "Atan Transpose Equal Transpose")]
)
def test_transposes_cancel_across_a_comparison_that_must_broadcast(is_strict, left):
    def model(x):
        angles = raw_ops.Atan(x=raw_ops.Transpose(x=x, perm=[-1, 0]))
        return raw_ops.Transpose(
            x=raw_ops.Equal(x=angles, y=1.0, incompatible_shape_error=is_strict), perm=[1, 0]
        )

    assert ops(optimized(model)) == left
