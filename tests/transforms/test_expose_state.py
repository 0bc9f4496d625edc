"""Written variables become inputs and outputs. tests/conformance runs the results over several steps."""

from pathlib import Path

import pytest
from builders import T, const, loaded, placeholder, shape_of, shape_text
from edited import FLAG, LOOP, signature_of, signed, wiring

import graphcore
from graphcore import transforms

EXAMPLE = Path(__file__).parents[2] / "examples/classifier"
DTYPE = "dtype=type: DT_FLOAT"
X = placeholder("x", [2])
REF, HANDLE = (f"v {op} | {DTYPE}; shape={shape_text([2])}" for op in ("VariableV2", "VarHandleOp"))
ADD = f"add AssignAddVariableOp v x | {DTYPE}"


def exposed(*nodes, outputs=("y",)):
    return transforms.expose_state(signed(loaded(X, *nodes), ["x"], outputs))


def test_a_saved_model_gains_one_key_on_both_sides():
    model = graphcore.load(EXAMPLE)
    before = model.as_graph_def()
    graph = transforms.expose_state(model, "count")
    count = graph.signatures["count"]
    (key,) = set(count.inputs) - set(model.signatures["count"].inputs)
    assert set(count.outputs) == {key, *model.signatures["count"].outputs}
    assert count.inputs[key].name == "calls:0" and count.inputs[key].dtype == count.outputs[key].dtype
    assert graph.signatures["serving_default"] == model.signatures["serving_default"]
    assert "calls" not in graph.variables and graph.variables["kernel"].value is not None
    assert not transforms.freeze(graph, signature=["count", "serving_default"]).variables
    assert model.as_graph_def() == before


def test_a_signature_that_writes_nothing_stays_as_it_is():
    model = graphcore.load(EXAMPLE)
    graph = transforms.expose_state(model)
    assert graph is not model and graph.as_graph_def() == model.as_graph_def()
    assert graph.signatures == model.signatures
    bare = transforms.expose_state(loaded(X, f"y Neg x | {T}"))
    assert list(bare.signatures["serving_default"].outputs) == ["y"]


def test_each_read_takes_the_write_before_it():
    graph = exposed(
        HANDLE,
        f"old ReadVariableOp v | {DTYPE}",
        f"set AssignVariableOp v x ^old | {DTYPE}",
        f"add AssignAddVariableOp v old ^set | {DTYPE}",
        f"y ReadVariableOp v ^add | {DTYPE}",
    )
    assert signature_of(graph) == [{"x": "x:0", "v": "v:0"}, {"y": "y:0", "v": "v/new_value:0"}]
    assert wiring(graph) == {
        "x": "Placeholder",
        "v": "Placeholder",
        "old": "Identity v",
        "set": "Identity x",
        "add": "AddV2 set old",
        "y": "Identity add",
        "v/new_value": "Identity add",
    }
    assert shape_of(graph, "v") == shape_of(graph, "v/new_value") == [2]


def test_a_write_in_a_branch_is_merged_with_the_old_value():
    nodes = [f"s RefSwitch v flag | {T}", f"add AssignAdd s:1 x | {T}", f"y Merge s add | {T}; N=i: 2"]
    graph = wiring(exposed(FLAG, REF, *nodes))
    assert graph["v/new_value"] == "Identity add/state/Merge"
    assert graph["add/state/Merge"] == "Merge add/state/Switch add"
    assert graph["add/state/Switch"] == "Switch v flag"


def test_a_write_in_a_loop_makes_a_loop_variable():
    enter = f'ref RefEnter v | {T}; frame_name=s: "loop"; is_constant=b: true'
    loop = [line.replace("NextIteration body", "NextIteration body ^add") for line in LOOP]
    nodes = [REF.replace(shape_text([2]), "shape {}"), enter, f"add AssignAdd ref body | {T}", *loop]
    graph = wiring(transforms.expose_state(loaded(placeholder("x", []), *nodes), outputs="exit"))
    assert graph["add/state/Merge"] == "Merge add/state/Enter add/state/NextIteration"
    assert graph["add/state/NextIteration"] == "NextIteration add"
    assert graph["v/new_value"] == "Identity add/state/Exit"


def test_an_output_that_shares_a_ref_variables_memory_shows_its_last_value():
    nodes = [f"y Identity v | {T}", f"add AssignAdd v x ^y | {T}", f"z Neg x ^add | {T}"]
    assert wiring(exposed(REF, *nodes, outputs=["y", "z"]))["y"] == "Identity add"


