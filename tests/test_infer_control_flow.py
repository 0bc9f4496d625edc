"""infer_shapes through loops, branches, calls and the containers that loops fill."""

import pytest
from builders import INT, T, const
from symbolic_builders import (
    X,
    counted,
    fixed,
    func,
    function,
    graph_of,
    joined,
    looped,
    ranged,
    shown,
    types,
)

from graphcore.symbolic_shapes import survey_shapes

ELEMENTS = "element_dtype=type: DT_FLOAT; shape_type=type: DT_INT32"
SAME = function("same", "a:FLOAT", "a:FLOAT")
DOUBLED = function(
    "doubled", "a:FLOAT", "b:output:0:FLOAT", const("k", 0), joined("b", "a", "a", "k:output:0")
)
SQUARE = function("square", "a:FLOAT", "b:output:0:FLOAT", fixed("b", "a", [2, 2]))
BRANCHES = [SAME, DOUBLED, SQUARE]
IS_LONG = f"is_long Greater sizes:1 two | {INT}"


@pytest.mark.parametrize(
    ("step", "found"),
    [
        (f"step Neg y | {T}", "(batch, seq)"),
        (joined("step", "y", "y"), "(None, seq)"),
        (f"step ExpandDims y zero | {T}", "None"),
    ],
)
def test_a_loop_keeps_the_sizes_that_do_not_change(step, found):
    assert shown(*counted(), *looped("y", "x", "step"), step, tensor="y_end") == found


@pytest.mark.parametrize("length", [3, 200])
def test_a_change_that_takes_many_iterations_to_arrive(length):
    chain = [node for n in range(length) for node in looped(f"v{n}", "x", f"v{n + 1}")]
    found = shown(*counted(), *chain, joined(f"v{length}", "v0", "v0"), tensor="v0_end")
    assert found == ("(None, seq)" if length == 3 else "None")


def test_only_a_value_that_does_not_change_goes_round():
    nodes = [*counted(), *looped("n", "sizes:0", "n", INT), ranged("y", "n_end"), ranged("z", "i_end")]
    assert (shown(*nodes), shown(*nodes, tensor="z")) == ("(batch,)", "(None,)")


def test_an_unknown_size_may_differ_between_iterations():
    nodes = [*counted(), *looped("y", "x", "step"), f"step Sum y zero | {T}; keep_dims=b: true"]
    nodes += [const("rest", -1), f"own Shape y | {T}", f"rows Unpack own | {INT}; num=i: 2"]
    nodes += [f"to Pack rows rest | {INT}; N=i: 2", f"z Reshape x to | {T}"]
    assert shown(*nodes, tensor="z", inputs={"x": [None, 4]}) == "(None, None)"


def test_a_contradiction_in_a_loop_counts_only_if_the_body_runs():
    body = [*looped("y", "x", "step"), fixed("step", "y", [2, 2])]
    with pytest.raises(ValueError, match=r"node 'step'.*\[3,4\] and \[2,2\]"):
        shown(*counted(), *body, inputs={"x": [3, 4]})
    assert shown(*counted(), *body, tensor="y_end", inputs={"x": [3, 0]}) == "(3, 0)"


def switched(predicate, if_false, if_true):
    return [f"s Switch x {predicate} | {T}", if_false, if_true, f"y Merge a b | {T}; N=i: 2"]


def branched(predicate, if_true, if_false, name="y"):
    attrs = f"then_branch={func(if_true)}; else_branch={func(if_false)}; Tcond=type: DT_BOOL"
    return f"{name} If {predicate} x | {attrs}; Tin={types('FLOAT')}; Tout={types('FLOAT')}"


@pytest.mark.parametrize(
    ("predicate", "sizes", "found"),
    [
        ("flag", ["batch", 5], "(None, 5)"),
        ("is_long", ["batch", 5], "(2*batch, 5)"),
        ("is_long", ["batch", 2], "(batch, 2)"),
        ("is_long", [1, "seq"], "(min(max(seq - 1, 1), 2), seq)"),
    ],
)
def test_branches(predicate, sizes, found):
    options = {"inputs": {"x": sizes}, "functions": BRANCHES}
    assert (
        shown(IS_LONG, *switched(predicate, f"a Neg s | {T}", joined("b", "s:1", "s:1")), **options) == found
    )
    assert shown(IS_LONG, branched(predicate, "doubled", "same"), **options) == found


def test_each_if_has_its_own_branches():
    nodes = [branched("flag", "same", "same", "z"), branched("flag", "doubled", "doubled")]
    assert shown(*nodes, functions=BRANCHES) == "(2*batch, seq)"


def test_a_branch_that_cannot_run_is_not_taken():
    options = {"inputs": {"x": [3, 4]}, "functions": BRANCHES}
    assert shown(*switched("flag", f"a Neg s | {T}", fixed("b", "s:1", [2, 2])), **options) == "(3, 4)"
    assert shown(branched("flag", "square", "same"), **options) == "(3, 4)"
    with pytest.raises(ValueError, match="node 'b'"):
        shown(IS_LONG, *switched("is_long", f"a Neg s | {T}", fixed("b", "s:1", [2, 2])), **options)
    with pytest.raises(ValueError, match=r"node 'y' \(If\): in function 'square', node 'b'"):
        shown(branched("flag", "square", "square"), **options)


