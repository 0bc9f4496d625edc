"""Sessions, variables and savers."""

import os
import pickle

import numpy as np
import pytest

import graphcore as tf

NOT_RUN = {"expected_exception": NotImplementedError, "match": "does not run graphs"}


@pytest.fixture(params=[True, False], ids=["resource", "reference"])
def session(request):
    (tf.enable_resource_variables if request.param else tf.disable_resource_variables)()
    with tf.Session(graph=tf.Graph()) as session:
        yield session
    tf.enable_resource_variables()


def test_fetches_keep_their_structure(session):
    x = tf.constant([[1.0, 2.0]], name="x")
    fetched = session.run({"b": [tf.transpose(x) * 2, "x:0"], "a": (tf.constant("text"), tf.no_op())})
    assert list(fetched) == ["b", "a"]
    assert (fetched["b"][0].tolist(), fetched["a"]) == ([[2.0], [4.0]], (b"text", None))
    fetched["b"][1][:] = 0
    assert x.eval().tolist() == x.numpy().tolist() == [[1.0, 2.0]]
    assert type(session.run(tf.reduce_sum(x))) is np.float32


def test_nothing_is_computed_from_an_input_or_at_random(session):
    x, default = tf.placeholder(tf.float32, [1]), tf.placeholder_with_default([1.0], [1])
    assert (default + 1).eval().tolist() == [2.0]
    for tensor, feeds in [
        (x + 1, {x: [1]}),
        (x, {}),
        (default + 1, {default: [5]}),
        (tf.random_normal([1]), {}),
    ]:
        with pytest.raises(**NOT_RUN):
            session.run(tensor, feeds)
    with pytest.raises(ValueError, match="has the shape"):
        session.run(x, {x: [1, 2]})


def test_a_variable_has_a_value_in_each_session(session):
    w = tf.Variable([1.0, 2.0], name="w")
    with pytest.raises(tf.errors.FailedPreconditionError, match="'w' is uninitialized"):
        w.eval()
    tf.global_variables_initializer().run()
    assert session.run([w, w * 2, tf.stack([w, w]), w[1]])[2].tolist() == [[1, 2], [1, 2]]
    fed = tf.placeholder(tf.float32)
    assert session.run(w.assign(fed), {fed: [3, 4]}).tolist() == [3, 4]
    assert session.run(tf.assign_add(w, w)).tolist() == [6, 8]
    w.load([5, 5])
    assert tf.matmul([[1.0, 1.0]], tf.reshape(w, [2, 1])).eval() == 10
    assert not tf.Session().run(tf.is_variable_initialized(w))


def test_a_failed_step_changes_no_variable(session):
    w = tf.Variable(1)
    w.initializer.run()
    with pytest.raises(**NOT_RUN):
        session.run([w.assign(2), tf.placeholder(tf.int32)])
    assert w.eval() == 1


def test_a_random_variable_has_no_value_until_it_is_given_one(session):
    w = tf.get_variable("w", [2, 2])
    session.run(tf.global_variables_initializer())
    with pytest.raises(NotImplementedError, match="not to a known value"):
        w.eval()
    assert session.run(w.assign(np.eye(2, dtype="f"))).trace() == 2


def test_scopes_name_and_share_variables(session):
    with tf.variable_scope("net", initializer=tf.constant_initializer(3)) as scope:
        bias = tf.get_variable("b", [1])
        with pytest.raises(ValueError, match="exists already"):
            tf.get_variable("b", [1])
    with tf.variable_scope(scope, reuse=True):
        assert tf.get_variable("b") is bias
        with pytest.raises(ValueError, match="does not exist"):
            tf.get_variable("c", [1])
    with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
        zero = tf.get_variable("c", [], tf.int32, tf.zeros_initializer, trainable=False)
    session.run(tf.global_variables_initializer())
    assert [(one.name, one.eval().tolist()) for one in (bias, zero)] == [("net/b:0", [3]), ("net/c:0", 0)]
    assert tf.trainable_variables() == [bias]


