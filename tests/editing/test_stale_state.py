"""What a graph keeps between edits must follow them, and their rollback."""

import pickle
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from builders import T, const, loaded, placeholder, recorded, shape_of, sketch
from edited import BRANCHES, FLAG, FLOAT, LOOP, attr, call, function, library, wiring

import graphcore as gc
from graphcore import raw_ops, transforms
from graphcore.patterns import op

X = placeholder("x", [2])
VARIABLE = 'v VarHandleOp | dtype=type: DT_FLOAT; shape=shape {}; shared_name=s: "v"'
CONSTANT_ENTER = f'{T}; frame_name=s: "loop"; is_constant=b: true'


@contextmanager
def undone(graph):
    with suppress(InterruptedError), graph.edit():
        yield
        raise InterruptedError


def nested_calls(*nodes):
    traced = attr("_input_shapes", "list { shape { dim { size: 2 } } }") + " ret {"
    inner = function("inner", ["v"], "n:y:0", ("n", "Neg", ["v"], FLOAT))
    outer = function("outer", ["v"], "c:out:0", ("e", "Exp", ["v"], FLOAT), ("c", "inner", ["e:y:0"], ""))
    return loaded(X, *nodes, extra=library(*(one.replace("ret {", traced) for one in (inner, outer))))


def test_names_are_taken_again_after_a_rollback():
    graph = loaded(X, f"a Neg x | {T}", f"b Neg x | {T}")
    with undone(graph):
        graph["a"].remove()
        graph["b"].rename("c")
        gc.constant(1)
    assert [graph.unique_name(name) for name in "abc"] == ["a_1", "b_1", "c"]


def test_an_import_shares_no_variable_whose_removal_was_undone():
    graph = loaded(X, VARIABLE)
    with undone(graph):
        graph["v"].remove()
        graph.import_graph_def(sketch(const("k", 1)))
    gc.copy_graph(loaded(VARIABLE), graph, prefix="new")
    assert graph["new/v"].attrs["shared_name"] == "v_1"


def test_a_new_variable_avoids_the_name_that_an_unshared_one_was_given():
    graph = loaded(VARIABLE, "w VarHandleOp | dtype=type: DT_FLOAT; shape=shape {}")
    with graph.edit():
        gc.Variable(0.0, name="first")
        graph["v"].rename("old")
        graph["w"].rename("v_1")
        assert gc.Variable(0.0, name="v").op.attrs["shared_name"] == "v_2"


def test_the_version_of_a_refused_import_does_not_reach_later_edits():
    graph = loaded(X)
    with pytest.raises(gc.errors.InvalidArgumentError):
        graph.import_graph_def(sketch("bad Neg missing", producer=5))
    graph["x"].set_attr("shape", [])
    assert shape_of(graph, "x") == []


@pytest.mark.parametrize("is_built", [False, True])
def test_a_rename_does_not_reach_colocation_that_is_set_after_it(is_built):
    graph = loaded(X, const("a", 1), const("b", 2), f"y Neg x | {T}")
    with graph.edit():
        graph["y"].set_attr("T", gc.float64)
        graph["a"].rename("old")
        graph["b"].rename("a")
        if is_built:
            with graph.colocate_with(graph["a"]):
                follower = raw_ops.NoOp()
        else:
            (follower := graph["x"]).set_attr("_class", ["loc:@a"])
        graph["y"].set_attr("T", gc.float32)
    assert follower.colocation_groups() == [b"loc:@a"]


def test_a_body_that_is_opened_while_another_is_unsound_gets_its_shapes():
    graph = nested_calls()
    with graph.edit():
        graph.functions["inner"]["n"].set_attr("T", gc.float64)
        outer = graph.functions["outer"]
        assert (shape_of(outer, "e"), shape_of(outer, "c")) == ([2], None)
        graph.functions["inner"]["n"].set_attr("T", gc.float32)
    assert shape_of(outer, "e") == shape_of(outer, "c") == [2]


def test_bodies_that_were_first_shown_in_an_undone_block_keep_their_shapes():
    graph = nested_calls(call("y", "outer", "x"))
    with graph.edit():
        with undone(graph):
            bodies = [graph.functions["outer"], graph.functions["inner"]]
            for body in bodies:
                body.outputs[0].op.set_attr("_note", 1)
        assert [shape_of(body, body.outputs[0].name) for body in bodies] == [[2], [2]]


def test_a_body_sees_the_edits_of_its_callees_within_a_block():
    graph = nested_calls()
    inner, outer = graph.functions["inner"], graph.functions["outer"]
    with graph.edit():
        for size in (3, 4):
            inner["n"].set_input(0, np.zeros(size, "f"))
            assert shape_of(outer, "c") == [size]


