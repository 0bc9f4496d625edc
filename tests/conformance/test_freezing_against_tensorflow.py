"""TensorFlow runs each model as it was saved, and as we froze, inlined and exported it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import graphcore
from graphcore import transforms

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1

import stateful_models  # noqa: E402

GRAPHS = Path(__file__).resolve().parents[3] / "shared/graphs"
REAL_MODELS = sorted(index.parents[1] for index in GRAPHS.rglob("variables/variables.index"))
BATCHES = [np.float32([[0.5, 1, -0.25], [2, 0, 1]]), np.float32([[-1, -2, 0.5]])]  # one for each branch
ANY_DEVICE = v1.ConfigProto(allow_soft_placement=True)
CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
# What stands in the way of the real signatures that cannot be frozen.
REFUSED = {
    "saved_model_adult_rf": "needs the asset .*, which is missing",
    "chicago-taxi": "needs the asset .*, which is missing",
    "tfma_saved_model": "write variable 'head/metrics/total'",
    "tft_tf2_saved_model": "needs the asset .*, which is missing",
    ("regression_savedmodel", "train"): "write variable 'w'",
    ("saved_model_counter", "incr_counter"): "write variable 'counter'",
    ("saved_model_counter", "incr_counter_by"): "write variable 'counter'",
    ("saved_model_counter", "reset_counter"): "write variable 'counter'",
}


def stored(graph):
    """With recorded shapes, and without the attrs that its file lacked."""
    return v1.GraphDef.FromString(graph._stored_bytes())


def run(graph, fetches, feeds, first=None):
    with tf.Graph().as_default(), v1.Session(config=ANY_DEVICE) as session:
        tf.import_graph_def(stored(graph), name="")
        if first:
            session.run(*first)
        return session.run(fetches, feeds)


def run_signature(graph, name, inputs, first=None):
    signature = graph.signatures[name]
    feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
    return run(graph, {key: info.name for key, info in signature.outputs.items()}, feeds, first)


def serve(folder, name, inputs):
    model = tf.saved_model.load(str(folder))
    results = model.signatures[name](**{key: tf.constant(value) for key, value in inputs.items()})
    return {key: value.numpy() for key, value in results.items()}


def ops_of(graph):
    graph_def = graph.as_graph_def()
    bodies = [function.node_def for function in graph_def.library.function]
    return {node.op for nodes in [graph_def.node, *bodies] for node in nodes}


def assert_frozen(graph):
    assert not {
        op for op in ops_of(graph) if op in CALLS or "Variable" in op or op.startswith(("Var", "Ref"))
    }


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(actual[key], value, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual[key], value, strict=True)


@pytest.fixture(params=["v1 control flow", "v2 control flow"])
def control_flow(request):
    (v1.disable_control_flow_v2 if request.param.startswith("v1") else v1.enable_control_flow_v2)()
    yield request.param
    v1.enable_control_flow_v2()


@pytest.mark.parametrize("use_resource", [False, True], ids=["ref", "resource"])
@pytest.mark.parametrize("model", stateful_models.GRAPH_MODELS)
def test_meta_graphs(tmp_path, model, use_resource, control_flow):
    if not use_resource and control_flow.startswith("v2") and model in stateful_models.NEED_REFS_IN_BODIES:
        pytest.skip("TensorFlow cannot pass a ref to a function")
    with (
        tf.Graph().as_default(),
        v1.Session(config=ANY_DEVICE) as session,
        v1.variable_scope("", use_resource=use_resource),
    ):
        y = tf.identity(model(v1.placeholder(tf.float32, [None, 3], "x")), "y")
        session.run(v1.global_variables_initializer())
        expected = [session.run(y, {"x:0": x}) for x in BATCHES]
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
    frozen = transforms.freeze(graphcore.load(prefix), ["y"])
    assert_frozen(frozen)
    frozen.export_saved_model(tmp_path / "served")
    for x, y in zip(BATCHES, expected, strict=True):
        assert_same(run(frozen, {"y": "y:0"}, {"x:0": x}), {"y": y})
    assert_same(serve(tmp_path / "served", "serving_default", {"x": x}), {"y": y})


@pytest.mark.parametrize("build", stateful_models.OBJECT_MODELS)
def test_saved_objects(tmp_path, build):
    model = build()
    function = tf.function(lambda x: {"y": model(x)}).get_concrete_function(tf.TensorSpec([None, 3]))
    root = tf.Module()
    root.weights = list(function.variables)
    tf.saved_model.save(root, str(tmp_path / "model"), function)
    graph = graphcore.load(tmp_path / "model")
    frozen = transforms.freeze(graph)
    assert_frozen(frozen)
    assert not [op.name for op in frozen.get_operations() if op.control_inputs]
    frozen.export_saved_model(tmp_path / "served")
    frozen_later = transforms.freeze(transforms.inline_functions(graph))
    for x in BATCHES:
        expected = {"y": function(tf.constant(x))["y"].numpy()}
        assert_same(run(frozen, {"y": "y:0"}, {"serving_default_x:0": x}), expected)
        assert_same(run_signature(frozen_later, "serving_default", {"x": x}), expected)
    assert_same(serve(tmp_path / "served", "serving_default", {"x": x}), expected)


@pytest.mark.parametrize("saves", [tf.keras.Model.export, tf.saved_model.save], ids=["export", "save"])
@pytest.mark.parametrize("build", [stateful_models.keras_convolutions, stateful_models.keras_recurrent])
def test_keras_models_as_people_save_them(tmp_path, build, saves):
    model = build()
    saves(model, str(tmp_path / "model"))
    graph = graphcore.load(tmp_path / "model")
    (key,) = graph.signatures["serving_default"].inputs
    inputs = {key: BATCHES[0]}
    for frozen in (transforms.freeze(graph), transforms.freeze(transforms.inline_functions(graph))):
        (y,) = run_signature(frozen, "serving_default", inputs).values()
        assert_same({"y": y}, {"y": model(BATCHES[0]).numpy()})


def example_for(graph):
    """A tf.Example with every feature that the graph's parsers ask for."""
    example = tf.train.Example()
    for op in transforms.inline_functions(graph).get_operations():
        if op.type not in ("ParseExample", "ParseExampleV2"):
            continue
        if op.type == "ParseExample":
            keys = op.inputs[2 + op.get_attr("Nsparse") :][: op.get_attr("Ndense")]
        else:
            keys = op.inputs[3:4]
        names = [name for key in keys for name in graphcore.make_ndarray(key.op.get_attr("value")).ravel()]
        for name, dtype, shape in zip(names, op.get_attr("Tdense"), op.get_attr("dense_shapes"), strict=True):
            feature = example.features.feature[name.decode()]
            kind = (
                "bytes_list"
                if dtype.name == "string"
                else "float_list"
                if dtype.is_floating
                else "int64_list"
            )
            count = abs(int(np.prod([dim.size for dim in shape.dim])))
            getattr(feature, kind).value[:] = [b"a" if kind == "bytes_list" else 1] * count
    return example.SerializeToString()