def test_a_saver_writes_what_a_meta_graph_restores(session, tmp_path):
    w, label = tf.Variable([1.0, 2.0], name="w"), tf.Variable("a", False, name="label")
    saver = tf.train.Saver({"weights": w, "label": label}, max_to_keep=2)
    session.run(tf.global_variables_initializer())
    prefixes = [saver.save(session, tmp_path / "run/model", step) for step in range(3)]
    state = tf.train.get_checkpoint_state(tmp_path / "run")
    assert list(state.all_model_checkpoint_paths) == saver.last_checkpoints == prefixes[1:]
    assert not [name for name in os.listdir(tmp_path / "run") if name.startswith("model-0")]
    assert tf.train.list_variables(tmp_path / "run") == [("label", []), ("weights", [2])]
    assert tf.load(prefixes[2] + ".meta").variables["w"].value.tolist() == [1, 2]
    with tf.Session(graph=tf.Graph()) as other:
        tf.train.import_meta_graph(prefixes[2] + ".meta", import_scope="a").restore(other, prefixes[2])
        assert [(one.name, one.trainable) for one in tf.global_variables()] == [
            ("a/w:0", True),
            ("a/label:0", False),
        ]
        assert other.run(tf.global_variables()[1]) == b"a"
    with tf.Session() as other:
        other.run(saver.saver_def.restore_op_name, {saver.saver_def.filename_tensor_name: prefixes[1]})
        assert other.run(w).tolist() == [1, 2]


def test_a_prefix_may_end_in_a_slash(session, tmp_path):
    w = tf.Variable([1.0, 2.0], name="w")
    session.run(w.initializer)
    saver = tf.train.Saver()
    prefix = saver.save(session, f"{tmp_path}/run/")
    assert tf.train.latest_checkpoint(tmp_path / "run") == prefix
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert sorted(os.listdir(moved)) == [".data-00000-of-00001", ".index", ".meta", "checkpoint"]
    for path in (moved, f"{moved}/", moved / ".meta", moved / ".index", moved / "checkpoint"):
        assert tf.load(path).variables["w"].value.tolist() == [1, 2]
        assert tf.read_checkpoint(path)["w"].tolist() == [1, 2]
    (moved / "checkpoint").unlink()
    assert list(tf.read_checkpoint(moved)) == ["w"]
    with tf.Session() as other:
        saver.restore(other, f"{moved}/")
        assert other.run(w).tolist() == [1, 2]


def test_a_refused_restore_changes_nothing(session, tmp_path):
    first, second = tf.Variable(1, name="a"), tf.Variable([1], name="b")
    saver = tf.train.Saver()
    session.run(tf.global_variables_initializer())
    for arrays, error in [
        ({"a": 2}, tf.errors.NotFoundError),
        ({"a": 2, "b": [1, 2]}, tf.errors.InvalidArgumentError),
    ]:
        tf.write_checkpoint(tmp_path / "model", arrays)
        with pytest.raises(error, match="Cannot restore 'b'"):
            saver.restore(session, tmp_path / "model")
    with pytest.raises(ValueError, match="no checkpoint"):
        saver.restore(session, None)
    with pytest.raises(TypeError, match="takes variables"):
        tf.train.Saver([second * 2])
    assert first.eval() == 1


def test_freezing_takes_the_sessions_values(session):
    x, kept = tf.placeholder(tf.float32, [2], "x"), tf.Variable(0.0, name="kept")
    w = tf.Variable([1.0, 2.0], name="w")
    tf.identity(x * w + kept, "y")
    session.run(w.assign([3.0, 4.0]))
    freeze = tf.graph_util.convert_variables_to_constants
    frozen = tf.load(freeze(session, session.graph_def, ["y"], None, ["kept"]).SerializeToString())
    assert list(frozen.variables) == ["kept"]
    assert tf.read_constant(frozen.get_operation_by_name("w")).tolist() == [3, 4]
    with pytest.raises(tf.errors.FailedPreconditionError, match="'kept'"):
        freeze(session, session.graph_def, ["y"])
    with pytest.warns(UserWarning, match="'w/Assign'"):
        tf.load(freeze(session, session.graph_def, ["w/Assign"]).SerializeToString())


