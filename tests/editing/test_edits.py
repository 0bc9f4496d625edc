"""Edits in place: each is checked, keeps shapes right, and is undone if it fails."""

import pickle
import threading

import numpy as np
import pytest
from builders import INT, T, const, loaded, names, placeholder, recorded, shape_of
from edited import BRANCHES, FLAG, LOOP, signature_of, signed, wiring

import graphcore as gc
from fuzz.verifying import require_sound
from graphcore import patterns, raw_ops, transforms
from graphcore.model.record import model_of

CLASSIFIER = "examples/classifier"


def chain(*more):
    return loaded(
        placeholder("x", [None, 2]), f"a Neg x | {T}", f"b Relu a | {T}", f"y Square b | {T}", *more
    )


def refused(graph, edit, match):
    before = graph._stored_bytes()
    with pytest.raises(ValueError, match=match):
        edit()
    with pytest.raises(ValueError, match=match), graph.edit():
        edit()
    assert graph._stored_bytes() == before
    require_sound(graph)


def test_a_graph_is_indexed_by_names_and_keys():
    graph = signed(chain(), [], ["y"])
    graph.signatures["serve"].outputs["result"].name = "y:0"
    assert graph["a"].outputs[0] is graph["a:0"]
    assert graph["result"] is graph["y:0"]
    assert "a:0" in graph and "a" in graph and "a:1" not in graph and 1 not in graph
    with pytest.raises(KeyError, match="Did you mean 'result'"):
        graph["reslt"]


def test_find_takes_a_shell_pattern_and_types():
    graph = chain(f"l/drop_1/Id Identity y | {T}", f"l/drop_2 Relu y | {T}")
    assert names(graph.find("*/drop*")) == ["l/drop_1/Id", "l/drop_2"]
    assert names(graph.find("*/drop*", type="Identity")) == ["l/drop_1/Id"]
    assert names(graph.find(type=["Neg", "Square"])) == ["a", "y"]


def test_a_new_tensor_keeps_the_uses_that_it_needs():
    graph = chain(f"other Exp a | {T}")
    with graph.edit():
        graph["a:0"].replace_uses(graph["a:0"] * 2.0 + graph["other:0"])
    assert wiring(graph)["b"] == "Relu add"
    assert wiring(graph)["other"] == "Exp a"
    assert names(graph.get_operations())[-3:] == ["add", "b", "y"]
    require_sound(graph)


def test_a_plain_value_becomes_a_constant_of_the_right_dtype():
    graph = chain()
    graph["b"].set_input(-1, [1, 2, 3])
    assert graph["b"].inputs[0].dtype == gc.float32
    assert shape_of(graph, "y") == [3]


@pytest.mark.parametrize(
    ("edit", "match"),
    [
        (lambda g: g["a"].set_input(0, g["y:0"]), "cycle"),
        (lambda g: g["a"].set_input(0, g["a:0"]), "'a' is part of a cycle"),
        (lambda g: g["a"].set_control_inputs([g["y"]]), "cycle"),
        (lambda g: g["b"].set_input(0, g["count:0"]), r"'b' \(Relu\): input 0 must be float32"),
        (lambda g: g["a"].set_input(0, np.ones([3, 3], "f")), "'product'"),
        (lambda g: g["a"].set_input(1, g["x:0"]), "it has 1 inputs"),
        (lambda g: g["a"].set_input(0, chain()["x:0"]), "another graph"),
        (lambda g: g["a"].remove(), r"'a' is removed, but node 'b' \(Relu\) still reads it"),
        (lambda g: g["count"].remove(), r"'after' \(NoOp\) still waits for it"),
        (lambda g: g["product"].remove(), "signature 'serve' still gives it"),
        (lambda g: g["a"].rename("b"), "'b'"),
        (lambda g: g["a"].rename("a b"), "'a b'"),
        (lambda g: g["x"].bypass(), "no input"),
        (lambda g: g["product"].set_attr("transpose_a", "yes"), "transpose_a"),
        (lambda g: g["product"].set_attr("transpose", True), "only the attrs transpose_a"),
        (lambda g: g["a"].set_attr("T", None), "attr 'T' is missing"),
        (lambda g: g["count"].set_attr("dtype", gc.int64), "its value is int32"),
        (lambda g: g["count"].set_value(0.5), "'count'"),
        (lambda g: g["a"].set_value(1), "neither a constant nor a variable"),
        (lambda g: g["a"].set_device("/nonsense:a:b:c"), "'a'"),
    ],
)
def test_a_bad_edit_is_refused_and_undone(edit, match):
    more = (
        const("count", [1]),
        const("w", np.ones([2, 5], "f")),
        f"product MatMul y w | {T}",
        "after NoOp ^count",
    )
    graph = signed(chain(*more), ["x"], ["product"])
    refused(graph, lambda: edit(graph), match)
    assert signature_of(graph) == [{"x": "x:0"}, {"product": "product:0"}]


