import pytest

import graphcore as tf

SCALAR = tf.TensorSpec([])


@pytest.fixture(autouse=True)
def session():
    with tf.Session(graph=tf.Graph()) as session:
        yield session


def test_a_call_must_have_the_plain_values_and_keys_of_the_trace():
    scale = tf.function(lambda pair, by: (pair["p"] - pair["q"]) * by)
    traced, pair = scale.get_concrete_function({"p": SCALAR, "q": SCALAR}, 3), {"p": 5.0, "q": 1.0}
    assert [traced(pair).eval(), traced(pair, 3).eval(), traced(by=3, pair=pair).eval()] == [12] * 3
    for arguments in ((pair, 4), ({"z": 5.0, "q": 1.0},), ()):
        with pytest.raises(TypeError, match="other arguments"):
            traced(*arguments)


def test_equal_arguments_share_a_trace():
    trace = tf.function(lambda x, by: x).get_concrete_function
    assert trace(SCALAR, 1) is trace(tf.TensorSpec([]), by=1)
    assert len({trace(SCALAR, by) for by in (1, True, 1.0, [1], (1,), {1})}) == 6


def test_the_input_signature_decides():
    double = tf.function(lambda x: x * 2, [tf.TensorSpec([None], tf.float64)])
    assert repr(double([1, 2]).eval()) == "array([2., 4.])"
    assert double.get_concrete_function(tf.TensorSpec([2], tf.float64)).inputs[0].shape.as_list() == [None]
    with pytest.raises(TypeError, match="does not fit"):
        double.get_concrete_function(SCALAR)


def test_arguments_must_fit_the_input_signature_however_they_are_given():
    same = tf.function(lambda x: x, [tf.TensorSpec([2])])
    for wrong in (tf.zeros([3]), tf.zeros([2], tf.int32)):
        for call in (same, same.get_concrete_function):
            with pytest.raises(TypeError, match="does not fit"):
                call(x=wrong)


def test_defaults_and_further_arguments_count_beside_an_input_signature():
    scale = tf.function(lambda x, shift=1.0, by=2: (x + tf.cast(shift, shift.dtype)) * by, [SCALAR, SCALAR])
    assert scale(3.0).eval() == 8
    assert scale.get_concrete_function(SCALAR, SCALAR, by=5)(3.0, 1.0).eval() == 20


def test_a_block_that_calls_a_function_can_be_undone():
    graph, traced = tf.Graph(), tf.function(lambda x: x, [SCALAR]).get_concrete_function()
    signatures = graph.signatures
    signatures["old"] = tf.saved_model.build_signature_def()
    with pytest.raises(KeyError), graph.edit():
        traced(1.0)
        graph.signatures["new"] = graph.signatures.pop("old")
        raise KeyError
    assert graph.signatures is signatures and list(signatures) == ["old"]


def test_a_nested_argument_is_saved_with_a_key_for_each_item(tmp_path):
    traced = tf.function(lambda x: x[0] - x[1]).get_concrete_function([SCALAR, SCALAR])
    tf.saved_model.save(tf.Module(), tmp_path, traced)
    serve = tf.saved_model.load(tmp_path).signatures["serving_default"]
    assert serve(x=5.0, x_1=1.0)["output_0"].eval() == 4


def test_loaded_lists_may_be_deep_or_damaged(tmp_path):
    tf.saved_model.save(tf.Module(), tmp_path, tf.function(lambda x: x, [SCALAR]))
    model = tf.saved_model.loader.parse_saved_model(tmp_path)
    nodes, depth = model.meta_graphs[0].object_graph_def.nodes, 3000
    nodes.add(children=[{"local_name": "deep", "node_id": 1}, {"local_name": "lost", "node_id": -1}])
    for index in range(1, depth + 1):
        child = {"local_name": "0", "node_id": index % depth + 1}
        nodes.add(user_object={"identifier": "trackable_list_wrapper"}, children=[child])
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString())
    root = tf.saved_model.load(tmp_path)
    inner = root.deep
    for _ in range(depth):
        (inner,) = inner
    assert inner is root.deep
    with pytest.raises(ValueError, match="damaged"):
        _ = root.lost
