"""Matching and rewriting."""

import numpy as np
import pytest
from builders import T, const, loaded, placeholder, shape_of
from edited import BRANCHES, FLAG, FLOAT, LOOP, bodies, call, function, library, signed, wiring

import graphcore as gc
from graphcore import raw_ops, transforms
from graphcore.patterns import Const, explain, op

X = placeholder("x", [4])
SPLIT = const("axis", 0), f"s Split axis x | {T}; num_split=i: 2"


def roots(graph, pattern):
    return [match.op.name for match in graph.match(pattern)]


def test_a_choice_that_fails_later_is_taken_back():
    graph = loaded(X, placeholder("z", [4]), f"sum AddV2 x z | {T}", f"y Sub sum z | {T}")
    (match,) = graph.match(op.Sub(op.AddV2("same", "other", name="sum"), "same"))
    assert [match[name].name for name in ("same", "other", "sum")] == ["z:0", "x:0", "sum"]
    assert match.output is graph["y:0"]


def test_joining_strings_does_not_commute():
    graph = loaded(placeholder("x", [], "DT_STRING"), const("c", "a"), "y Add c x | T=type: DT_STRING")
    assert (roots(graph, op.Add(Const(), "x")), roots(graph, op.Add("x", Const()))) == (["y"], [])


def test_constants_are_seen_through_identities_and_by_value():
    graph = loaded(X, const("c", [0.1] * 4), f"read Identity c | {T}", f"y Mul read x | {T}")
    (match,) = graph.match(op.Mul("x", Const("scale")))
    assert match["scale"].shape == (4,) and match.tensor("scale") is graph["c:0"]
    assert (roots(graph, op.Mul("x", 0.1)), roots(graph, op.Mul("x", 0.2))) == (["y"], [])


def test_attrs_ports_and_open_inputs():
    graph = loaded(X, *SPLIT, f"a LeakyRelu s:1 | {T}; alpha=f: 0.1", f"b LeakyRelu s | {T}")
    assert roots(graph, op.LeakyRelu(alpha=0.1, T=gc.float32)) == ["a"]
    assert roots(graph, op.LeakyRelu(alpha=lambda alpha: alpha > 0.15)) == ["b"]
    assert roots(graph, op.LeakyRelu(op.Split())) == ["b"]
    assert roots(graph, op[...](op.Split(0, ...)[1])) == ["a"]
    assert roots(graph, op["Split", "Const"]()) == ["axis", "s"]


def test_one_side_of_an_alternative_may_lack_a_name():
    graph = loaded(X, f"y Neg x | {T}")
    (match,) = graph.match(op.Mul("x", Const("c")) | op.Neg("x"))
    assert list(match) == ["x"] and match.get("c") is None
    with pytest.raises(KeyError, match="It has 'x'"):
        match["c"]


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        (op.Mul("a", op.Sigmoid("a")), "'a' would stand for both 'x:0' and 'z:0'"),
        (op.Mul("a", op.Sigmoid(Const())), "node 'z' (Placeholder) is no constant"),
        (op.Sub() | op.Neg(), "node 'y' (Mul) is no Sub; node 'y' (Mul) is no Neg"),
        (op.Mul("a"), "node 'y' (Mul) has 2 inputs, but the pattern has 1"),
        (op.Mul(axis=1), "node 'y' (Mul) has no attr 'axis', but the pattern wants 1"),
        (op.Mul("a", op.Sigmoid("b")), None),
    ],
)
def test_explain_gives_the_furthest_reason(pattern, reason):
    graph = loaded(X, placeholder("z", [4]), f"gate Sigmoid z | {T}", f"y Mul x gate | {T}")
    assert explain(pattern, graph["y"]) == reason


def test_the_size_of_a_pattern_is_limited():
    pattern = op.Neg("x")
    with pytest.raises(ValueError, match="the limit is 256"):
        for _ in range(20):
            pattern = op.Mul(pattern, pattern)


def test_a_replacement_takes_the_name_device_and_control_edges():
    nodes = "one NoOp", "two NoOp", f"e Exp x ^one | {T}", f"y Log1p e ^two @/cpu:0 | {T}", "after NoOp ^y"
    graph = loaded(X, *nodes)
    fused = transforms.rewrite(graph, op.Log1p(op.Exp("x")), lambda m: raw_ops.Softplus(features=m["x"]))
    assert wiring(fused) == {
        **{"x": "Placeholder", "one": "NoOp", "two": "NoOp"},
        **{"y": "Softplus x ^one ^two", "after": "NoOp ^y"},
    }
    assert fused["y"].device == "/cpu:0" and "e" in graph


def test_a_signatures_tensors_stay():
    graph = loaded(X, f"a Neg x | {T}", f"y Neg a | {T}")
    twice = op.Neg(op.Neg("x"))
    assert wiring(transforms.rewrite(graph, twice, lambda m: m["x"])) == {
        "x": "Placeholder",
        "y": "Identity x",
    }
    assert "a" in transforms.rewrite(signed(graph, ["x"], ["a", "y"]), twice, lambda m: m["x"])
    assert transforms.rewrite(signed(graph, ["a"], ["y"]), twice, lambda m: m["x"])["y"].type == "Neg"


def test_what_a_declined_match_has_built_goes():
    graph = loaded(X, f"y Neg x | {T}")
    assert wiring(transforms.rewrite(graph, op.Neg("x"), lambda m: [m["x"] * 2, None][1])) == wiring(graph)


