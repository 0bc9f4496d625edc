"""What the fuzzers found. A capped test has Python overwrite what it frees, so stale pointers show."""

import pytest
from builders import T, loaded, placeholder, sketch
from capped import capped

import graphcore
from fuzz.wire import field
from graphcore import transforms


@capped
def test_a_new_signature_has_the_inputs_of_its_outputs():
    graph = loaded(placeholder("x", [2]), f"negated Neg x | {T}")
    assert list(transforms.freeze(graph, "negated:0").signatures["serving_default"].inputs) == ["x"]


def meta_graph_with(rest):
    graph_def = sketch(placeholder("x", [2]), f"y Neg x | {T}")
    return graphcore.load(graphcore.MetaGraphDef(graph_def=graph_def).SerializeToString() + rest)


def test_damage_beside_the_graph_is_named_when_it_is_met(tmp_path):
    signature = field(5, field(1, b"key") + field(2, field(3, b"\xff")))
    saver = field(3, field(1, b"\xff"))
    asset = field(4, field(1, b"saved_model_assets") + field(2, field(5, field(1, field(2, b"\xff")))))
    with pytest.raises(ValueError, match="damaged"):
        len(meta_graph_with(signature).signatures)
    with pytest.raises(ValueError, match="damaged"):
        transforms.freeze(meta_graph_with(saver), "y")
    with pytest.raises(ValueError, match="damaged"):
        meta_graph_with(asset).export_saved_model(tmp_path / "model")


def test_freezing_refuses_a_signature_whose_output_does_not_exist():
    meta_graph = graphcore.MetaGraphDef(graph_def=sketch(placeholder("x"), f"y Neg x | {T}", "done NoOp ^y"))
    signature = meta_graph.signature_def["serving_default"]
    signature.inputs["y"].name, signature.outputs["done"].name = "y:0", "done:0"
    with pytest.raises(ValueError, match="'done'"):
        transforms.freeze(graphcore.load(meta_graph.SerializeToString()))
