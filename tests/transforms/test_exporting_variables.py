"""SavedModels and meta graphs that are written with their variables."""

import os
import pickle
import shutil

import numpy as np
import pytest
from builders import T, const, loaded, placeholder, sketch
from command_line import run
from model.test_given_values import NEW, given
from model.test_model import CLASSIFIER_KERNEL, side_by_side, trained
from transforms.test_exporting import exported, tensors_of
from transforms.test_freezing import EXAMPLE, KERNEL, PLAIN, READ, meta_graph, restoring, value_of, variable

import graphcore
from graphcore import errors, read_checkpoint, transforms
from graphcore.messages import CollectionDef, MetaGraphDef, VariableDef


def values(graph):
    return {name: one.value.tolist() for name, one in graph.variables.items()}


def written(graph, prefix):
    graph.export_meta_graph(prefix)
    return MetaGraphDef.FromString(prefix.with_suffix(".meta").read_bytes())


def collected(meta):
    """Variables are listed by their names."""
    lists = {
        key: list(getattr(one, one.WhichOneof("kind")).value) for key, one in meta.collection_def.items()
    }
    return {
        key: [VariableDef.FromString(one).variable_name for one in items] if "variables" in key else items
        for key, items in lists.items()
    }


def with_checkpoint(folder, nodes, arrays, **collections):
    graphcore.write_checkpoint(folder / "in", arrays)
    stored = {key: CollectionDef(**fields) for key, fields in collections.items()}
    meta = MetaGraphDef(graph_def=sketch(*nodes), collection_def=stored)
    (folder / "in.meta").write_bytes(meta.SerializeToString())
    return graphcore.load(folder / "in")


def test_a_saved_model_keeps_its_variables_and_has_one_saver(tmp_path):
    model = graphcore.load(EXAMPLE)
    meta = exported(model, tmp_path / "first")
    again = graphcore.load(tmp_path / "first")
    assert values(again) == values(model) and again.signatures["count"] == model.signatures["count"]
    assert sorted(read_checkpoint(tmp_path / "first")) == ["bias", "calls", "kernel"]
    assert not meta.HasField("object_graph_def") and str(meta).count('op: "RestoreV2"') == 1
    assert collected(meta)["trainable_variables"] == ["bias:0", "kernel:0"]
    assert exported(again, tmp_path / "second").graph_def == meta.graph_def
    assert model.as_graph_def() == graphcore.load(EXAMPLE).as_graph_def()


def test_merged_models_with_the_same_entries_stay_apart(tmp_path):
    both = side_by_side(a=graphcore.load(EXAMPLE), b=given(graphcore.load(EXAMPLE), "kernel", NEW))
    both.export_saved_model(tmp_path / "out")
    both.export_meta_graph(tmp_path / "model")
    for path in "out", "model":
        found = values(graphcore.load(tmp_path / path))
        assert (found["a/kernel"], found["b/kernel"]) == (CLASSIFIER_KERNEL, NEW)


def test_the_default_outputs_are_not_those_of_the_saver(tmp_path):
    nodes = [variable(op="VariableV2"), f"y Neg v | {T}", f"v/read Identity v | {T}", *restoring(ref=True)]
    graph = with_checkpoint(tmp_path, nodes, {"layer/kernel": np.float32(KERNEL)})
    assert tensors_of(exported(graph, tmp_path / "out")) == [{}, {"y": "y:0"}]


def test_a_variable_without_a_value_is_refused_where_it_is_needed(tmp_path):
    graph = loaded(variable(), READ, f"y Neg read | {T}", placeholder("x"), f"z Neg x | {T}")
    for export in (graph.export_saved_model, graph.export_meta_graph):
        with pytest.raises(ValueError, match=r"has a value for 'v'.*set_value"):
            export(tmp_path / "out")
    assert not os.listdir(tmp_path)
    assert not exported(graph, tmp_path / "part", "z").collection_def
    given(graph, "v", KERNEL).export_saved_model(tmp_path / "out")
    assert values(graphcore.load(tmp_path / "out")) == {"v": KERNEL}


def test_a_given_value_outlasts_the_init_op(tmp_path):
    nodes = variable(shape=[]), READ, const("one", 1.0), "set AssignVariableOp v one | dtype=type: DT_FLOAT"
    given(meta_graph(*nodes, init_op="set"), "v", 7).export_saved_model(tmp_path, "read")
    assert value_of(transforms.freeze(graphcore.load(tmp_path), "read")) == 7


@pytest.mark.parametrize(
    ("kept", "entries"), [([0, 1], {"w": KERNEL}), ([1], {"w/part_1": [[3], [6]]})], ids=["all", "one"]
)
def test_the_parts_of_a_variable_share_an_entry_if_all_are_there(tmp_path, kept, entries):
    nodes = [variable("w/part_0", shape=[2, 2]), variable("w/part_1", shape=[2, 1])]
    graph = with_checkpoint(tmp_path, nodes, {"w": np.float32(KERNEL)})
    transforms.cut(graph, outputs=[f"w/part_{index}" for index in kept]).export_meta_graph(tmp_path / "out")
    assert {name: array.tolist() for name, array in read_checkpoint(tmp_path / "out").items()} == entries
    assert values(graphcore.load(tmp_path / "out"))["w/part_1"] == [[3], [6]]


