"""What sessions, savers, builders and loaders write and report must be what TensorFlow's would."""

import numpy as np
import pytest
from graphcore.python.framework.convert_to_constants import convert_variables_to_constants_v2

import graphcore

tensorflow = pytest.importorskip("tensorflow")
v1 = tensorflow.compat.v1

IDS = np.array([1, 4], np.int32)


def theirs(graph_def):
    return v1.GraphDef.FromString(graph_def.SerializeToString())


def computed(graph_def, feeds, output):
    with v1.Session(graph=v1.Graph()) as session:
        v1.import_graph_def(theirs(graph_def), name="")
        return session.run(output, feeds)


@pytest.fixture(scope="module", params=[True, False], ids=["resource", "reference"])
def trained(request, tmp_path_factory):
    """The prefix of a model with a partitioned table, a loop and an optimiser, and its output for IDS."""
    with v1.Session(graph=v1.Graph()) as session, v1.variable_scope("", use_resource=request.param):
        table = v1.get_variable("table", [6, 3], partitioner=v1.fixed_size_partitioner(2))
        kernel = v1.get_variable("kernel", [3, 3])
        rows = v1.nn.embedding_lookup(table, v1.placeholder(v1.int32, [None], "ids"), "div")
        _, y = v1.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, v1.tanh(x @ kernel)), (0, rows))
        v1.train.AdamOptimizer().minimize(v1.reduce_sum(v1.identity(y, "y")), name="train")
        session.run(v1.global_variables_initializer())
        prefix = v1.train.Saver().save(session, str(tmp_path_factory.mktemp("run") / "model"))
        return prefix, session.run(y, {"ids:0": IDS})


def restored(library, prefix):
    session = library.Session(graph=library.Graph())
    with session.graph.as_default():
        saver = library.train.import_meta_graph(prefix + ".meta")
        session.run(library.global_variables_initializer())
        saver.restore(session, prefix)
    return session, saver


def test_freezing_gives_the_same_nodes_and_numbers(trained):
    frozen = {}
    for library in (graphcore, v1):
        session, _ = restored(library, trained[0])
        frozen[library] = library.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    assert {(one.name, one.op) for one in frozen[graphcore].node} == {
        (one.name, one.op) for one in frozen[v1].node
    }
    np.testing.assert_array_equal(computed(frozen[graphcore], {"ids:0": IDS}, "y:0"), trained[1])


def test_tensorflow_goes_on_training_what_a_saver_wrote(trained, tmp_path):
    session, imported = restored(graphcore, trained[0])
    with session.graph.as_default():
        new = graphcore.train.Saver()
    for saver in (imported, new):
        prefix = saver.save(session, tmp_path / "again")
        assert v1.train.list_variables(str(tmp_path)) == v1.train.list_variables(trained[0])
        other, _ = restored(v1, prefix)
        np.testing.assert_array_equal(other.run("y:0", {"ids:0": IDS}), trained[1])
        other.run("train", {"ids:0": IDS})


def test_tensorflow_loads_what_the_builder_wrote(trained, tmp_path):
    session, _ = restored(graphcore, trained[0])
    ids, y = map(session.graph.get_tensor_by_name, ("ids:0", "y:0"))
    graphcore.saved_model.simple_save(session, tmp_path, {"ids": ids}, {"y": y})
    with v1.Session(graph=v1.Graph()) as other:
        v1.saved_model.load(other, ["serve"], str(tmp_path))
        np.testing.assert_array_equal(other.run("y:0", {"ids:0": IDS}), trained[1])


@pytest.mark.parametrize("use_resource", [True, False])
def test_variables_and_savers_add_the_same_nodes(use_resource):
    def nodes(tf):
        with tf.Graph().as_default() as graph:
            w = tf.Variable([1.0, 2.0], name="w", use_resource=use_resource)
            with tf.variable_scope("s"):
                b = tf.get_variable("b", [2], use_resource=use_resource)
            tf.assign(w, w * b), tf.global_variables_initializer()
            saver_def = tf.train.Saver().saver_def
            inputs = {op.name: (op.type, [one.name for one in op.inputs]) for op in graph.get_operations()}
            return inputs, str(w.to_proto()), str(b.to_proto()), str(saver_def)

    assert nodes(graphcore) == nodes(v1)


class Scaler(tensorflow.Module):
    def __init__(self):
        self.weights = [tensorflow.Variable([1.0, 2.0], name="w"), tensorflow.Variable(3.0, False, name="b")]
        self.offset = tensorflow.constant([10.0, 20.0])

    @tensorflow.function
    def __call__(self, x, doubled=False):
        return {"y": (x * self.weights[0] + self.weights[1] + self.offset) * (2 if doubled else 1)}


