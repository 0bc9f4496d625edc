"""Blocks, collections, sessions and the default graph."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import T, names, placeholder, sketch

import graphcore as tf


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def test_names_are_unique_whatever_their_case():
    tf.import_graph_def(sketch("a NoOp", "a_2 NoOp"), name="")
    assert names(tf.no_op(name=name) for name in "Aaa") == ["A_1", "a_3", "a_4"]
    with tf.name_scope("a") as scope:
        assert (scope, tf.no_op().name, tf.no_op(name="top/").name) == ("a_5/", "a_5/NoOp", "top")


def test_a_control_input_is_left_out_where_an_input_implies_it(graph):
    z, a = tf.constant(1, name="z"), tf.constant(1, name="a")
    with tf.control_dependencies([z, a]):
        first = tf.identity(z)
        assert names(first.op.control_inputs) == ["a"]
        assert tf.identity(first).op.control_inputs == []
        assert tf.no_op().node_def.input == ["^z", "^a"]
    assert graph.as_graph_def().node[-1].input == ["^a", "^z"]


def test_imported_control_inputs_are_listed_by_name_before_those_of_a_block():
    with tf.control_dependencies([tf.no_op(name="gate")]):
        (op,) = tf.import_graph_def(sketch("z NoOp", "m NoOp", "op NoOp ^z ^m"), None, ["op"], "")
    assert (names(op.control_inputs), op.node_def.input) == (["m", "z", "gate"], ["^z", "^m", "^gate"])


def test_a_refused_node_does_not_stand_in_for_a_control_input():
    gate, x = tf.no_op(), tf.placeholder(tf.int32, [3])
    with tf.control_dependencies([gate]):
        with pytest.raises(ValueError):
            tf.raw_ops.Reshape(tensor=x, shape=[2])
        with tf.control_dependencies(None):
            free = tf.constant(1)  # takes the row of the refused call's constant
        assert tf.identity(free).op.control_inputs == [gate]


def test_blocks_apply_to_built_and_imported_nodes():
    with tf.device("/gpu:1"):
        target = tf.no_op(name="target")
    with tf.device("/cpu:0"), tf.colocate_with(target), tf.container("box"):
        built = tf.raw_ops.VariableV2(shape=[], dtype=tf.int8).op
        model = sketch("v VariableV2 @/job:ps | dtype=type: DT_INT8; shape=shape {}")
        (imported,) = tf.import_graph_def(model, return_elements=["v"])
    for op in (built, imported):
        assert (op.device, op.colocation_groups()) == ("/device:GPU:1", [b"loc:@target"])
        assert op.get_attr("container") == b"box"


def test_a_failing_device_function_leaves_no_node(graph):
    with tf.device(lambda op: {"Const": "/cpu:0"}[op.type]), pytest.raises(KeyError):
        tf.identity(1)
    assert graph.get_operations() == []


def test_a_plain_value_in_an_input_map_becomes_a_constant():
    model = sketch(placeholder("x"), f"y Relu x | {T}")
    (y,) = tf.import_graph_def(model, {"x": [1.0, 2.0]}, ["y:0"], name="net")
    assert (names(y.op.inputs), y.shape) == (["net/_inputs/Const:0"], [2])
    with pytest.raises(ValueError, match="needs a name"):
        tf.import_graph_def(model, {"x": 1.0}, name="")


@pytest.mark.parametrize("duplicate", [lambda value: pickle.loads(pickle.dumps(value)), copy.deepcopy])
def test_a_duplicate_has_its_own_collections_and_names(graph, duplicate):
    with tf.name_scope("used"):
        x = tf.constant(1)
    tf.add_to_collection("kept", x)
    tf.set_random_seed(3)
    graph.prevent_feeding(x)
    twin = duplicate(x)
    assert twin.graph is not graph
    assert twin.graph.get_collection("kept") == [twin]
    assert (twin.graph.seed, twin.graph.is_feedable(twin), twin.graph.unique_name("used")) == (
        3,
        False,
        "used_1",
    )
    assert graph.unique_name("used") == "used_1"


def test_a_shallow_copy_shares_nothing(graph):
    twin = copy.copy(graph)
    twin.add_to_collection("key", 1)
    assert graph.collections == []


def test_threads_build_in_one_graph(graph):
    def build(index):
        with graph.as_default(), tf.device(f"/task:{index}"):
            return [(tf.constant(1) + step).device for step in range(50)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, range(4))) == [[f"/task:{index}"] * 50 for index in range(4)]
    assert len(set(names(graph.get_operations()))) == 600


def test_a_session_holds_a_graph(graph):
    with tf.Session(graph=tf.Graph()) as session:
        assert tf.placeholder(tf.int8).graph is session.graph is not graph
        assert tf.get_default_session() is session
        with pytest.raises(NotImplementedError, match="does not run graphs"):
            session.run("Placeholder:0")
    assert (tf.get_default_graph(), tf.get_default_session()) == (graph, None)
    with pytest.raises(TypeError, match="graph="):
        tf.Session(graph)


def test_an_interactive_session_may_be_closed_inside_a_later_block(graph):
    session = tf.InteractiveSession(graph=tf.Graph())
    with tf.Graph().as_default() as later:
        session.close()
        assert tf.get_default_graph() is later
    assert tf.get_default_graph() is graph


def test_disabling_v2_behavior_gives_dimensions():
    x = tf.placeholder(tf.int8, [None, 3])
    tf.disable_v2_behavior()
    try:
        assert (x.shape[1].value, str(x.shape), x.shape.as_list()) == (3, "(?, 3)", [None, 3])
    finally:
        tf.enable_v2_behavior()
    assert list(x.shape) == [None, 3]


def test_private_members_edit_a_node(graph):
    x, other = tf.placeholder(tf.float32, [2, 3]), tf.placeholder(tf.float32, [4, 5], "other")
    y, first = tf.reduce_sum(x, 0), tf.no_op()
    y.op._update_input(0, other)
    y.op._set_attr("keep_dims", tf.AttrValue(b=True))
    y.op._set_attr("_mark", tf.AttrValue(i=3))
    y.op._add_control_input(first)
    assert (y._shape_as_list(), y.op.get_attr("_mark"), first._control_outputs) == ([1, 5], 3, [y.op])
    assert (y.op._input_types, y.op._output_types) == ([tf.float32, tf.int32], [1])
    y.op._clear_attr("keep_dims")
    y.op._remove_all_control_inputs()
    assert (y._shape_tuple(), y._rank(), first._control_outputs) == ((5,), 1, [])
    assert y.op.node_def.input[0] == "other:0"
    assert graph._nodes_by_name["other"].outputs[0]._as_node_def_input() == "other"
    first.remove()
    assert len(graph._nodes_by_name) == len(graph._nodes_by_id) == len(graph.get_operations()) == 4
    with pytest.raises(ValueError, match="Sum"):
        y.op._update_input(0, tf.constant("text"))
