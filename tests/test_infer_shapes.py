"""infer_shapes: its inputs, its result, its errors and what it finds for edits."""

import pickle
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from builders import INT, T, const, loaded, placeholder, recorded, shape_text
from symbolic_builders import X, fixed, graph_of, joined, ranged, shown

import graphcore
from graphcore import SymbolicSize, infer_shapes
from graphcore.symbolic_shapes import survey_shapes

EXAMPLES = Path(__file__).parents[1] / "examples"
batch, seq = SymbolicSize("batch"), SymbolicSize("seq")


@pytest.fixture(scope="module")
def encoder():
    return graphcore.load(EXAMPLES / "encoder.pb")


def test_every_size_of_an_encoder_is_found(encoder):
    shapes = infer_shapes(encoder, {"ids": ["batch", "seq"]})
    assert all(shape is not None and None not in shape for shape in shapes.values())
    assert (batch * seq, 64) in shapes.values()


def test_names_evaluate_to_what_numbers_give(encoder):
    named, numbered = (infer_shapes(encoder, {"ids": sizes}) for sizes in (["batch", "seq"], [3, 17]))
    for name, shape in named.items():
        sizes = [size if isinstance(size, int) else size.evaluate(batch=3, seq=17) for size in shape]
        assert tuple(sizes) == numbered[name]


def test_the_graph_stays_as_it_is(encoder):
    before = encoder.as_graph_def(add_shapes=True)
    infer_shapes(encoder, {"ids": [2, "seq"]})
    assert encoder.as_graph_def(add_shapes=True) == before


def test_threads_share_a_graph(encoder):
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda size: infer_shapes(encoder, {"ids": [size, 5]})["ids"], range(1, 9))
    assert list(found) == [(size, 5) for size in range(1, 9)]


def test_the_result_is_a_mapping():
    graph = loaded(placeholder("x", [None, 3]), placeholder("any"), "nothing NoOp")
    shapes = infer_shapes(graph, {"x": ["batch", 3]})
    assert isinstance(shapes, Mapping)
    assert shapes == {"x:0": (batch, 3), "any:0": None} == pickle.loads(pickle.dumps(shapes))
    assert shapes["x"] == shapes["x:0"]
    graph.import_graph_def(graph, graphcore.ImportGraphDefOptions(prefix="later"))
    assert len(shapes) == 2
    assert not any(key in shapes for key in ["nothing", "x:1", "^x", "later/x:0", 0])


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (["n", 3], "(n, 3)"),
        ([None, None], "(None, 3)"),
        (None, "(None, 3)"),
        (("n", "m"), "(n, m)"),
        ([2 * batch + 1, 3], "(2*batch + 1, 3)"),
        (np.array([0, 3]), "(0, 3)"),
        (graphcore.TensorShape([5, None]), "(5, 3)"),
        (graphcore.TensorShape(None), "(None, 3)"),
    ],
)
def test_ways_to_give_a_shape(given, found):
    graph = loaded(placeholder("x", [None, 3]))
    for key in ["x", "x:0", graph.get_tensor_by_name("x:0")]:
        assert str(infer_shapes(graph, {key: given})["x:0"]) == found


@pytest.mark.parametrize(
    ("inputs", "error", "words"),
    [
        ({"z": [1]}, ValueError, "no tensor 'z'.*placeholders are 'x'"),
        ({"x:1": [1]}, ValueError, "no tensor 'x:1'"),
        ({"x": [1, 3], "x:0": [1, 3]}, ValueError, "twice"),
        ({"x": ["n", 4]}, ValueError, r"node 'x'.*\[\?,3\].*\[n,4\]"),
        ({"x": ["n"]}, ValueError, r"node 'x'.*\[\?,3\].*\[n\]"),
        ({"x": [-1, 3]}, ValueError, "a name or None"),
        ({"x": [2**63, 3]}, ValueError, "cannot have the size"),
        ({"x": ["batch size", 3]}, ValueError, "cannot name a size"),
        ({"x": [1] * 300}, ValueError, "rank 300"),
        ({"x": [1.5, 3]}, TypeError, "1.5"),
        ({"x": "batch"}, TypeError, "list of sizes"),
        (["x"], TypeError, "must map"),
    ],
)
def test_bad_inputs_are_refused(inputs, error, words):
    with pytest.raises(error, match=words):
        infer_shapes(loaded(placeholder("x", [None, 3])), inputs)


