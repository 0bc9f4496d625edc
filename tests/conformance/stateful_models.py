"""Models with variables, built and saved by TensorFlow. Each maps an input x of shape [?, 3] to y."""

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
GRID = np.arange(9, dtype=np.float32).reshape(3, 3) / 10 - 0.3


def weights(name="w", **options):
    return v1.get_variable(name, [3, 3], initializer=v1.random_normal_initializer(seed=1), **options)


def is_positive(x):
    return tf.reduce_sum(x) > 0


def repeat(step, x, times=3):
    return tf.while_loop(lambda i, _: i < times, lambda i, h: (i + 1, step(i, h)), [0, x])[1]


def dense(x):
    return tf.tanh(x @ weights())


def loop(x):
    w = weights()
    return repeat(lambda _, h: tf.tanh(h @ w), x)


def loop_with_a_variable_in_its_condition(x):
    w, limit = weights(), v1.get_variable("limit", initializer=4)
    return tf.while_loop(lambda i, _: i < limit, lambda i, h: (i + 1, h @ w.read_value()), [0, x])[1]


def branches(x):
    first, second = weights("first"), v1.get_variable("second", initializer=GRID)
    return tf.cond(is_positive(x), lambda: x @ first, lambda: x @ second.read_value())


def branches_that_only_read(x):
    first, second = weights("first"), v1.get_variable("second", initializer=GRID)
    return tf.cond(is_positive(x), first.read_value, second.read_value)


def cases(x):
    w = weights()
    index = tf.cast(is_positive(x), tf.int32)
    return tf.switch_case(index, [lambda: x @ w, lambda: x + tf.gather(w, 1), lambda: x])


def gathers_in_branches_in_loops(x):
    w = weights()

    def step(i, h):
        return tf.cond(i % 2 > 0, lambda: h + tf.gather(w, i), lambda: repeat(lambda _, k: k @ w, h, 2))

    return repeat(step, x)


def gathers(x):
    w = weights()
    rows = tf.gather(w, [[0, 2], [1, 1], [2, 0]], batch_dims=1)
    return x * tf.reduce_sum(rows, 1) + tf.gather_nd(w, [[1], [2]])[0] + v1.nn.embedding_lookup(w, [2])


def asks_about_a_variable(x):
    w = weights()
    known = tf.cond(is_positive(x), lambda: v1.is_variable_initialized(w), lambda: tf.constant(False))
    shape = tf.raw_ops.VariableShape(input=w.handle) if hasattr(w, "handle") else tf.shape(w)
    return x * tf.cast(known, tf.float32) + tf.cast(shape[0], tf.float32)


def partitioned(x):
    table = v1.get_variable("table", [10, 3], partitioner=v1.fixed_size_partitioner(3))
    return x + v1.nn.embedding_lookup(table, [7]) + tf.reduce_sum(tf.convert_to_tensor(table), 0)


def many_dtypes(x):
    dtypes = [tf.float16, tf.bfloat16, tf.float64, tf.int32, tf.int64, tf.uint8, tf.bool, tf.complex64]
    for dtype in dtypes:
        for value in (2, [0, 1, 2]):
            x += tf.cast(v1.Variable(tf.cast(value, dtype)), tf.float32)
    empty = tf.reduce_sum(v1.Variable(tf.zeros([0, 3])), 0)
    return x + empty + tf.strings.to_number(v1.Variable(["1", "2.5", "-3"]))


def checked(x):
    w = weights()
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_max(x) < 100, [x])]):
        return x @ w.read_value()


def recurrent(x):
    w = weights()
    return tf.scan(lambda state, row: tf.tanh(tf.linalg.matvec(w, state) + row), x)


GRAPH_MODELS = [
    dense,
    loop,
    loop_with_a_variable_in_its_condition,
    branches,
    branches_that_only_read,
    cases,
    gathers_in_branches_in_loops,
    gathers,
    asks_about_a_variable,
    partitioned,
    many_dtypes,
    checked,
    recurrent,
]
NEED_REFS_IN_BODIES = [loop_with_a_variable_in_its_condition, asks_about_a_variable]


class Nested(tf.Module):
    """Calls within loops within branches within calls."""

    def __init__(self):
        self.first, self.second = tf.Variable(GRID), tf.Variable(GRID.T * 2)

    @tf.function
    def layer(self, x, w):
        return tf.tanh(x @ w), tf.gather(w, 0)

    @tf.function
    def block(self, x):
        for i in tf.range(3):
            if i > 0:
                x, row = self.layer(x, self.first)
            else:
                x, row = self.layer(x, self.second)
            x += row
        return x

    def __call__(self, x):
        index = tf.cast(is_positive(x), tf.int32)
        return tf.switch_case(index, [lambda: self.block(x), lambda: self.block(self.block(-x))])


def keras_model(*layers):
    model = tf.keras.Sequential([tf.keras.Input([3]), *layers])
    for variable in model.weights:
        if "float" in variable.dtype:
            variable.assign(np.random.default_rng(0).uniform(0.1, 1, variable.shape))
    return model


def keras_convolutions():
    layers = tf.keras.layers
    return keras_model(
        layers.Reshape([3, 1, 1]), layers.Conv2D(2, 1), layers.BatchNormalization(), layers.Dropout(0.5)
    )


def keras_recurrent():
    layers = tf.keras.layers
    return keras_model(
        layers.Reshape([3, 1]), layers.Bidirectional(layers.LSTM(2, return_sequences=True)), layers.GRU(2)
    )


def keras_recurrent_with_dropout():
    layers, rates = tf.keras.layers, {"dropout": 0.2, "recurrent_dropout": 0.3}
    return keras_model(
        layers.Reshape([3, 1]), layers.LSTM(2, return_sequences=True, **rates), layers.GRU(2, **rates)
    )


OBJECT_MODELS = [Nested, keras_convolutions, keras_recurrent, keras_recurrent_with_dropout]
