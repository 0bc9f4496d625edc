"""TensorFlow runs a graph, and what cut, fix_inputs, resize_inputs and clear_devices make of it."""

import contextlib
import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from test_freezing_against_tensorflow import ops_of, run

import graphcore
from graphcore import transforms

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1

GRAPHS = Path(__file__).resolve().parents[3] / "shared/graphs"
GRID = np.arange(9, dtype=np.float32).reshape(3, 3) / 10 - 0.3
BATCH = np.float32([[0.5, 1, -0.25], [2, 0, 1]])
CHOICES = {"Switch", "Merge", "If", "StatelessIf", "Case", "StatelessCase", "Select", "SelectV2"}
RANDOM = {"RandomUniform", "StatelessRandomUniformV2"}
needs_graphs = pytest.mark.skipif(not GRAPHS.exists(), reason="the public graphs are absent")
either_flow = pytest.mark.parametrize("functional", [False, True], ids=["switch", "functional"])


@contextlib.contextmanager
def building(functional):
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def built(model, functional, **inputs):
    """Each input is a dtype and a shape. The output is "y:0"."""
    with building(functional) as graph:
        tf.identity(model(**{name: v1.placeholder(*spec, name) for name, spec in inputs.items()}), "y")
    return graphcore.load(graph.as_graph_def(add_shapes=True).SerializeToString())


def assert_close(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def repeat(step, x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, step(h)), [0, x])[1]


def choose(flag, x):
    return tf.cond(flag, lambda: tf.tanh(x @ GRID), lambda: x * 2)


def with_gradient(x, a, b):
    return tf.gradients(choose(a, x), x)[0] + choose(b, x)


def ordered_writes(x, a, b):
    state = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=None, shared_name="state")

    def read_after(write, value):
        with tf.control_dependencies([write(resource=state, value=value)]):
            return tf.raw_ops.ReadVariableOp(resource=state, dtype=tf.float32)

    first = read_after(tf.raw_ops.AssignVariableOp, x)
    second = tf.cond(a, lambda: read_after(tf.raw_ops.AssignAddVariableOp, first), lambda: first)
    return tf.cond(b, lambda: read_after(tf.raw_ops.AssignAddVariableOp, second), lambda: second)


DECIDING = {
    "in a row": lambda x, a, b: choose(b, choose(a, x)),
    "nested": lambda x, a, b: tf.cond(a, lambda: choose(b, x), lambda: choose(~b, -x)),
    "constants": lambda x, a, b: x + tf.cond(a, lambda: tf.cond(b, lambda: 1.0, lambda: 2.0), lambda: 3.0),
    "combined": lambda x, a, b: choose(a | b, choose(a & ~b, x)),
    "in a loop": lambda x, a, b: repeat(lambda h: choose(a, choose(b, h)), x),
    "of loops": lambda x, a, b: tf.cond(
        a, lambda: repeat(tf.sin, x), lambda: repeat(lambda h: choose(b, h), x)
    ),
    "invariant": lambda x, a, b: repeat(lambda h: v1.where(a, x, h + 1) + v1.where(b, 1.0, 2.0), x),
    "select": lambda x, a, b: tf.where(a, tf.sin(x), tf.where(b, x, -x)),
    "case": lambda x, a, b: tf.switch_case(
        tf.cast(a, tf.int32) + 3 * tf.cast(b, tf.int32), [lambda: x, lambda: -x, lambda: x * x]
    ),
    "in calls": lambda x, a, b: tf.function(lambda p, q: tf.function(choose)(~p, choose(q, x)))(a, b),
    "from a call": lambda x, a, b: choose(tf.function(tf.logical_and)(a, b), x),
    "gradient": with_gradient,
    "writes": ordered_writes,
}


