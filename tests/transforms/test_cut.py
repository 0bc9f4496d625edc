import pytest
from builders import T, const, loaded, placeholder, recorded, shape_of
from edited import (
    BRANCHES,
    FLAG,
    FLOAT,
    LOOP,
    bodies,
    call,
    function,
    library,
    signature_of,
    signed,
    wiring,
)

from graphcore.transforms import clear_devices, cut

X = placeholder("x", [2, 4])
CHAIN = (X, f"a Relu x | {T}", f"b Neg a | {T}", f"y Exp b | {T}", f"side Abs x | {T}")
PAIR = (X, f"pair Unpack x | {T}; num=i: 2", f"a Relu pair | {T}", f"b Neg pair:1 | {T}")


def test_a_tensor_becomes_a_placeholder_of_its_dtype_and_shape():
    graph = loaded(*CHAIN)
    before = graph.as_graph_def()
    part = cut(graph, ["a:0"], ["y"])
    assert wiring(part) == {"a": "Placeholder", "b": "Neg a", "y": "Exp b"}
    assert (shape_of(part, "y"), part.get_tensor_by_name("a:0").dtype) == ([2, 4], "float32")
    assert graph.as_graph_def() == before


def test_single_names_tensors_and_defaults():
    graph = loaded(*CHAIN)
    assert list(wiring(cut(graph, outputs="a"))) == ["x", "a"]
    assert list(wiring(cut(graph, graph.get_tensor_by_name("b:0")))) == ["x", "b", "y", "side"]
    assert wiring(cut(graph, ["a", "b"], ["b"])) == {"b": "Placeholder"}


@pytest.mark.parametrize("sizes", [[None, 4], [8, 4], [3]])
def test_a_given_shape_outdates_recorded_ones(sizes):
    graph = loaded(X, f"a Relu x | {T}", f"y Exp a | {T}; {recorded([2, 4])}")
    assert shape_of(cut(graph, {"a": sizes}, ["y"]), "y") == sizes


def test_recorded_shapes_survive():
    graph = loaded(
        placeholder("x"), f"a Relu x | {T}; {recorded([5])}", f"y Unique a | {T}; {recorded([3], [5])}"
    )
    part = cut(graph, ["a"], ["y"])
    assert (shape_of(part, "a"), shape_of(part, "y")) == ([5], [3])


def test_a_name_never_comes_to_mean_another_tensor():
    graph = signed(loaded(*PAIR, "pair_1 NoOp"), ["x"], ["a", "b", "pair:1"])
    assert wiring(cut(graph, ["pair:0"], ["a"])) == {"pair": "Placeholder", "a": "Relu pair"}
    part = cut(graph, ["pair:1"], ["b"])
    assert wiring(part) == {"pair_1_1": "Placeholder", "b": "Neg pair_1_1"}
    assert signature_of(part) == [{"pair_1_1": "pair_1_1:0"}, {"b": "b:0", "pair:1": "pair_1_1:0"}]
    both = wiring(cut(graph, ["pair:0"], ["a", "b"]))
    assert (both["a"], both["b"]) == ("Relu pair_0", "Neg pair:1")


def test_a_signature_without_outputs_goes():
    assert cut(signed(loaded(*CHAIN), ["x"], ["y"]), outputs=["a"]).signatures == {}


def test_colocation_with_what_goes_is_forgotten():
    graph = loaded(*CHAIN, f'z Exp b | {T}; _class=list {{ s: "loc:@side" s: "loc:@b" }}')
    assert cut(graph, ["b"], ["z"]).get_operation_by_name("z").colocation_groups() == [b"loc:@b"]


def test_a_check_of_the_old_input_goes_and_other_control_edges_stay():
    graph = loaded(
        *CHAIN, f'check CheckNumerics x | {T}; message=s: ""', "other NoOp", f"z Exp a ^check ^other ^a | {T}"
    )
    assert wiring(cut(graph, ["a"], ["z"])) == {"a": "Placeholder", "other": "NoOp", "z": "Exp a ^a ^other"}


def test_waiting_for_weights_does_not_keep_them():
    graph = loaded(X, const("w", 1.0), f"a Mul x w | {T}", "reads NoOp ^w", f"y Identity a ^reads | {T}")
    assert list(wiring(cut(graph, ["a"], ["y"]))) == ["a", "reads", "y"]


def test_a_write_that_needs_the_old_input_stays():
    variable = "v VariableV2 | dtype=type: DT_FLOAT; shape=shape { unknown_rank: true }"
    graph = loaded(*CHAIN, variable, f"write Assign v x | {T}", f"z Add v a ^write | {T}")
    assert {"x", "write"} <= set(wiring(cut(graph, ["a"], ["z"])))
    with pytest.raises(ValueError, match="write"):
        cut(graph, ["v"], ["z"])


