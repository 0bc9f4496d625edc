"""The record of a model: what it says, and that it travels with the nodes."""

import copy
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import T, const, loaded, placeholder, sketch
from command_line import run
from edited import FLOAT, attr, call, function, library
from transforms.test_exporting import exported, model_with_an_asset, tensors_of
from transforms.test_freezing import EXAMPLE, KERNEL, PLAIN, READ, meta_graph, restoring, value_of, variable

import graphcore
from graphcore import errors, transforms
from graphcore.messages import MetaGraphDef

CLASSIFIER_KERNEL = [[1, -1], [0.5, 2], [-2, 0.25]]
CHAIN = [placeholder("x", [None, 2]), f"h Neg x | {T}", f"y Abs h | {T}"]
SIGNATURES = {
    "serving_default": ({"features": "x:0"}, {"scores": "y:0"}),
    "other": ({"in": "x:0"}, {"h": "h:0"}),
}


def trained(folder):
    """A .meta file whose variable `v` is restored from the entry `layer/kernel` beside it."""
    for path in PLAIN.parent.glob("plain.*"):
        shutil.copy(path, folder)
    graph_def = sketch(variable(), READ, *restoring())
    meta = MetaGraphDef(graph_def=graph_def, saver_def={"restore_op_name": "save/restore_all"})
    (folder / "plain.meta").write_bytes(meta.SerializeToString())
    return graphcore.load(folder / "plain")


def side_by_side(**sources):
    graph = graphcore.Graph()
    for prefix, source in sources.items():
        graph.import_graph_def(source, graphcore.ImportGraphDefOptions(prefix=prefix))
    return graph


def test_variables_have_their_values():
    model = graphcore.load(EXAMPLE)
    kernel = model.variables["kernel"]
    assert (kernel.name, kernel.dtype, kernel.shape) == ("kernel", graphcore.float32, [3, 2])
    assert kernel.value.tolist() == CLASSIFIER_KERNEL
    assert loaded(variable()).variables["v"].value is None
    assert not transforms.freeze(model).variables


@pytest.mark.parametrize(
    "carried", [lambda graph: graph, copy.deepcopy, transforms.inline_functions, transforms.clear_devices]
)
def test_merged_models_keep_their_own_weights(tmp_path, carried):
    merged = carried(side_by_side(a=trained(tmp_path), b=graphcore.load(EXAMPLE)))
    frozen = transforms.freeze(merged, "a/read", "b/serving_default")
    assert (value_of(frozen, "a/v"), value_of(frozen, "b/kernel")) == (KERNEL, CLASSIFIER_KERNEL)
    assert set(frozen.signatures["b/serving_default"].outputs) == {"label", "scores", "a/read"}


def test_a_graph_that_imports_itself():
    model = graphcore.load(EXAMPLE)
    graphcore.copy_graph(model, model, prefix="twin")
    assert model.variables["twin/kernel"].value.tolist() == CLASSIFIER_KERNEL
    assert [op.name for op in model.init_op.control_inputs] == ["NoOp", "twin/NoOp"]


def test_one_checkpoint_does_not_fill_two_models_alike(tmp_path):
    graph_def = sketch(variable(), READ, *restoring())
    of_graphs = side_by_side(a=trained(tmp_path), b=graphcore.load(graph_def.SerializeToString()))
    of_graphs.save(tmp_path / "merged.pb")
    unmarked = graphcore.load(of_graphs.as_graph_def().SerializeToString())
    for graph in (
        of_graphs,
        side_by_side(a=graph_def, b=graph_def),
        graphcore.load(tmp_path / "merged.pb"),
        unmarked,
    ):
        with pytest.raises(ValueError, match="'a/v' and 'b/v' belong to two merged models"):
            transforms.freeze(graph, ["a/read", "b/read"], checkpoint=PLAIN)
        assert value_of(transforms.freeze(graph, "b/read", checkpoint=PLAIN), "b/v") == KERNEL