def test_a_block_that_raises_is_undone_with_its_views_order_and_model():
    graph = signed(chain(f"late Exp x | {T}"), ["x"], ["y"])
    graph.add_to_collection("kept", graph["b"])
    before, signature, b = graph._stored_bytes(), graph.signatures["serve"], graph["b"]
    with pytest.raises(KeyError), graph.edit():
        graph["a"].set_input(0, graph["late:0"])
        b.bypass()
        graph["y"].rename("out")
        made = gc.constant(1.0)
        assert names(graph.get_operations()) == ["x", "late", "a", "out", "Const"]
        assert graph.get_collection("kept") == []
        graph.signatures.clear()
        raise KeyError
    assert graph._stored_bytes() == before
    assert graph["b"] is b and graph.get_collection("kept") == [b]
    assert graph.signatures["serve"] is signature and signature.outputs["y"].name == "y:0"
    with pytest.raises(ValueError, match="no graph"):
        made.shape  # noqa: B018


def test_a_refusal_inside_a_block_undoes_only_itself():
    graph = chain(f'c Neg x | {T}; _class=list {{ s: "loc:@a" }}')
    with graph.edit():
        graph["a"].rename("first")
        with pytest.raises(ValueError):
            graph["b"].set_attr("T", "nonsense")
        with pytest.raises(KeyError), graph.edit():
            graph["b"].bypass()
            raise KeyError
    assert wiring(graph)["b"] == "Relu first"
    assert graph["c"].colocation_groups() == [b"loc:@first"]


def test_a_block_may_pass_through_cycles_and_wrong_dtypes():
    graph = chain()
    with graph.edit():
        graph["a"].set_input(0, graph["b:0"])
        graph["x"].set_attr("dtype", gc.float64)
        doubled = graph["x:0"] * 2
        graph["b"].set_input(0, doubled)
        graph["y"].set_input(0, graph["a:0"])
        with pytest.raises(ValueError, match="must be float32"):
            graph.as_graph_def()
        for name in "aby":
            graph[name].set_attr("T", gc.float64)
    assert [op.type for op in graph.get_operations()][2:] == ["Mul", "Relu", "Neg", "Square"]
    assert (graph["y:0"].dtype, shape_of(graph, "y")) == (gc.float64, [None, 2])
    require_sound(graph)


def test_shapes_are_up_to_date_inside_a_block():
    graph = chain()
    with graph.edit():
        graph["x"].set_attr("shape", [4, 3])
        assert shape_of(graph, "y") == [4, 3]
        graph["x"].set_attr("shape", [5, 7])
        assert (graph["y:0"] + np.ones([5, 7], "f")).shape == [5, 7]


def test_names_can_be_swapped_and_taken_over_in_a_block():
    graph = signed(chain(), ["x"], ["y", "b"])
    with graph.edit():
        a, b, y = graph["a"], graph["b"], graph["y"]
        a.rename("b")
        b.rename("a")
        raw_ops.Exp(x=b.outputs[0]).op.rename("y")
        y.remove()
    assert wiring(graph) == {"x": "Placeholder", "b": "Neg x", "a": "Relu b", "y": "Exp a"}
    assert signature_of(graph)[1] == {"y": "y:0", "b": "a:0"}


def test_the_name_of_a_removed_node_is_free_again():
    graph = chain()
    with graph.edit():
        graph["y"].remove()
        assert raw_ops.Exp(x=graph["b:0"], name="y").name == "y:0"
        graph["a"].rename("Exp")
        assert raw_ops.Exp(x=graph["b:0"]).name == "Exp_1:0"


