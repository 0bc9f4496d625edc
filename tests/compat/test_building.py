import inspect

import numpy as np
import pytest
from builders import loaded, names, placeholder, sketch

import graphcore as tf
from graphcore import raw_ops as raw


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def x():
    return tf.placeholder(tf.float32, [None, 3], name="x")


def wiring(graph):
    return [" ".join([node.name, node.op, *node.input]) for node in graph.as_graph_def().node]


def test_plain_arguments_become_constants_of_the_settled_dtype(graph, x):
    total = raw.Sum(input=raw.AddV2(x=x, y=1), axis=[1], name="total")
    assert wiring(graph)[1:] == [
        "AddV2/y Const",
        "AddV2 AddV2 x AddV2/y",
        "total/reduction_indices Const",
        "total Sum AddV2 total/reduction_indices",
    ]
    assert graph.get_tensor_by_name("AddV2/y:0").dtype == tf.float32
    assert (total.shape, total.op.get_attr("Tidx")) == ([None], tf.int32)


def test_results_take_the_form_of_the_ops_outputs(x):
    assert names(raw.Unpack(value=x, num=3, axis=1)) == ["Unpack:0", "Unpack:1", "Unpack:2"]
    assert raw.TopKV2(input=x, k=2).indices.name == "TopKV2:1"
    assert isinstance(raw.Assert(condition=True, data=[x]), tf.Operation)


def test_a_list_that_holds_tensors_is_packed(x):
    flat = raw.Reshape(tensor=x, shape=[raw.Size(input=x), 1])
    assert (flat.op.inputs[1].op.type, flat.shape) == ("Pack", [None, 1])


def test_an_op_function_shows_its_parameters():
    assert str(inspect.signature(raw.Squeeze)) == "(*, input, axis=[], name=None)"
    assert "MatMul" in dir(raw)
    with pytest.raises(AttributeError, match="No op named 'Matmul'"):
        _ = raw.Matmul


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: raw.Relu(x), TypeError, "by keyword. Its parameters are features, name"),
        (lambda x: raw.Relu(input=x), TypeError, "no parameter 'input'"),
        (lambda x: raw.AddV2(x=1, y=x), TypeError, "'y' of AddV2: expected int32, but 'x:0' is float32"),
        (lambda x: raw.Pack(values=[x], axis=0.5), TypeError, "'axis' of Pack: expected an integer"),
        (lambda x: raw.Range(start=0, limit=2**40, delta=1), ValueError, "does not fit in int32"),
        (lambda x: raw.TopK(input=x, k=1), NotImplementedError, "removed"),
        (lambda x: x + [1, 2], ValueError, "'add'"),  # noqa: RUF005
        (lambda x: tf.constant(x), TypeError, "made of values"),
        (lambda x: tf.no_op(name="x/"), ValueError, "already has a node named 'x'"),
        (lambda x: tf.convert_to_tensor([x, x.op]), TypeError, "has none"),
        (lambda x: tf.import_graph_def(sketch("a NoOp"), {"typo": 1.0}), ValueError, "typo"),
    ],
)
def test_a_refused_call_changes_nothing(graph, x, call, error, message):
    before = graph.as_graph_def()
    with pytest.raises(error, match=message):
        call(x)
    assert graph.as_graph_def() == before
    assert all(
        graph.unique_name(name) == name for name in ("AddV2", "Range", "add", "add/y", "packed", "import")
    )


def test_tensors_of_another_graph_are_refused(x):
    with tf.Graph().as_default() as other:
        namesake = tf.placeholder(tf.float32, name="x")
        assert tf.identity(x).graph is x.graph
        with pytest.raises(ValueError, match="different graphs"):
            x + namesake
        with pytest.raises(ValueError, match="another graph"):
            other.create_op("Relu", [x])


def test_building_keeps_the_versions_and_takes_the_nodes_of_a_loaded_graph():
    graph = loaded(placeholder("_private", [2]), "odd Unknown _private", producer=27)
    doubled = graph.get_tensor_by_name("_private:0") * 2
    assert (doubled.graph, doubled.shape, graph.graph_def_versions.producer) == (graph, [2], 27)


def test_operators(graph, x):
    result = -(np.ones((2, 3), "f") * x) @ np.ones((3, 5)) > 0
    assert (result.name, result.shape, result.dtype) == ("Greater:0", [2, 5], tf.bool)
    assert (tf.constant(3) / 2).dtype == tf.float64
    assert (result * result).dtype == tf.bool
    assert x in {x} and x != x + 0 and x.ref().deref() is x


def test_a_product_with_a_mask_does_not_silently_become_bool(x):
    mask = x > 0
    for product in (lambda: x * mask, lambda: mask * x, lambda: mask * 2.5, lambda: np.full(3, 2.5) * mask):
        with pytest.raises(TypeError):
            product()


def test_static_values(graph, x):
    sizes = tf.convert_to_tensor([raw.Size(input=x), raw.Rank(input=x)])
    assert tf.get_static_value(sizes) is None
    assert tf.get_static_value(sizes, partial=True).tolist() == [None, 2]
    assert tf.get_static_value(raw.Pack(values=["a", "b"])).tolist() == [b"a", b"b"]


def test_a_static_size_does_not_wrap_around():
    huge = tf.placeholder(tf.int8, [2**20, 2**20])
    assert tf.get_static_value(raw.Size(input=huge, out_type=tf.int64)) == 2**40
    assert tf.get_static_value(raw.Size(input=huge)) is None