def test_a_graph_with_variables_pickles(session):
    tf.add_to_collection(tf.GraphKeys.SAVERS, tf.train.Saver([tf.Variable([1], name="w")]))
    for graph in (pickle.loads(pickle.dumps(session.graph)), session.graph.clone()):
        (variable,) = graph.get_collection("variables")
        assert (variable.graph, variable.to_proto()) == (graph, tf.global_variables()[0].to_proto())


def test_a_node_runs_once_in_a_step(session):
    w = tf.Variable(1)
    w.initializer.run()
    doubled = w * 2
    assert session.run([w.assign(doubled), doubled]) == [2, 2]
    with tf.control_dependencies([w.assign_add(3)]):
        after = w.read_value() * 10
    assert [after.eval(), after.eval()] == [50, 80]
    assert session.run(w.assign(0, read_value=False)) is None


def test_a_long_chain_of_assignments_runs(session):
    last = w = tf.Variable(0)
    for _ in range(2000):
        last = w.assign(last + 1)
    w.initializer.run()
    assert last.eval() == 2000


def test_a_variable_may_start_from_an_earlier_one(session):
    second = tf.Variable(tf.Variable(2) * 3)
    tf.global_variables_initializer().run()
    assert second.eval() == 6


def test_an_update_does_not_broadcast(session):
    w, fed = tf.Variable([1, 2]), tf.placeholder(tf.int32)
    w.initializer.run()
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot take one"):
        session.run(w.assign_add(fed), {fed: [1]})


def test_feeds_and_fetches_are_checked(session):
    w, c = tf.Variable(1), tf.constant(1)
    assert session.run([w, c], {(w, c): (5, 6)}) == [5, 6]
    for feeds in ({"none:0": 1}, {c.op: 1}, {c: c}, {c: 2**40}):
        with pytest.raises(TypeError):
            session.run(c, feeds)
    session.graph.prevent_feeding(c)
    with pytest.raises(ValueError, match="not feedable"):
        session.run(c, {c: 2})
    session.graph.prevent_fetching(c.op)
    with pytest.raises(ValueError, match="not fetchable"):
        session.run(c)


def test_default_scope_names_start_anew_in_a_reused_scope(session):
    def layer():
        with tf.variable_scope(None, "dense"):
            return tf.get_variable("w", [1])

    with tf.variable_scope("net") as scope:
        made = [layer(), layer()]
    assert [one.name for one in made] == ["net/dense/w:0", "net/dense_1/w:0"]
    for again in ("net", scope):
        with tf.variable_scope(again, reuse=True):
            assert [layer(), layer()] == made


def test_shared_variables_are_found_in_a_copy_and_after_an_edit(session):
    first, second = (tf.get_variable(name, initializer=1.0) for name in "ab")
    with session.graph.clone().as_default(), tf.variable_scope("", reuse=True):
        assert tf.get_variable("b").name == "b:0"
    with session.graph.edit():
        for op in [first.op, *session.graph.find("a/*")]:
            op.remove()
    with tf.variable_scope("", reuse=True):
        assert tf.get_variable("b") is second
        with pytest.raises(ValueError, match="does not exist"):
            tf.get_variable("a")


def test_initializers_have_the_defaults_of_their_namespace(session):
    for namespace, spread in ((tf, 1.0), (tf.compat.v1, 1.0), (tf.compat.v2, 0.05)):
        drawn = namespace.random_normal_initializer()([2])
        assert session.run(drawn.op.name + "/stddev:0") == np.float32(spread)
    assert tf.zeros_initializer(tf.int8)([2]).dtype == tf.int8
    with pytest.raises(ValueError, match="takes no shape"):
        tf.get_variable("w", [3], initializer=[1.0, 2.0])