def test_edits_that_alter_no_shape_wait_for_later_ones():
    graph = chain()
    with graph.edit():
        graph["b:0"].replace_uses(raw_ops.Elu(features=graph["a:0"]))
        graph["b"].remove()
        (imported,) = gc.import_graph_def(loaded(const("b", 1.0)).as_graph_def(), None, ["b"], name="")
        with pytest.raises(ValueError), graph.edit():
            graph["x"].set_attr("shape", [5, 2])
            graph["y:0"] + np.ones([4, 2], "f")
        assert (imported.name, shape_of(graph, "y")) == ("b", [None, 2])
        graph["x"].set_attr("shape", [3, 2])
        with pytest.raises(ValueError):
            graph["y:0"] + np.ones([4, 2], "f")
        assert shape_of(graph, "y") == [3, 2]
    require_sound(graph)


def test_views_of_a_removed_node_raise():
    graph = chain()
    op, tensor = graph["b"], graph["b:0"]
    graph.add_to_collection("things", tensor)
    op.bypass()
    for look in (lambda: op.name, lambda: tensor.shape, lambda: tensor + 1, op.remove):
        with pytest.raises(ValueError, match="removed"):
            look()
    assert pickle.loads(pickle.dumps(graph)).get_collection("things") == []


def test_bypass_passes_control_edges_on():
    graph = loaded(
        placeholder("x"), "first NoOp", f"a Identity x ^first | {T}", f"y Neg a | {T}", "last NoOp ^a"
    )
    graph["a"].bypass()
    assert wiring(graph)["y"] == "Neg x ^first"
    assert wiring(graph)["last"] == "NoOp ^first ^x"


def test_the_pivot_of_a_branch_is_not_bypassed():
    graph = loaded(placeholder("x"), FLAG, *BRANCHES, f"pivot Identity gate:1 | {T}", "inside NoOp ^pivot")
    refused(graph, graph["pivot"].bypass, "keeps node 'inside'")


def test_recorded_shapes_stay_unless_an_edit_outdates_them():
    def model():
        return loaded(
            placeholder("x", [1, 4]),
            f"a Neg x | {T}; {recorded([1, 4])}",
            f"b Mystery a | {recorded([1, 9])}",
            f"y Relu b | {T}; {recorded([1, 9])}",
        )

    graph = model()
    graph["a:0"].replace_uses(graph["a:0"] * 2.0)
    assert shape_of(graph, "y") == [1, 9]
    graph["x"].set_attr("shape", [None, 4])
    assert (shape_of(graph, "a"), shape_of(graph, "y")) == ([None, 4], None)
    graph = model()
    graph["a"].set_input(0, np.ones([3, 4], "f"))
    assert (shape_of(graph, "a"), shape_of(graph, "y")) == ([3, 4], None)
    require_sound(graph)


def test_a_narrower_placeholder_keeps_the_recorded_shapes():
    graph = loaded(placeholder("x", [None]), "b Mystery x", f"y Relu b | {T}; {recorded([None, 9])}")
    graph["x"].set_attr("shape", [3])
    assert shape_of(graph, "y") == [None, 9]


def test_a_changed_value_reaches_the_shapes_that_rest_on_it():
    graph = loaded(
        placeholder("x", [12]),
        placeholder("n", [], "DT_INT32"),
        const("two", 2),
        f"four AddV2 two two | {INT}",
        f"sizes Pack n four | {INT}; N=i: 2",
        f"y Reshape x sizes | {T}",
    )
    assert shape_of(graph, "y") == [3, 4]
    graph["two"].set_value(3)
    assert shape_of(graph, "y") == [2, 6]
    graph["four"].set_input(1, 1)
    assert shape_of(graph, "y") == [3, 4]
    refused(graph, lambda: graph["two"].set_value(4), "'y'")


def test_tensors_outlast_a_change_in_the_number_of_outputs():
    graph = loaded(
        placeholder("x", [12]), const("axis", 0), f"s Split axis x | {T}; num_split=i: 2", f"y Neg s:1 | {T}"
    )
    second = graph["s:1"]
    graph["s"].set_attr("num_split", 4)
    assert graph["s:1"] is second and second.shape == [3] and shape_of(graph, "y") == [3]
    refused(graph, lambda: graph["s"].set_attr("num_split", 1), "no such output")
    refused(graph, lambda: graph["s"].set_attr("num_split", 5), "'s'")
    assert second.name == "s:1"


