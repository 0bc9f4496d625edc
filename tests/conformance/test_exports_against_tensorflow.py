"""TensorFlow serves and trains the models that are written with their variables."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from test_freezing_against_tensorflow import ANY_DEVICE, REAL_MODELS, REFUSED, assert_same, inputs_for, serve

import graphcore
from graphcore import transforms
from graphcore.patterns import op

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1

X = np.float32([[0.5, 1, -0.25], [2, 0, 1]])


def served(folder, tags, name, inputs):
    with tf.Graph().as_default(), v1.Session(config=ANY_DEVICE) as session:
        signature = v1.saved_model.load(session, tags, str(folder)).signature_def[name]
        fetches = {key: info.name for key, info in signature.outputs.items() if ":" in info.name}
        return session.run(fetches, {signature.inputs[key].name: inputs[key] for key in inputs})


@pytest.mark.filterwarnings("ignore:The model came without")
@pytest.mark.parametrize("folder", REAL_MODELS, ids=lambda folder: folder.name)
def test_real_models(tmp_path, folder):
    graph = graphcore.load(folder)
    if "asset" in REFUSED.get(folder.name, "") or folder.name == "tfma_saved_model":
        with pytest.raises(ValueError, match=r"needs the asset .*, which is missing"):
            graph.export_saved_model(tmp_path)
        return
    graph.export_saved_model(tmp_path)
    for name in sorted(set(graph.signatures) - {"__saved_model_init_op", "incr_counter_by"}):
        inputs = inputs_for(graph, graph.signatures[name])
        expected = served(folder, graph.tags, name, inputs)
        assert_same(served(tmp_path, ["serve"], name, inputs), expected)
        if name == "serving_default":
            assert_same(serve(tmp_path, name, inputs), expected)


def build_trainer(prefix, has_resources):
    """It has a partitioned variable, a loop with a branch in it, a local variable and Adam's slots."""
    with tf.Graph().as_default(), v1.Session() as session, v1.variable_scope("", use_resource=has_resources):
        v1.set_random_seed(1)
        x = v1.placeholder(tf.float32, [None, 3], "x")
        w = tf.convert_to_tensor(v1.get_variable("w", [3, 3], partitioner=v1.fixed_size_partitioner(2)))
        v1.get_variable("count", [], collections=[v1.GraphKeys.LOCAL_VARIABLES], trainable=False)

        def step(i, h):
            return i + 1, tf.cond(i > 0, lambda: tf.tanh(h @ w), lambda: 2 * h)

        y = tf.identity(tf.while_loop(lambda i, _: i < 3, step, [0, x])[1], "y")
        v1.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(y * y), v1.train.create_global_step(), name="step")
        session.run(v1.global_variables_initializer())
        session.run("step", {x: X})
        v1.train.Saver(max_to_keep=2).save(session, prefix)


@pytest.fixture(params=[False, True], ids=["references", "resources"])
def trainer(request, tmp_path):
    was_enabled = v1.control_flow_v2_enabled()
    v1.disable_control_flow_v2()
    try:
        build_trainer(str(tmp_path / "old"), request.param)
        yield str(tmp_path / "old")
    finally:
        if was_enabled:
            v1.enable_control_flow_v2()