@either_flow
@pytest.mark.parametrize("name", DECIDING)
def test_fixed_flags(name, functional):
    graph = built(DECIDING[name], functional, x=(tf.float32, [None, 3]), a=(tf.bool, []), b=(tf.bool, []))
    for a, b in itertools.product([False, True], repeat=2):
        feeds = {"x:0": BATCH, "a:0": a, "b:0": b}
        expected = run(graph, "y:0", feeds)
        for keys in (["a:0"], ["b:0"], ["a:0", "b:0"]):
            fixed = transforms.fix_inputs(graph, {key: feeds[key] for key in keys})
            left = {key: value for key, value in only_fed(fixed, feeds).items() if key not in keys}
            assert_close(run(fixed, "y:0", left), expected)
        assert ops_of(fixed) & CHOICES <= ({"Switch", "Merge"} if "LoopCond" in ops_of(fixed) else set())


DROPOUTS = {
    "keep_prob": lambda x, keep: v1.nn.dropout(x, keep_prob=keep),
    "noise shape": lambda x, keep: tf.nn.dropout(x, 1 - keep, noise_shape=[tf.shape(x)[0], 1]),
    "stateless": lambda x, keep: tf.nn.experimental.stateless_dropout(x, 1 - keep, [1, 2], "philox"),
    "floor": lambda x, keep: x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x), 0.0, 1.0, x.dtype)),
    "in a loop": lambda x, keep: repeat(lambda h: v1.nn.dropout(h * 2, keep_prob=keep), x),
    "in a call": lambda x, keep: tf.function(lambda h, rate: tf.nn.dropout(h, rate))(x, 1 - keep),
}


@either_flow
@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.float64], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("name", DROPOUTS)
def test_dropout_that_keeps_everything(name, dtype, functional):
    graph = built(DROPOUTS[name], functional, x=(dtype, [None, 3]), keep=(dtype, None if functional else []))
    fixed = transforms.fix_inputs(graph, {"keep": 1.0})
    assert not ops_of(fixed) & RANDOM
    assert_close(run(fixed, "y:0", {"x:0": BATCH}), run(graph, "y:0", {"x:0": BATCH, "keep:0": 1}))


def test_a_constant_in_a_loop_is_fixed():
    graph = built(lambda x: repeat(lambda h: h + tf.sin(h, "step"), x), False, x=(tf.float32, None))
    assert_close(run(transforms.fix_inputs(graph, {"while/step": 2.0}), "y:0", {"x:0": BATCH}), BATCH + 6)


@pytest.mark.parametrize("taken", [False, True])
def test_a_tensor_in_a_branch_is_cut_and_fixed(taken):
    graph = built(choose, False, x=(tf.float32, [None, 3]), flag=(tf.bool, []))
    feeds, expected = {"x:0": BATCH, "flag:0": taken}, -BATCH if taken else BATCH * 2
    part = transforms.cut(graph, ["cond/Tanh"], ["y"])
    assert_close(run(part, "y:0", feeds | {"cond/Tanh:0": -BATCH}), expected)
    assert_close(run(transforms.fix_inputs(graph, {"cond/Tanh": -BATCH}), "y:0", feeds), expected)


@either_flow
def test_a_cut_leaves_the_old_input_and_its_checks_behind(functional):
    def model(x):
        hidden = tf.tanh(x, "hidden")
        with tf.control_dependencies([v1.assert_less(x, 100.0)]):
            checked = hidden + 1
        return repeat(tf.sin, checked)

    graph = built(model, functional, x=(tf.float32, [None, 3]))
    part = transforms.cut(graph, ["hidden"], ["y"])
    assert "Assert" not in ops_of(part)
    assert_close(run(part, "y:0", {"hidden:0": np.tanh(BATCH)}), run(graph, "y:0", {"x:0": BATCH}))


RESIZABLE = {
    "branches": lambda x: choose(tf.size(x) > 0, x),
    "loop": lambda x: repeat(lambda h: tf.tanh(h @ GRID), x),
    "calls": tf.function(lambda x: tf.function(lambda h: repeat(tf.sin, h @ GRID))(x)),
    "map": lambda x: tf.map_fn(tf.sin, x),
    "map in a call": tf.function(lambda x: tf.map_fn(tf.sin, x)),
    "scan": lambda x: tf.transpose(tf.scan(tf.add, tf.transpose(x))),
}


