"""Results of the paths that only wide nodes, large files and many signatures take."""

import gc
import weakref
from pathlib import Path

import numpy as np
from builders import T, placeholder, sketch
from edited import LOOP

import graphcore as tf
from graphcore import transforms

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_wide_node_gives_the_same_lists_each_time():
    with tf.Graph().as_default() as graph:
        parts = tf.raw_ops.Unpack(value=tf.placeholder(tf.float32, [100]), num=100)
        pack = tf.raw_ops.Pack(values=parts).op
        assert pack.inputs == pack.inputs == tuple(parts)
        assert parts[7].consumers() == [pack]
        copy = tf.identity(parts[7]).op
    assert parts[7].consumers() == [pack, copy]
    parts[0].op.outputs.pop()
    assert parts[0].op.outputs == parts
    alive = weakref.ref(graph)
    del graph, parts, pack, copy
    gc.collect()
    assert alive() is None


def test_a_repeated_listing_follows_the_graph():
    with tf.Graph().as_default() as graph:
        first = tf.no_op()
        for _ in range(3):
            assert graph.get_operations().pop() is first
        second = tf.no_op()
    assert graph.get_operations() == [first, second]


def test_a_control_input_is_added_once():
    with tf.Graph().as_default():
        *sources, a, b = [tf.no_op() for _ in range(6)]
    for source in sources + sources:
        a._add_control_input(source)
        b._add_control_input(source)
    assert a.control_inputs == b.control_inputs == sources


def test_each_signature_gets_the_inputs_that_it_needs_through_a_loop():
    loop = [line.replace("body Exp switch:1", "body Add switch:1 step") for line in LOOP]
    step = f'step Enter scaled | {T}; frame_name=s: "loop"; is_constant=b: true'
    nodes = [
        placeholder("x", []),
        placeholder("w", []),
        f"scaled Neg w | {T}",
        step,
        *loop,
        f"side Neg x | {T}",
    ]
    graph = tf.load(sketch(*nodes).SerializeToString())
    for name in ("exit", "side"):
        signature = tf.SignatureDef()
        signature.inputs["x"].name, signature.outputs["y"].name = "x:0", f"{name}:0"
        graph.signatures[name] = signature
    part = transforms.cut(graph, ["scaled"], ["exit", "side"])
    inputs = {name: sorted(signature.inputs) for name, signature in part.signatures.items()}
    assert inputs == {"exit": ["scaled", "x"], "side": ["x"]}


def test_a_large_file_is_reported_on_in_place_and_survives_being_loaded(tmp_path):
    path, weights = tmp_path / "large.pb", np.arange(3_000_000, dtype=np.float32)
    with tf.Graph().as_default() as graph:
        tf.constant(weights, name="w") + tf.placeholder(tf.float32)
    graph.save(path)
    assert tf.summarize(path).parameters.total == weights.size
    loaded = tf.load(path)
    path.write_bytes(b"")
    assert np.array_equal(tf.read_constant(loaded.get_operation_by_name("w")), weights)


def test_a_part_of_a_graph_that_is_mostly_weights_is_that_of_any_other():
    colocated = f'y Neg w ^x | {T}; _class=list {{ s: "loc:@near" }}'
    light = sketch(placeholder("x"), "w Const", "unused Const", "near NoOp", colocated)
    heavy = tf.GraphDef.FromString(light.SerializeToString())
    heavy.node[2].attr["value"].tensor.tensor_content = bytes(1 << 20)
    parts = [tf.graph_util.extract_sub_graph(graph_def, ["y"]) for graph_def in (light, heavy)]
    assert [node.name for node in parts[1].node] == ["x", "w", "near", "y"]
    assert parts[0] == parts[1]


def test_the_static_value_of_a_split_along_a_later_axis():
    values = np.arange(12).reshape(2, 6)
    with tf.Graph().as_default():
        parts = tf.raw_ops.Split(axis=-1, value=values, num_split=3)
    assert [tf.get_static_value(part).tolist() for part in parts] == [
        part.tolist() for part in np.split(values, 3, -1)
    ]


def test_a_message_that_is_mostly_weights_is_imported_whole():
    graph_def = tf.load(EXAMPLES / "classifier").as_graph_def()
    weights = graph_def.node.add(name="weights", op="Const")
    weights.attr["dtype"].type = tf.float32.as_datatype_enum
    weights.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(np.arange(1 << 20, dtype="f")))
    from_message, from_bytes = tf.Graph(), tf.Graph()
    from_message.import_graph_def(graph_def)
    from_bytes.import_graph_def(graph_def.SerializeToString())
    assert from_message.as_graph_def() == from_bytes.as_graph_def()
    assert from_message.functions and tf.read_constant(from_message["weights"])[-1] == (1 << 20) - 1
