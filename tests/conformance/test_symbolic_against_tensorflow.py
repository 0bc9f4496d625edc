"""Small programs on x[batch, seq, 4], with both kinds of control flow, run at sizes that include 0 and 1."""

import itertools
import random
from functools import partial

import numpy as np
import pytest
from real_runs import is_open, mistakes, outside_control_flow, probe_shapes, session, tf

import graphcore

SIZES = [(1, 1), (1, 5), (3, 1), (2, 7), (4, 4), (5, 6), (0, 3), (2, 0)]
RESOLVED, OPEN = {}, {}


def resolved(program):
    """Every size of its results must be found."""
    return RESOLVED.setdefault(program.__name__, program)


def left_open(program):
    """Its results have sizes that no formula is offered for. They must not be wrong."""
    return OPEN.setdefault(program.__name__, program)


def size(x, axis):
    return tf.shape(x)[axis]


def weights(*shape):
    return tf.Variable(tf.ones(shape), use_resource=tf.control_flow_v2_enabled())


def loop(count, step, state, **options):
    """`step(i, *state)` gives the next state, which may be of any shape."""
    loose = [tf.TensorShape(None) for _ in state]
    return tf.while_loop(
        lambda i, *_: i < count,
        lambda i, *rest: [i + 1, *step(i, *rest)],
        [0, *state],
        [tf.TensorShape([]), *loose],
        **options,
    )[1:]


def recur(x):
    kernel, bias = weights(x.shape[2] + 6, 6), weights(6)
    rows = tf.TensorArray(tf.float32, size(x, 1)).unstack(tf.transpose(x, [1, 0, 2]))

    def step(i, state, written):
        state = tf.tanh(tf.concat([rows.read(i), state], 1) @ kernel + bias) * state
        return i + 1, state, written.write(i, state)

    start = [0, tf.zeros([size(x, 0), 6]), tf.TensorArray(tf.float32, size(x, 1))]
    _, state, written = tf.while_loop(lambda i, *_: i < size(x, 1), step, start)
    return tf.transpose(written.stack(), [1, 0, 2]), state


@resolved
def recurrent_layer(x):
    return recur(x)


@resolved
def gradients_of_two_recurrent_layers(x):
    outputs, state = recur(recur(x)[0])
    return tf.gradients(tf.reduce_mean(outputs) + tf.reduce_sum(state), [x, *tf.trainable_variables()])


@resolved
def gradients_of_attention(x):
    scores = tf.nn.softmax(tf.matmul(tf.tensordot(x, weights(4, 4), 1), x, transpose_b=True) / 2)
    mean, variance = tf.nn.moments(scores @ x, [2], keepdims=True)
    return tf.gradients(tf.reduce_max((x - mean) * tf.rsqrt(variance + 1), 1), [x, *tf.trainable_variables()])


@resolved
def gradients_of_convolutions(x):
    y = tf.nn.max_pool2d(tf.nn.conv2d(x[..., None], weights(3, 3, 1, 2), 2, "SAME"), 2, 2, "SAME")
    y = tf.image.resize_bilinear(tf.pad(y, [[0, 0], [1, 2], [0, 0], [0, 0]]), tf.shape(x)[1:])
    y = tf.nn.atrous_conv2d(tf.concat([y, x[..., None]], 3), weights(3, 3, 3, 2), 2, "SAME")
    return y, *tf.gradients(y[:, ::2, 1:], [x, *tf.trainable_variables()])


@resolved
def gradients_of_a_branch(x):
    kernel = weights(4)
    y = tf.cond(tf.reduce_sum(x) > 9, lambda: tf.tanh(x * kernel) * x, lambda: x + kernel)
    return y, *tf.gradients(y, [x, kernel])


@resolved
def mapped_and_scanned(x):
    mapped = tf.map_fn(lambda row: tf.concat([row, row], 0), x)
    return mapped, tf.scan(tf.add, x), tf.foldl(tf.add, x), *tf.gradients(mapped, x)


@resolved
def nested_loops(x):
    def outer(i, y, length):
        return *loop(i, lambda j, z: [z * 2], [y]), length

    y, length = loop(3, outer, [x, size(x, 1)])
    return y, tf.zeros([length + 1])


@resolved
def branch_on_a_size(x):
    short = tf.cond(
        size(x, 1) > 4, lambda: x[:, :4], lambda: tf.pad(x, [[0, 0], [0, 4 - size(x, 1)], [0, 0]])
    )
    return short, tf.cond(tf.equal(size(x, 0) % 2, 0), lambda: x, lambda: tf.concat([x, x], 0))


