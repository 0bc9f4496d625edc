"""Each script must see the same, and leave the same graph, with either library."""

import copy
import threading
from functools import partial

import numpy as np
import pytest
from twin_runs import assert_alike, error_class, outcome

import graphcore

SCRIPTS = []


def script(function):
    SCRIPTS.append(function)
    return function


def attempt(call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except Exception as error:
        return error_class(error)


def entered(block):
    with block as value:
        return value


def model(tf):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        with tf.device("/job:ps"):
            w = tf.raw_ops.VariableV2(shape=[2, 2], dtype=tf.float32, name="w")
        init = tf.raw_ops.Assign(ref=w, value=np.eye(2, dtype="f"), name="init")
        with tf.control_dependencies([init]):
            tf.identity(x @ w, name="y")
    return graph.as_graph_def()


@script
def name_scopes(tf):
    graph = tf.get_default_graph()
    with tf.name_scope("a") as outer:
        yield outer, tf.no_op(), tf.no_op(name="a"), tf.no_op(name="top/")
        for name in ("b", "b", "B", "b/", "_c", "-d", "", None, "e/f", "x y", "a:0"):
            yield attempt(entered, tf.name_scope(name)), attempt(entered, graph.name_scope(name))
        with tf.name_scope(None, "fallback"):
            yield graph.get_name_scope(), tf.constant(1)
    with tf.name_scope(outer):
        yield tf.no_op()
    yield tf.no_op(name="a"), attempt(entered, tf.name_scope("_c")), entered(tf.name_scope("a"))
    yield attempt(entered, tf.name_scope(None, None, [])), attempt(lambda: entered(tf.name_scope("n", [1])))


@script
def a_name_scope_goes_to_the_graph_of_its_values(tf):
    with tf.Graph().as_default() as other:
        x = tf.placeholder(tf.int8)
    with tf.name_scope("s", values=[1, x]):
        yield tf.get_default_graph() is other, tf.no_op().graph is other
    yield tf.identity(x).graph is other, other.get_operations()
    yield attempt(entered, tf.name_scope("s", values=[x, tf.constant(1)]))


@script
def names_after_an_import(tf):
    tf.import_graph_def(model(tf), name="")
    tf.import_graph_def(model(tf), name="")
    yield [tf.no_op(name=name) for name in ("x", "X", "x", "x_1", "init/value", "matmul", "import")]
    yield tf.get_default_graph().version


@script
def devices(tf):
    def by_type(op):
        return "/cpu:0" if op.type == "Const" else op.device

    with tf.device("/job:worker/gpu:0"):
        with tf.device("/task:1"), tf.device(tf.DeviceSpec(device_type="CPU")):
            yield tf.no_op().device
        with tf.device(None), tf.device(""):
            yield tf.no_op().device
        with tf.device(by_type):
            yield tf.constant(1).device, tf.no_op().device
        yield tf.get_default_graph().create_op("NoOp", [], compute_device=False).device
    with tf.device(by_type), tf.device("/gpu:1"):
        yield (tf.placeholder(tf.int32) + 1).device
    with tf.device(lambda op: tf.DeviceSpec(job=op.name)):
        yield tf.no_op().device
    yield attempt(entered, tf.device("/nonsense"))


@script
def control_dependencies(tf):
    z, b, a = (tf.constant(1, name=name) for name in "zba")
    with tf.control_dependencies([z, a.op, "b", z]):
        first = tf.constant(2)
        yield first.op.control_inputs, tf.identity(first).op.control_inputs, tf.identity(b).op.control_inputs
        with tf.control_dependencies(None):
            free = tf.constant(3)
        yield tf.identity(free).op.control_inputs
        with tf.control_dependencies([free, z]):
            yield tf.identity(first).op.control_inputs, tf.no_op().control_inputs, (a + 1).op.control_inputs
        with tf.control_dependencies([]):
            yield tf.no_op().control_inputs
        (y,) = tf.import_graph_def(model(tf), return_elements=["y:0"])
        yield tf.identity(y).op.control_inputs
    with tf.control_dependencies([tf.no_op(name="gate")]):
        yield tf.group(z, b)
    with tf.device("/gpu:0"):
        placed = tf.constant(1)
    yield tf.group(placed, z, b, name="spread")
    with tf.Graph().as_default():
        yield attempt(tf.control_dependencies, [a])
    yield attempt(tf.control_dependencies, [1]), attempt(tf.control_dependencies, a)
    yield attempt(tf.control_dependencies, ["absent"])


@script
def the_order_of_imported_control_inputs(tf):
    nodes = [{"name": name, "op": "NoOp"} for name in ("m", "z", "a", "a/b", "B")]
    nodes.append({"name": "last", "op": "NoOp", "input": ["^z", "^a/b", "^m", "^B", "^a"]})
    with tf.control_dependencies([tf.no_op(name="outer"), tf.no_op(name="gate")]):
        (last,) = tf.import_graph_def(tf.GraphDef(node=nodes), return_elements=["last"])
    yield last.control_inputs


@script
def colocation(tf):
    with tf.device("/gpu:0"):
        b = tf.constant(1, name="b")
    with tf.device("/cpu:0"):
        c = tf.constant(1, name="c")
    a = tf.constant(1, name="a")
    with tf.device("/job:outer"), tf.colocate_with(a):
        yield tf.no_op().device
        with tf.device("/task:3"):
            yield tf.no_op().device
        with tf.colocate_with(b.op), tf.device("/task:3"):
            both = tf.no_op()
            with tf.colocate_with(c):
                yield tf.no_op().device
        with tf.colocate_with(b, ignore_existing=True):
            yield tf.no_op().colocation_groups()
        with tf.colocate_with(None, ignore_existing=True):
            yield tf.no_op().colocation_groups()
    with tf.colocate_with(both):
        yield tf.no_op().colocation_groups()
    yield attempt(entered, tf.colocate_with(None))


@script
def imports_within_colocation(tf):
    with tf.device("/gpu:0"):
        placed = tf.constant(1, name="placed")
    for target in (placed, tf.constant(1, name="unplaced")):
        with tf.colocate_with(target):
            yield tf.import_graph_def(model(tf), return_elements=["w:0", "init:0", "y:0"])
            with tf.device("/task:1"):
                tf.import_graph_def(model(tf))


@script
def containers_and_gradient_overrides(tf):
    graph, variable = tf.get_default_graph(), partial(tf.raw_ops.VarHandleOp, dtype=tf.int8, shape=[])
    with tf.container("outer") as name:
        yield name, variable(), variable(container="own"), tf.no_op()
        with graph.container(""):
            variable()
        tf.import_graph_def(model(tf))
    with graph.gradient_override_map({"Identity": "A", "NoOp": "B"}):
        with graph.gradient_override_map({"NoOp": "C"}):
            tf.identity(1), tf.no_op()
        tf.import_graph_def(model(tf))
    for wrong in ([1], {1: 2}):
        yield attempt(lambda overrides: entered(graph.gradient_override_map(overrides)), wrong)


@script
def plain_values_in_an_input_map(tf):
    def run(input_map, name=None):
        return attempt(tf.import_graph_def, model(tf), input_map, ["y:0"], name)

    yield (
        run({"x": [[1.0, 2.0]]}),
        run({"x:0": np.ones((5, 2), "f"), b"init/value": np.ones((2, 2), "f")}, "p"),
    )
    row = tf.placeholder(tf.float32, [2])
    with tf.name_scope("outer"), tf.device("/gpu:0"):
        yield run({"x": [row, row], "^init": row}, "q/")
    yield run({"x": [[1.0, 2.0]]}, ""), run({1: row}), run([row])


@script
def a_producers_own_attrs(tf):
    from tensorflow.core.framework.op_def_pb2 import OpList

    ops = OpList(op=[{"name": "NoOp", "attr": [{"name": "later", "type": "int", "default_value": {"i": 3}}]}])
    nodes = [{"name": f"n{value}", "op": "NoOp", "attr": {"later": {"i": value}}} for value in (3, 4)]
    yield tf.import_graph_def(tf.GraphDef(node=nodes), producer_op_list=ops)


@script
def building_in_an_old_graph(tf):
    old = model(tf)
    old.versions.producer = 5
    tf.import_graph_def(old)
    yield tf.placeholder(tf.int8, [2]), tf.raw_ops.TopK(input=[1.0], k=1)
    yield tf.get_default_graph().graph_def_versions


@script
def building_after_set_shape(tf):
    x = tf.placeholder(tf.float32)
    before = tf.identity(x)
    x.set_shape([None, 4])
    yield before, tf.identity(x), x + np.ones((3, 1)), x.consumers(), x.ndim
    yield attempt(tf.raw_ops.MatMul, a=x, b=tf.constant(1.0, shape=[5, 1]))


@script
def calling_a_function(tf):
    graph, graph_def = tf.get_default_graph(), tf.GraphDef(versions={"producer": 1205})
    signature = {
        "name": "Same",
        "input_arg": [{"name": "a", "type": 1}],
        "output_arg": [{"name": "b", "type": 1}],
    }
    graph_def.library.function.add(signature=signature, ret={"b": "a"})
    tf.import_graph_def(graph_def)
    x = tf.placeholder(tf.float32, [7])
    yield graph.op_def_for_type("Same").name, graph.create_op("Same", [x]).outputs
    yield tf.raw_ops.PartitionedCall(args=[x], Tout=[tf.float32], f="Same")


@script
def collections(tf):
    graph, x = tf.get_default_graph(), tf.constant(1, name="a/x")
    tf.add_to_collection(tf.GraphKeys.LOSSES, x)
    tf.add_to_collections(["b", "b"], 3)
    tf.add_to_collections("b", x.op)
    tf.add_to_collection(("no", "text"), x)
    yield tf.get_collection("b"), tf.get_collection("b", "a"), tf.get_collection("b", "x")
    yield tf.get_collection("b", ".*x$"), tf.get_collection("b", ""), tf.get_collection("absent")
    yield tf.get_collection_ref("new") is graph.get_collection_ref("new"), graph.clear_collection("absent")
    yield graph.collections, graph.get_all_collection_keys()
    yield [(key, getattr(tf.GraphKeys, key)) for key in dir(tf.GraphKeys) if key.isupper() and key[0] != "_"]
    graph.finalize()
    yield graph.finalized, attempt(graph.clear_collection, "b"), attempt(tf.add_to_collections, ["b"], 1)
    yield attempt(tf.no_op), attempt(abs, x), attempt(graph.create_op, "NoOp", []), tf.convert_to_tensor(x)


@script
def feeding_fetching_and_seeds(tf):
    graph, x, y = tf.get_default_graph(), tf.constant(1), tf.constant(2)
    z = tf.identity(y)
    graph.prevent_feeding(x), graph.prevent_fetching(x.op)
    yield [(graph.is_feedable(t), graph.is_fetchable(t), graph.is_fetchable(t.op)) for t in (x, y)]
    yield tf.get_static_value(z), graph.is_feedable(y), graph.is_feedable(z)
    yield graph.seed, tf.set_random_seed(7), graph.seed, graph.building_function, tf.executing_eagerly()


@script
def tensors_as_objects(tf):
    x, y = tf.placeholder(tf.int8, name="x"), tf.placeholder(tf.int8, name="y")
    yield x.ref() == x.ref(), x.ref() == y.ref(), x.ref().deref() is x, x.ref()
    yield {x.experimental_ref(): 1}[x.ref()], x in [y, x], {x: 1}.get(y), f"{x}", copy.copy(x)
    yield [attempt(call, x) for call in (len, bool, list, float, int, np.array)]
    yield attempt(setattr, x, "name", "z"), attempt(sorted, [x.op, y.op]), x.op.values(), len(x.op.inputs)


@script
def sessions(tf):
    outer, other = tf.get_default_graph(), tf.Graph()
    yield tf.Session().graph is outer, tf.get_default_session()
    with tf.Session(graph=other, config=tf.ConfigProto(allow_soft_placement=True)) as session:
        yield tf.get_default_graph() is other, tf.get_default_session() is session, tf.constant(1)
        yield session.graph_def.node[0], attempt(tf.reset_default_graph)
    with tf.Session(graph=other).as_default() as session:
        yield tf.get_default_graph() is outer, tf.get_default_session() is session
    session = tf.InteractiveSession(graph=other)
    yield tf.get_default_graph() is other, tf.get_default_session() is session
    session.close()
    yield tf.get_default_graph() is outer, tf.get_default_session()
    config = tf.ConfigProto(graph_options=tf.GraphOptions(infer_shapes=True))
    yield tf.Session(graph=other, config=config).graph_def.node[0]


@script
def threads_have_their_own_default_graph_and_name_scope(tf):
    graph, seen = tf.get_default_graph(), []

    def work():
        seen.append(tf.get_default_graph() is graph)
        with graph.as_default():
            seen.append(tf.no_op())

    with tf.name_scope("main"):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    yield seen


@script
def tensor_specs(tf):
    x, spec = tf.placeholder(tf.int8, [2], name="x"), tf.TensorSpec
    specs = [
        spec([2], tf.int8),
        spec([None], "int8", "n"),
        spec([3], tf.int8, "m"),
        spec(None),
        spec([2], 6, "n"),
    ]
    yield (
        specs,
        spec.from_tensor(x),
        spec.from_tensor(x, "n"),
        spec.from_spec(specs[1]),
        attempt(spec.from_tensor, 1),
    )
    for one in specs:
        yield one.shape, one.dtype, one.name, one.is_compatible_with(x), one in {spec([2], tf.int8)}
        for other in specs:
            yield one == other, one.is_compatible_with(other), one.is_subtype_of(other)
            yield one.most_specific_common_supertype([other])


@script
def shapes_of_tensorflow_1(tf):
    x = tf.placeholder(tf.float32, [None, 3])
    tf.disable_v2_tensorshape()
    try:
        for shape in (x.shape, tf.TensorShape([4]), tf.TensorShape([]), tf.TensorShape(None)):
            yield str(shape), shape, attempt(list, shape), attempt(lambda s: s[-1], shape), shape[1:]
            yield attempt(shape.as_list), shape == [None, 3], shape == tf.TensorShape(shape)
        yield x, str(x), x.shape[1].value, tf.dimension_value(x.shape[0]), tf.dimension_at_index(x.shape, 1)
        yield tf.placeholder(x.dtype, [x.shape[0], x.shape[1] * 2]), tf.constant(0, shape=x.shape[1:])
        yield tf.raw_ops.Reshape(tensor=x, shape=[-1, x.shape[1]]), x * x.shape[1].value
    finally:
        tf.enable_v2_tensorshape()
    yield x.shape[1], tf.compat.dimension_value(x.shape[0]), tf.dimension_at_index(tf.TensorShape(None), 1)


@pytest.mark.parametrize("steps", SCRIPTS)
def test_script(steps):
    def run(tf):
        return list(steps(tf))

    assert not isinstance(outcome(run, graphcore), str)
    assert_alike(run)
