import struct

import google_crc32c
import numpy as np
import pytest
from builders import T, const, placeholder, sketch
from command_line import EXAMPLES, classifier_in

import graphcore
from graphcore.messages import SavedModel


def diff(a, b, **options):
    return graphcore.diff(a.SerializeToString(), b.SerializeToString(), **options)


def changes(found):
    return {each.name: [tuple(change) for change in each.changes] for each in found.changed}


def test_spelling_does_not_count():
    listed = "value=tensor { dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: nan }"
    a = sketch(const("c", np.full(3, np.nan, np.float32)), placeholder("x"), f"y MatMul x c ^x ^c | {T}")
    b = sketch(
        f"y MatMul x:0 c ^c ^x ^c | transpose_a=b: false; {T}",
        placeholder("x"),
        f"c Const | dtype=type: DT_FLOAT; {listed}",
        producer=27,
    )
    b.node[0].experimental_debug_info.original_node_names.append("old")
    assert diff(a, b) == ([], [], [], ["The producer versions are 1205 and 27."])
    assert not diff(a, b)


def test_each_part_of_a_node():
    a = sketch("gone NoOp", f"y MatMul a b ^c @/cpu:0 | {T}; _note=s: 'x'", f"z Neg y | {T}")
    b = sketch("new NoOp", "y MatMul b a:1 | T=type: DT_HALF; transpose_b=b: true", f"z Abs y | {T}")
    found = diff(a, b)
    assert (found.removed[0][:3], found.added[0][:3]) == (("node", "gone", "NoOp"), ("node", "new", "NoOp"))
    assert changes(found) == {
        "y": [
            ("inputs", None, "a, b", "b, a:1", None),
            ("control inputs", None, "c", None, None),
            ("device", None, "/cpu:0", None, None),
            ("attr", "T", "float32", "float16", None),
            ("attr", "_note", "'x'", None, None),
            ("attr", "transpose_b", "False", "True", None),
        ],
        "z": [("op", None, "Neg", "Abs", None)],
    }
    assert len(changes(diff(a, b, ignore_attrs=["T", "_note"]))["y"]) == 4


@pytest.mark.parametrize("dtype", [graphcore.float32, graphcore.bfloat16, graphcore.uint8, graphcore.qint8])
def test_one_weight(dtype):
    weights = np.ones((40, 50), np.int8)
    a = sketch(const("w", weights, dtype))
    weights[7, 9] = 3
    (change,) = diff(a, sketch(const("w", weights, dtype))).changed[0].changes
    assert change.detail == "1 of 2,000 values differs, by at most 2; the first is at [7, 9]"


def test_tensors_that_cannot_be_decoded_are_still_compared():
    huge = "c Const | value=tensor { dtype: 1 tensor_shape { dim { size: 1000000000000 } } float_val: %d }"
    assert changes(diff(sketch(huge % 1), sketch(huge % 2)))["c"][0][-1] == "the contents differ"


def test_nodes_of_one_name_are_paired_in_order():
    found = diff(sketch("a Neg", "a Abs", "a Exp"), sketch("a Neg", "a Abs"))
    assert ([each.op for each in found.removed], found.added, found.changed) == (["Exp"], [], [])


def test_functions_signatures_assets_and_variables(tmp_path):
    old, new = classifier_in(tmp_path / "old"), classifier_in(tmp_path / "new")
    assert not graphcore.diff(old, new)
    model = SavedModel.FromString((new / "saved_model.pb").read_bytes())
    functions = model.meta_graphs[0].graph_def.library.function
    function, node = next((f, n) for f in functions for n in f.node_def if n.op == "Softmax")
    node.op = "LogSoftmax"
    function.control_ret["extra"] = node.name
    del model.meta_graphs[0].signature_def["count"]
    (new / "saved_model.pb").write_bytes(model.SerializeToString())
    for folder, words in ((old, "a"), (new, "b")):
        (folder / "assets").mkdir(exist_ok=True)
        (folder / "assets/words.txt").write_text(words)
    found = graphcore.diff(old, new)
    assert [each[:2] for each in found.removed] == [("signature", "count")]
    assert [(each.kind, each.function) for each in found.changed] == [
        ("node", function.signature.name),
        ("function", None),
        ("asset", None),
    ]


