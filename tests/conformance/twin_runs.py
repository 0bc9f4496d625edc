"""Runs a piece of a script with both libraries, each in a graph of its own."""

import numpy as np
import pytest

import graphcore

tensorflow = pytest.importorskip("tensorflow").compat.v1


def shown(value):
    if hasattr(value, "SerializeToString"):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return type(value).__name__, str(value.dtype), value.shape, repr(value.tolist())
    if isinstance(value, list | tuple):
        return type(value).__name__, getattr(value, "_fields", None), [shown(item) for item in value]
    return repr(value)


def error_class(error):
    """TensorFlow has private subclasses of the built-in errors."""
    return next(
        kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins" or is_ours(kind)
    )


def is_ours(kind):
    return hasattr(graphcore.errors, kind.__name__)


def nodes_of(graph_def):
    for node in graph_def.node:
        node.ClearField("experimental_type")  # TensorFlow infers it again on import
    return [str(node) for node in graph_def.node]


def outcome(script, library):
    """What the script returns and the graph that it leaves, or the class of its error."""
    with library.Graph().as_default() as graph:
        try:
            result = shown(script(library))
        except Exception as error:
            return error_class(error)
    graph_def = graph.as_graph_def(add_shapes=True)
    spelled_inputs = [list(op.node_def.input) for op in graph.get_operations()]
    return result, spelled_inputs, nodes_of(graph_def), str(graph_def.versions)


def assert_alike(script):
    assert outcome(script, graphcore) == outcome(script, tensorflow)


def source_as_script(source):
    """Statements separated by newlines, of which the last is an expression."""
    *statements, last = source.split("\n")

    def script(tf):
        names = {"tf": tf, "raw": tf.raw_ops, "np": np, "g": tf.get_default_graph()}
        names["x"] = tf.placeholder(tf.float32, [None, 3], name="x")
        names["i"] = tf.placeholder(tf.int32, [2], name="i")
        exec("\n".join(statements), names)
        return eval(last, names)

    return script