def test_a_closed_session_refuses(session):
    session.close()
    with pytest.raises(RuntimeError, match="closed"):
        session.run(tf.constant(1))


def test_a_saver_takes_no_other_node_for_the_read_of_a_variable():
    with tf.Graph().as_default() as graph:
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], name="v")
        tf.constant(1.0, name="v/Read/ReadVariableOp")
        tf.train.Saver([handle])
    assert graph["save/SaveV2"].inputs[3].op.inputs == (handle,)


def test_a_saver_may_be_built_later(session, tmp_path):
    saver = tf.train.Saver(defer_build=True)
    session.run(tf.Variable(1.0, name="late").initializer)
    with pytest.raises(RuntimeError, match="build"):
        saver.save(session, tmp_path / "m")
    saver.build()
    assert tf.train.list_variables(saver.save(session, tmp_path / "m")) == [("late", [])]


@pytest.mark.parametrize(("method", "left"), [("recover", "123"), ("set", "0123")])
def test_a_saver_takes_over_earlier_checkpoints(session, tmp_path, method, left):
    session.run(tf.Variable(1.0).initializer)
    first, second = tf.train.Saver(), tf.train.Saver(max_to_keep=2)
    prefixes = [first.save(session, tmp_path / "m", step) for step in range(3)]
    getattr(second, f"{method}_last_checkpoints")(prefixes + [str(tmp_path / "gone")] * (method == "recover"))
    newest = second.save(session, tmp_path / "m", 3)
    assert second.last_checkpoints == [*prefixes[1:], newest]
    assert sorted(path.stem[-1] for path in tmp_path.glob("*.index")) == list(left)


def test_variables_start_from_a_checkpoint(session, tmp_path):
    tf.write_checkpoint(tmp_path / "m", {"old/w": np.float32([1, 2]), "b": np.float32(3)})
    w, b = tf.get_variable("new/w", [2]), tf.Variable(0.0)
    for wrong, cause in [({"old/w": b}, "shape"), ({"/": "new/"}, "no entry 'w'"), ({"b": "x"}, "made no")]:
        with pytest.raises(ValueError, match=cause):
            tf.train.init_from_checkpoint(tmp_path / "m", [("b", b), *wrong.items()])
        session.run(b.initializer)
        assert b.eval() == 0
    tf.train.init_from_checkpoint(tmp_path / "m", {"old/": "new/", "b": b})
    session.run(tf.global_variables_initializer())
    assert (w.eval().tolist(), b.eval()) == ([1, 2], 3)


def test_trainable_variables_are_restored_from_their_averages(session):
    w, step = tf.Variable(0.0, name="w"), tf.Variable(0, False, name="step")
    averages = tf.train.ExponentialMovingAverage(0.9)
    assert averages.variables_to_restore() == {"w/ExponentialMovingAverage": w, "step": step}
    assert averages.variables_to_restore([step]) == {"step/ExponentialMovingAverage": step, "w": w}


def test_a_variable_follows_edits_of_its_node():
    with tf.Graph().as_default():
        w = tf.Variable([[1, 2]], name="w")
    assert (w.name, w.shape, w.dtype) == ("w:0", [1, 2], tf.int32)
    w.op.rename("v")
    w.op.set_attr("shape", tf.TensorShape([None, 2]))
    assert (w.name, w.shape.as_list()) == ("v:0", [None, 2])


def test_get_variable_finds_a_variable_that_a_rollback_has_put_back():
    with tf.Graph().as_default() as graph:
        old = tf.get_variable("old", [1], initializer=tf.ones_initializer)
        with pytest.raises(KeyError), graph.edit():
            for op in reversed(graph.find()):
                op.remove()
            tf.get_variable("new", [2])
            raise KeyError
        with tf.variable_scope("", reuse=tf.AUTO_REUSE):
            assert tf.get_variable("old") is old
            assert tf.get_variable("new", [3]).shape == [3]