def test_attrs_are_python_values():
    graph = loaded(
        placeholder("x", [None, 4, 4, 1]),
        const("w", np.ones([1, 1, 1, 2], "f")),
        f'c Conv2D x w | {T}; padding=s: "VALID"; strides=list {{ i: [1, 1, 1, 1] }}',
    )
    attrs = graph["c"].attrs
    assert (attrs["padding"], attrs["data_format"], attrs["T"]) == ("VALID", "NHWC", gc.float32)
    graph["c"].set_attr("strides", np.array([1, 2, 2, 1]))
    graph["c"].set_attr("_note", ["a", "b"])
    assert (attrs["strides"], attrs["_note"]) == ([1, 2, 2, 1], ["a", "b"])
    assert shape_of(graph, "c") == [None, 2, 2, 2]
    graph["c"].set_attr("_note", None)
    assert "_note" not in attrs and attrs.get("_note") is None
    assert graph["x"].attrs["shape"].as_list() == [None, 4, 4, 1]
    assert graph["w"].attrs["value"].shape == (1, 1, 1, 2)
    with pytest.raises(TypeError):
        attrs["padding"] = "SAME"


def test_a_constant_keeps_a_copy_and_its_old_array_stays():
    graph = loaded(const("w", np.zeros(1000, "f")))
    old, new = gc.read_constant(graph["w"]), np.arange(2000.0)[::2]
    graph["w"].set_value(new)
    new[:] = -1
    assert not old.any()
    assert np.array_equal(gc.read_constant(graph.clone()["w"]), np.arange(0, 2000, 2, dtype="f"))


def test_devices_and_control_inputs():
    graph = chain("check NoOp")
    graph["y"].set_device("/cpu:0")
    graph["a"].set_control_inputs([graph["check"], "x:0", graph["check"]])
    assert graph["y"].device == "/cpu:0" and wiring(graph)["a"] == "Neg x ^check ^x"
    graph["a"].set_control_inputs([])
    assert wiring(graph)["a"] == "Neg x"


def test_colocation_follows_renames_and_removals():
    graph = chain("spare NoOp", f'c Neg x | {T}; _class=list {{ s: "loc:@a" s: "loc:@spare" }}')
    for name in ("first", "second"):
        graph["c"].inputs[0].consumers()[0].rename(name)
    assert graph["c"].colocation_groups() == [b"loc:@second", b"loc:@spare"]
    graph["spare"].remove()
    assert graph["c"].colocation_groups() == [b"loc:@second"]


def test_signatures_follow_with_dtypes_and_shapes():
    graph = signed(chain(), ["x"], ["y"])
    with graph.edit():
        graph["y:0"].replace_uses(raw_ops.ArgMax(input=graph["y:0"], dimension=1, name="best"))
        pixels = gc.placeholder(gc.uint8, [None, 2], "pixels")
        graph["x:0"].replace_uses(raw_ops.Cast(x=pixels, DstT=gc.float32))
        graph["x"].remove()
    info = graph.signatures["serve"].outputs["y"]
    assert signature_of(graph) == [{}, {"y": "best:0"}]
    assert (info.dtype, len(info.tensor_shape.dim)) == (gc.int64.as_datatype_enum, 1)


def test_a_key_may_go_in_the_block_that_gave_it_another_tensor():
    graph = signed(chain(), ["x"], ["a", "y"])
    with graph.edit():
        for name in ("a:0", "y:0"):
            graph[name].replace_uses(graph["x:0"])
        del graph.signatures["serve"].outputs["a"]
    assert signature_of(graph)[1] == {"y": "x:0"}


def test_a_renamed_variable_keeps_its_value():
    graph = gc.load(CLASSIFIER)
    values = {name: variable.value for name, variable in graph.variables.items()}
    renamed = transforms.rename(graph, {name: f"new/{name}" for name in values} | {"features": "pixels"})
    assert renamed.signatures["serving_default"].inputs["features"].name == "pixels:0"
    for name, value in values.items():
        assert np.array_equal(renamed.variables[f"new/{name}"].value, value)
    assert list(graph.variables) == list(values)


def test_a_new_value_of_a_variable_is_undone():
    graph = gc.load(CLASSIFIER)
    name, variable = next(iter(graph.variables.items()))
    before = variable.value
    with pytest.raises(KeyError), graph.edit():
        graph[name].set_value(before + 1)
        assert np.array_equal(graph.variables[name].value, before + 1)
        raise KeyError
    assert np.array_equal(graph.variables[name].value, before)