def test_a_checkpoint_that_has_changed_or_gone_is_an_error(tmp_path):
    graph = trained(tmp_path)
    assert graph.variables["v"].value.tolist() == KERNEL
    shutil.copy(EXAMPLE / "variables/variables.index", tmp_path / "plain.index")
    for each in (graph, pickle.loads(pickle.dumps(graph))):
        with pytest.raises(ValueError, match="plain has changed since the model was loaded"):
            transforms.freeze(each, "read")
    (tmp_path / "plain.index").unlink()
    with pytest.raises(errors.NotFoundError, match=r"plain\.index"):
        _ = graph.variables["v"].value


def test_a_warm_start_is_no_restore_op():
    graph = loaded(variable("layer/kernel"), *restoring("layer/kernel", entry="empty")[:-1])
    assert value_of(transforms.freeze(graph, "layer/kernel", checkpoint=PLAIN), "layer/kernel") == KERNEL


@pytest.mark.parametrize(
    ("shapes", "last"), [([[1, 3], [1, 3]], [[4, 5, 6]]), ([[2, 2], [2, 1]], [[3], [6]])]
)
def test_the_parts_of_a_variable_need_no_saver(shapes, last):
    graph = loaded(
        *(variable(f"layer/kernel/part_{index}", shape=shape) for index, shape in enumerate(shapes))
    )
    part = transforms.cut(graph, outputs="layer/kernel/part_1")
    for checkpoint in (PLAIN, {"layer/kernel": np.float32(KERNEL)}):
        frozen = transforms.freeze(part, "layer/kernel/part_1", checkpoint=checkpoint)
        assert value_of(frozen, "layer/kernel/part_1") == last


def test_a_damaged_mark_is_named():
    graph = loaded(variable("layer/kernel") + '; _graphcore_mark=s: "[1"')
    with pytest.raises(ValueError, match="_graphcore_mark is damaged"):
        transforms.freeze(graph, "layer/kernel", checkpoint=PLAIN)


def test_a_saved_graph_keeps_its_init_op_and_its_debug_info(tmp_path):
    graph_def = sketch(const("c", 1.0), "start NoOp ^c")
    graph_def.debug_info.files.append("model.py")
    meta = MetaGraphDef(graph_def=graph_def)
    meta.collection_def["legacy_init_op"].node_list.value.append("start")
    transforms.clear_devices(graphcore.load(meta.SerializeToString())).save(tmp_path / "out.pb")
    assert graphcore.load(tmp_path / "out.pb").init_op.name == "start"
    assert graphcore.read_graph_def(tmp_path / "out.pb").debug_info == graph_def.debug_info


def test_merged_models_keep_their_assets_apart(tmp_path):
    first, second = (model_with_an_asset(tmp_path / name) for name in "ab")
    (tmp_path / "b/assets/words.txt").write_text("b\na\n")
    (tmp_path / "b/assets.extra").mkdir()
    (tmp_path / "b/assets.extra/requests").write_text("warm")
    with pytest.raises(ValueError, match=r"words\.txt has changed"):
        os.utime(tmp_path / "b/assets/words.txt", ns=(0, 0))
        second.export_saved_model(tmp_path / "out")
    merged = side_by_side(a=first, b=graphcore.load(tmp_path / "b"))
    transforms.freeze(merged, ["a/id", "b/id"]).export_saved_model(tmp_path / "out")
    again = graphcore.load(tmp_path / "out")
    texts = {tensor: Path(asset).read_text() for tensor, asset in again.assets.items()}
    assert texts == {"a/path:0": "a\nb\n", "b/path:0": "b\na\n"}
    assert [op.name for op in again.init_op.control_inputs] == ["a/fill", "b/fill"]
    assert (tmp_path / "out/assets.extra/requests").read_text() == "warm"


def test_a_graph_def_holds_the_paths_of_its_assets(tmp_path):
    part = transforms.cut(model_with_an_asset(tmp_path / "in"), outputs="id")
    assert "assets" in graphcore.write_model(part, tmp_path / "out.pb").left_behind
    assert value_of(graphcore.load(tmp_path / "out.pb"), "path") == os.fsencode(
        tmp_path / "in/assets/words.txt"
    )