@either_flow
@pytest.mark.parametrize("batch", [None, 2])
@pytest.mark.parametrize("name", RESIZABLE)
def test_a_resized_graph_runs_or_is_refused(name, batch, functional):
    graph = built(RESIZABLE[name], functional, x=(tf.float32, [1, 3]))
    if name.startswith("map") or (
        name == "scan" and functional
    ):  # a constant counts the rows, or measures them
        with pytest.raises(transforms.PinnedSizeError):
            transforms.resize_inputs(graph, {"x": [batch, 3]})
        return
    resized = transforms.resize_inputs(graph, {"x": [batch, 3]})
    assert resized.get_tensor_by_name("y:0").shape.is_compatible_with([2, 3])
    expected = np.concatenate([run(graph, "y:0", {"x:0": [row]}) for row in BATCH])
    assert_close(run(resized, "y:0", {"x:0": BATCH}), expected)


@either_flow
def test_a_loop_that_measures_its_input_follows_it(functional):
    graph = built(lambda x: tf.map_fn(tf.sin, x), functional, x=(tf.float32, [None, 3]))
    resized = transforms.resize_inputs(transforms.resize_inputs(graph, {"x": [1, 3]}), {"x": [2, 3]})
    assert_close(run(resized, "y:0", {"x:0": BATCH}), np.sin(BATCH))


def test_a_graph_for_another_machine_runs_once_cleared():
    def model(x):
        with tf.device("/job:far/device:GPU:7"):
            return tf.sin(x)

    graph = built(lambda x: model(tf.function(model)(x)), True, x=(tf.float32, None))
    assert_close(run(transforms.clear_devices(graph), "y:0", {"x:0": BATCH}), np.sin(np.sin(BATCH)))


def made_up(graph, batch=2):
    """A value for each placeholder."""
    generator, feeds = np.random.default_rng(1), {}
    for tensor in graphcore.contrib.framework.get_placeholders(graph):
        sizes = [] if tensor.shape.rank is None else [size or batch for size in tensor.shape.as_list()]
        feeds[tensor.name] = generator.uniform(0, 2, sizes).astype(tensor.dtype.as_numpy_dtype)
    return feeds | {name: 1.0 for name in feeds if "keep_prob" in name}


def only_fed(graph, feeds):
    return {name: value for name, value in feeds.items() if graph._find_tensor(name) is not None}


def real(name):
    graph = graphcore.load(GRAPHS / name)
    if not graph.signatures:
        return graph
    if (GRAPHS / name / "variables").exists():
        return transforms.freeze(graph)
    outputs = [info.name for info in graph.signatures["serving_default"].outputs.values()]
    return with_made_up_weights(transforms.cut(graph, outputs=outputs))


def with_made_up_weights(graph):
    generator, weights = np.random.default_rng(0), {}
    for read in (op.outputs[0] for op in graph.get_operations() if op.name.endswith("/read")):
        sizes = [min(size, 4096) for size in read.shape.as_list()]  # a part of a vocabulary will do
        weights[read] = generator.normal("variance" in read.name, 0.05, sizes)
    return transforms.fix_inputs(graph, weights)


def last_tensor(graph):
    return next(op.outputs[0].name for op in reversed(graph.get_operations()) if op.inputs and op.outputs)


@needs_graphs
@pytest.mark.parametrize(
    "name",
    [
        "onnx-tensorflow-onnx/lstm_frozen.pb",
        "sonos-tract/my_model.pb",
        "tensorflow-minigo/test_model.pb",
        "utensor-utensor_cgen/cifar10_cnn.pb",
        "utensor-utensor_cgen/test_cnn.pb",
        "serizba-cppflow/frozen_model.pb",
        "serizba-cppflow/multi_input_output",
    ],
)
def test_real_graphs_are_cut_and_fixed_anywhere(name):
    graph = real(name)
    end, feeds = last_tensor(graph), made_up(graph)
    needed = transforms.cut(graph, outputs=[end]).get_operations()
    tensors = [tensor.name for op in needed for tensor in op.inputs if tensor.dtype == graphcore.float32]
    expected, tried = run(graph, end, feeds), 0
    for middle in random.Random(0).sample(tensors, min(len(tensors), 6)):
        try:
            part = transforms.cut(graph, [middle], [end])
        except ValueError as error:
            assert "inside the loop" in str(error)
            continue
        value, tried = run(graph, middle, feeds), tried + 1
        new = {tensor.name for tensor in graphcore.contrib.framework.get_placeholders(part)} - set(feeds)
        assert_close(run(part, end, only_fed(part, feeds) | dict.fromkeys(new, value)), expected)
        fixed = transforms.fix_inputs(graph, {middle: value})
        assert_close(run(fixed, end, only_fed(fixed, feeds)), expected)
    assert tried


