"""Where TensorFlow is wrong, graphcore is right. tests/conformance/ proves these shapes by running."""

import pytest
from builders import T, const, loaded, placeholder, shape_of
from rules.mistaken_graphs import MISTAKES, ints

import graphcore


def output_shapes(graph):
    return [shape_of(graph, tensor.name) for tensor in graph.get_operation_by_name("op").outputs]


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_of_tensorflows_is_not_copied(name):
    graph = graphcore.load(MISTAKES[name].graph_def.SerializeToString())
    assert output_shapes(graph) == MISTAKES[name].true_shapes


def test_each_axis_of_a_volume_has_its_own_dilation():
    attrs = f"{T}; padding=s: 'VALID'; {ints('strides', 1, 1, 1, 1, 1)}; {ints('dilations', 1, 2, 3, 4, 1)}"
    graph = loaded(
        placeholder("x", [1, 30, 30, 30, 1]), placeholder("f", [2, 2, 2, 1, 1]), f"op Conv3D x f | {attrs}"
    )
    assert output_shapes(graph) == [[1, 28, 27, 26, 1]]


def test_a_quantised_depthwise_convolution_is_padded_by_its_list():
    graph = loaded(
        placeholder("x", [1, 8, 8, 2], "DT_QUINT8"),
        placeholder("f", [3, 3, 2, 1], "DT_QINT8"),
        placeholder("bias", [2]),
        const("limit", 1.0),
        "op QuantizedDepthwiseConv2DWithBiasAndRelu x f bias limit limit limit limit | "
        "Tinput=type: DT_QUINT8; Tfilter=type: DT_QINT8; padding=s: 'VALID'; "
        f"{ints('strides', 1, 1, 1, 1)}; {ints('padding_list', 0, 0, 1, 1, 1, 1, 0, 0)}",
    )
    assert shape_of(graph, "op") == [1, 8, 8, 2]


def test_a_fused_padding_widens_a_convolution():
    graph = loaded(
        placeholder("x", [1, 8, 8, 2]),
        placeholder("f", [3, 3, 2, 5]),
        const("margins", [[0, 0], [1, 1], [2, 2], [0, 0]]),
        f"op _MklNativePadWithConv2D x f margins | {T}; padding=s: 'VALID'; {ints('strides', 1, 1, 1, 1)}",
    )
    assert output_shapes(graph) == [[1, 8, 10, 5]]


@pytest.mark.parametrize(
    ("op", "dtype", "expected"),
    [
        ("FFTND", "DT_COMPLEX64", [3, 4, 6]),
        ("IFFTND", "DT_COMPLEX64", [3, 4, 6]),
        ("RFFTND", "DT_FLOAT", [3, 4, 4]),
        ("IRFFTND", "DT_COMPLEX64", [3, 4, 6]),
    ],
)
def test_a_transform_has_the_lengths_that_it_is_given(op, dtype, expected):
    inputs = [placeholder("x", [3, 8, 8], dtype), const("lengths", [4, 6]), const("axes", [-2, -1])]
    assert output_shapes(loaded(*inputs, f"op {op} x lengths axes")) == [expected]