def test_a_replacement_may_read_its_root():
    graph = loaded(X, f"a Relu x | {T}", f"y Relu a | {T}")
    capped = wiring(transforms.rewrite(graph, op.Relu(), lambda m: raw_ops.Tanh(x=m.output)))
    assert (capped["a"], capped["y"], capped["y/original"]) == (
        "Tanh a/original",
        "Tanh y/original",
        "Relu a",
    )


def test_other_outputs_of_a_root_stay():
    graph = loaded(X, *SPLIT, f"a Neg s | {T}", f"b Neg s:1 | {T}")
    one = wiring(transforms.rewrite(graph, op.Split(None, "x"), lambda m: m["x"][:2]))
    assert one["b"] == "Neg s/original:1" and one["a"] == "Neg s"
    both = transforms.rewrite(
        signed(graph, ["x"], ["s:1"]), op.Split(None, "x"), lambda m: [m["x"][:2], m["x"][2:]]
    )
    assert both["s"].type == "IdentityN" and not both.find(type="Split")


def test_later_matches_see_new_shapes():
    graph = loaded(X, f"a Neg x | {T}", f"y Neg a | {T}")
    halved = transforms.rewrite(graph, op.Neg("x"), lambda m: m["x"][: m["x"].shape[0] // 2])
    assert shape_of(halved, "y") == [1]


def test_a_replacement_that_does_not_fit_is_refused():
    graph = loaded(X, f"a Neg x | {T}", f"y Relu a | {T}")
    with pytest.raises(ValueError, match=r"'y' \(Relu\): input 0 must be float32"):
        transforms.rewrite(graph, op.Neg("x"), lambda m: raw_ops.Cast(x=m["x"], DstT=gc.int32))
    with pytest.raises(ValueError, match="another graph"):
        transforms.rewrite(graph, op.Neg("x"), lambda m: graph["x:0"])


def test_rewrite_enters_functions():
    body = function("f", ["v"], "act:activations:0", ("act", "Relu", ["v"], FLOAT))
    graph = loaded(X, call("c", "f", "x"), extra=library(body))
    rewritten = transforms.rewrite(graph, op.Relu("x"), lambda m: raw_ops.Maximum(x=m["x"], y=0.0))
    assert (bodies(rewritten)["f"], bodies(graph)["f"]) == (["Const", "Maximum"], ["Relu"])


def test_rewrite_keeps_nodes_in_their_loop_or_branch():
    loop = transforms.rewrite(loaded(placeholder("x", []), *LOOP), op.Exp("x"), lambda m: m["x"] * 2.0)
    assert loop["body"].inputs[1].op.type == "Enter"
    loop = transforms.rewrite(loaded(placeholder("x", []), *LOOP), op.Exp(), lambda m: m.output * 2.0)
    assert [tensor.op.type for tensor in loop["body"].inputs] == ["Exp", "Enter"]
    branches = transforms.rewrite(loaded(X, FLAG, *BRANCHES), op.Relu(), lambda m: np.ones(4))
    assert branches["yes"].type == "Const" and branches["yes"].control_inputs[0].inputs[0].value_index == 1


def test_rename_swaps_names():
    graph = loaded(X, f"a Neg x | {T}", f"y Relu a | {T}")
    assert wiring(transforms.rename(graph, {"a": "y", "y": "a"})) == {
        "x": "Placeholder",
        "y": "Neg x",
        "a": "Relu y",
    }
    with pytest.raises(ValueError, match="two nodes are named 'y'"):
        transforms.rename(graph, {"a": "y"})


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (
            op.Neg(op.Conv2d()),
            "op 'Conv2d', which is neither registered .* Did you mean 'Conv2D'",
        ),
        (op.Neg() | op["Relu", "Rleu"](), "op 'Rleu'"),
        (op.LeakyRelu(alhpa=0.2), "attr 'alhpa', but LeakyRelu has only T, alpha"),
        (op.Cumsum(reversed=True), "attr 'reversed', but Cumsum has only T, Tidx, exclusive, reverse"),
    ],
)
def test_a_misspelt_name_in_a_pattern_is_refused(pattern, cause):
    graph = loaded(placeholder("x"), f"y LeakyRelu x | {T}")
    with pytest.raises(ValueError, match=cause):
        graph.match(pattern)
    with pytest.raises(ValueError, match=cause):
        transforms.rewrite(graph, pattern, lambda match: None)


def test_a_pattern_may_name_functions_custom_ops_and_ops_that_the_graph_lacks():
    inner = function("f", ["v"], "m:out:0", ("m", "Inner", ["v"], ""))
    graph = loaded(placeholder("x"), "a Outer x", extra=library(inner))
    patterns = op.Outer(), op.Outer(mode=1), op.Inner(), op.f(), op.Conv2D(padding="SAME")
    assert [len(graph.match(pattern)) for pattern in patterns] == [1, 0, 0, 0, 0]


def test_a_wanted_tensor_is_rounded_but_not_truncated():
    graph = loaded(const("zero", 0), const("tenth", 0.1), const("word", "a"))
    found = [[match.op.name for match in graph.match(op.Const(value=one))] for one in (0.5, 0, 0.1, "a")]
    assert found == [[], ["zero"], ["tenth"], ["word"]]
