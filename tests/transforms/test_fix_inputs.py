import numpy as np
import pytest
from builders import T, const, loaded, placeholder, recorded, shape_of
from edited import (
    BOOL,
    BRANCHES,
    FLAG,
    FLOAT,
    LOOP,
    attr,
    bodies,
    call,
    function,
    library,
    signature_of,
    signed,
    wiring,
)

import graphcore
from graphcore.transforms import fix_inputs

X = placeholder("x", [None, 4])
NOISE = (f"shape Shape x | {T}", "noise RandomUniform shape | T=type: DT_INT32; dtype=type: DT_FLOAT")
KEEP = placeholder("keep", [])
SCALED = (X, KEEP, *NOISE, f"scaled RealDiv x keep | {T}")
BY_FLOOR = (*SCALED, f"sum Add keep noise | {T}", f"mask Floor sum | {T}", f"y Mul scaled mask | {T}")
COMPARED = (*SCALED, const("one", 1.0), f"rate Sub one keep | {T}", f"kept GreaterEqual noise rate | {T}")
BY_CAST = (*COMPARED, "mask Cast kept | SrcT=type: DT_BOOL; DstT=type: DT_FLOAT", f"y Mul mask scaled | {T}")
BY_SELECT = (*COMPARED, const("zero", 0.0), f"y SelectV2 kept scaled zero | {T}")
IF_ATTRS = {
    "Tcond": "type: DT_BOOL",
    "Tin": "list { type: DT_FLOAT type: DT_FLOAT }",
    "Tout": "list { type: DT_FLOAT }",
    "then_branch": 'func { name: "both" }',
    "else_branch": 'func { name: "first" }',
}
ARMS = (
    function("both", ["a", "b"], "n:z:0", ("n", "Add", ["a", "b"], FLOAT)),
    function("first", ["a", "b"], "n:y:0", ("n", "Neg", ["a"], FLOAT)),
)


def value_of(graph, name):
    return graphcore.make_ndarray(graph.get_operation_by_name(name).get_attr("value"))


def test_a_tensor_becomes_a_constant_and_what_made_it_goes():
    graph = signed(loaded(X, KEEP, f"a Relu x | {T}", f"y Mul a keep | {T}"), ["x", "keep"], ["y"])
    before = graph.as_graph_def()
    fixed = fix_inputs(graph, {"a": np.ones([2, 4]) * 3})
    assert wiring(fixed) == {"keep": "Placeholder", "a": "Const", "y": "Mul a keep"}
    assert value_of(fixed, "a").dtype == np.float32 and shape_of(fixed, "y") == [2, 4]
    assert signature_of(fix_inputs(graph, {"keep": 2})) == [{"x": "x:0"}, {"y": "y:0"}]
    assert graph.as_graph_def() == before


def test_the_untaken_branch_goes():
    graph = loaded(X, FLAG, *BRANCHES, "which Neg y:1 | T=type: DT_INT32")
    untaken = fix_inputs(graph, {"flag": False})
    assert wiring(untaken)["y"] == "Identity no" and "yes" not in wiring(untaken)
    assert value_of(untaken, "y/value_index") == 0
    taken = fix_inputs(graph, {"flag": True})
    assert wiring(taken)["yes"] == "Relu gate/true" and not {"no", "gate"} & set(wiring(taken))
    assert value_of(taken, "y/value_index") == 1


def test_constants_no_longer_wait_for_a_pivot():
    graph = loaded(
        FLAG,
        f"gate Switch flag flag | {BOOL}",
        f"on Identity gate:1 | {BOOL}",
        f"off Identity gate | {BOOL}",
        const("one", 1.0).replace("Const", "Const ^on"),
        const("two", 2.0).replace("Const", "Const ^off"),
        f"y Merge one two | {T}; N=i: 2",
    )
    assert wiring(fix_inputs(graph, {"flag": False})) == {
        "flag": "Const",
        "two": "Const",
        "y": "Identity two",
    }