def test_a_contradiction_names_the_node_and_both_sizes():
    nodes = [const("w", np.zeros([6, 2], "f")), f"y MatMul x w | {T}"]
    with pytest.raises(ValueError, match=r"node 'y' \(MatMul\).*\[batch,5\] \[6,2\]"):
        shown(*nodes, inputs={"x": ["batch", 5]})
    with pytest.raises(ValueError, match=r"node 'y'.*2\*batch elements.* 7"):
        shown(const("to", [7]), f"y Reshape x to | {T}", inputs={"x": ["batch", 2]})


def test_recorded_shapes_are_ignored():
    assert shown(f"y Neg x | {T}; {recorded([1, 9])}") == "(batch, seq)"


def test_values_flow_as_expressions():
    nodes = [const("rest", -1), f"to Pack rest sizes:1 two | {INT}; N=i: 3", f"y Reshape x to | {T}"]
    assert shown(*nodes, inputs={"x": [2 * batch, "seq"]}) == "(batch, seq, 2)"
    assert shown(f"n Prod shape zero | {INT}", ranged("y", "n")) == "(batch*seq,)"


@pytest.mark.parametrize(("stride", "found"), [(1, "h - 4"), (2, "max((h + 1)//2 - 2, 0)")])
def test_a_strided_window_that_nearly_fits_gives_nothing(stride, found):
    window = (
        f'ksize=list {{ i: [1, 5, 1, 1] }}; strides=list {{ i: [1, {stride}, 1, 1] }}; padding=s: "VALID"'
    )
    shapes = infer_shapes(loaded(placeholder("x"), f"y MaxPool x | {window}"), {"x": [1, "h", 1, 1]})
    assert [eval(found, {"h": h}) for h in range(2, 9)] == [shapes["y"][1].evaluate(h=h) for h in range(2, 9)]


def test_a_minus_one_that_stands_for_an_unknown_size():
    assert shown(const("to", [-1, 4]), f"y Reshape x to | {T}", inputs={"x": [None, 4]}) == "(None, 4)"


def test_a_named_size_may_be_one():
    rows = [f"a Sum x one | {T}", f"b Sum x zero | {T}"]
    assert shown(*rows, f"y AddV2 a b | {T}") == "(max(batch, seq)*min(batch, seq, 1),)"
    assert shown(f"y Squeeze x | {T}") == "None"


def test_only_sizes_that_hang_on_data_are_unknown():
    assert shown(f"y Where x | {T}") == "(None, 2)"
    assert shown(const("all", [0, 1, 2]), const("some", [1]), f"y ListDiff all some | {INT}") == "(2,)"


def test_a_default_may_be_overridden():
    default = f"n PlaceholderWithDefault two | dtype=type: DT_INT32; shape={shape_text([])}"
    assert shown(default, ranged("y", "n")) == "(None,)"


def test_a_given_tensor_may_hold_anything():
    nodes = [ranged("y", "sizes:0"), ranged("z", "sizes:1")]
    shapes = infer_shapes(graph_of(*nodes), {**X, "sizes:0": []})
    assert (shapes["y"], shapes["z"]) == ((None,), (seq,))
    assert shown(f"a Where x | {T}", "y Neg a | T=type: DT_INT64", inputs={"a": ["found", 2]}) == "(found, 2)"


@pytest.mark.parametrize(("factor", "found"), [(768, "(768*batch,)"), (1103515245, "(None,)")])
def test_arithmetic_that_would_soon_wrap_is_unknown(factor, found):
    assert shown(const("k", factor), f"n Mul sizes k | {INT}", ranged("y", "n")) == found


@pytest.mark.parametrize(
    ("op", "number", "limit", "found"),
    [
        ("Mul", 0.75, 512, "(min(3*seq//4, 384),)"),
        ("Mul", 0.7, 1, "(0,)"),
        # In float32, 10 * 0.7 and 7 / 0.7 are rounded to 7 and 10, and 1 + 0.99999994 to 2.
        ("Mul", 0.7, 512, "(None,)"),
        ("RealDiv", 0.7, 512, "(None,)"),
        ("AddV2", 0.99999994, 512, "(None,)"),
    ],
)
def test_floats_are_followed_only_where_nothing_is_rounded(op, number, limit, found):
    nodes = [
        *(const("limit", limit), const("number", number), f"short Minimum sizes:1 limit | {INT}"),
        "real Cast short | SrcT=type: DT_INT32; DstT=type: DT_FLOAT",
        f"result {op} real number | {T}",
        "n Cast result | SrcT=type: DT_FLOAT; DstT=type: DT_INT32",
    ]
    assert shown(*nodes, ranged("y", "n")) == found


def variable(name, op="VarHandleOp"):
    return f'{name} {op} | dtype=type: DT_FLOAT; shape={shape_text([2, 3])}; shared_name=s: "v"'


