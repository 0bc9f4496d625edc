import pickle
from pathlib import Path

import pytest
from builders import T, placeholder, shape_text, sketch

import graphcore as tf
from graphcore.messages import VariableDef

PLAIN = Path(__file__).parents[1] / "data/checkpoints/plain"


@pytest.fixture
def meta_graph():
    nodes = [
        placeholder("x", [2]),
        f"y Neg x @/gpu:0 | {T}",
        f"w VarHandleOp | dtype=type: DT_FLOAT; shape={shape_text([2])}",
        "w/Assign AssignVariableOp w x | dtype=type: DT_FLOAT",
    ]
    meta = tf.MetaGraphDef(graph_def=sketch(*nodes), saver_def={"restore_op_name": "w/Assign"})
    stored = VariableDef(variable_name="w:0", initializer_name="w/Assign")
    for key in ("variables", "trainable_variables"):
        meta.collection_def[key].bytes_list.value.append(stored.SerializeToString())
    meta.collection_def["outputs"].node_list.value.append("y:0")
    with tf.Graph().as_default():
        yield meta


def test_a_meta_graph_brings_its_collections(meta_graph, tmp_path):
    (tmp_path / "model.meta").write_bytes(meta_graph.SerializeToString())
    saver = tf.train.import_meta_graph(tmp_path / "model.meta", clear_devices=True, import_scope="a")
    assert [(y.name, y.device) for y in tf.get_collection("outputs")] == [("a/y:0", "")]
    assert repr(tf.trainable_variables()) == "[<tf.Variable 'a/w:0' shape=(2,) dtype=float32>]"
    assert tf.global_variables() == tf.trainable_variables()
    assert tf.global_variables()[0].trainable
    assert saver.saver_def.restore_op_name == "a/w/Assign"


def test_a_refused_meta_graph_changes_nothing(meta_graph):
    meta_graph.collection_def["wrong"].node_list.value.append("none:0")
    with pytest.raises(KeyError, match="'none'"):
        tf.train.import_meta_graph(meta_graph, clear_devices=True)
    assert tf.get_default_graph().get_operations() == tf.global_variables() == []
    assert meta_graph.graph_def.node[1].device == "/gpu:0"


def test_another_kind_of_file_is_named(meta_graph, tmp_path):
    path = tf.io.write_graph(meta_graph.graph_def, tmp_path, "graph.pb", as_text=False)
    with pytest.raises(ValueError, match="is a GraphDef, not a MetaGraphDef"):
        tf.train.import_meta_graph(path)


def test_looking_into_a_checkpoint(tmp_path):
    assert tf.train.latest_checkpoint(tmp_path) is None
    (tmp_path / "checkpoint").write_text(f'model_checkpoint_path: "{PLAIN.as_posix()}"')
    assert Path(tf.train.latest_checkpoint(tmp_path)) == PLAIN
    assert ("layer/kernel", [2, 3]) in tf.train.list_variables(tmp_path)
    assert tf.train.load_variable(PLAIN, "layer/kernel:0").tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(tf.errors.NotFoundError, match="Did you mean 'layer/kernel'"):
        tf.train.load_checkpoint(PLAIN).get_tensor("layer/kernal")


def test_the_error_for_an_absent_entry_is_pickled_with_its_message():
    with pytest.raises(tf.errors.NotFoundError) as caught:
        tf.train.load_checkpoint(PLAIN).get_tensor("layer/kernal")
    assert "Did you mean 'layer/kernel'" in pickle.loads(pickle.dumps(caught.value)).message


def test_a_reader_lists_its_entries():
    assert b"layer/kernel (DT_FLOAT) [2,3]" in tf.train.NewCheckpointReader(PLAIN).debug_string().split(b"\n")


def test_a_variable_is_an_element_of_its_graph(meta_graph):
    tf.train.import_meta_graph(meta_graph)
    (variable,) = tf.trainable_variables()
    assert tf.get_default_graph().as_graph_element(variable).name == "w:0"
    with tf.colocate_with(variable), tf.control_dependencies([variable]):
        op = tf.no_op()
    assert op.colocation_groups() == [b"loc:@w"]
    assert op.control_inputs == tf.group(variable).control_inputs == [variable.op]


def test_a_collection_that_cannot_be_stored_is_left_out():
    with tf.Graph().as_default():
        for key, items in {"mixed": [1, "a"], "objects": [{}], "floats": [1.5, 2]}.items():
            tf.get_collection_ref(key).extend(items)
        with pytest.warns(UserWarning, match="leaves out the collection '(mixed|objects)'"):
            collections = tf.train.export_meta_graph().collection_def
    assert {key: one.float_list.value for key, one in collections.items()} == {"floats": [1.5, 2]}


def test_checkpoints_are_found_by_pattern_and_removed_by_version(tmp_path):
    for name in ("old", "old.meta", "new-1.index"):
        (tmp_path / name).touch()
    assert tf.train.checkpoint_exists(tmp_path / "new-*")
    tf.train.remove_checkpoint(tmp_path / "old", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["new-1.index"]
