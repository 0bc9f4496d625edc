import pytest
from builders import T, const, loaded, names, placeholder, sketch
from graphcore.contrib.framework import fuse_op, get_placeholders

import graphcore
from graphcore import graph_util
from graphcore.suggestions import nearest_names

X = placeholder("x")
LIBRARY = 'library { function { signature { name: "helper" } } }'
CHECK = f'{T}; message=s: "nan"'


def wiring(graph_def):
    return [" ".join([node.name, *node.input]) for node in graph_def.node]


def near(*nodes):
    return "_class=list { " + " ".join(f's: "loc:@{node}"' for node in nodes) + " }"


def test_extracting_follows_data_control_and_colocation_through_unknown_ops():
    model = sketch(f"y Odd a:3 ^b | {near('c')}", "a Odd", "b Odd", "unused Odd a", "c Odd", extra=LIBRARY)
    part = graph_util.extract_sub_graph(model, iter(["y"]))
    assert list(part.node) == [node for node in model.node if node.name != "unused"]
    assert (part.library, part.versions) == (model.library, model.versions)


@pytest.mark.parametrize(
    ("nodes", "wanted", "error", "words"),
    [
        (["logits NoOp"], ["logit"], AssertionError, "Did you mean 'logits'"),
        (["logits NoOp"], ["logits:0"], AssertionError, "names of nodes"),
        (["a NoOp"], "a", TypeError, "dest_nodes"),
        (["a Odd gone"], ["a"], KeyError, "'a' reads 'gone'"),
        ([f"a Odd | {near('gone')}"], ["a"], KeyError, "colocated"),
        (["a NoOp", "a NoOp"], ["a"], ValueError, "Two nodes are named 'a'"),
    ],
)
def test_extracting_refuses(nodes, wanted, error, words):
    with pytest.raises(error, match=words):
        graph_util.extract_sub_graph(sketch(*nodes), wanted)


def test_a_missing_input_matters_only_if_it_is_needed():
    assert wiring(graph_util.extract_sub_graph(sketch(X, "b Odd gone"), ["x"])) == ["x"]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (["a Identity x:2", "b StopGradient a:0", "y Odd b:0 a"], ["x", "y x:2 x:2"]),
        (["c CheckNumerics x", "y Odd c:0 ^c"], ["x", "y x"]),
        (["c CheckNumerics x", "a Identity x ^c", "y Odd a"], ["x", "y x"]),
        (["a Identity x", "y Odd a ^a"], ["x", "a x", "y a ^a"]),
        (["n NoOp", "a Identity x ^n", "y Odd a"], ["x", "n", "a x ^n", "y a"]),
        (["a Identity x", f"y Odd a | {near('a')}"], ["x", "a x", "y a"]),
        (["n NoOp", "c CheckNumerics x ^n", "y Odd c"], ["x", "n", "c x ^n", "y c"]),
        (["s Switch x x", "c CheckNumerics s:1", "y Const ^c"], ["x", "s x x", "c s:1", "y ^c"]),
        (["c CheckNumerics x", "d CheckNumerics x ^c", "y NoOp ^d"], ["x", "y"]),
    ],
)
def test_removing_training_nodes(nodes, expected):
    lean = graph_util.remove_training_nodes(sketch("x Odd", *nodes))
    assert wiring(lean) == expected
    assert "CheckNumerics" not in {node.op for node in lean.node}


@pytest.mark.parametrize("protected", [["out"], "out", ["out:0"], iter(["absent", "out"])])
def test_protected_nodes_stay(protected):
    model = sketch(X, f"o Identity x | {T}", f"out Identity o | {T}", extra=LIBRARY)
    lean = graph_util.remove_training_nodes(model, protected)
    assert wiring(lean) == ["x", "out x"]
    assert (lean.library, lean.versions) == (model.library, model.versions)


def test_colocation_with_a_removed_check_goes():
    model = sketch(X, f"c CheckNumerics x | {CHECK}", f"y Relu c | {T}; {near('c', 'x')}")
    assert graph_util.remove_training_nodes(model).node[1].attr["_class"].list.s == [b"loc:@x"]