def test_an_undone_edit_of_a_function_costs_its_callers_no_recorded_shape():
    graph = nested_calls(placeholder("open"), f"{call('y', 'inner', 'open')}; {recorded([2])}")
    inner = graph.functions["inner"]
    with graph.edit():
        with undone(graph):
            inner["n"].set_input(0, np.zeros(3, "f"))
            assert shape_of(graph, "y") == [3]
        inner["n"].set_attr("_note", 1)
    assert shape_of(graph, "y") == [2]


def test_a_variable_can_be_made_while_the_graph_is_unsound():
    graph = loaded(X, const("w", [1.0, 2.0]), f"y Mul x w | {T}")
    with graph.edit():
        graph["w"].remove()
        graph["y"].set_input(1, gc.Variable(gc.ones([2]) * 3, name="w").read_value())
    assert graph.variables["w"].shape == (2,)


def test_a_variable_outlives_its_read():
    with gc.Graph().as_default() as graph:
        variable = gc.Variable(1.0, name="v", use_resource=False)
    graph["v/read"].bypass()
    assert variable.value().name == "v:0"
    assert not variable.to_proto().snapshot_name
    for copy in (graph.clone(), pickle.loads(pickle.dumps(graph))):
        assert copy.get_collection("variables")[0].value() is copy["v:0"]


def test_the_value_of_a_cycle_is_refused():
    graph = loaded(X, f"a Identity x | {T}")
    with undone(graph), pytest.raises(ValueError, match="part of a cycle"):
        graph["a"].set_input(0, graph["a:0"])
        gc.get_static_value(graph["a:0"])


def test_a_function_takes_no_placeholder_in_a_graph_with_branches():
    body = nested_calls(FLAG, *BRANCHES).functions["inner"]
    with pytest.raises(ValueError, match="nothing can feed"), body.edit():
        body["n"].set_input(0, gc.placeholder(gc.float32, [2]))


def test_an_import_enters_a_loop_after_an_inner_block_was_undone():
    graph = loaded(X, *LOOP)
    part = sketch(placeholder("p"), const("k", 2.0), f"s Mul p k | {T}")
    with graph.edit():
        with undone(graph):
            graph["body"].set_input(0, graph["switch:1"] + 1 + 1)
        gc.import_graph_def(part, {"p:0": graph["switch:1"]}, name="")
        graph["body"].set_input(0, graph["s:0"])
    assert graph["s"].inputs[1].op.type == "Enter"


def test_an_exit_reads_another_switch_of_its_loop_directly():
    graph = loaded(X, *LOOP, f"other Switch merge cond | {T}")
    graph["exit"].set_input(0, graph["other:0"])
    assert wiring(graph)["exit"] == "Exit other"


def test_the_nodes_that_hold_a_constant_in_its_branch_can_be_read_at_once():
    graph = loaded(X, FLAG, *BRANCHES)
    with graph.edit():
        graph["yes"].set_input(0, 1.0)
        assert graph["yes/input/pivot"].inputs[0].name == "yes/input/switch:1"


@pytest.mark.parametrize("has_edits_before", [False, True])
def test_a_later_control_input_brings_a_node_into_its_branch(has_edits_before):
    graph = loaded(X, FLAG, f"a Neg x | {T}", f"b Neg a | {T}", *BRANCHES)
    if has_edits_before:
        graph["a"].set_input(0, graph["x:0"])
    graph["a"]._add_control_input(graph["yes"])
    graph["b"].set_input(0, 1.0)
    assert wiring(graph)["b/input/pivot"] == "Identity b/input/switch:1"


def test_a_constant_is_held_in_its_loop_by_a_switch_that_is_still_there():
    graph = loaded(X, *LOOP, f"first Switch merge cond | {T}", f"a Neg first:1 | {T}", f"b Neg a | {T}")
    graph["a"].set_input(0, graph["switch:1"])
    graph["first"].remove()
    graph["b"].set_input(0, 1.0)
    assert wiring(graph)["b/input/pivot"] == "Identity switch:1"


def test_a_rewrite_holds_a_constant_in_its_loop_by_an_enter_that_is_still_there():
    enters = (f"{name} Enter x | {CONSTANT_ENTER}" for name in ("first", "second"))
    nodes = f"m Maximum first second | {T}", f"n Maximum m m | {T}", f"z Sin n | {T}"
    graph = loaded(X, *LOOP, *enters, *nodes, f"sum AddV2 z second | {T}")
    pattern = op.Maximum("a", "b") | op.Sin("b")
    result = transforms.rewrite(graph, pattern, lambda m: 1.0 if m.output.op.type == "Sin" else m["b"])
    assert wiring(result)["z"] == "Const ^second"
