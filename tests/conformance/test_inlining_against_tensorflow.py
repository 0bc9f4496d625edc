"""TensorFlow runs graphs with calls, before and after inlining."""

import numpy as np
import pytest

import graphcore
from graphcore import transforms

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1
Defun = pytest.importorskip("tensorflow.python.framework.function").Defun


@tf.function
def affine(x):
    return 2 * x + 1, tf.constant(7.0)


def nested(x):
    outer = tf.function(lambda h: affine(affine(h)[0])[0] * tf.split(tf.stack([h, -h]), 2)[1][0])
    return outer(outer(x))


def writes_and_reads_in_turn(x):
    total = tf.Variable(1.0)
    add = tf.function(lambda amount: total.assign_add(amount) * 0)
    read = tf.function(lambda: total + 0)

    @tf.function
    def steps(h):
        seen = []
        for _ in range(5):
            add(h)
            seen.append(read())
            total.assign(total * 2)
        return tf.stack(seen)

    return steps(x)


def write_that_only_an_input_orders(x):
    total = tf.Variable(1.0)
    slow = tf.reduce_sum(tf.fill([300, 300], x) @ tf.ones([300, 300]))
    return tf.function(lambda _: total + 0)(total.assign(slow) + 0)


def write_that_only_a_control_edge_orders(x):
    total = tf.Variable(1.0)
    with tf.control_dependencies([tf.function(lambda h: total.assign(h * 3))(x).op]):
        return tf.function(lambda: total + 0)()


def write_that_nothing_returns(x):
    total = tf.Variable(1.0)

    @Defun(tf.float32, tf.resource)
    def bump(h, handle):
        tf.raw_ops.AssignAddVariableOp(resource=handle, value=h)
        return h

    with tf.control_dependencies([bump(x, total.handle)]):
        return total.read_value()


def constant_result_in_a_branch(x):
    return tf.cond(x > 0, lambda: affine(x)[1], lambda: affine(x)[0])


def calls_in_a_loop(x):
    nothing_in = tf.function(lambda: tf.constant(3.0))
    return tf.while_loop(lambda h: affine(h)[0] < 100, lambda h: abs(h) + affine(x)[1] + nothing_in(), [x])[0]


def loop_in_a_function_called_twice(x):
    @Defun(tf.float32, tf.int32)
    def power(h, times):
        return v1.while_loop(lambda i, _: i < times, lambda i, p: (i + 1, p * tf.reshape(h, [])), [0, 1.0])[1]

    return power(x, 2) + power(power(x, 1), 3)


@pytest.mark.parametrize("toggle", [v1.disable_control_flow_v2, v1.enable_control_flow_v2])
@pytest.mark.parametrize(
    "model",
    [
        nested,
        writes_and_reads_in_turn,
        write_that_only_a_control_edge_orders,
        write_that_nothing_returns,
        calls_in_a_loop,
        loop_in_a_function_called_twice,
    ],
)
def test_same_results(model, toggle):
    original = built(model, toggle)
    inlined = transforms.inline_functions(graphcore.load(original.SerializeToString())).as_graph_def()
    functions = {function.signature.name for function in original.library.function}
    for nodes in [inlined.node, *(function.node_def for function in inlined.library.function)]:
        assert not [
            node.name for node in nodes if node.op in functions or node.op.endswith("PartitionedCall")
        ]
    np.testing.assert_allclose(results(inlined), results(original), rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "expected"),
    [(write_that_only_an_input_orders, [1.5 * 300**3, -2 * 300**3]), (constant_result_in_a_branch, [7, -3])],
)
def test_a_call_waits_for_inputs_that_it_does_not_use(model, expected):
    """TensorFlow's own inlining does not, so the original is no yardstick."""
    original = built(model, v1.disable_control_flow_v2)
    inlined = transforms.inline_functions(graphcore.load(original.SerializeToString())).as_graph_def()
    assert results(inlined) == expected


def built(model, toggle):
    toggle()
    try:
        with tf.Graph().as_default() as graph:
            tf.identity(model(v1.placeholder(tf.float32, [], "x")), "y")
            tf.group(v1.global_variables_initializer(), name="start")
            return graph.as_graph_def(add_shapes=True)
    finally:
        v1.enable_control_flow_v2()


def results(graph_def):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
        session.run("start")
        return [session.run("y:0", {"x:0": x}) for x in (1.5, -2)]
