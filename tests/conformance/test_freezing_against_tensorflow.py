"""TensorFlow runs each model as it was saved, and as we froze, inlined and exported it."""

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
    "saved_model_adult_rf": "lookup table 'hash_table'.*resource 'SimpleMLCreateModelResource'",
    "chicago-taxi": "lookup table",
    "tfma_saved_model": "lookup table.*write variable 'head/metrics/total'",
    "tft_tf2_saved_model": "lookup table 'hash_table_1'",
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
            saver = v1.saved_model.load(session, graph._source.tags, str(folder)).saver_def
            fetches = {key: info.name for key, info in signature.outputs.items()}
            expected = session.run(fetches, {signature.inputs[key].name: inputs[key] for key in inputs})
        restore = saver.restore_op_name, {saver.filename_tensor_name: graph._source.checkpoint}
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