def test_an_initializer_may_require_partition_info():
    with tf.Session(graph=tf.Graph()) as session:
        ones = tf.get_variable("w", [2], initializer=lambda shape, dtype, partition_info: tf.ones(shape))
        session.run(ones.initializer)
        assert session.run(ones).tolist() == [1, 1]


def test_a_fetched_variable_shows_the_writes_of_its_call(session):
    variable = tf.Variable(1)
    session.run(variable.initializer)
    assert session.run([variable, variable.assign_add(1)]) == [2, 2]


def test_a_read_after_a_write_sees_it_whatever_else_is_fetched(session):
    variable = tf.Variable(1)
    session.run(variable.initializer)
    before = variable * 1
    with tf.control_dependencies([before]):
        write = variable.assign_add(1)
    with tf.control_dependencies([write]):
        after = variable * 1
    assert session.run([before, after]) == [1, 2]


def test_an_assignment_passes_its_reference_on(session):
    variable = tf.Variable(1, use_resource=False)
    first = tf.assign(variable, 5)
    with tf.control_dependencies([tf.assign_add(first, 2)]):
        assert (first * 1).eval() == variable.eval() == 7


def test_an_assignment_is_checked_against_the_value_that_is_held(session):
    variable = tf.Variable([1, 2], use_resource=False, validate_shape=False)
    session.run(variable.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        session.run(tf.assign(variable, [3]))
    assert session.run(tf.assign(variable, [3], validate_shape=False)).tolist() == [3]


def test_a_fed_operation_still_runs_if_it_is_waited_for(session):
    variable = tf.Variable(1)
    session.run(variable.initializer)
    doubled = variable.assign_add(1) * 2
    assert session.run([doubled, variable], {doubled: 9}) == [9, 1]
    assert session.run([doubled, doubled.op, variable], {doubled: 9}) == [9, None, 2]


def test_a_shape_is_not_taken_from_a_constant_that_a_feed_replaces(session):
    count = tf.constant(3)
    shape = tf.raw_ops.Shape(input=tf.range(count))
    assert shape.eval().tolist() == [3]
    with pytest.raises(**NOT_RUN):
        shape.eval({count: 5})


def test_a_function_without_arguments_decides_the_dtype_of_its_variable(session):
    assert tf.get_variable("v", initializer=lambda: tf.constant([1])).dtype.base_dtype == tf.int32


def test_names_that_tensorflow_leaves_free_stay_free(session):
    tf.assign_add(tf.Variable(1, use_resource=True), 1, name="step")
    assert tf.no_op("step").name == "step"
    tf.reduce_sum(tf.constant(1.0, name="scalar"))
    assert session.graph.get_operation_by_name("Sum").inputs[1].name == "range:0"


def test_a_saver_that_keeps_every_checkpoint_lists_none(session, tmp_path):
    session.run(tf.Variable(1).initializer)
    saver = tf.train.Saver(max_to_keep=None)
    prefixes = [saver.save(session, tmp_path / "model", step) for step in (1, 2)]
    assert saver.last_checkpoints == []
    assert tf.train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths == prefixes[1:]


def test_a_meta_graph_without_a_saver_gets_one_of_all_variables(session, tmp_path):
    tf.Variable(1, name="v")
    saver = tf.train.import_meta_graph(tf.train.export_meta_graph(), import_scope="copy")
    session.run(tf.global_variables_initializer())
    assert tf.train.list_variables(saver.save(session, tmp_path / "model")) == [("copy/v", []), ("v", [])]


def test_default_scope_names_start_anew_at_every_depth(session):
    def enter(*arguments):
        with tf.variable_scope(*arguments) as scope:
            return scope

    with tf.variable_scope("a"):
        enter("b/c")
    assert enter(None, "a/b/c").name == "a/b/c"
    with tf.variable_scope(tf.get_variable_scope()):
        inner = enter("d/e")
    assert enter(None, "d/e").name == "d/e"
    enter("d")
    enter(inner)
    assert enter(None, "d/e").name == "d/e_1"