def test_new_constants_and_outer_tensors_enter_a_loop():
    graph = loaded(placeholder("x", []), placeholder("outer", []), *LOOP)
    with graph.edit():
        graph["body:0"].replace_uses(graph["body:0"] * 2.0 + graph["outer:0"])
    assert [tensor.op.type for tensor in graph["mul"].inputs] == ["Exp", "Enter"]
    enter = graph["add"].inputs[1].op
    assert (enter.attrs["frame_name"], enter.attrs["is_constant"]) == ("loop", True)
    require_sound(graph)


def test_a_graph_that_is_imported_onto_a_tensor_of_a_loop_enters_it():
    graph = loaded(placeholder("x", []), *LOOP)
    tripled = loaded(placeholder("x", []), const("three", 3.0), f"y Mul x three | {T}")
    with graph.edit():
        (y,) = gc.import_graph_def(tripled.as_graph_def(), {"x:0": graph["body:0"]}, ["y:0"])
        graph["body:0"].replace_uses(y)
    assert [tensor.op.type for tensor in y.op.inputs] == ["Exp", "Enter"]


def test_no_edge_crosses_the_border_of_a_loop():
    graph = loaded(placeholder("x", []), *LOOP, f"y Neg exit | {T}")
    inside = r"'y' \(Neg\) is in no loop, but its input 'body(:0)?' is in the loop 'loop'"
    refused(graph, lambda: graph["y"].set_input(0, graph["body:0"]), inside)
    refused(graph, lambda: graph["y"].set_control_inputs(["body"]), inside)
    refused(graph, lambda: graph["body"].set_control_inputs(["x"]), "its input 'x' is in no loop")


def test_an_unsound_block_may_look_at_the_nodes_that_enter_a_loop():
    graph = loaded(placeholder("x", []), placeholder("outer", []), *LOOP)
    with pytest.raises(ValueError, match="'limit' is removed"), graph.edit():
        graph["limit"].remove()
        graph["body"].set_input(0, graph["outer:0"])
        assert graph["body"].inputs[0].shape.rank is None


def test_a_block_may_take_a_loop_apart():
    graph = loaded(placeholder("x", []), *LOOP, f"y Neg exit | {T}")
    with graph.edit():
        graph["exit:0"].replace_uses(graph["body:0"])
        for name in ("exit", "next", "cond", "more", "limit"):
            graph[name].remove()
        for name in ("switch", "merge", "enter"):
            graph[name].bypass()
    assert wiring(graph) == {"x": "Placeholder", "body": "Exp x", "y": "Neg body"}


def test_many_signatures_follow_edits_users_changes_and_rollbacks():
    ends = [f"y{index}" for index in range(200)]
    graph = signed(chain(*(f"{name} Neg x | {T}" for name in ends)), ["x"], ends)
    graph["y0"].rename("first")
    graph.signatures["serve"].outputs["y1"].name = "b:0"
    graph["b"].rename("second")
    with pytest.raises(KeyError), graph.edit():
        graph["y2"].rename("gone")
        del graph.signatures["serve"].outputs["y3"]
        graph["y4:0"].replace_uses(graph["a:0"])
        raise KeyError
    for name in ("y2", "y3", "y4"):
        refused(graph, graph[name].remove, "still gives it")
    graph["y2"].rename("third")
    names = signature_of(pickle.loads(pickle.dumps(graph.clone())))[1]
    assert [names[key] for key in ends[:5]] == ["first:0", "second:0", "third:0", "y3:0", "y4:0"]


def test_a_constant_in_a_branch_is_there_only_if_the_branch_is_taken():
    graph = loaded(placeholder("x", []), FLAG, *BRANCHES)
    graph["yes:0"].replace_uses(1.0)
    (pivot,) = graph["y"].inputs[1].op.control_inputs
    assert (pivot.inputs[0].op.type, pivot.inputs[0].value_index) == ("Switch", 1)


def test_many_insertions_at_one_place_keep_the_order():
    graph = chain()
    for index in range(300):
        with graph.edit():
            where = graph["a:0"] if index % 3 else graph["b"].inputs[0]
            where.replace_uses(gc.identity(where))
    refused(graph, lambda: graph["a"].set_input(0, graph["Identity_150:0"]), "cycle")