def masked_checksum(data):
    crc = google_crc32c.value(bytes(data))
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def test_a_retrained_variable(tmp_path):
    new = classifier_in(tmp_path)
    checkpoint = graphcore.read_checkpoint(new)
    name = next(name for name in checkpoint if checkpoint.shape(name) == (3, 2))
    before, after = checkpoint[name].tobytes(), (checkpoint[name] + 1).tobytes()
    data, index = sorted((new / "variables").iterdir())
    data.write_bytes(data.read_bytes().replace(before, after))
    table = index.read_bytes()
    end = next(at for at in range(1, len(table)) if table[at : at + 4] == masked_checksum(table[:at]))
    block = table[:end].replace(masked_checksum(before), masked_checksum(after))
    index.write_bytes(block + masked_checksum(block) + table[end + 4 :])
    (changed,) = graphcore.diff(EXAMPLES / "classifier", new).changed
    assert changed[:2] == ("variable", name)
    assert changed.changes[0].detail.startswith("6 of 6 values differ, by at most 1;")


def test_what_only_one_side_can_hold_is_noted():
    bare = graphcore.read_graph_def(EXAMPLES / "classifier").SerializeToString()
    found = graphcore.diff(EXAMPLES / "classifier", bare)
    assert not found and ["signatures" in found.notes[0], "variables" in found.notes[1]] == [True, True]


def traced(counters, ops=("Relu", "Tanh"), order=(0, 1)):
    """Calls two functions whose names differ only in their counters, as do those of their arguments."""
    calls = [
        f'call{i} PartitionedCall x x | f=func {{ name: "step_{n}" }}; '
        f'_gradient_op_type=s: "PartitionedCall-{n}"'
        for i, n in enumerate(counters)
    ]
    graph_def = sketch(placeholder("x"), *calls)
    for n, op in zip(counters, ops, strict=True):
        arguments = [f"dense_{n}", f"dense_{n + 1}"]
        function = graph_def.library.function.add(
            signature={
                "name": f"step_{n}",
                "input_arg": [{"name": name} for name in arguments],
                "output_arg": [{"name": f"out_{n}"}],
            },
            node_def=[{"name": "y", "op": op, "input": [arguments[i] for i in order]}],
            ret={f"out_{n}": "y:z:0"},
        )
        function.arg_attr[0].attr["_user_specified_name"].s = str(n).encode()
        graph_def.library.function.add(signature={"name": f"uncalled_{n + 100}"})
    return graph_def


@pytest.mark.parametrize("counters", [(31, 47), (9, 5), (9, 10), (4, 5)])
def test_counters_in_the_names_of_functions_do_not_count(counters):
    assert not diff(traced((5, 9)), traced(counters))


def test_counters_hide_no_difference():
    found = diff(traced((5, 9)), traced((9, 12), ops=("Relu", "Elu")))
    assert [(each.function, each.changes[0].after) for each in found.changed] == [("step_9", "Elu")]
    assert not found.added and not found.removed
    assert diff(traced((5, 9)), traced((9, 5), ops=("Tanh", "Relu")))
    assert diff(traced((5, 9)), traced((6, 10), order=(1, 0)))


def test_the_mark_of_graphcore_does_not_count():
    assert not diff(sketch("a NoOp"), sketch('a NoOp | _graphcore_mark=s: "entry"'))


def with_tables(*counters):
    graph_def = sketch(*(f't{i} HashTableV2 | shared_name=s: "{n}"' for i, n in enumerate(counters)))
    scope = f"key_value_init{counters[0]}"
    graph_def.library.function.add(
        signature={"name": f"init_{counters[0]}", "input_arg": [{"name": f"{scope}_keys"}]},
        node_def=[{"name": f"{scope}/Import", "op": "LookupTableImportV2", "input": [f"{scope}_keys"]}],
        control_ret={f"{scope}/Import": f"{scope}/Import"},
    )
    return graph_def


def test_counters_of_tables_do_not_count_but_sharing_does():
    assert not diff(with_tables(5, 9), with_tables(9, 14))
    assert diff(with_tables(5, 9), with_tables(14, 14))
    assert diff(with_tables(5, 5), with_tables(9, 14))


def test_the_savers_list_of_objects_does_not_count():
    def model(objects, *readers):
        name = "__inference__traced_save_7"
        return sketch(
            const("Const", objects),
            f'save StatefulPartitionedCall file Const | f=func {{ name: "{name}" }}',
            *readers,
            extra=f'library {{ function {{ signature {{ name: "{name}" }} }} }}',
        )

    assert not diff(model(b"ab"), model(b"ba"))
    assert diff(model(b"ab", "y Identity Const"), model(b"ba", "y Identity Const"))


