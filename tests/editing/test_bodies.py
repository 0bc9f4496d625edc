"""Edits inside functions reach the nodes that call them."""

import numpy as np
import pytest
from builders import T, loaded, placeholder, recorded, shape_of, sketch
from edited import FLOAT, attr, bodies, call, function, library

import graphcore as gc
from fuzz.verifying import require_sound
from graphcore import raw_ops
from graphcore.patterns import op

SHAPES = attr("_output_shapes", "list { shape { dim { size: 2 } } }")
CALLS_INNER = " ".join(
    [*(attr(key, "list { type: DT_FLOAT }") for key in ("Tin", "Tout")), attr("f", 'func { name: "inner" }')]
)


def nested():
    inner = function("inner", ["v"], "act:activations:0", ("act", "Relu", ["v"], FLOAT))
    outer = function("outer", ["v"], "c:output:0", ("c", "PartitionedCall", ["v"], f"{CALLS_INNER} {SHAPES}"))
    traced = attr("_input_shapes", "list { shape { dim { size: 2 } } }")
    functions = (text.replace("ret {", f"{traced} ret {{") for text in (inner, outer))
    nodes = placeholder("x", [2]), f"{call('c', 'outer', 'x')}; {recorded([2])}", f"y Neg c | {T}"
    return loaded(*nodes, extra=library(*functions))


def doubled(body):
    body["act:0"].replace_uses(raw_ops.ConcatV2(values=[body["act:0"], body.inputs[0]], axis=0))


def test_a_new_shape_reaches_every_caller():
    graph = nested()
    inner, outer = graph.functions["inner"], graph.functions["outer"]
    with inner.edit():
        doubled(inner)
    assert inner.outputs[0].op.type == "ConcatV2"
    assert (outer.outputs[0].shape, shape_of(graph, "y")) == ([4], [4])
    assert bodies(graph)["inner"] == ["Relu", "Const", "ConcatV2"]
    require_sound(graph)


def test_a_body_has_its_new_shapes_again_after_an_inner_block_is_undone():
    graph = nested()
    inner, outer = graph.functions["inner"], graph.functions["outer"]
    with graph.edit():
        inner["act"].set_input(0, np.zeros(3, "f"))
        with pytest.raises(KeyError), graph.edit():
            assert inner["act:0"].shape == [3]
            outer["c"].set_device("/cpu:0")
            raise KeyError
        assert inner["act:0"].shape == [3]
    assert shape_of(graph, "y") == [3]


def test_one_false_recorded_shape_discredits_the_others_of_its_node():
    shapes = attr("_output_shapes", "list { shape { dim { size: 2 } } shape { dim { size: 2 } } }")
    merge = ("m", "Merge", ["v"], f"{FLOAT} {attr('N', 'i: 1')} {shapes}")  # Its second output is a scalar.
    body = loaded(extra=library(function("f", ["v"], "m:output:0", merge))).functions["f"]
    assert (shape_of(body, "m:0"), shape_of(body, "m:1")) == (None, [])


def test_a_caller_that_no_longer_fits_refuses_the_edit():
    graph = nested()
    graph["y:0"] + np.ones(2, "f")
    before, inner = graph._stored_bytes(), graph.functions["inner"]
    with pytest.raises(ValueError, match="'add'"), inner.edit():
        doubled(inner)
    assert graph._stored_bytes() == before
    assert inner.outputs[0] is inner["act:0"] and shape_of(graph, "y") == [2]
    require_sound(graph)


def test_the_graphs_block_undoes_what_was_done_in_its_bodies():
    graph = nested()
    before = graph._stored_bytes()
    with pytest.raises(KeyError), graph.edit():
        inner = graph.functions["inner"]
        inner["act"].rename("other")
        with inner.edit():
            inner["other:0"].replace_uses(inner["other:0"][:1])
        assert shape_of(graph, "y") == [1]
        raise KeyError
    assert graph._stored_bytes() == before
    assert inner["act:0"].shape == [2] and shape_of(graph, "y") == [2]


def test_a_wider_input_outdates_the_shapes_inside_functions():
    graph = nested()
    outer = graph.functions["outer"]
    graph["x"].set_attr("shape", [None])
    assert shape_of(graph, "y") == [None]
    assert outer.outputs[0].shape.rank is None
    assert "_output_shapes" not in str(graph.as_graph_def().library)


def test_arguments_and_results_keep_their_dtypes_and_names():
    inner = nested().functions["inner"]
    with pytest.raises(ValueError, match="callers rely on it"):
        inner.inputs[0].op.rename("w")
    with pytest.raises(ValueError, match=r"in function 'inner'.*must be float32"), inner.edit():
        inner["act:0"].replace_uses(raw_ops.Cast(x=inner["act:0"], DstT=gc.int32))
    with inner.edit():
        assert gc.identity(inner.inputs[0], "v").name == "v_1:0"


def test_a_body_takes_no_new_placeholder():
    inner = nested().functions["inner"]
    with pytest.raises(ValueError, match=r"nothing can feed node 'rate' .* 'inner'"), inner.edit():
        inner["act:0"].replace_uses(inner["act:0"] * gc.placeholder(gc.float32, [], "rate"))


def test_a_removed_control_output_leaves_the_header():
    text = function("f", ["v"], "v", ("done", "NoOp", [], ""))
    text = text.replace('name: "f"', 'name: "f" control_output: "done"')
    text = text.replace("ret {", 'control_ret { key: "done" value: "done" } ret {')
    graph = loaded(placeholder("x"), call("c", "f", "x"), extra=library(text))
    graph.functions["f"]["done"].remove()
    (definition,) = graph.as_graph_def().library.function
    assert not (definition.signature.control_output or definition.control_ret or definition.node_def)