@pytest.mark.parametrize("outputs", [None, ["y", "update"]])
def test_a_bare_graph_gets_a_signature_with_its_updates(outputs):
    nodes = [const("zeros", [0.0, 0.0]), f"initialise AssignVariableOp v zeros | {DTYPE}"]
    nodes += [f"h ReadVariableOp v | {DTYPE}", f"new Mul h x | {T}", f"y Neg new | {T}"]
    nodes += [f"update AssignVariableOp v new | {DTYPE}", f"unwanted ReadVariableOp v ^h | {DTYPE}"]
    graph = transforms.expose_state(loaded(X, HANDLE, *nodes), outputs=outputs)
    signature = graph.signatures["serving_default"]
    assert (set(signature.inputs), set(signature.outputs)) == ({"x", "v"}, {"y", "v"})
    assert wiring(graph)["update"] == "Identity new" and "initialise" not in wiring(graph)


def test_a_key_is_a_python_name_that_no_signature_has():
    nodes = [line.replace("v ", "1/h ", 1) for line in (HANDLE, ADD)]
    graph = exposed(*nodes, f"state_1_H Neg x ^add | {T}", outputs=["state_1_H"])
    assert signature_of(graph)[0] == {"x": "x:0", "state_1_h_1": "1/h:0"}


def test_another_signature_that_cannot_follow_is_left_out_with_a_warning():
    graph = signed(
        loaded(X, HANDLE, ADD, f"y Neg x ^add | {T}", "odd Mystery v", f"z Neg odd | {T}"), "x", "y"
    )
    graph.signatures["odd"] = graphcore.SignatureDef(outputs={"z": graphcore.TensorInfo(name="z:0")})
    with pytest.warns(UserWarning, match="Signature 'odd' is left out.*Mystery node 'odd'"):
        assert list(transforms.expose_state(graph, "serve").signatures) == ["serve"]


def test_a_race_counts_only_if_it_can_show():
    nodes = [HANDLE, ADD, f"sub AssignSubVariableOp v x | {DTYPE}", f"read ReadVariableOp v | {DTYPE}"]
    assert "read" not in wiring(exposed(*nodes, f"y Neg x ^add ^sub ^read | {T}"))
    with pytest.raises(ValueError, match=r"nothing orders the write in .* 'add' and the read in .* 'read'"):
        exposed(*nodes, f"y Neg read ^add | {T}")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            [HANDLE, ADD, f"set AssignVariableOp v x | {DTYPE}", f"y Neg x ^add ^set | {T}"],
            "nothing orders the write in AssignAddVariableOp node 'add' and the write in .* 'set'.* 'v'",
        ),
        (
            [REF, const("rate", 0.5), f"y ApplyAdagrad v v rate x | {T}"],
            "ApplyAdagrad node 'y' writes variable 'v', and no plain op does the same",
        ),
        ([HANDLE, "odd Mystery v", f"y Neg odd | {T}"], "variable 'v' is needed as a variable by Mystery"),
        ([HANDLE, ADD, "y Identity v ^add | T=type: DT_RESOURCE"], "'y:0' is the handle of variable 'v'"),
        (
            [REF, f"flat Squeeze v | {T}", f"add AssignAdd v x ^flat | {T}", f"y Neg flat ^add | {T}"],
            "node 'flat' shares its memory with variable 'v', and is still needed after the write in",
        ),
        (
            [REF, const("more", [1.0] * 3), f"y Assign v more | {T}; validate_shape=b: false"],
            r"variable 'v' is declared with shape \(2,\), but is given shape \(3,\)",
        ),
    ],
    ids=["two writes", "optimiser", "unknown op", "handle", "view", "shape"],
)
def test_what_cannot_be_done_exactly_is_refused_by_name(nodes, message):
    with pytest.raises(ValueError, match=f"Cannot expose state: .*{message}"):
        exposed(*nodes)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="has no signature 'absent'"):
        transforms.expose_state(graphcore.load(EXAMPLE), "absent")
    with pytest.raises(ValueError, match="Cannot expose state: name the outputs"):
        transforms.expose_state(loaded(HANDLE))
    with pytest.raises(ValueError, match="freezing has made constants of the variables"):
        exposed(const("v", [1.0, 2.0]), f"y AssignAdd v x | {T}")
    with pytest.raises(TypeError, match="Expected a Graph"):
        transforms.expose_state(EXAMPLE)
