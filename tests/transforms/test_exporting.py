import shutil
from pathlib import Path

import pytest
from builders import T, const, loaded, placeholder, sketch

import graphcore
from graphcore import transforms
from graphcore.messages import MetaGraphDef, SavedModel

EXAMPLE = Path(__file__).parents[2] / "examples/classifier"
CHAIN = [placeholder("x", [None, 2]), f"h Neg x | {T}", f"y Abs h | {T}"]
LOOKUP = [
    placeholder("word", [], "DT_STRING"),
    const("unknown", -1, "int64"),
    "table HashTableV2 | key_dtype=type: DT_STRING; value_dtype=type: DT_INT64",
    "id LookupTableFindV2 table word unknown | Tin=type: DT_STRING; Tout=type: DT_INT64",
]
FILL = "fill InitializeTableFromTextFileV2 table path | key_index=i: -2; value_index=i: -1"


def exported(graph, folder, outputs=None, inputs=None):
    graph.export_saved_model(folder, outputs, inputs)
    (meta_graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return meta_graph


def tensors_of(meta_graph):
    signature = meta_graph.signature_def["serving_default"]
    return [
        {key: info.name for key, info in infos.items()} for infos in (signature.inputs, signature.outputs)
    ]


def model_with_an_asset(folder, filename="words.txt"):
    meta_graph = MetaGraphDef(graph_def=sketch(*LOOKUP, placeholder("path", [], "DT_STRING"), FILL))
    meta_graph.meta_info_def.tags.append("serve")
    meta_graph.asset_file_def.add(filename=filename, tensor_info={"name": "path:0"})
    meta_graph.collection_def["legacy_init_op"].node_list.value.append("fill")
    meta_graph.signature_def["serving_default"].outputs["id"].name = "id:0"
    (folder / "assets").mkdir(parents=True)
    (folder / "assets" / filename).write_text("a\nb\n")
    (folder / "saved_model.pb").write_bytes(SavedModel(meta_graphs=[meta_graph]).SerializeToString())
    return graphcore.load(folder)


def test_a_frozen_model_loads_again(tmp_path):
    graph = transforms.freeze(graphcore.load(EXAMPLE))
    assert exported(graph, tmp_path / "models/1").meta_info_def.tags == ["serve"]
    again = graphcore.load(tmp_path / "models/1")
    assert again.signatures == graph.signatures
    assert again.as_graph_def() == graph.as_graph_def()


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [(None, {"y": "y:0"}), (["h", "y:0"], {"h": "h:0", "y": "y:0"}), ({"negated": "h"}, {"negated": "h:0"})],
)
def test_a_bare_graph_gets_a_signature(tmp_path, outputs, expected):
    assert tensors_of(exported(loaded(*CHAIN), tmp_path, outputs)) == [{"x": "x:0"}, expected]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [("x", {"x": "x:0"}), ({"in": "x"}, {"in": "x:0"}), ({"x": "h"}, {"x": "h:0"}), ([], {"x": "x:0"})],
)
def test_inputs_are_chosen(tmp_path, inputs, expected):
    assert tensors_of(exported(loaded(*CHAIN), tmp_path, None, inputs)) == [expected, {"y": "y:0"}]


def test_an_input_has_one_key(tmp_path):
    with pytest.raises(ValueError, match="'x:0' is both the input 'a' and 'b'"):
        exported(loaded(*CHAIN), tmp_path, "y", {"a": "x", "b": "x"})


def test_nothing_is_overwritten(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "model")
    for target in (folder, folder / "saved_model.pb"):
        with pytest.raises(FileExistsError):
            loaded(*CHAIN).export_saved_model(target)
    assert (folder / "saved_model.pb").read_bytes() == (EXAMPLE / "saved_model.pb").read_bytes()


def test_a_failure_leaves_nothing(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr("os.replace", fail)
    with pytest.raises(OSError, match="full"):
        loaded(*CHAIN).export_saved_model(tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_assets_and_the_init_op_come_along(tmp_path):
    graph = transforms.freeze(model_with_an_asset(tmp_path / "in"), ["fill"], "serving_default")
    meta_graph = exported(graph, tmp_path / "out")
    assert (tmp_path / "out/assets/words.txt").read_text() == "a\nb\n"
    assert meta_graph.asset_file_def[0].tensor_info.name == "path:0"
    assert meta_graph.collection_def["saved_model_main_op"].node_list.value == ["fill"]
    assert tensors_of(meta_graph) == [{"word": "word:0"}, {"id": "id:0"}]


def test_a_missing_asset_is_refused(tmp_path):
    graph = model_with_an_asset(tmp_path / "in")
    (tmp_path / "in/assets/words.txt").unlink()
    with pytest.raises(ValueError, match=r"words\.txt, which is missing"):
        graph.export_saved_model(tmp_path / "out")


def test_an_asset_outside_its_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="outside the folder of assets"):
        model_with_an_asset(tmp_path / "in", "../words.txt").export_saved_model(tmp_path / "out")


def test_collections_come_along_but_for_one_that_no_loader_can_read(tmp_path):
    graph = loaded(*CHAIN)
    graph.add_to_collections(["hidden", "saveable_objects"], graph.get_operation_by_name("h"))
    assert list(exported(graph, tmp_path).collection_def) == ["hidden"]


def test_initialisers_of_a_bare_graph_are_run_on_loading(tmp_path):
    graph = loaded(*LOOKUP, const("path", "words.txt"), FILL, FILL.replace("fill", "again", 1))
    meta_graph = exported(graph, tmp_path)
    main_op = meta_graph.graph_def.node[-1]
    assert meta_graph.collection_def["saved_model_main_op"].node_list.value == [main_op.name]
    assert main_op.input == ["^fill", "^again"]


def test_a_table_without_its_initialiser_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no node fills lookup table 'table'"):
        loaded(*LOOKUP).export_saved_model(tmp_path)


def test_a_variable_that_the_init_op_sets_can_be_exported_again(tmp_path):
    nodes = (
        "v VariableV2 | dtype=type: DT_FLOAT; shape=shape {}",
        const("one", 1.0),
        f"set Assign v one | {T}",
    )
    meta_graph = MetaGraphDef(graph_def=sketch(*nodes, f"y Neg v | {T}"))
    meta_graph.collection_def["legacy_init_op"].node_list.value.append("set")
    graphcore.load(meta_graph.SerializeToString()).export_saved_model(tmp_path / "out", "y")
    assert graphcore.load(tmp_path / "out").init_op.name == "set"


def test_an_asset_that_never_came_is_refused_only_where_it_is_needed(tmp_path):
    model_with_an_asset(tmp_path / "in")
    (tmp_path / "in/assets/words.txt").unlink()
    graph = graphcore.load(tmp_path / "in")
    with pytest.raises(ValueError, match=r"words\.txt, which is missing"):
        graph.export_saved_model(tmp_path / "out")
    with pytest.warns(UserWarning, match="came without assets/words.txt"):
        assert exported(graph, tmp_path / "out", "unknown").asset_file_def[0].filename == "words.txt"