@resolved
def branch_on_a_rank(x):
    hidden = loop(1, lambda i, y: [y], [x])[0]
    return [tf.cond(tf.equal(tf.rank(hidden), 2), lambda: tf.transpose(hidden, [1, 0]), lambda: hidden)]


@resolved
def case_on_a_size(x):
    return [tf.switch_case(size(x, 0) - 1, [lambda: x, lambda: x[:, 1:], lambda: tf.tile(x, [1, 2, 1])])]


@resolved
def sizes_through_functions(x):
    @tf.function(input_signature=[tf.TensorSpec(None)])
    def measure(y):
        return tf.shape(y)[:-1], tf.size(y)

    leading, count = measure(x)
    return tf.zeros(leading), tf.range(count), tf.zeros(measure(x[:, ::3])[0])


@resolved
def arithmetic_on_sizes(x):
    seq = size(x, 1)
    padded = tf.pad(x, [[0, 0], [0, -seq % 3], [0, 0]])
    half = tf.cast(tf.ceil(tf.cast(seq, tf.float32) / 2), tf.int32)
    return (
        tf.reshape(padded, [-1, 3, 4]),
        x[:, :half],
        x[:, -3:-1],
        x[:, :1, :1] + x[:1, :, 0, None],
        tf.eye(seq),
    )


@resolved
def broadcast_of_two_names(x):
    return [x[:, 0, 0] + x[0, :, 0]]


@left_open
def loop_that_grows(x):
    return loop(size(x, 0), lambda i, y: [tf.concat([y, y[:, :1]], 1)], [x])


@left_open
def loop_that_changes_rank(x):
    return loop(size(x, 0) - 1, lambda i, y: [y[None]], [x])


@left_open
def loop_that_changes_shape_late(x):
    return loop(size(x, 1), lambda i, a, b, c, d: [b, c, d, d[1:]], [x] * 4)


@left_open
def loop_that_swaps_axes(x):
    return loop(size(x, 0), lambda i, y: [tf.transpose(y, [1, 0, 2])], [x])


@left_open
def loop_whose_counter_is_a_size(x):
    y, count = loop(size(x, 0), lambda i, y, n: [tf.zeros([i]), n + 2], [tf.zeros([0]), 0])
    return y, tf.zeros([count])


@left_open
def branch_taken_only_in_later_iterations(x):
    return loop(size(x, 1), lambda i, y: [tf.cond(i > 2, lambda: y[:, 1:], lambda: y)], [x])


@left_open
def branch_on_data(x):
    return [tf.cond(tf.reduce_sum(x) > 30, lambda: x[:, ::2], lambda: x)]


@left_open
def branch_that_avoids_dividing_by_zero(x):
    return [tf.zeros([tf.cond(size(x, 1) > 0, lambda: 12 // size(x, 1), lambda: 0)])]


@left_open
def array_of_mixed_elements(x):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False)
    array = array.write(0, x).write(1, x[1:])
    return array.read(0), array.read(1), array.concat()


@left_open
def array_that_grows(x):
    def step(i, array):
        return i + 1, array.write(i, x[:, :i])

    start = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, clear_after_read=False)
    _, array = tf.while_loop(lambda i, _: i <= size(x, 1), step, [0, start])
    return array.read(array.size() - 1), tf.zeros([array.size()])


@left_open
def gradient_of_a_loop_that_shrinks(x):
    return tf.gradients(loop(size(x, 0), lambda i, y: [tf.tanh(y[1:]) * y[:1]], [x]), x)


@left_open
def sizes_that_hang_on_data(x):
    kept = tf.boolean_mask(x, tf.reduce_sum(x, 2) > 2)
    return kept, tf.unique(tf.reshape(tf.round(x), [-1]))[0], kept + kept[:1], tf.range(tf.reduce_sum(x))


@left_open
def squeeze_of_any_axis(x):
    return [tf.squeeze(x)]


@left_open
def variable_that_is_reshaped(x):
    variable = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2], shared_name="v")
    twin = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2], shared_name="v")
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=twin, value=x[0, :, 0])]):
        return [tf.raw_ops.ReadVariableOp(resource=variable, dtype=tf.float32)]