def test_a_clone_has_bodies_of_its_own():
    graph = nested()
    clone = graph.clone()
    clone.functions["inner"]["act"].bypass()
    assert (bodies(clone)["inner"], bodies(graph)["inner"]) == ([], ["Relu"])


def test_edits_that_no_shape_rule_sees_are_written_too():
    graph = nested()
    inner = graph.functions["inner"]
    inner["act:0"].replace_uses(gc.identity(inner["act:0"], "spare"))
    graph._function_definition("inner")
    inner["spare"].bypass()
    inner["act"].rename("other")
    inner["other"].set_device("/cpu:0")
    definition = graph._functions["inner"].definition
    assert [(node.name, node.device) for node in definition.node_def] == [("other", "/cpu:0")]
    assert definition.ret["out"] == "other:activations:0"
    require_sound(graph)


def test_a_call_sees_a_change_that_the_traced_shapes_hide():
    untraced = function("f", ["v"], "act:activations:0", ("act", "Relu", ["v"], FLOAT))
    graph = loaded(placeholder("x", [2]), call("c", "f", "x"), extra=library(untraced))
    body = graph.functions["f"]
    with body.edit():
        both = raw_ops.ConcatV2(values=[body["act:0"]] * 2, axis=0)
    body["act:0"].replace_uses(both)
    assert shape_of(graph, "c") == [4]


def with_custom_op():
    nodes = ("m", "Mystery", ["v"], ""), ("act", "Relu", ["m:parts:1"], FLOAT)
    text = function("f", ["v"], "act:activations:0", *nodes)
    return loaded(placeholder("x"), call("c", "f", "x"), extra=library(text))


def inputs_in_function(graph):
    return {node.name: list(node.input) for node in graph._functions["f"].definition.node_def}


def test_an_output_of_a_custom_op_that_nothing_has_read_gets_its_name():
    graph = with_custom_op()
    body = graph.functions["f"]
    with body.edit():
        gc.identity(body["m:0"], "first")
    assert inputs_in_function(graph)["first"] == ["m:parts:0"]


def test_a_rewrite_may_keep_a_custom_op_in_a_function():
    graph = with_custom_op()
    negated = gc.transforms.rewrite(graph, op.Mystery()[1], lambda match: raw_ops.Neg(x=match.output))
    assert inputs_in_function(negated)["m/Neg"] == ["m/original:parts:1"]
    assert inputs_in_function(graph.clone()) == {"m": ["v"], "act": ["m:parts:1"]}


@pytest.mark.parametrize("hint", ["", recorded([2])])
def test_an_edit_of_a_function_reaches_its_callers_though_one_of_them_was_edited_first(hint):
    graph = nested()
    inner, outer = graph.functions["inner"], graph.functions["outer"]
    with graph.as_default():
        direct = sketch(placeholder("w", [2]), f"{call('d', 'inner', 'w')}; {hint}")
        direct.library.CopyFrom(graph.as_graph_def().library)
        gc.import_graph_def(direct, name="")
    with inner.edit():
        raw_ops.Const(value=gc.make_tensor_proto(np.zeros(5, "f")), dtype=gc.dtypes.float32, name="five")
    with graph.edit():
        outer["c"].set_input(0, np.zeros(3, "f"))
        inner["act"].set_input(0, inner["five:0"])
    assert (shape_of(graph, "y"), shape_of(graph, "d")) == ([5], [5])
    require_sound(graph)


def resize(graph, name, size):
    graph.functions[name]["act"].set_input(0, np.zeros(size, "f"))


def two_functions():
    act = "act", "Relu", ["v"], FLOAT
    outer = function("outer", ["v"], "c:output:0", ("c", "PartitionedCall", ["v"], CALLS_INNER))
    functions = (function(name, ["v"], "act:activations:0", act) for name in ("inner", "spare"))
    nodes = placeholder("x", [2]), call("c", "outer", "x"), call("d", "inner", "x")
    return loaded(*nodes, extra=library(outer, *functions))


def test_edits_in_turn_reach_the_callers_that_there_are_by_then():
    graph, spare = two_functions(), gc.AttrValue(func={"name": "spare"})
    resize(graph, "inner", 3)
    graph["d"].set_attr("f", spare)
    resize(graph, "spare", 4)
    assert (shape_of(graph, "c"), shape_of(graph, "d")) == ([3], [4])
    graph.functions["outer"]["c"].set_attr("f", spare)
    graph.create_op("spare", [graph["x:0"]], name="new")
    inner = graph.functions["inner"]
    inner.create_op("spare", inner.inputs, name="new")
    resize(graph, "spare", 5)
    assert [shape_of(graph, name) for name in ("c", "d", "new")] == [[5], [5], [5]]
    assert shape_of(inner, "new") == [5]
    require_sound(graph)


def test_callers_that_a_rollback_brings_back_are_reached():
    graph, spare = two_functions(), gc.AttrValue(func={"name": "spare"})
    with pytest.raises(KeyError), graph.edit():
        graph["d"].set_attr("f", spare)
        graph.functions["outer"]["c"].set_attr("f", spare)
        resize(graph, "spare", 4)
        assert (shape_of(graph, "c"), shape_of(graph, "d")) == ([4], [4])
        raise KeyError
    resize(graph, "inner", 3)
    assert (shape_of(graph, "c"), shape_of(graph, "d")) == ([3], [3])
    require_sound(graph)