@needs_graphs
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("onnx-tensorflow-onnx/lstm_frozen.pb", {"keep_prob:0": 1.0}),
        ("vespa-engine-vespa/dropout", {"training:0": False}),
        ("vespa-engine-vespa/batch_norm", {"training:0": False}),
    ],
)
def test_real_graphs_lose_their_training_parts(name, values):
    graph = real(name)
    fixed = transforms.fix_inputs(graph, values)
    assert not ops_of(fixed) & {"RandomUniform", "Select"} and fixed.version < graph.version
    end, feeds = last_tensor(graph), made_up(graph)
    left = {key: value for key, value in only_fed(fixed, feeds).items() if key not in values}
    assert_close(run(fixed, end, left), run(graph, end, feeds | values))


@needs_graphs
@pytest.mark.parametrize(
    "name",
    [
        "onnx-tensorflow-onnx/lstm_frozen.pb",
        "tensorflow-minigo/test_model.pb",
        "serizba-cppflow/multi_input_output",
    ],
)
def test_real_graphs_take_a_batch_size_and_give_it_up(name):
    graph = real(name)
    end, feeds = last_tensor(graph), made_up(graph, batch=3)
    shapes = {name: np.shape(value) for name, value in feeds.items() if np.ndim(value)}
    single = transforms.resize_inputs(graph, {name: [1, *shape[1:]] for name, shape in shapes.items()})
    resized = transforms.resize_inputs(single, shapes)
    expected = run(graph, end, feeds)
    assert resized.get_tensor_by_name(end).shape.is_compatible_with(expected.shape)
    assert_close(run(resized, end, feeds), expected)


@needs_graphs
def test_bert_is_refused_until_every_listed_pin_is_mended():
    whole = graphcore.load(GRAPHS / "baidu-research-catamount/uncased_L-12_H-768_A-12.ckpt.meta")
    inputs = {tensor.name: [None, 128] for tensor in graphcore.contrib.framework.get_placeholders(whole)}
    end = "bert/encoder/layer_1/output/LayerNorm/batchnorm/add_1:0"
    graph = with_made_up_weights(transforms.cut(whole, outputs=[end]))
    with pytest.raises(transforms.PinnedSizeError) as caught:
        transforms.resize_inputs(graph, inputs)
    targets = [graph.get_tensor_by_name(pin.sources[0]) for pin in caught.value.pins]
    mended = transforms.fix_inputs(graph, {t: [-1, *graphcore.get_static_value(t)[1:]] for t in targets})
    feeds = made_up(resized := transforms.resize_inputs(mended, inputs))
    rows = [run(graph, end, {name: value[[row]] for name, value in feeds.items()}) for row in range(2)]
    assert_close(run(resized, end, feeds), np.concatenate(rows))


def test_a_cut_drops_a_check_of_the_old_input_that_a_loop_waits_for():
    def model(x):
        check = tf.debugging.check_numerics(x, "")

        def step(h):
            with tf.control_dependencies([check]):
                return h @ GRID + 1

        return repeat(step, tf.tanh(x, "middle"))

    graph = built(model, False, x=(tf.float32, [None, 3]))
    part = transforms.cut(graph, ["middle"], ["y"])
    assert_close(run(part, "y:0", {"middle:0": np.tanh(BATCH)}), run(graph, "y:0", {"x:0": BATCH}))