@pytest.mark.parametrize(
    ("assignment", "found"),
    [
        ([], "(2, 3)"),
        (["set AssignVariableOp v other | dtype=type: DT_FLOAT"], "(None, 3)"),
        ([variable("twin"), "set AssignVariableOp twin other | dtype=type: DT_FLOAT"], "(None, 3)"),
        (["set AssignVariableOp v other | dtype=type: DT_FLOAT; validate_shape=b: true"], "(2, 3)"),
    ],
)
def test_a_variable_covers_what_is_assigned_after_it_is_read(assignment, found):
    nodes = [variable("v"), "y ReadVariableOp v | dtype=type: DT_FLOAT", fixed("other", "x", [None, 3])]
    assert shown(*nodes, *assignment) == found


@pytest.mark.parametrize(
    ("other", "assigned", "found"),
    [([2, 3], [2, 3], "(2, 3)"), ([2, 3], [None, 3], "None"), ([4, 3], [4, 3], "None")],
)
def test_an_assignment_to_one_of_two_variables(other, assigned, found):
    nodes = [
        *(variable("v"), f"w VarHandleOp | dtype=type: DT_FLOAT; shape={shape_text(other)}"),
        *("either SelectV2 flag v w | T=type: DT_RESOURCE", fixed("value", "x", assigned)),
        *(
            "set AssignVariableOp either value | dtype=type: DT_FLOAT",
            "y ReadVariableOp v | dtype=type: DT_FLOAT",
        ),
    ]
    assert shown(*nodes) == found


def test_a_reference_covers_unchecked_assignments():
    nodes = [variable("v", "VariableV2"), f"y Identity v | {T}"]
    assert shown(*nodes, f"set Assign v x | {T}; validate_shape=b: false") == "(None, None)"


def test_a_survey_lists_what_pins_a_size():
    nodes = [const("to", [128]), f"flat Reshape x to | {T}", const("b", np.zeros(8, "f")), f"y Mul x b | {T}"]
    found = [(r.node, set(r.sizes), r.broadcast) for r in survey_shapes(graph_of(*nodes), X).requirements]
    assert found == [("flat", {batch * seq, 128}, False), ("y", {seq, 8}, True)]


def test_a_survey_goes_on_past_refusals_and_declared_shapes():
    nodes = [fixed("a", "x", [1, 2]), f"b Neg a | {T}", fixed("c", "x", [3, 4]), joined("d", "x", "x")]
    survey = survey_shapes(graph_of(*nodes), {"x": [5, 6], "flag": [7]})
    assert [refusal.node for refusal in survey.refusals] == ["a", "c"]
    assert [survey.shapes[name] for name in ("b", "d", "flag")] == [None, (10, 6), (7,)]


def test_the_result_stays_as_it_was_when_the_graph_is_edited():
    with graphcore.Graph().as_default() as graph:
        x = graphcore.placeholder(graphcore.float32, [None, 12], name="x")
        graphcore.raw_ops.Split(axis=1, value=x, num_split=2, name="parts")
        graphcore.raw_ops.Shape(input=x, name="sizes")
    shapes = infer_shapes(graph, {"x": ["batch", 12]})
    before = dict(shapes)
    graph["parts"].set_attr("num_split", 4)
    graph["sizes"].remove()
    graph["x"].rename("sizes")
    assert dict(shapes) == before and len(shapes) == len(before)
    assert (shapes["sizes:0"], shapes["parts:1"]) == ((2,), (batch, 6))


def test_the_result_outlasts_the_block_that_it_was_inferred_in():
    graph = graphcore.Graph()
    with pytest.raises(ZeroDivisionError), graph.edit():
        graphcore.placeholder(graphcore.float32, [3], name="undone")
        shapes = infer_shapes(graph)
        raise ZeroDivisionError
    with graph.as_default():
        graphcore.placeholder(graphcore.float32, [4], name="other")
    assert dict(shapes) == {"undone:0": (3,)}


def test_nested_shapes_stay_as_they_were_when_a_body_is_edited():
    model = graphcore.load(EXAMPLES / "classifier")
    dense = model.functions["__inference_dense_21"]
    with dense.edit():
        graphcore.raw_ops.Split(axis=0, value=dense["MatMul:0"], num_split=1, name="parts")
    shapes = infer_shapes(model, {"features": [4, 3]}, nested=True)
    before = dict(shapes)
    dense["parts"].set_attr("num_split", 2)
    dense["MatMul"].rename("product")
    assert dict(shapes) == before and any(name.endswith("/parts:0") for name in before)