def test_a_block_keeps_other_threads_out():
    graph, seen = chain(), []
    reader = threading.Thread(target=lambda: seen.append(wiring(graph)["y"]))
    with graph.edit():
        graph["b"].remove()
        reader.start()
        reader.join(0.05)
        graph["y"].set_input(0, graph["a:0"])
    reader.join()
    assert seen == ["Square a"]


def test_a_finalized_graph_is_not_edited():
    graph = chain()
    graph.finalize()
    with pytest.raises(RuntimeError, match="finalized"):
        graph["b"].bypass()


def test_a_signature_describes_a_tensor_that_is_renamed_in_the_same_block():
    graph = signed(chain(), ["x"], ["y"])
    with graph.edit():
        best = raw_ops.ArgMax(input=graph["y:0"], dimension=1)
        graph["y:0"].replace_uses(best)
        best.op.rename("best")
    info = graph.signatures["serve"].outputs["y"]
    assert (info.name, info.dtype, len(info.tensor_shape.dim)) == ("best:0", gc.int64.as_datatype_enum, 1)


def recorded_loop():
    """Every tensor of the loop's variable is recorded as a scalar."""
    nodes = [*LOOP, f"y Neg exit | {T}"]
    counts = {"enter": 1, "merge": 2, "switch": 2, "body": 1, "next": 1, "exit": 1, "y": 1}
    shapes = (recorded(*[[]] * counts.get(node.split()[0], 0)) for node in nodes)
    lines = (f"{node}; {one}" if "shape {" in one else node for node, one in zip(nodes, shapes, strict=True))
    return loaded(placeholder("x", []), *lines)


def test_a_loop_variable_that_changes_its_shape_loses_the_recorded_one():
    graph = recorded_loop()
    graph["body:0"].replace_uses(graph["body:0"] * 2.0)
    assert shape_of(graph, "y") == []
    graph["body:0"].replace_uses(graph["body:0"][None])
    assert [shape_of(graph, name) for name in ("enter", "merge", "body", "y")] == [[], None, None, None]
    require_sound(graph)
    grown = transforms.rewrite(recorded_loop(), patterns.op.Exp("v"), lambda match: match["v"][None])
    assert shape_of(grown, "y") is None


def test_a_constant_follows_its_reader_into_the_other_branch():
    graph = loaded(placeholder("x", []), FLAG, *BRANCHES, f"later Exp yes | {T}", f"last Neg later | {T}")
    with graph.edit():
        graph["yes"].set_input(0, graph["gate:0"])
        graph["no"].set_input(0, graph["gate:1"])
    graph["later:0"].replace_uses(1.0)
    (pivot,) = graph["last"].inputs[0].op.control_inputs
    assert (pivot.inputs[0].op.type, pivot.inputs[0].value_index) == ("Switch", 0)


def test_a_block_undoes_each_change_to_collections():
    graph = chain()
    for name in ("grown", "held", "taken", "cleared"):
        graph.add_to_collection(name, graph["y"])
    held = graph.get_collection_ref("held")
    with pytest.raises(KeyError), graph.edit():
        for name in ("grown", "taken", "new"):
            graph.add_to_collection(name, 1)
        held[0] = 2
        graph.get_collection_ref("taken").reverse()
        graph.clear_collection("cleared")
        graph.prevent_feeding(graph["x:0"])
        raise KeyError
    found = {name: graph.get_collection(name) for name in graph.collections}
    assert found == {name: [graph["y"]] for name in ("grown", "held", "taken", "cleared")}
    assert graph.get_collection_ref("held") is held and graph.is_feedable(graph["x:0"])


def test_a_block_undoes_an_import_with_its_model():
    graph = gc.load(CLASSIFIER)
    before = vars(model_of(graph).copy())
    with pytest.raises(KeyError), graph.edit():
        gc.copy_graph(gc.load(CLASSIFIER), graph, prefix="second")
        gc.import_graph_def(gc.load(CLASSIFIER).as_graph_def(), name="third")
        assert graph.init_op.name == "init_all"
        raise KeyError
    assert vars(graph._model) == before | {"parsed_signatures": gc.load(CLASSIFIER).signatures}