def test_collections_follow_edits_merges_and_pickles(tmp_path):
    nodes = [
        variable(),
        READ,
        f"y Neg read | {T}",
        variable("slot"),
        "step NoOp ^slot",
        placeholder("x", [2]),
    ]
    nodes += [const("axis", 0), f"halves Split axis x | {T}; num_split=i: 2", f"z Neg halves:1 | {T}"]
    defs = [VariableDef(variable_name=name).SerializeToString() for name in ("v:0", "slot:0", "gone:0")]
    graph = with_checkpoint(
        tmp_path,
        nodes,
        dict.fromkeys(["v", "slot"], np.float32(KERNEL)),
        variables={"bytes_list": {"value": [*defs, b"\xff"]}},
        ends={"node_list": {"value": ["y:0", "gone", "step", "halves:1"]}},
        epoch={"int64_list": {"value": [3]}},
    )
    graph.add_to_collection("ends", graph.get_operation_by_name("read"))
    graph.add_to_collection("note", "text")
    part = pickle.loads(pickle.dumps(transforms.cut(graph, "halves:1", ["y", "z"])))
    assert collected(written(side_by_side(a=part), tmp_path / "out")) == {
        "variables": ["a/v:0"],
        "ends": ["a/y:0", "a/halves_1:0", "a/read"],
        "epoch": [3],
        "note": [b"text"],
    }
    assert list(read_checkpoint(tmp_path / "out")) == ["a/v"]
    assert "variables" not in written(transforms.freeze(graph, "y"), tmp_path / "out").collection_def


@pytest.mark.parametrize("in_place", [True, False])
def test_a_renamed_variable_keeps_its_value_and_its_collections(tmp_path, in_place):
    stored = VariableDef(variable_name="v:0", initializer_name="start").SerializeToString()
    graph = with_checkpoint(
        tmp_path,
        [variable(), READ, "start NoOp ^read", *restoring()],
        {"layer/kernel": np.float32(KERNEL)},
        variables={"bytes_list": {"value": [stored]}},
        steps={"node_list": {"value": ["start", "read:0"]}},
    )
    names = {"v": "w", "start": "go", "read": "value"}
    for old, new in names.items() if in_place else ():
        graph[old].rename(new)
    meta = written(graph if in_place else transforms.rename(graph, names), tmp_path / "out")
    assert collected(meta) == {"variables": ["w:0"], "steps": ["go", "value:0"]}
    assert (
        VariableDef.FromString(meta.collection_def["variables"].bytes_list.value[0]).initializer_name == "go"
    )
    assert read_checkpoint(tmp_path / "out")["w"].tolist() == KERNEL


def test_a_variable_that_nothing_reads_any_more_is_cut_away(tmp_path):
    graph = graphcore.load(EXAMPLE)
    with graph.edit():
        other = graphcore.raw_ops.VarHandleOp(dtype="float32", shape=[3, 2], shared_name="new", name="new")
        other.op.set_value(NEW)
        graph["scores"].op.set_input(1, other)
    transforms.cut(graph, outputs="scores").export_saved_model(tmp_path)
    assert sorted(read_checkpoint(tmp_path)) == ["bias", "new"]
    assert values(graphcore.load(tmp_path))["new"] == NEW


def test_the_new_saver_takes_the_place_of_those_in_the_collection(tmp_path):
    savers = {"bytes_list": {"value": [b"", b""]}}
    meta = written(
        with_checkpoint(tmp_path, [variable()], {"v": np.float32(KERNEL)}, savers=savers), tmp_path / "out"
    )
    assert collected(meta)["savers"] == [meta.saver_def.SerializeToString()]


def test_a_collection_of_objects_is_left_out_with_a_warning(tmp_path):
    graph = loaded(placeholder("x"))
    graph.add_to_collection("things", object())
    with pytest.warns(UserWarning, match="'things' is left out"):
        assert not written(graph, tmp_path / "out").collection_def


def test_a_meta_graph_replaces_the_one_that_it_was_loaded_from(tmp_path):
    graph = side_by_side(a=trained(tmp_path))
    graph.export_meta_graph(tmp_path / "plain.meta")
    assert values(graphcore.load(tmp_path / "plain")) == {"a/v": KERNEL}
    with pytest.raises(ValueError, match="has changed since the model was loaded"):
        graph.export_meta_graph(tmp_path / "again")


def test_damaged_weights_leave_no_output(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "in")
    shard = folder / "variables/variables.data-00000-of-00001"
    shard.write_bytes(bytes(shard.stat().st_size))
    graph = graphcore.load(folder)
    for export in (graph.export_saved_model, graph.export_meta_graph):
        with pytest.raises(errors.DataLossError):
            export(tmp_path / "new/out")
    assert os.listdir(tmp_path) == ["in"]


def test_a_cut_to_a_folder_gets_the_checkpoint(tmp_path):
    run("cut", EXAMPLE, "--output", "scores", "--keep-variables", "-o", f"{tmp_path}/own/")
    assert sorted(read_checkpoint(tmp_path / "own")) == ["bias", "kernel"]
    loaded(variable(), READ, *restoring()).save(tmp_path / "bare.pb")
    options = ["--output", "read", "--keep-variables", "--checkpoint", PLAIN]
    run("cut", tmp_path / "bare.pb", *options, "-o", f"{tmp_path}/given/")
    assert values(graphcore.load(tmp_path / "given")) == {"v": KERNEL}


def test_a_variable_that_the_saver_computes_is_not_lost_silently(tmp_path):
    saver = [line.replace("v save/r |", "v save/negated |") for line in restoring()]
    stored = {"bytes_list": {"value": [VariableDef(variable_name="v:0").SerializeToString()]}}
    meta = MetaGraphDef(
        graph_def=sketch(variable(), READ, *saver, f"save/negated Neg save/r | {T}"),
        saver_def={"restore_op_name": "save/restore_all"},
        collection_def={"variables": CollectionDef(**stored)},
    )
    with pytest.raises(ValueError, match="has a value for 'v'"):
        graphcore.load(meta.SerializeToString()).export_meta_graph(tmp_path / "out")