@pytest.mark.parametrize(("index", "found"), [("zero", 3), ("one", 6), ("two", 6), ("sizes:1", None)])
def test_a_case_out_of_range_takes_the_last_branch(index, found):
    attrs = (
        f"branches=list {{ {func('same')} {func('doubled')} }}; Tin={types('FLOAT')}; Tout={types('FLOAT')}"
    )
    shape = shown(f"y Case {index} x | {attrs}", inputs={"x": [3, None]}, functions=BRANCHES)
    assert shape == f"({found}, None)"


def test_while():
    arguments = "i:INT32 n:INT32 kept:FLOAT grown:FLOAT"
    cond = function("cond", arguments, "less:z:0:BOOL", f"less Less i n | {INT}")
    steps = [const("k", 1), f"j AddV2 i k:output:0 | {INT}", f"a Neg kept | {T}"]
    results = "j:z:0:INT32 n:INT32 a:y:0:FLOAT b:output:0:FLOAT"
    body = function("body", arguments, results, *steps, joined("b", "grown", "kept", "k:output:0"))
    attrs = f"cond={func('cond')}; body={func('body')}; T={types('INT32 INT32 FLOAT FLOAT')}"
    nodes = [f"w While zero sizes:1 x x | {attrs}", ranged("counter", "w:0"), ranged("limit", "w:1")]
    found = [
        shown(*nodes, tensor=name, functions=[cond, body]) for name in ("counter", "limit", "w:2", "w:3")
    ]
    assert found == ["(None,)", "(seq,)", "(batch, seq)", "(batch, None)"]


def test_each_call_gives_its_own_values():
    add = function("add", "a:INT32", "b:z:0:INT32", f"b AddV2 a a | {INT}")
    nodes = ["m add sizes:0", "n add sizes:1", f"to Pack m n | {INT}; N=i: 2", f"y Fill to one | {INT}"]
    assert shown(*nodes, functions=[add]) == "(2*batch, 2*seq)"


def test_a_recursive_function_is_unknown():
    assert shown("y again x", functions=[function("again", "a:FLOAT", "b:r0:0:FLOAT", "b again a")]) == "None"


def test_a_survey_names_every_call_that_pins_a_size():
    found = survey_shapes(graph_of("y square x", "z square x", functions=[SQUARE]), X).requirements
    assert {requirement[:3] for requirement in found} == {("y", "square", "b"), ("z", "square", "b")}


@pytest.mark.parametrize(("second", "found"), [("x", "(batch, seq)"), ("twice", "(None, seq)")])
def test_a_list_covers_all_its_elements(second, found):
    nodes = [const("any", -1), f"empty EmptyTensorList any any | {ELEMENTS}", joined("twice", "x", "x")]
    dtype = "element_dtype=type: DT_FLOAT"
    nodes += [f"a TensorListPushBack empty x | {dtype}", f"b TensorListPushBack a {second} | {dtype}"]
    assert shown(*nodes, f"y TensorListGetItem b zero any | {dtype}") == found


@pytest.mark.parametrize(("popped", "found"), [("full", "(batch, seq)"), ("zeroed", "(None, None)")])
def test_a_list_carries_shapes(popped, found):
    dtype = "element_dtype=type: DT_INT32"
    nodes = [const("any", -1), f"empty EmptyTensorList any any | {dtype}; shape_type=type: DT_INT32"]
    nodes += [f"full TensorListPushBack empty shape | {dtype}", "zeroed ZerosLike full | T=type: DT_VARIANT"]
    assert (
        shown(*nodes, f"pop TensorListPopBack {popped} any | {dtype}", f"y Fill pop:1 one | {INT}") == found
    )


@pytest.mark.parametrize(("second", "found"), [("x", "(batch, seq)"), ("twice", "(None, seq)")])
def test_a_stack_covers_what_is_pushed_after_a_pop(second, found):
    nodes = [
        "s StackV2 two | elem_type=type: DT_FLOAT",
        f"a StackPushV2 s x | {T}",
        joined("twice", "x", "x"),
    ]
    assert (
        shown(*nodes, "y StackPopV2 s | elem_type=type: DT_FLOAT", f"b StackPushV2 s {second} | {T}") == found
    )


def test_an_array_that_a_loop_fills():
    nodes = [
        "array TensorArrayV3 sizes:1 | dtype=type: DT_FLOAT",
        *counted(),
        *looped("flow", "array:1", "write"),
    ]
    nodes += [f"write TensorArrayWriteV3 array i x flow | {T}", "n TensorArraySizeV3 array flow_end"]
    nodes += [ranged("all", "n"), "y TensorArrayGatherV3 array all flow_end | dtype=type: DT_FLOAT"]
    assert shown(*nodes) == "(seq, batch, seq)"