def inputs_for(graph, signature):
    inputs, generator = {}, np.random.default_rng(0)
    for key, info in signature.inputs.items():
        tensor = graph.get_tensor_by_name(info.name)
        shape = [1] if tensor.shape.rank is None else [size or 1 for size in tensor.shape.as_list()]
        if tensor.dtype == graphcore.dtypes.string:
            inputs[key] = np.full(shape, example_for(graph), object)
        else:
            inputs[key] = generator.uniform(0, 3, shape).astype(tensor.dtype.as_numpy_dtype)
    return inputs


@pytest.mark.parametrize("folder", REAL_MODELS, ids=lambda folder: folder.name)
def test_real_models(tmp_path, folder):
    graph = graphcore.load(folder)
    inlined = transforms.inline_functions(graph)
    assert not ops_of(inlined) & CALLS
    for name in sorted(set(graph.signatures) - {"__saved_model_init_op"}):
        if refusal := REFUSED.get((folder.name, name)) or REFUSED.get(folder.name):
            with pytest.raises(ValueError, match=refusal):
                transforms.freeze(graph, signature=name)
            continue
        inputs, signature = inputs_for(graph, graph.signatures[name]), graph.signatures[name]
        with tf.Graph().as_default(), v1.Session(config=ANY_DEVICE) as session:
            saver = v1.saved_model.load(session, graph.tags, str(folder)).saver_def
            fetches = {key: info.name for key, info in signature.outputs.items()}
            expected = session.run(fetches, {signature.inputs[key].name: inputs[key] for key in inputs})
        restore = saver.restore_op_name, {saver.filename_tensor_name: graph._model.sources[0].checkpoint}
        assert_same(run_signature(inlined, name, inputs, restore), expected)
        frozen = transforms.freeze(graph, signature=name)
        assert_frozen(frozen)
        assert_same(run_signature(frozen, name, inputs), expected)
        frozen.export_saved_model(tmp_path / name)
        assert_same(serve(tmp_path / name, name, inputs), expected)