def test_an_input_in_a_branch_counts_only_when_that_is_taken():
    part = wiring(cut(loaded(X, FLAG, *BRANCHES), ["yes"], ["y"]))
    assert part["yes"] == "Placeholder"
    guard = part["y"].split()[-1]
    _, source, pivot = part[guard].split()
    switch, port = part[pivot[1:]].split()[1].split(":")
    assert (source, part[switch], port) == ("yes", "Switch flag flag", "1")


@pytest.mark.parametrize(("inputs", "outputs"), [(["body"], ["exit"]), (["enter"], ["exit"]), ([], ["body"])])
def test_a_cut_through_a_loop_is_refused(inputs, outputs):
    with pytest.raises(ValueError, match=f"'{(inputs or outputs)[0]}:0'.*inside the loop 'loop'"):
        cut(loaded(placeholder("x", []), *LOOP), inputs, outputs)


def test_a_cut_beside_a_loop():
    graph = loaded(placeholder("x", []), *LOOP, f"y Neg exit | {T}")
    assert list(wiring(cut(graph, ["exit"], ["y"]))) == ["exit", "y"]
    assert len(wiring(cut(graph, ["x"], ["exit"]))) == 1 + len(LOOP)


def test_a_check_of_an_old_input_that_enters_a_loop_goes():
    check = [
        f"a Relu x | {T}",
        f'check CheckNumerics x | {T}; message=s: ""',
        f'entered Enter check | {T}; frame_name=s: "loop"; is_constant=b: true',
        f"pivot Identity switch:1 | {T}",
        f"inside Identity entered ^pivot | {T}",
    ]
    loop = [
        node.replace("Enter x", "Enter a").replace("Exp switch:1", "Exp switch:1 ^inside") for node in LOOP
    ]
    part = wiring(cut(loaded(placeholder("x", []), *check, *loop), ["a"], ["exit"]))
    assert not {"x", "check", "entered"} & set(part)
    assert part["body"] == "Exp switch:1 ^pivot"


def test_unused_functions_go():
    functions = library(
        function("outer", ["a"], "n:out:0", ("n", "inner", ["a"], "")),
        function("inner", ["a"], "n:y:0", ("n", "Neg", ["a"], FLOAT)),
        function("slope", ["a", "b"], "b"),
        function("other", ["a"], "a"),
        'gradient { function_name: "inner" gradient_func: "slope" }',
    )
    graph = loaded(X, call("y", "outer", "x"), call("z", "other", "x"), extra=functions)
    assert set(bodies(cut(graph, outputs=["y"]))) == {"outer", "inner", "slope"}
    assert not cut(graph, outputs=["x"]).as_graph_def().library.ListFields()


def test_unknown_ops_survive():
    graph = loaded(X, "odd Odd x", f"a Relu odd:2 | {T}", const("c", 1))
    assert len(cut(graph, outputs=["odd:1"]).get_operation_by_name("odd").outputs) == 3


def test_mistakes_are_named():
    graph = loaded(*CHAIN)
    with pytest.raises(KeyError, match="Did you mean 'side'"):
        cut(graph, outputs=["sied"])
    with pytest.raises(ValueError, match="'a' has 1 output"):
        cut(graph, ["a:1"], ["y"])
    with pytest.raises(ValueError, match="at least one output"):
        cut(graph, ["a"], [])
    with pytest.raises(TypeError, match="Expected a Graph"):
        cut(graph.as_graph_def(), outputs=["y"])


def test_devices_are_cleared_in_functions_too():
    functions = library(function("f", ["a"], "n:y:0", ("n", "Neg", ["a"], f'{FLOAT} device: "/gpu:1"')))
    graph = loaded(X, f"a Relu x @/gpu:0 | {T}", call("y", "f", "a"), extra=functions)
    expected = graph.as_graph_def()
    expected.node[1].device = expected.library.function[0].node_def[0].device = ""
    assert clear_devices(graph).as_graph_def() == expected != graph.as_graph_def()


def test_a_signature_keeps_an_output_whose_sibling_is_cut_off():
    split = f"parts Split axis x | {T}; num_split=i: 2"
    graph = loaded(placeholder("x", [4]), const("axis", 0), split, f"a Neg parts | {T}", f"y Exp a | {T}")
    part = cut(signed(graph, ["x"], ["parts:1", "y"]), ["a"])
    assert set(part.signatures["serve"].outputs) == {"parts:1", "y"}


def test_a_tensor_that_a_node_takes_by_reference_cannot_be_fed():
    variable = "v VariableV2 | dtype=type: DT_FLOAT; shape=shape {}"
    graph = loaded(variable, const("one", 1.0), f"set Assign v one | {T}")
    with pytest.raises(
        ValueError, match=r"Cannot cut at 'v:0': node 'set' \(Assign\) needs it as a reference"
    ):
        cut(graph, ["v"])


def test_inputs_that_narrow_and_inputs_that_change_are_resized_together():
    graph = loaded(placeholder("x", [2]), placeholder("z", [None]), f"y Add x z | {T}")
    assert cut(graph, {"x": [3], "z": [3]}).get_tensor_by_name("y:0").shape == [3]