def test_a_cycle_of_identities_is_refused():
    with pytest.raises(ValueError, match="cycle"):
        graph_util.remove_training_nodes(sketch("a Identity b", "b Identity a", "y Odd a"))


def test_a_long_chain_needs_no_recursion():
    model = sketch("n0 Odd")
    for i in range(50_000):
        model.node.add(name=f"n{i + 1}", op="Identity", input=[f"n{i}"])
    last = "n50000"
    assert wiring(graph_util.remove_training_nodes(model, [last])) == ["n0", f"{last} n0"]
    assert len(fuse_op(model, ["n0"], [last], [1], False, "f", "Custom").node) == 3


def test_must_run_on_cpu_leaves_its_argument_alone():
    graph = loaded(const("count", 1), const("real", 1.0))
    assert [graph_util.must_run_on_cpu(op) for op in graph.get_operations()] == [True, False]
    cast, variable = sketch("c Cast", "v VariableV2").node
    assert not graph_util.must_run_on_cpu(cast) and not cast.attr
    assert graph_util.must_run_on_cpu(variable, True) and not graph_util.must_run_on_cpu(variable)


def test_shape_by_input_name():
    assert graph_util.tensor_shape_from_node_def_name(loaded(placeholder("x", [2])), "x") == [2]
    assert graph_util.import_graph_def is graphcore.import_graph_def


def test_fusing_keeps_ports_and_control_edges():
    model = sketch(
        "after Odd y", "p Odd", "n NoOp", "a Odd p:2 p:1 ^n", f"y Identity a | {near('a')}", "z Neg a:1"
    )
    fused = fuse_op(model, ["p", "n"], ["y", "z"], [1, graphcore.int32], True, "a", "Custom")
    assert wiring(fused) == ["p", "n", "a p:1 p:2 ^n", "y a", "z a:1", "after y"]
    assert fused.node[2].op == "Custom"
    assert fused.node[2].attr["_output_types"].list.type == [1, 3]


@pytest.mark.parametrize(
    ("more", "inputs", "outputs", "name", "error", "words"),
    [
        (["side Neg a"], ["x"], ["y"], "f", ValueError, "'side' is outside"),
        (["side NoOp ^a"], ["x"], ["y"], "f", ValueError, "'side' is outside"),
        ([], [], ["y"], "f", TypeError, "placeholder 'x'"),
        (["z Identity x"], ["a"], ["y", "z"], "f", TypeError, "'z' reads 'x'"),
        (["z Add a a"], ["x"], ["y", "z"], "f", AssertionError, "one data input"),
        ([], ["y"], ["y"], "f", ValueError, "one of input_nodes"),
        ([], ["x"], ["y", "y"], "f", ValueError, "twice"),
        ([], ["x"], ["y"], "x", ValueError, "op_name"),
    ],
)
def test_fusing_refuses(more, inputs, outputs, name, error, words):
    with pytest.raises(error, match=words):
        fuse_op(sketch(X, "a Relu x", "y Identity a", *more), inputs, outputs, [1], False, name, "Custom")


def test_placeholders_come_in_graph_order():
    graph = loaded(placeholder("z"), const("c", 1), placeholder("a"))
    assert names(get_placeholders(graph)) == ["z:0", "a:0"]
    with pytest.raises(TypeError):
        get_placeholders(graph.as_graph_def())


@pytest.mark.parametrize(
    ("wanted", "nearest"),
    [("tower_7/dense/BiasAd", "tower_7/dense/BiasAdd"), ("logits", "head/Logits"), ("import/x", "x")],
)
def test_nearest_names(wanted, nearest):
    known = [f"tower_{i}/dense/{op}" for i in range(500) for op in ("BiasAdd", "MatMul")]
    assert nearest_names(wanted, [*known, "head/Logits", "x"])[0] == nearest
    assert nearest_names("qqq", known) == []


def test_only_extract_sub_graph_adds_empty_fields():
    model = graphcore.GraphDef(node=[{"name": "x", "op": "Placeholder"}])
    assert graph_util.remove_training_nodes(model) == model
    assert graph_util.extract_sub_graph(model, ["x"]).HasField("library")