@pytest.mark.parametrize(
    ("nodes", "value", "taken"),
    [
        ([placeholder("p", [], "DT_BOOL"), "flag LogicalNot p"], False, "yes"),
        (
            [placeholder("p", [], "DT_BOOL"), placeholder("q", [], "DT_BOOL"), "flag LogicalAnd p q"],
            False,
            "no",
        ),
        ([placeholder("p", []), const("c", 1.0), f"flag Less p c | {T}"], 0.99999999999, "no"),
        (
            [placeholder("p", [], "DT_INT64"), "flag Cast p | SrcT=type: DT_INT64; DstT=type: DT_BOOL"],
            -2,
            "yes",
        ),
        (
            [placeholder("p", [], "DT_STRING"), const("c", "train"), "flag Equal p c | T=type: DT_STRING"],
            "eval",
            "no",
        ),
    ],
)
def test_a_predicate_is_worked_out(nodes, value, taken):
    assert wiring(fix_inputs(loaded(X, *nodes, *BRANCHES), {"p": value}))["y"] == f"Identity {taken}"


def test_a_default_can_still_be_fed():
    default = "flag PlaceholderWithDefault p | dtype=type: DT_BOOL; shape=shape {}"
    graph = loaded(X, placeholder("p", [], "DT_BOOL"), default, *BRANCHES)
    assert wiring(fix_inputs(graph, {"p": True}))["y"] == "Merge no yes"
    assert wiring(fix_inputs(graph, {"flag": True}))["y"] == "Identity yes"


@pytest.mark.parametrize("op", ["Select", "SelectV2"])
def test_select(op):
    graph = loaded(X, FLAG, f"a Erf x | {T}", f"b Neg x | {T}", f"y {op} flag a b | {T}")
    assert wiring(fix_inputs(graph, {"flag": False})) == {
        "x": "Placeholder",
        "flag": "Const",
        "b": "Neg x",
        "y": "Identity b",
    }


@pytest.mark.parametrize("sizes", [[1, 4], [None, 4], [4], None])
def test_a_select_that_may_broadcast_stays(sizes):
    graph = loaded(X, FLAG, placeholder("b", sizes), f"y SelectV2 flag x b | {T}")
    assert wiring(fix_inputs(graph, {"flag": False}))["y"] == "SelectV2 flag x b"


@pytest.mark.parametrize("nodes", [BY_FLOOR, BY_CAST, BY_SELECT])
def test_dropout_goes_only_if_it_keeps_everything(nodes):
    graph = loaded(*nodes)
    assert wiring(fix_inputs(graph, {"keep": 1})) == {
        "x": "Placeholder",
        "keep": "Const",
        "scaled": "Identity x",
        "y": "Identity scaled",
    }
    assert wiring(fix_inputs(graph, {"keep": 0.999})) == wiring(graph) | {"keep": "Const"}


@pytest.mark.parametrize("nodes", [BY_FLOOR, BY_CAST, BY_SELECT])
@pytest.mark.parametrize(("noise", "op"), [([3, 4], "Sub"), ([1, 4], "Identity")])
def test_a_mask_that_keeps_everything_still_broadcasts(nodes, noise, op):
    graph = loaded(*(const("shape", noise) if line.startswith("shape ") else line for line in nodes))
    fixed = fix_inputs(graph, {"keep": 1})
    assert fixed.get_operation_by_name("y").type == op
    assert shape_of(fixed, "y") == shape_of(graph, "y")
    assert not graphcore.training_leftovers(fixed, ["y"])


def test_ones_that_broadcast_stay():
    graph = loaded(placeholder("x", [4]), placeholder("m", [3, 4]), f"y Mul x m | {T}")
    assert shape_of(fix_inputs(graph, {"m": np.ones([3, 4])}), "y") == [3, 4]


def test_an_if_becomes_a_call_that_takes_only_what_it_reads():
    attrs = "; ".join(f"{key}={value}" for key, value in IF_ATTRS.items())
    graph = loaded(X, FLAG, placeholder("z"), f"y StatelessIf flag x z | {attrs}", extra=library(*ARMS))
    untaken = fix_inputs(graph, {"flag": False})
    assert wiring(untaken) == {
        "x": "Placeholder",
        "flag": "Const",
        "y/taken": "PartitionedCall x",
        "y": "IdentityN y/taken",
    }
    assert list(bodies(untaken).values()) == [["Neg"]]
    assert bodies(fix_inputs(graph, {"flag": True})) == {"both": ["Add"]}