def test_a_block_may_save_a_graph_whose_init_op_it_has_removed(tmp_path):
    graph = gc.load(CLASSIFIER)
    with graph.edit():
        graph.init_op.remove()
        assert graph.init_op is None
        graph.save(tmp_path / "graph.pb")
    assert gc.load(tmp_path / "graph.pb").init_op is None


def test_blocks_that_end_out_of_order_are_both_undone():
    graph = chain()
    before, first, second = graph._stored_bytes(), graph.edit(), graph.edit()
    for block in (first, second):
        block.__enter__()
        graph["a:0"].replace_uses(graph["a:0"] + 1.0)
    for block, cause in ((first, "both are undone"), (second, "was undone")):
        with pytest.raises(RuntimeError, match=cause):
            block.__exit__(None, None, None)
    assert graph._stored_bytes() == before
    graph["b"].bypass()
    require_sound(graph)


@pytest.mark.parametrize(("start", "names"), [(0, "xbc"), (1, "bc"), (2, "c"), (3, ""), (1 << 40, "")])
def test_a_graph_def_from_a_version_on_counts_no_removed_node(start, names):
    graph = loaded(placeholder("x"), f"a Neg x | {T}", f"b Neg a | {T}", f"c Neg b | {T}")
    graph["a"].bypass()
    assert [node.name for node in graph.as_graph_def(from_version=start).node] == list(names)


def test_an_undone_block_restores_the_order_and_collections_that_it_often_looked_at():
    with gc.Graph().as_default() as graph:
        ends = [-gc.constant(1.0) for _ in range(4)]
        for end in ends:
            graph.add_to_collection("ends", end)
    before = graph.get_operations()
    with pytest.raises(ZeroDivisionError), graph.edit():
        for index in (2, 0, 3):
            ends[1].op.set_input(0, gc.constant(2.0))
            ends[index].op.remove()
            assert len(graph.get_operations()) == 8
            assert ends[index] not in graph.get_collection("ends")
        raise ZeroDivisionError
    assert (graph.get_operations(), graph.get_collection("ends")) == (before, ends)


def test_the_key_of_a_later_output_follows_a_rename_and_goes_with_that_output():
    with gc.Graph().as_default() as graph:
        gc.raw_ops.Split(axis=0, value=[1.0] * 6, num_split=3, name="parts")
    graph._model.former_input_keys = {"parts:1": "second", "parts:2": "third"}
    graph["parts"].rename("split")
    graph["split"].set_attr("num_split", 2)
    assert graph._model.former_input_keys == {"split:1": "second"}


def test_a_graph_def_from_a_version_on_has_the_new_nodes_that_old_ones_read():
    graph = loaded(placeholder("x"), f"a Neg x | {T}", f"b Neg a | {T}")
    version = graph.version
    with graph.edit():
        last = raw_ops.Exp(x=graph["b:0"], name="last")
        graph["a"].set_input(0, raw_ops.Abs(x=graph["x:0"], name="first"))
    assert names(graph.as_graph_def(from_version=version).node) == ["first", last.op.name]


@pytest.mark.parametrize(
    ("move", "reader", "branch"),
    [
        (lambda graph: graph["sum"].bypass(), "after_sum", None),
        (lambda graph: graph["free"]._add_control_input(graph["no"]), "after_free", 0),
        (lambda graph: graph["enter"].set_input(0, graph["gate:0"]), "after_loop", 0),
        (lambda graph: graph["merge:0"].replace_uses(graph["gate:0"]), "after_loop", 0),
    ],
)
def test_a_constant_goes_to_the_branch_that_an_earlier_edit_moved_its_reader_to(move, reader, branch):
    graph = loaded(
        placeholder("x", []),
        FLAG,
        *BRANCHES,
        *(line.replace("Enter x", "Enter gate:1") for line in LOOP),
        f"sum AddV2 x yes | {T}",
        f"free Neg x | {T}",
        f"negated Neg sum | {T}",
        f"after_sum Neg negated | {T}",
        f"after_free Neg free | {T}",
        f"after_loop Neg exit | {T}",
    )
    graph["free"].set_input(0, graph["x:0"])  # From now on the graph remembers where each node runs.
    move(graph)
    graph[reader].set_input(0, 1.0)
    pivots = graph[reader].inputs[0].op.control_inputs
    assert [pivot.inputs[0].value_index for pivot in pivots] == ([] if branch is None else [branch])