def test_the_objects_of_a_saved_model(tmp_path):
    module, spec = Scaler(), tensorflow.TensorSpec([None, 2])
    module.__call__.get_concrete_function(spec, True)
    tensorflow.saved_model.save(module, tmp_path / "a", module.__call__.get_concrete_function(spec))
    ours, expected = (library.saved_model.load(str(tmp_path / "a")) for library in (graphcore, tensorflow))
    assert list(map(repr, ours.signatures["serving_default"].structured_input_signature)) == list(
        map(repr, expected.signatures["serving_default"].structured_input_signature)
    )
    assert [(one.name, one.trainable, one.numpy().tolist()) for one in ours.weights] == [
        (one.name, one.trainable, one.numpy().tolist()) for one in expected.weights
    ]
    x = np.ones((1, 2), np.float32)
    for doubled in (False, True):
        traced = graphcore.function(lambda x, doubled=doubled: ours(x, doubled=doubled))
        concrete = traced.get_concrete_function(graphcore.TensorSpec([1, 2]))
        frozen = convert_variables_to_constants_v2(concrete).graph.as_graph_def()
        np.testing.assert_array_equal(computed(frozen, {"x:0": x}, "Identity:0"), module(x, doubled)["y"])
    graphcore.saved_model.save(ours, tmp_path / "b")
    again = tensorflow.saved_model.load(str(tmp_path / "b")).signatures["serving_default"]
    np.testing.assert_array_equal(again(x=x)["y"], module(x)["y"])


def test_a_model_without_signatures_gives_its_functions(tmp_path):
    module, x = Scaler(), np.ones((1, 2), np.float32)
    module.__call__.get_concrete_function(tensorflow.TensorSpec([None, 2]))
    tensorflow.saved_model.save(module, tmp_path / "a", signatures={})
    ours = graphcore.saved_model.load(tmp_path / "a")
    concrete = ours.__call__.get_concrete_function(graphcore.TensorSpec([1, 2]))
    frozen = convert_variables_to_constants_v2(concrete).graph.as_graph_def()
    np.testing.assert_array_equal(computed(frozen, {"x:0": x}, "Identity:0"), module(x)["y"])
    graphcore.saved_model.save(ours, tmp_path / "b", concrete)
    again = tensorflow.saved_model.load(str(tmp_path / "b")).signatures["serving_default"]
    np.testing.assert_array_equal(again(x=x)["y"], module(x)["y"])


def test_the_profiler_gives_the_same_totals():
    with v1.Graph().as_default() as graph:
        x = v1.placeholder(v1.float32, [2, 8, 8, 3])
        y = v1.nn.conv2d(x, v1.get_variable("k", [3, 3, 3, 4]), [1, 2, 2, 1], "SAME")
        y = v1.nn.depthwise_conv2d(v1.nn.bias_add(y, v1.ones([4])), v1.ones([2, 2, 4, 2]), [1] * 4, "SAME")
        y = v1.nn.avg_pool(v1.nn.max_pool(y, 2, 1, "SAME"), 3, 1, "SAME")
        y = v1.matmul(v1.reduce_mean(y, [1, 2]), v1.ones([5, 8]), transpose_b=True)
        y = v1.add_n([v1.nn.softmax(y), v1.rsqrt(y), v1.squared_difference(y, 1), v1.log(y) / y])
        v1.argmax(y), y > 1, x @ v1.ones([3, 2]), v1.placeholder(v1.float32) + 1
        v1.gradients(v1.reduce_sum(y) + v1.nn.l2_loss(y), [x, *v1.trainable_variables()])
        meta_graph = v1.train.export_meta_graph()
    with graphcore.Graph().as_default() as ours:
        graphcore.train.import_meta_graph(meta_graph)

    def totals(library, graph):
        builder = library.profiler.ProfileOptionBuilder
        flops, parameters = (
            library.profiler.profile(graph, cmd=cmd, options=builder(options).with_empty_output().build())
            for cmd, options in (
                ("op", builder.float_operation()),
                ("scope", builder.trainable_variables_parameter()),
            )
        )
        return flops.total_float_ops, parameters.total_parameters

    assert totals(graphcore, ours) == totals(v1, graph)


def test_tensorflow_reads_an_event_file(tmp_path):
    graph = graphcore.load("examples/encoder.pb")
    graphcore.summary.FileWriter(tmp_path, graph).close()
    _, event = v1.train.summary_iterator(str(next(tmp_path.iterdir())))
    assert len(v1.GraphDef.FromString(event.graph_def).node) == len(graph.get_operations())
