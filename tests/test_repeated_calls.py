"""What one call keeps for the next never outlasts an edit, a new shape or a rollback."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from builders import T, const, loaded, placeholder
from edited import FLOAT, call, function, library

import graphcore as tf
from graphcore import raw_ops
from graphcore.tensors import kept_values


def chains():
    return loaded(
        const("c", [1.0, 2.0]),
        const("other", [5.0, 6.0]),
        f"a Identity c | {T}",
        f"b Identity a | {T}",
        placeholder("x", [None]),
        call("call", "f", "x"),
        *(f"{name}/shape Shape {name} | {T}" for name in ("x", "call")),
        *(f"{name}/size Identity {name}/shape | T=type: DT_INT32" for name in ("x", "call")),
        extra=library(function("f", ["v"], "act:activations:0", ("act", "Relu", ["v"], FLOAT))),
    )


@pytest.fixture
def graph():
    return chains()


@pytest.fixture(params=["static", "session"])
def array(request, graph):
    """Gives a tensor's value, or None."""
    session = tf.Session(graph=graph)

    def fetch(name):
        try:
            return session.run(name)
        except NotImplementedError:
            return None

    return fetch if request.param == "session" else lambda name: tf.get_static_value(graph[name])


@pytest.fixture
def value(array):
    return lambda name: None if (found := array(name)) is None else found.tolist()


def test_values_follow_edits(graph, value):
    assert value("b:0") == [1, 2]
    graph["c"].set_value([3, 4])
    assert value("b:0") == [3, 4]
    graph["a"].set_input(0, graph["x:0"])
    assert value("b:0") is None
    graph["a"].set_input(0, graph["other:0"])
    assert value("b:0") == [5, 6]


def test_values_follow_rollbacks(graph, value):
    for numbers in ([3, 4], [7, 8]):  # Both blocks make as many changes.
        with pytest.raises(KeyError), graph.edit():
            graph["c"].set_value(numbers)
            assert value("b:0") == numbers
            raise KeyError
    assert value("b:0") == [1, 2]


def test_values_follow_a_shape_that_is_set(graph, value):
    with pytest.raises(KeyError), graph.edit():
        assert value("x/size:0") is None
        graph["x:0"].set_shape([3])
        assert value("x/size:0") == [3]
        raise KeyError
    assert value("x/size:0") is None
    graph["x:0"].set_shape([4])
    assert value("x/size:0") == [4]


def test_values_follow_an_edit_of_a_function_within_a_block(graph, value):
    with graph.edit():
        for size in (2, 3):
            graph.functions["f"]["act"].set_input(0, np.ones(size, "f"))
            assert value("call/size:0") == [size]


def test_the_caller_owns_each_value(array, value):
    for name in ("a:0", "b:0", "b:0"):
        array(name)[:] = 0
    assert value("b:0") == value("a:0") == [1, 2]


@pytest.mark.parametrize("room", [0, 8])
def test_values_are_right_if_few_can_be_kept(graph, value, room, monkeypatch):
    monkeypatch.setattr(kept_values, "MAX_KEPT_BYTES", room)
    with graph.as_default():
        casts = [tf.cast(graph["b:0"], dtype) for dtype in (tf.int32, tf.int64, tf.int8)]
    assert [value(tensor.name) for tensor in 2 * casts] == 6 * [[1, 2]]


def test_a_view_counts_as_all_of_its_base(monkeypatch):
    monkeypatch.setattr(kept_values, "MAX_KEPT_BYTES", 100)
    kept = kept_values.KeptValues()
    kept.add({"view": [np.zeros(100)[:1]], "text": np.array([bytes(200)], object)}, ["view"])
    assert not kept.values
    kept.add({"large": np.zeros(100), "small": np.zeros(1)}, ["small"])
    assert list(kept.values) == ["small"]


def test_the_parts_of_a_partial_value_are_the_callers_too(graph):
    with graph.as_default():
        both = raw_ops.Pack(values=[graph["b:0"], graph["x:0"]])
    tf.get_static_value(both, partial=True)[0][:] = 0
    known, unknown = tf.get_static_value(both, partial=True)
    assert (known.tolist(), unknown, tf.get_static_value(both)) == ([1, 2], None, None)


def test_only_a_static_value_that_is_found_prevents_feeding(graph):
    with graph.as_default():
        assert tf.get_static_value(raw_ops.Pack(values=[graph["b:0"], graph["x:0"]])) is None
    with pytest.raises(KeyError), graph.edit():
        assert graph.is_feedable(graph["c:0"])
        tf.get_static_value(graph["b:0"])
        raise KeyError
    assert graph.is_feedable(graph["c:0"])
    tf.get_static_value(graph["b:0"])
    assert not graph.is_feedable(graph["c:0"])


def test_a_session_keeps_nothing_that_rests_on_a_feed_or_a_variable():
    with tf.Session(graph=tf.Graph()) as session:
        default, count = tf.placeholder_with_default(1, []), tf.Variable(0)
        same, doubled = tf.identity(default), count * 2
        assert [session.run(same, feeds) for feeds in ({default: 5}, {}, {default: 6}, {})] == [5, 1, 6, 1]
        with tf.control_dependencies([tf.assign_add(count, 1)]):
            after = tf.constant(7) + 1
        session.run(count.initializer)
        assert [session.run(one) for one in 2 * [doubled, after]] == [0, 8, 2, 8]


def test_what_is_kept_is_neither_copied_nor_leaked():
    graph = chains()
    graph.functions["f"]["act"].bypass()
    tf.get_static_value(graph["b:0"])
    tf.Session(graph=graph).run("b:0")
    for twin in (graph.clone(), pickle.loads(pickle.dumps(graph))):
        assert twin._last_memo is twin._calls is None
    reference = weakref.ref(graph)
    del graph
    gc.collect()
    assert reference() is None


def test_variables_and_functions_are_counted_as_they_are_now(graph):
    more = loaded(extra=library(function("g", ["v"], "v"))).as_graph_def()
    assert not graph.variables and len(graph.functions) == 1
    for name in "vw":
        with pytest.raises(KeyError), graph.edit():
            raw_ops.VarHandleOp(dtype=tf.float32, shape=[], name=name)
            graph.import_graph_def(more)
            assert (list(graph.variables), len(graph.functions)) == ([name], 2)
            graph[name].rename("new")
            assert list(graph.variables) == ["new"]
            graph["new"].remove()
            assert len(graph.variables) == 0
            raise KeyError
    assert not graph.variables and len(graph.functions) == 1
    assert len(tf.transforms.inline_functions(graph).functions) == 0