@pytest.mark.skipif(not REAL_MODELS, reason="needs the shared graphs")
def test_opencv_runs_a_frozen_keras_model(tmp_path):
    cv2 = pytest.importorskip("cv2")
    folder = GRAPHS / "serizba-cppflow/multi_input_output"
    frozen = transforms.freeze(graphcore.load(folder))
    frozen.save(tmp_path / "frozen.pb")
    signature = frozen.signatures["serving_default"]
    inputs, keys = inputs_for(frozen, signature), list(signature.outputs)
    net = cv2.dnn.readNetFromTensorflow(str(tmp_path / "frozen.pb"))
    for key, value in inputs.items():
        net.setInput(value, signature.inputs[key].name.removesuffix(":0"))
    assert_same(dict(zip(keys, net.forward(keys), strict=True)), serve(folder, "serving_default", inputs))


@pytest.mark.skipif(not REAL_MODELS, reason="needs the shared graphs")
@pytest.mark.parametrize("name", ["chicago-taxi", "tft_tf2_saved_model", "saved_model_adult_rf"])
def test_real_models_freeze_with_their_tables_once_they_have_their_assets(tmp_path, name):
    (folder,) = (folder for folder in REAL_MODELS if folder.name == name)
    copy = shutil.copytree(folder, tmp_path / "in", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    (copy / "assets").mkdir()
    for asset in graphcore.load(copy).assets.values():
        (copy / asset.name).write_text("a\n")
    frozen = transforms.freeze(graphcore.load(copy))
    frozen.export_saved_model(tmp_path / "out")
    exported = graphcore.load(tmp_path / "out")
    assert exported.init_op is not None
    assert exported.assets and exported.assets.keys() == frozen.assets.keys()
    assert all(Path(asset).read_text() == "a\n" for asset in exported.assets.values())


@pytest.mark.skipif(not REAL_MODELS, reason="needs the shared graphs")
@pytest.mark.parametrize("name", ["model.meta", "model.ckpt-999.meta"])
def test_real_training_checkpoints(name):
    (path,) = GRAPHS.rglob(name)
    graph = graphcore.load(path)
    with tf.Graph().as_default(), v1.Session(config=ANY_DEVICE) as session:
        v1.train.import_meta_graph(str(path)).restore(session, graph._model.sources[0].checkpoint)
        reads = {variable.name: variable.to_proto().snapshot_name for variable in v1.global_variables()}
        expected = session.run(reads)
    assert_same(run(transforms.freeze(graph, reads.values()), reads, {}), expected)


def save_object(folder, root, compute, *specs):
    function = tf.function(compute).get_concrete_function(*specs)
    tf.saved_model.save(root, str(folder), function)
    return graphcore.load(folder), function


def test_a_table_is_served_with_its_asset(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\nc\n")
    with tf.Graph().as_default(), v1.Session() as session:
        words = v1.placeholder(tf.string, [None])
        lines = tf.lookup.TextFileIndex
        source = tf.lookup.TextFileInitializer(
            str(tmp_path / "words.txt"), tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER
        )
        y = tf.gather(v1.Variable([10.0, 20.0, 30.0]), tf.lookup.StaticHashTable(source, 0).lookup(words))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(
            session, str(tmp_path / "in"), {"x": words}, {"y": y}, v1.tables_initializer()
        )
    graph = graphcore.load(tmp_path / "in")
    transforms.freeze(graph).export_saved_model(tmp_path / "out")
    shutil.rmtree(tmp_path / "in")
    (tmp_path / "words.txt").unlink()
    assert serve(tmp_path / "out", "serving_default", {"x": ["c", "b"]})["y"].tolist() == [30, 20]


def test_a_saved_object_with_a_table_and_no_variables_is_served_again(tmp_path):
    root = tf.Module()
    root.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    spec = tf.TensorSpec([None], tf.string)
    graph, _ = save_object(tmp_path / "in", root, lambda x: {"y": root.table.lookup(x)}, spec)
    for name, edit in {"cleared": transforms.clear_devices, "inlined": transforms.inline_functions}.items():
        edit(graph).export_saved_model(tmp_path / name)
        assert serve(tmp_path / name, "serving_default", {"x": ["b", "z"]})["y"].tolist() == [2, -1]


@pytest.mark.parametrize("use_resource", [False, True], ids=["ref", "resource"])
def test_a_training_switch_and_a_saver_that_renames(tmp_path, use_resource, control_flow):
    if not use_resource and control_flow.startswith("v2"):
        pytest.skip("TensorFlow cannot pass a ref to a function")
    with tf.Graph().as_default(), v1.Session() as session, v1.variable_scope("", use_resource=use_resource):
        x, training = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.bool, [], "training")
        first, second = v1.get_variable("first", [3]), v1.get_variable("second", [3])
        mean = tf.cond(training, lambda: first.assign(tf.reduce_mean(x, 0)) + 0, lambda: first + 0)
        y = tf.identity((x - mean) * second, "y")
        session.run(v1.global_variables_initializer())
        expected = session.run({"y": y}, {x: BATCHES[0], training: False})
        saver = v1.train.Saver({"first": second, "second": first}, sharded=True, reshape=True)
        graph = graphcore.load(saver.save(session, str(tmp_path / "model")))
    with pytest.raises(ValueError, match=r"use fix_inputs .* 'training:0'"):
        transforms.freeze(graph, "y")
    frozen = transforms.freeze(transforms.fix_inputs(graph, {"training": False}), "y")
    assert_same(run(frozen, {"y": "y:0"}, {"x:0": BATCHES[0]}), expected)


def test_a_model_resized_before_or_after_freezing(tmp_path):
    root = stateful_models.Nested()
    graph, _ = save_object(tmp_path, root, lambda x: {"y": root(x)}, tf.TensorSpec([1, 3]))
    sizes = {"serving_default_x": [None, 3]}
    before = transforms.freeze(transforms.resize_inputs(graph, sizes))
    for frozen in (before, transforms.resize_inputs(transforms.freeze(graph), sizes)):
        assert frozen.get_tensor_by_name("y:0").shape.is_compatible_with([2, 3])
        assert_same(
            run_signature(frozen, "serving_default", {"x": BATCHES[0]}), {"y": root(BATCHES[0]).numpy()}
        )


def test_sparse_and_ragged_outputs(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        h = x * v1.Variable([1.0, 0.0, 2.0])
        outputs = {"sparse": tf.sparse.from_dense(h), "ragged": tf.ragged.boolean_mask(h, h > 0)}
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "in"), {"x": x}, outputs)
    transforms.freeze(graphcore.load(tmp_path / "in")).export_saved_model(tmp_path / "out")
    model = tf.saved_model.load(str(tmp_path / "out"))
    results = model.signatures["serving_default"](x=tf.constant([[1.0, 2, 3]]))
    assert tf.sparse.to_dense(results["sparse"]).numpy().tolist() == [[1, 0, 6]]
    assert results["ragged"].to_list() == [[1, 6]]


def test_an_assertion_in_a_function_still_fires(tmp_path):
    root = tf.Module()
    root.limit = tf.Variable(1.0)

    def compute(x):
        tf.debugging.assert_less(x, root.limit, "too large")
        return {"y": x * root.limit}

    frozen = transforms.freeze(save_object(tmp_path, root, compute, tf.TensorSpec([]))[0])
    assert run_signature(frozen, "serving_default", {"x": 0.5}) == {"y": 0.5}
    with pytest.raises(tf.errors.InvalidArgumentError, match="too large"):
        run_signature(frozen, "serving_default", {"x": 2})