@pytest.mark.parametrize("edit", [transforms.clear_devices, transforms.freeze])
def test_a_saved_graph_keeps_its_assets(tmp_path, edit):
    edit(model_with_an_asset(tmp_path / "in")).save(tmp_path / "saved.pb")
    graphcore.load(tmp_path / "saved.pb").export_saved_model(tmp_path / "out", outputs="id")
    assert Path(graphcore.load(tmp_path / "out").assets["path:0"]).parent == tmp_path / "out/assets"
    (tmp_path / "in/assets/words.txt").write_text("b\na\n")
    with pytest.raises(ValueError, match=r"words\.txt is not the file that came with the model"):
        graphcore.load(tmp_path / "saved.pb").export_saved_model(tmp_path / "again", outputs="id")


def test_a_new_signature_takes_an_input_that_has_a_default(tmp_path):
    defaulted = "x PlaceholderWithDefault one | dtype=type: DT_FLOAT; shape=shape {}"
    graph = meta_graph(const("one", 1.0), defaulted, *CHAIN[1:], signatures=SIGNATURES)
    assert tensors_of(exported(graph, tmp_path, {"new": "y"})) == [{"features": "x:0"}, {"new": "y:0"}]


def test_callers_keep_their_keys_when_the_signature_goes(tmp_path):
    graph = meta_graph(*CHAIN, f"z Exp x | {T}", signatures=SIGNATURES)
    part = pickle.loads(pickle.dumps(transforms.cut(graph, outputs="z")))
    assert not part.signatures
    assert tensors_of(exported(part, tmp_path)) == [{"features": "x:0"}, {"z": "z:0"}]


def test_every_requested_output_is_served(tmp_path):
    graph = meta_graph(*CHAIN, f"z Exp x | {T}", signatures=SIGNATURES)
    graphcore.write_model(graph, f"{tmp_path}/cut/", ["scores", "z"])
    for each in (transforms.freeze(graph, ["y", "z"]), graphcore.load(tmp_path / "cut")):
        assert set(each.signatures["serving_default"].outputs) == {"scores", "z"}
    assert set(transforms.freeze(graph, signature=["other", "serving_default"]).signatures) == set(SIGNATURES)


def test_a_signature_that_breaks_the_promise_of_its_method_predicts():
    nodes = [placeholder("text", [], "DT_STRING"), "x StringToNumber text", f"y Neg x | {T}"]
    graph = meta_graph(*nodes, signatures={"serving_default": ({"inputs": "text:0"}, {"outputs": "y:0"})})
    graph.signatures["serving_default"].method_name = "tensorflow/serving/regress"
    assert transforms.cut(graph, outputs="y").signatures["serving_default"].method_name.endswith("regress")
    assert transforms.cut(graph, "x", "y").signatures["serving_default"].method_name.endswith("predict")


def test_an_output_is_named_apart_from_nodes_in_any_letter_case():
    graph = meta_graph(*CHAIN, signatures={"serving_default": ({}, {"H": "y:0"})})
    assert transforms.freeze(graph).signatures["serving_default"].outputs["H"].name == "H_1:0"


def test_a_call_that_xla_must_compile_is_frozen_as_a_call():
    text = f"""library {{ function {{ ret {{ key: "r" value: "n:value:0" }}
        signature {{ name: "F" input_arg {{ name: "h" type: DT_RESOURCE }}
            output_arg {{ name: "r" type: DT_FLOAT }} }}
        node_def {{ name: "n" op: "ReadVariableOp" input: "h" {attr("dtype", "type: DT_FLOAT")} }} }} }}"""
    types = 'Tin=list { type: DT_RESOURCE }; Tout=list { type: DT_FLOAT }; f=func { name: "F" }'
    node = f"y StatefulPartitionedCall v | {types}; _XlaMustCompile=b: true"
    graph = loaded(variable(), node, *restoring(), extra=text)
    frozen = transforms.freeze(graph, "y", checkpoint=PLAIN)
    assert frozen.get_operation_by_name("y").get_attr("_XlaMustCompile") and value_of(frozen) == KERNEL
    assert transforms.inline_functions(graph).get_operation_by_name("y").type == "Identity"