@left_open
def default_that_is_overridden(x):
    length = tf.placeholder_with_default(3, [], "fed")
    return [tf.zeros([length])]


@left_open
def arithmetic_that_wraps(x):
    return tf.zeros([size(x, 1) * 1103515245 % 7]), tf.zeros(
        [tf.cast(tf.cast(size(x, 1) * 50, tf.uint8), tf.int32)]
    )


@pytest.fixture(params=["switch_and_merge", "functional"])
def control_flow(request):
    before = tf.control_flow_v2_enabled()
    (tf.enable_control_flow_v2 if request.param == "functional" else tf.disable_control_flow_v2)()
    yield
    (tf.enable_control_flow_v2 if before else tf.disable_control_flow_v2)()


def hold_against_runs(program):
    """The shapes of the program's results, and at how many sizes it ran."""
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, None, 4], "x")
        results = [tf.convert_to_tensor(result) for result in program(x)]
        start = tf.global_variables_initializer()
        ours = graphcore.load(graph.as_graph_def().SerializeToString())
        probes = probe_shapes(op for op in outside_control_flow(ours) if op.type != "Assign")
    shapes = graphcore.infer_shapes(ours, {"x": ["batch", "seq", 4]})
    fed = {"fed:0": 5} if "fed:0" in shapes else {}
    runs = 0
    with session(graph) as running:
        running.run(start)
        for batch, seq in SIZES:
            try:
                true = running.run(probes, {x: np.random.default_rng(0).random([batch, seq, 4]), **fed})
            except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError):
                continue
            runs += 1
            for given in itertools.product(["batch", batch, None], ["seq", seq, None], [4]):
                try:
                    found = graphcore.infer_shapes(ours, {"x": given})
                except ValueError as error:  # a body that cannot run, in a loop that these sizes skip
                    assert "while" in str(error) and given != [batch, seq, 4]
                    continue
                assert not mistakes(found, {"batch": batch, "seq": seq}, true), given
    return {result.name: shapes[result.name] for result in results}, runs


@pytest.mark.usefixtures("control_flow")
@pytest.mark.parametrize("name", [*RESOLVED, *OPEN])
def test_program(name):
    shapes, runs = hold_against_runs((RESOLVED | OPEN)[name])
    assert runs >= 3
    assert name in OPEN or not any(map(is_open, shapes.values())), shapes


def random_step(draws, depth):
    """A function from a tensor of rank 3 and a count to others, which nests loops and branches."""
    axis, k = draws.randrange(2), draws.randrange(1, 4)
    steps = [
        lambda y, n: (y * 2, n),
        lambda y, n: (y, n + 1),
        lambda y, n: (y, size(y, axis) % 4),
        lambda y, n: (y[:, k:], n),
        lambda y, n: (y[:n], n),
        lambda y, n: (y[::2], n),
        lambda y, n: (tf.concat([y, y], axis)[:9, :9], n),
        lambda y, n: (tf.transpose(y, [1, 0, 2]), n),
        lambda y, n: (tf.reshape(y, [-1, k, 4]), n),
        lambda y, n: (y + tf.ones([n, 1, 1]), n),
        lambda y, n: (tf.reduce_sum(y, axis, keepdims=True), n),
    ]
    if depth == 0 or draws.random() < 0.2:
        return draws.choice(steps)
    first, second = random_step(draws, depth - 1), random_step(draws, depth - 1)
    test = draws.choice(
        [
            lambda y, n: n > k,
            lambda y, n: tf.equal(size(y, axis), k),
            lambda y, n: size(y, 0) < size(y, 1),
            lambda y, n: tf.reduce_sum(y) > 20,
        ]
    )
    return draws.choice(
        [
            lambda y, n: second(*first(y, n)),
            lambda y, n: tf.cond(test(y, n), lambda: first(y, n), lambda: second(y, n)),
            lambda y, n: tuple(loop(tf.minimum(size(y, axis) - k, 3), lambda i, *rest: first(*rest), [y, n])),
            lambda y, n: (loop(k, lambda i, z: first(z, i)[:1], [y])[0], n),
        ]
    )


@pytest.mark.usefixtures("control_flow")
def test_random_nests_of_loops_and_branches():
    def program(x, seed):
        y, n = random_step(random.Random(seed), 3)(x, tf.constant(1))
        return y, tf.zeros([n])

    assert sum(hold_against_runs(partial(program, seed=seed))[1] for seed in range(40)) > 150
