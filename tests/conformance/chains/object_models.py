"""TensorFlow 2 modules and Keras models. Each gives the object to save, and a function for each signature.

A function's arguments are named after the roles of samples.py.
"""

import tensorflow as tf

from .samples import spec_of, weights_for, words_for

layers = tf.keras.layers
OBJECT_MODELS = {}


class Parts(tf.Module):
    """The module that is saved."""

    def __init__(self, variant, folder):
        self.variant, self.folder = variant, str(folder)
        self.w = self.weights("w")

    def weights(self, name, shape=(3, 3)):
        return tf.Variable(weights_for(name, shape, self.variant), name=name)

    def vocabulary_file(self):
        path = f"{self.folder}/vocabulary.txt"
        tf.io.write_file(path, "\n".join(words_for(self.variant)))
        return path


def model(*traits):
    def register(build):
        OBJECT_MODELS[build.__name__] = build, frozenset(traits)
        return build

    return register


@model()
def module(m):
    m.bias = m.weights("w", [3])  # two variables may have one name
    return lambda x: {"y": tf.tanh(x @ m.w + m.bias)}


@model()
def nested_calls(m):
    m.other = m.weights("other")
    layer = tf.function(lambda x, w: tf.tanh(x @ w) + tf.gather(w, 0))

    def step(i, h):
        return i + 1, tf.cond(i > 0, lambda: layer(h, m.w), lambda: layer(h, m.other))

    block = tf.function(lambda x: tf.while_loop(lambda i, _: i < 3, step, [0, x])[1])
    return lambda x: {"y": tf.cond(tf.reduce_sum(x) > 0, lambda: block(x), lambda: block(block(-x)))}


@model()
def module_with_a_flag(m):
    return lambda x, training: {"y": tf.cond(training, lambda: x - tf.reduce_mean(x, 0), lambda: x @ m.w)}


@model()
def module_with_two_signatures(m):
    m.other = m.weights("other")
    return {
        "serving_default": lambda x: {"y": x @ m.w, "sum": tf.reduce_sum(x)},
        "other": lambda x, steps: {"y": x @ m.other, "each step": steps @ m.w, "x": x},
    }


@model("writes")
def module_with_state(m):
    m.total, m.calls = m.weights("total", [3]), tf.Variable(0)

    def call(x):
        m.calls.assign_add(1)
        return {"y": (x + m.total.assign(tf.reduce_sum(x, 0))) @ m.w}

    return {"serving_default": call, "plain": lambda x: {"y": x @ m.w}}


@model()
def compiled(m):
    layer = tf.function(lambda x: tf.nn.relu(x @ m.w), jit_compile=True)
    return lambda x: {"y": layer(x) + x}


def looking_up(m):
    m.embedding = m.weights("embedding", [5, 3])
    return lambda x, words: {
        "y": x + tf.gather(m.embedding, m.table.lookup(words)),
        "ids": m.table.lookup(words),
    }


@model()
def module_with_a_table(m):
    filler = tf.lookup.KeyValueTensorInitializer(words_for(m.variant), tf.range(4, dtype=tf.int64))
    m.table = tf.lookup.StaticHashTable(filler, 4)
    return looking_up(m)


@model()
def module_with_an_asset(m):
    filler = tf.lookup.TextFileInitializer(m.vocabulary_file(), tf.string, -2, tf.int64, -1)
    m.table = tf.lookup.StaticHashTable(filler, 4)
    return looking_up(m)


@model("restored_table")
def module_with_a_mutable_table(m):
    m.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 4)
    m.table.insert(words_for(m.variant), tf.range(4, dtype=tf.int64))
    return looking_up(m)


@model()
def module_that_reads_an_asset(m):
    m.asset = tf.saved_model.Asset(m.vocabulary_file())
    return lambda x: {"y": x @ m.w, "text": tf.io.read_file(m.asset)}


def keras_model(m, connect, *roles):
    specs = [spec_of(role, is_fixed=False) for role in roles]
    inputs = [tf.keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=spec.name) for spec in specs]
    built = tf.keras.Model(inputs, {"y": connect(*inputs)})
    for position, variable in enumerate(built.weights):
        if "float" in variable.dtype:
            variable.assign(abs(weights_for(str(position), variable.shape, m.variant)))
    return built


@model()
def keras_dense(m):
    stack = [layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.5), layers.Dense(3)]
    return keras_model(m, tf.keras.Sequential(stack), "x")


@model("pinned")
def keras_convolution(m):
    stack = [layers.Reshape([3, 1, 1]), layers.Conv2D(2, 1), layers.Flatten(), layers.Dense(3)]
    return keras_model(m, tf.keras.Sequential(stack), "x")


@model("pinned", "lists")
def keras_recurrent(m):
    return keras_model(m, lambda x, steps: x + layers.LSTM(3, dropout=0.2)(steps), "x", "steps")


@model()
def keras_lookup(m):
    lookup = layers.StringLookup(vocabulary=words_for(m.variant))
    return keras_model(m, lambda x, words: x + layers.Embedding(5, 3)(lookup(words)), "x", "words")


@model("pinned")
def keras_attention(m):
    attention, norm = layers.MultiHeadAttention(2, 2, dropout=0.1), layers.LayerNormalization()

    def connect(x, steps):
        return x + layers.GlobalAveragePooling1D()(norm(attention(steps, steps, use_causal_mask=True)))

    return keras_model(m, connect, "x", "steps")


@model()
def module_with_a_table_in_a_branch(m):
    filler = tf.lookup.TextFileInitializer(m.vocabulary_file(), tf.string, -2, tf.int64, -1)
    m.table = tf.lookup.StaticVocabularyTable(filler, 1)
    look_up = tf.function(looking_up(m))
    return lambda x, words, training: {
        "y": tf.cond(training, lambda: x @ m.w, lambda: look_up(x, words)["y"])
    }


@model()
def compiled_throughout(m):
    layer = tf.function(lambda x: x @ m.w, jit_compile=True)
    step = tf.function(lambda i, h: (i + 1, tf.tanh(layer(h))))
    return lambda x: {"y": tf.while_loop(lambda i, _: i < 2, step, [0, x])[1]}