def test_copy_graph_keeps_functions_of_one_name_apart():
    def model(op):
        inner = function("Inner", ["a"], "n:y:0", ("n", op, ["a"], FLOAT))
        outer = function("Outer", ["a"], "n:out:0", ("n", "Inner", ["a"], ""))
        return loaded(placeholder("x"), call("y", "Outer", "x"), extra=library(inner, outer))

    graph = model("Neg")
    with pytest.raises(errors.InvalidArgumentError, match="two different functions"):
        graph.import_graph_def(model("Exp"), graphcore.ImportGraphDefOptions(prefix="b"))
    graphcore.copy_graph(model("Exp"), graph, prefix="b")
    flat = transforms.inline_functions(graph)
    assert [flat.get_operation_by_name(name).type for name in ("y/n/n", "b/y/n/n")] == ["Neg", "Exp"]


def test_the_command_resizes_only_what_it_keeps(tmp_path):
    nodes = [placeholder(name, [8, 2]) for name in ("x", "labels")]
    loaded(*nodes, placeholder("rate", []), f"y Mul x rate | {T}", f"loss Sub y labels | {T}").save(
        tmp_path / "in.pb"
    )
    options = ["--output", "y", "--resize", "x=?,2", "--fix", "rate=.5", "-o", tmp_path / "out.pb"]
    run("freeze", tmp_path / "in.pb", *options)
    graph = graphcore.load(tmp_path / "out.pb")
    assert (graph.get_tensor_by_name("y:0").shape.as_list(), value_of(graph, "rate")) == ([None, 2], 0.5)


def test_a_function_that_no_node_calls_does_not_tie_two_models_together(tmp_path):
    """TensorFlow 2 saves a function that makes each table or variable, under the shared name of its node."""
    dtype = attr("dtype", "type: DT_FLOAT")
    made = "made", "VarHandleOp", [], dtype + attr("shape", "shape {}") + attr("shared_name", 's: "v"')
    creator = library(
        function("creator", [], "n:value:0", made, ("n", "ReadVariableOp", ["made:resource:0"], dtype))
    )
    held = 'layer/kernel VarHandleOp | dtype=type: DT_FLOAT; shared_name=s: "v"; '
    held += "shape=shape { unknown_rank: true }"
    for path in PLAIN.parent.iterdir():
        shutil.copy(path, tmp_path)
    for name in "plain", "sharded":
        meta = MetaGraphDef(graph_def=sketch(held, extra=creator))
        (tmp_path / f"{name}.meta").write_bytes(meta.SerializeToString())
    merged = graphcore.load(tmp_path / "plain.meta")
    graphcore.copy_graph(graphcore.load(tmp_path / "sharded.meta"), merged, "b")
    assert np.array_equal(merged.variables["layer/kernel"].value, KERNEL)


def test_the_default_signature_keeps_a_key_that_a_merged_model_has_too(tmp_path):
    graph = meta_graph(*CHAIN, signatures=SIGNATURES)
    graphcore.copy_graph(meta_graph(*CHAIN, signatures=SIGNATURES), graph, "b")
    inputs, _ = tensors_of(exported(graph, tmp_path, ["y", "b/y"]))
    assert inputs == {"features": "x:0", "b/x": "b/x:0"}


def test_a_guessed_entry_is_marked_only_once_a_reader_would_guess_otherwise(tmp_path):
    def saved(graph):
        graph.save(tmp_path / "out.pb")
        return (tmp_path / "out.pb").read_bytes()

    parts = [variable(f"layer/kernel/part_{index}", shape=[1, 3]) for index in range(2)]
    graph = loaded(*parts)
    before = saved(graph)
    assert graph.variables["layer/kernel/part_1"].value is None
    assert saved(graph) == saved(pickle.loads(pickle.dumps(graph))) == before
    assert b"_graphcore_mark" not in before
    for changed, name in [
        (transforms.cut(graph, outputs="layer/kernel/part_1"), "layer/kernel/part_1"),
        (side_by_side(a=graph), "a/layer/kernel/part_1"),
    ]:
        frozen = transforms.freeze(graphcore.load(saved(changed)), name, checkpoint=PLAIN)
        assert value_of(frozen, name) == KERNEL[1:]


def test_write_model_names_what_it_takes_in_place_of_a_path(tmp_path):
    with pytest.raises(TypeError, match="Expected a Graph, not str"):
        graphcore.write_model("model.pb", tmp_path / "out.pb")