def train(prefix, scope="", with_new_optimiser=False):
    """Takes a step, saves, and takes another from that checkpoint with a Saver of its own."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        saver, feeds = v1.train.import_meta_graph(f"{prefix}.meta"), {f"{scope}x:0": X}
        y, step = graph.get_tensor_by_name(f"{scope}y:0"), f"{scope}step"
        if with_new_optimiser:
            step = v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
        session.run([v1.global_variables_initializer(), v1.local_variables_initializer()])
        saver.restore(session, prefix)
        session.run(step, feeds)
        saver.save(session, f"{prefix}-2")
        session.run(step, feeds)
        v1.train.Saver().restore(session, f"{prefix}-2")
        session.run(step, feeds)
        return session.run(y, feeds).tolist(), saver.saver_def.max_to_keep, len(v1.trainable_variables())


def test_training_goes_on(trainer):
    graphcore.load(trainer).export_meta_graph(f"{trainer}_same")
    assert tf.train.list_variables(f"{trainer}_same") == tf.train.list_variables(trainer)
    assert train(f"{trainer}_same") == train(trainer)


def test_a_merged_or_cut_model_takes_a_new_optimiser(trainer):
    merged = graphcore.Graph()
    graphcore.copy_graph(graphcore.load(trainer), merged, "a")
    merged.export_meta_graph(f"{trainer}_merged")
    transforms.cut(merged, outputs="a/y").export_meta_graph(f"{trainer}_cut")
    assert tf.train.list_variables(f"{trainer}_cut") == [("a/w", [3, 3])]
    expected = train(trainer, with_new_optimiser=True)
    assert train(f"{trainer}_merged", "a/", True) == train(f"{trainer}_cut", "a/", True) == expected


def test_new_nodes_in_a_loop_take_a_new_optimiser(trainer):
    def tanh(x):
        return 2 * graphcore.sigmoid(2 * x) - 1

    graph = graphcore.load(trainer)
    transforms.rewrite(graph, op.Tanh("x"), lambda m: tanh(m["x"])).export_meta_graph(f"{trainer}_rewritten")
    with graph.edit():
        (old,) = graph.find(type="Tanh")
        old.outputs[0].replace_uses(tanh(old.inputs[0]))
    graph.export_meta_graph(f"{trainer}_edited")
    expected = train(trainer, with_new_optimiser=True)[0]
    for name in ("rewritten", "edited"):
        np.testing.assert_allclose(train(f"{trainer}_{name}", "", True)[0], expected, atol=1e-4)


def test_tensorflow_2_finds_outputs_whose_names_differ_only_in_case(tmp_path):
    with graphcore.Graph().as_default() as graph:
        relu = graphcore.nn.relu(graphcore.placeholder(graphcore.float32, [2, 3], "x"))
        (relu + 1).op.rename("relu")
        (relu + 2).op.rename("RELU")
    graph.export_saved_model(tmp_path, outputs={"one": "relu", "two": "RELU"})
    results = tf.saved_model.load(str(tmp_path)).signatures["serving_default"](x=X)
    assert_same(
        {key: one.numpy() for key, one in results.items()}, {"one": X.clip(0) + 1, "two": X.clip(0) + 2}
    )
    assert "Relu" in graph


def test_tensorflow_2_has_the_variables_and_the_table(tmp_path):
    model = tf.Module()
    model.w, model.total = tf.Variable(2.0, name="w"), tf.Variable(1.0, name="total", trainable=False)
    model.words = tf.Variable(["a", "b"], name="words")
    model.seen = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
    model.seen.insert(np.int64([7]), [10.0])

    @tf.function(input_signature=[tf.TensorSpec([], name="x")])
    def add(x):
        total = model.total.assign_add(x * model.w + model.seen.lookup(np.int64([7]))[0])
        return {"total": total, "word": model.words[1]}

    tf.saved_model.save(model, str(tmp_path / "in"), add)
    graphcore.load(tmp_path / "in").export_saved_model(tmp_path / "out")
    find = tf.function(lambda key: {"y": model.seen.lookup(key)}, [tf.TensorSpec([1], tf.int64, "key")])
    tf.saved_model.save(model, str(tmp_path / "table"), find)
    transforms.freeze(graphcore.load(tmp_path / "table")).export_saved_model(tmp_path / "frozen")
    assert serve(tmp_path / "frozen", "serving_default", {"key": np.int64([7])}) == {"y": 10}
    loaded = tf.saved_model.load(str(tmp_path / "out"))
    assert loaded.signatures["serving_default"](x=tf.constant(1.0))["total"] == 13
    assert {one.name: one.trainable for one in loaded.variables} == {
        "w:0": True,
        "total:0": False,
        "words:0": False,
    }
    assert loaded.signatures["serving_default"](x=tf.constant(1.0))["total"] == 25


def test_two_nodes_that_share_a_variable_and_an_input_in_the_middle(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        w = v1.get_variable("w", initializer=3.0, use_resource=True)
        twin = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="w")
        h = tf.exp(v1.placeholder(tf.float32, [], "x"), "h")
        tf.identity(h * w + tf.raw_ops.ReadVariableOp(resource=twin, dtype=tf.float32), "y")
        session.run(w.initializer)
        v1.train.Saver().save(session, str(tmp_path / "in"))
    graphcore.load(tmp_path / "in").export_saved_model(tmp_path / "out", "y", {"hidden": "h"})
    inputs = {"hidden": np.float32(2)}
    assert serve(tmp_path / "out", "serving_default", inputs) == {"y": 9}
    assert served(tmp_path / "out", ["serve"], "serving_default", inputs) == {"y": 9}


def test_the_loader_of_the_c_api_restores_the_variables(tmp_path):
    libraries = list(Path(tf.__file__).parent.glob("libtensorflow_cc.so*"))
    if not libraries:
        pytest.skip("needs TensorFlow's shared library")
    library = ctypes.CDLL(str(libraries[0]))

    def call(name, *arguments, result=ctypes.c_void_p):
        function = getattr(library, f"TF_{name}")
        function.restype = result
        value = function(*arguments)
        return ctypes.c_void_p(value) if result is ctypes.c_void_p else value

    graphcore.load(Path(__file__).parents[2] / "examples/classifier").export_saved_model(tmp_path)
    status, graph, tags = call("NewStatus"), call("NewGraph"), (ctypes.c_char_p * 1)(b"serve")
    options = call("NewSessionOptions")
    session = call("LoadSessionFromSavedModel", options, None, bytes(tmp_path), tags, 1, graph, None, status)
    assert call("Message", status, result=ctypes.c_char_p) == b""
    output = (ctypes.c_void_p * 2)(call("GraphOperationByName", graph, b"kernel/Read/ReadVariableOp"), 0)
    tensor = ctypes.c_void_p()
    call("SessionRun", session, None, None, None, 0, output, ctypes.byref(tensor), 1, None, 0, None, status)
    assert call("Message", status, result=ctypes.c_char_p) == b""
    assert call("TensorData", tensor, result=ctypes.POINTER(ctypes.c_float))[:3] == [1, -1, 0.5]