def changed_copy(folder, change):
    from graphcore.messages import SavedModel

    model = classifier_in(folder)
    saved = SavedModel.FromString((model / "saved_model.pb").read_bytes())
    change(saved)
    (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    return model


@pytest.mark.parametrize("opened", [str, graphcore.load])
def test_what_a_loader_runs_and_feeds_counts(tmp_path, opened):
    def change(saved):
        meta_graph = saved.meta_graphs[0]
        del meta_graph.signature_def["__saved_model_init_op"]
        meta_graph.collection_def["saved_model_main_op"].node_list.value[:] = ["kernel"]
        meta_graph.collection_def["notes"].bytes_list.value.append(b"new")
        meta_graph.asset_file_def.add(filename="words.txt").tensor_info.name = "saver_filename:0"

    found = graphcore.diff(opened(EXAMPLES / "classifier"), opened(changed_copy(tmp_path, change)))
    (difference,) = found.changed
    assert [each[:4] for each in difference.changes] == [
        ("init op", None, "NoOp", "kernel"),
        ("asset for", "saver_filename:0", None, "words.txt"),
    ]
    assert found.notes == ["These collections differ, which does not count: 'notes'."]


def test_a_further_meta_graph_is_a_difference_unless_tags_choose(tmp_path):
    model = changed_copy(tmp_path, lambda saved: saved.meta_graphs.add().meta_info_def.tags.append("eval"))
    assert [each[:2] for each in graphcore.diff(EXAMPLES / "classifier", model).added] == [
        ("meta graph", "[eval]")
    ]
    for found in graphcore.diff(EXAMPLES / "classifier", model, "serve"), graphcore.diff(model, model):
        assert not found and "not compared: [eval]" in found.notes[0]


def test_the_sign_of_zero_counts_and_a_gap_between_integers_is_exact():
    def detail(a, b):
        return changes(diff(sketch(const("c", a)), sketch(const("c", b))))["c"][0][-1]

    for dtype in (np.float32, np.complex64, graphcore.bfloat16.as_numpy_dtype):
        assert detail(np.array([0.0, 1], dtype), np.array([-0.0, 1], dtype)).startswith("1 of 2 values")
    assert "by at most 1;" in detail(np.int64([2**62, 1]), np.int64([2**62 + 1, 1]))
    assert "by at most 255;" in detail(np.int8([-128, 1]), np.int8([127, 1]))


def test_a_value_that_was_set_counts():
    graph = graphcore.load(EXAMPLES / "classifier")
    name, variable = next(each for each in graph.variables.items() if each[1].shape == [3, 2])
    edited = graph.clone()
    edited[name].set_value(variable.value)
    assert not graphcore.diff(graph, edited)
    edited[name].set_value(variable.value + 1)
    for original in (graph, EXAMPLES / "classifier"):
        (change,) = changes(graphcore.diff(original, edited))[name]
        assert change[-1] == "6 of 6 values differ, by at most 1; the first is at [0, 0]"


def test_the_values_of_a_merged_model_count(tmp_path):
    other = graphcore.load(EXAMPLES / "classifier")
    name, variable = next(each for each in other.variables.items() if each[1].shape == [3, 2])
    other[name].set_value(variable.value + 1)
    other.export_saved_model(tmp_path / "other")
    graphs = [graphcore.load(classifier_in(tmp_path / side)) for side in "ab"]
    for graph, path in zip(graphs, (EXAMPLES / "classifier", tmp_path / "other"), strict=True):
        graphcore.copy_graph(graphcore.load(path), graph, prefix="second")
    assert [each.name for each in graphcore.diff(*graphs).changed if each.kind == "variable"] == [
        f"second/{name}"
    ]


def test_a_graph_whose_checkpoint_has_changed_is_refused(tmp_path):
    folder = classifier_in(tmp_path)
    graph = graphcore.load(folder)
    graphcore.write_checkpoint(folder / "variables/variables", {"other": np.ones(2)})
    with pytest.raises(ValueError, match="has changed since"):
        graphcore.diff(graph, folder)


def test_the_assets_of_graphs_count(tmp_path):
    folders = [classifier_in(tmp_path / side) for side in "ab"]
    for folder in folders:
        (folder / "assets").mkdir(exist_ok=True)
        (folder / "assets/words.txt").write_text(folder.parent.name)
    assert list(changes(graphcore.diff(*map(graphcore.load, folders)))) == ["assets/words.txt"]


def test_the_full_type_of_an_argument_does_not_count():
    a, b = (
        sketch(extra='library { function { signature { name: "f" input_arg { name: "x" } } } }') for _ in "ab"
    )
    b.library.function[0].signature.input_arg[0].experimental_full_type.type_id = 1000
    assert not diff(a, b)


def with_gradients(counters, order=(0, 1)):
    """Each of two nodes has a custom gradient, and `order` says which."""
    nodes = (f'n{i} IdentityN x | _gradient_op_type=s: "CustomGradient-{n}"' for i, n in enumerate(counters))
    graph_def = sketch(placeholder("x"), *nodes)
    for counter, index in zip(counters, order, strict=True):
        name = ("first", "second")[index]
        graph_def.library.function.add(signature={"name": name})
        graph_def.library.registered_gradients.add(
            gradient_func=name, registered_op_type=f"CustomGradient-{counter}"
        )
    return graph_def


def test_registered_gradients_count_but_their_counters_do_not():
    assert not diff(with_gradients([1, 2]), with_gradients([8, 1]))
    assert changes(diff(with_gradients([1, 2]), with_gradients([8, 9], order=(1, 0)))) == {
        "CustomGradient-1": [("function", None, "first", "second", None)],
        "CustomGradient-2": [("function", None, "second", "first", None)],
    }
    fewer = with_gradients([1, 2])
    del fewer.library.registered_gradients[0]
    assert [each[:2] for each in diff(with_gradients([1, 2]), fewer).removed] == [
        ("gradient", "CustomGradient-1")
    ]


def test_it_counts_which_arguments_are_one_resource():
    def taking(*ids, **signature):
        graph_def = sketch()
        graph_def.library.function.add(
            signature={"name": "f", **signature}, resource_arg_unique_id=dict(enumerate(ids))
        )
        return graph_def

    assert not diff(taking(0, 1), taking(7, 3))
    assert changes(diff(taking(0, 1), taking(0, 0))) == {
        "f": [("resource", "1", "that of argument 1", "that of argument 0", None)]
    }
    assert changes(diff(taking(), taking(control_output=["write"]))) == {
        "f": [("control outputs", None, None, "write", None)]
    }


def test_the_variables_that_a_saved_function_captures_count(tmp_path):
    def capturing(folder, name, variable):
        def change(saved):
            objects = saved.meta_graphs[0].object_graph_def
            objects.Clear()
            children = [{"node_id": i + 1, "local_name": each} for i, each in enumerate(["a", "b", name])]
            objects.nodes.add(children=children)
            objects.nodes.add(variable={"dtype": 1})
            objects.nodes.add(variable={"dtype": 1})
            trace = {"node_id": 4, "local_name": "trace_0"}
            objects.nodes.add(function={"concrete_functions": [folder]}, children=[trace])
            objects.nodes.add(bare_concrete_function={"concrete_function_name": folder})
            objects.concrete_functions[folder].bound_inputs.append(variable)

        (tmp_path / folder).mkdir()
        return changed_copy(tmp_path / folder, change)

    first = capturing("first", "scale", 1)
    assert not graphcore.diff(first, capturing("again", "scale", 1))
    other = capturing("other", "scale", 2)
    assert changes(graphcore.diff(first, other)) == {
        "scale": [("variables of trace", "0", "(a)", "(b)", None)]
    }
    parts = (graphcore.transforms.cut(graphcore.load(one), outputs="features") for one in (first, other))
    assert not graphcore.diff(*parts)
    found = graphcore.diff(first, capturing("renamed", "infer", 1))
    assert [each[:2] for each in found.removed + found.added] == [
        ("saved function", "scale"),
        ("saved function", "infer"),
    ]


def test_a_graph_with_new_values_can_be_compared_with_a_broken_one():
    graph = graphcore.load(EXAMPLES / "classifier")
    graph["kernel"].set_value(np.ones([3, 2]))
    found = graphcore.diff(graph, b'node { name: "y" op: "Relu" input: "x" }')
    assert [one.name for one in found.added] == ["y"]
    assert any("does not load" in note for note in found.notes)