def test_a_value_is_followed_into_the_calls_that_get_it():
    attrs = "".join(attr(*pair) for pair in IF_ATTRS.items())
    model = function("model", ["flag", "a"], "if:output:0", ("if", "StatelessIf", ["flag", "a", "a"], attrs))
    other = placeholder("other", [], "DT_BOOL")
    graph = loaded(
        X, FLAG, other, call("y", "model", "flag", "x"), "z model other x", extra=library(model, *ARMS)
    )
    fixed = fix_inputs(graph, {"flag": True})
    assert (wiring(fixed)["y"], wiring(fixed)["z"]) == ("PartitionedCall x", "model other x")
    assert (bodies(fixed)["model"], bodies(fixed)["model_fixed"]) == (
        ["StatelessIf"],
        ["PartitionedCall", "IdentityN"],
    )
    assert wiring(fix_inputs(graph, {"other": True}))["z"] == "model_fixed x"


def test_a_recursive_function_ends():
    graph = loaded(
        FLAG, "y f flag", extra=library(function("f", ["flag"], "n:out:0", ("n", "f", ["flag"], "")))
    )
    assert wiring(fix_inputs(graph, {"flag": True}))["y"] == "f flag"


def test_a_constant_in_a_branch_or_loop_stays_there():
    assert wiring(fix_inputs(loaded(X, FLAG, *BRANCHES), {"yes": [[1.0] * 4]}))["yes"].startswith("Const ^")
    looping = loaded(placeholder("x", []), *LOOP)
    assert wiring(fix_inputs(looping, {"limit": 3}))["limit"] == "Const ^merge"
    with pytest.raises(ValueError, match="'merge:0': the loop 'loop'"):
        fix_inputs(looping, {"merge": 3})


def test_new_sizes_outdate_recorded_shapes():
    graph = loaded(X, const("to", [2, 4]), f"a Reshape x to | {T}", f"y Neg a | {T}; {recorded([2, 4])}")
    assert shape_of(fix_inputs(graph, {"to": [-1, 4]}), "y") == [None, 4]


@pytest.mark.parametrize(
    ("values", "error", "words"),
    [
        ({"flags": True}, KeyError, "Did you mean 'flag'"),
        ({"flag": [True]}, ValueError, r"'flag:0', of shape \(\)"),
        ({"count": 0.5}, (TypeError, ValueError), "'count:0', of dtype int32"),
        ({"handle": 0}, ValueError, "dtype resource"),
        ({"flag": True, "flag:0": False}, ValueError, "twice"),
        (["flag"], TypeError, "dict"),
    ],
)
def test_refusals(values, error, words):
    graph = loaded(FLAG, placeholder("count", [], "DT_INT32"), placeholder("handle", [], "DT_RESOURCE"))
    with pytest.raises(error, match=words):
        fix_inputs(graph, values)


def test_a_value_that_a_later_node_cannot_take_is_named():
    graph = loaded(placeholder("x", [6]), const("sizes", [2, 3]), f"y Reshape x sizes | {T}")
    with pytest.raises(ValueError, match=r"Cannot fix 'sizes:0' to what is given: node 'y' \(Reshape\)"):
        fix_inputs(graph, {"sizes": [4, 3]})


def test_a_variable_can_be_fixed_in_a_graph_that_trains_it():
    graph = loaded(
        "w VariableV2 | dtype=type: DT_FLOAT; shape=shape {}",
        f"read Identity w | {T}",
        const("rate", 0.1),
        f"update ApplyGradientDescent w rate read | {T}",
        f"step Neg rate ^update | {T}",
        f"y Exp read | {T}",
    )
    assert wiring(fix_inputs(graph, {"w": 2.0}))["w"] == "Const"