@pytest.mark.parametrize(("dtype", "half"), [(tf.int32, 2**30), (tf.int64, 2**62)])
def test_a_static_range_does_not_wrap_around(dtype, half):
    start, limit, delta = (tf.constant(bound, dtype) for bound in (-2 * half, 2 * half - 1, half))
    value = tf.get_static_value(raw.Range(start=start, limit=limit, delta=delta))
    assert (value.tolist(), value.dtype) == ([-2 * half, -half, 0, half], dtype.as_numpy_dtype)


def test_a_static_value_is_found_along_any_length_of_chain(graph):
    tensor = first = tf.constant(7)
    for _ in range(1200):
        tensor = tf.identity(tensor)
    assert tf.get_static_value(tensor) == 7
    assert not graph.is_feedable(first)


def test_indexing():
    with tf.Graph().as_default() as graph:
        x, n = tf.placeholder(tf.float32, [None, 4, 6]), tf.placeholder(tf.int32, [])
        assert x[0, None, ..., ::2].shape.as_list() == [1, 4, 3]
        assert x[:, n, :n].shape.as_list() == [None, None]
        before = graph.get_operations()
        with pytest.raises(TypeError, match="An index is an integer"):
            x[n, True]
        with pytest.raises(TypeError, match="no value to iterate over"):
            list(x)
        assert graph.get_operations() == before


def test_arguments_come_in_the_order_of_either_version():
    with tf.Session(graph=tf.Graph()):
        m = tf.constant([[1, 2], [3, 4]])
        assert tf.pad(["a"], [[0, 1]], constant_values="b").eval().tolist() == [b"a", b"b"]
        assert tf.pad([1], [[0, 1]], "CONSTANT", None, 5).eval().tolist() == [1, 5]
        paddings = [tf.constant([1, 1]), [1, 2], [tf.placeholder(tf.int32, []), 0]]
        assert tf.pad(tf.ones([2, 3, 4]), paddings, "REFLECT").shape.as_list() == [4, 6, None]
        assert tf.gather(m, [1, 0], None, None, 1).eval().tolist() == [2, 3]
        assert tf.compat.v1.gather(m, [1, 0], None, None, 1).eval().tolist() == [[2, 1], [4, 3]]
        assert (tf.shape(m, "half").name, tf.shape(m, None, tf.int64).dtype) == ("half:0", tf.int64)
        assert tf.argmax(m, 1, None, None, tf.int32).dtype == tf.int32
        assert tf.equal(m, m, "same").name == "same:0"


def test_moments_of_half_floats_do_not_overflow():
    with tf.Session(graph=tf.Graph()):
        _, variance = tf.nn.moments(tf.constant([0, 0, 0, 400], tf.float16), [0])
        assert (variance.dtype, variance.eval()) == (tf.float16, 30000)


def test_random_ops_get_tensorflows_seeds():
    with tf.Graph().as_default():
        tf.set_random_seed(2**31)
        ops = [tf.random_uniform([1], seed=seed).op for seed in (None, -1, None)]
    assert [(op.get_attr("seed"), op.get_attr("seed2")) for op in ops] == [(1, 0), (1, 2**31 - 2), (1, 1)]


@pytest.mark.parametrize(
    "build",
    [
        lambda image: tf.image.crop_to_bounding_box(image, 0, 0, -1, 2),
        lambda image: tf.image.crop_to_bounding_box(image, 3, 0, 2, 2),
        lambda image: tf.image.rgb_to_grayscale(image),
        lambda image: tf.norm(image, -1),
        lambda image: tf.scalar_mul([1.0], image),
        lambda image: tf.nn.bias_add(image, [1.0], "HWC"),
        lambda image: tf.concat([], 0),
    ],
)
def test_a_step_that_makes_no_sense_is_refused(build):
    with tf.Graph().as_default() as graph, pytest.raises(ValueError):
        build(tf.placeholder(tf.float32, [4, 4, 1]))
    assert len(graph.get_operations()) == 1


def test_a_name_of_none_in_the_older_order_leaves_later_text_a_value():
    image = tf.placeholder(tf.float32, [1, 8, 4, 4])
    assert tf.depth_to_space(image, 2, None, "NCHW").shape == [1, 2, 8, 8]
    assert tf.shape(image, None, "int64").dtype == tf.int64
    assert tf.shape(image, None, "sizes").name == "sizes:0"
    assert tf.pad([1.0], [[1, 1]], "CONSTANT", None).shape == [3]
    with pytest.raises(TypeError):
        tf.argmax(image, 1, "name", None, tf.int32, "one too many")


def test_the_namespace_tells_a_string_to_pad_with_from_a_name():
    for words in (["a"], np.array(["a"]), tf.constant(["a"])):
        newer = tf.pad(words, [[1, 0]], "CONSTANT", "x")
        older = tf.compat.v1.pad(words, [[1, 0]], "CONSTANT", "name", "x")
        assert [one.op.inputs[2].op.get_attr("value").string_val for one in (newer, older)] == [[b"x"]] * 2


def test_pad_knows_the_sizes_whose_amounts_are_constant():
    amounts = tf.stack([[1, 1], tf.placeholder(tf.int32, [2])])
    assert tf.pad(tf.zeros([2, 3]), amounts).shape.as_list() == [4, None]


def test_a_box_may_start_at_a_variable():
    image, offset = tf.zeros([8, 8, 3]), tf.Variable(1)
    assert tf.image.crop_to_bounding_box(image, offset, 0, 2, 2).shape == [2, 2, 3]
    assert tf.image.pad_to_bounding_box(image, offset, 0, 10, 10).shape == [10, 10, 3]
