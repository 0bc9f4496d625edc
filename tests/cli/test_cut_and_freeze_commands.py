import re

import numpy as np
import pytest
from builders import T, const, placeholder, shape_of, shape_text, sketch
from command_line import EXAMPLES, classifier_in, contents, refusal, run, written

import graphcore
from graphcore.tensors.evaluation import tensor_value

CLASSIFIER = EXAMPLES / "classifier"


def ops_of(path):
    return {node.name: node.op for node in graphcore.read_graph_def(path).node}


def holds_the_kernel(path):
    checkpoint = graphcore.read_checkpoint(CLASSIFIER)
    kernel = next(checkpoint[name] for name in checkpoint if checkpoint.shape(name) == (3, 2))
    nodes = [node for node in graphcore.read_graph_def(path).node if node.op == "Const"]
    return any(np.array_equal(graphcore.make_ndarray(node.attr["value"].tensor), kernel) for node in nodes)


@pytest.fixture
def noisy(tmp_path):
    graph_def = sketch(
        placeholder("x", [None, 3]),
        placeholder("training", [], "DT_BOOL"),
        const("sizes", [3]),
        "noise RandomUniform sizes | T=type: DT_INT32; dtype=type: DT_FLOAT",
        f"noised Add x noise | {T}",
        f"chosen SelectV2 training noised x | {T}",
        f"y Neg chosen @/gpu:0 | {T}",
    )
    return written(tmp_path / "noisy.pb", graph_def)


def test_cut_between_two_tensors(noisy, tmp_path):
    out = tmp_path / "part.pbtxt"
    result = run("cut", noisy, "--input", "chosen=2,3", "--output", "y", "-o", out)
    assert ops_of(out) == {"chosen": "Placeholder", "y": "Neg"}
    assert re.search(r"y:0 +float32 +\[2, 3\]", result.stdout) and result.stderr == ""


def test_freeze_reports_leftovers_until_they_are_fixed(noisy, tmp_path):
    arguments = ["freeze", noisy, "--output", "y", "-o", tmp_path / "out.pb"]
    assert re.search("random op +noise", run(*arguments).stdout)
    edits = ["--fix", "training=False", "--resize", "x=8,3", "--clear-devices"]
    assert "Training leftovers" not in run(*arguments, *edits).stdout
    frozen = graphcore.load(tmp_path / "out.pb")
    assert (shape_of(frozen, "y"), frozen.get_operation_by_name("y").device) == ([8, 3], "")


def test_a_fixed_list_may_hold_nan_and_infinity(tmp_path):
    run("freeze", CLASSIFIER, "--fix", "bias=[NaN, -inf]", "-o", tmp_path / "out.pb")
    bias = graphcore.read_constant(graphcore.load(tmp_path / "out.pb")["bias"])
    np.testing.assert_array_equal(bias, [np.nan, -np.inf])


def test_freeze_a_saved_model(tmp_path):
    result = run("freeze", CLASSIFIER, "-o", tmp_path / "frozen.pb")
    assert "scores:0" in result.stdout and result.stderr == ""
    assert holds_the_kernel(tmp_path / "frozen.pb")
    run("freeze", CLASSIFIER, "-o", f"{tmp_path}/model/")
    assert set(graphcore.load(tmp_path / "model").signatures["serving_default"].outputs) == {
        "label",
        "scores",
    }


def test_freeze_with_a_checkpoint_from_elsewhere(tmp_path):
    model = classifier_in(tmp_path)
    weights = (model / "variables").rename(tmp_path / "weights") / "variables"
    assert "checkpoint" in refusal("freeze", model, "-o", tmp_path / "out.pb")
    assert "never overwritten" in refusal("freeze", model, "--checkpoint", weights, "-o", f"{weights}.index")
    run("freeze", model, "--checkpoint", weights, "-o", tmp_path / "out.pb")
    assert holds_the_kernel(tmp_path / "out.pb")


def test_cut_takes_the_weights_along_and_says_what_it_leaves(tmp_path):
    arguments = ["cut", CLASSIFIER, "--output", "StatefulPartitionedCall_1:1", "-o"]
    assert "does not hold the signatures of" in run(*arguments, tmp_path / "a.pb").stderr
    assert holds_the_kernel(tmp_path / "a.pb")
    assert "does not hold the signature 'count' of" in run(*arguments, f"{tmp_path}/b/").stderr
    assert holds_the_kernel(tmp_path / "b") and "serving_default" in graphcore.load(tmp_path / "b").signatures
    assert "does not hold the variables" in run(*arguments, tmp_path / "c.pb", "--keep-variables").stderr
    assert "VarHandleOp" in ops_of(tmp_path / "c.pb").values()


def test_cut_refuses_rather_than_lose_weights(tmp_path):
    counting = ["cut", CLASSIFIER, "--output", "StatefulPartitionedCall", "-o", tmp_path / "out.pb"]
    assert "--keep-variables" in refusal(*counting)
    assert contents(tmp_path) == {}


def test_a_tensor_inside_a_function_can_be_named_once_it_is_inlined(tmp_path):
    inlined = graphcore.transforms.inline_functions(graphcore.load(CLASSIFIER))
    (name,) = [op.name for op in inlined.get_operations() if op.type == "MatMul"]
    run("cut", CLASSIFIER, "--inline", "--output", name, "-o", tmp_path / "out.pb")
    assert holds_the_kernel(tmp_path / "out.pb") and "Softmax" not in ops_of(tmp_path / "out.pb").values()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["cut", "--output", "choosen"], "Did you mean 'chosen'"),
        (["cut", "--output", "y", "--input", "noisd"], "Did you mean 'noised'"),
        (["cut", "--output", "y", "--fix", "training=maybe"], "true, false"),
        (["cut", "--output", "y", "--fix", "training=0.5"], "bool"),
        (["cut", "--output", "y", "--fix", "training"], "training=false"),
        (["cut", "--output", "y", "--resize", "x=1,4"], "noised"),
        (["freeze"], "--output y:0"),
    ],
)
def test_a_mistake_leaves_the_old_output_alone(noisy, tmp_path, arguments, expected):
    (tmp_path / "out.pb").write_text("old")
    before = contents(tmp_path)
    assert expected in refusal(*arguments, noisy, "-o", tmp_path / "out.pb")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("command", "dtype", "share"), [("cut", "int8", 0.3), ("freeze", "float16", 0.52)])
def test_weights_are_compressed_after_they_are_frozen(tmp_path, command, dtype, share):
    values = np.random.default_rng(0).normal(size=(200, 100)).astype(np.float32)
    graph_def = sketch(
        placeholder("x", [None, 200]),
        f"w VariableV2 | dtype=type: DT_FLOAT; shape={shape_text(values.shape)}",
        f"y MatMul x w | {T}",
    )
    graphcore.write_checkpoint(tmp_path / "model", {"w": values})
    out, choices = (
        tmp_path / "out.pb",
        ["--output", "y", "--checkpoint", tmp_path / "model", "--weights", dtype],
    )
    result = run(command, written(tmp_path / "in.pb", graph_def), *choices, "-o", out)
    error = np.abs(tensor_value(graphcore.load(out).get_tensor_by_name("w:0")) - values).max()
    assert f"The largest error is {error:.3g}, in 'w'." in result.stdout
    assert out.stat().st_size < share * values.nbytes


def test_state_is_exposed_for_a_signature_or_for_outputs(tmp_path):
    assert "--expose-state" in refusal("freeze", CLASSIFIER, "--signature", "count", "-o", tmp_path / "no.pb")
    run("freeze", CLASSIFIER, "--signature", "count", "--expose-state", "-o", f"{tmp_path}/served/")
    signature = graphcore.load(tmp_path / "served").signatures["count"]
    assert set(signature.inputs) == set(signature.outputs) - {"calls"} == {"calls_1"}

    nodes = ["v VariableV2 | dtype=type: DT_FLOAT; shape=shape {}", f"add AssignAdd v x | {T}"]
    model = written(tmp_path / "model.pb", sketch(placeholder("x", []), *nodes, f"y Neg x ^add | {T}"))
    run("cut", model, "--output", "y", "--expose-state", "-o", tmp_path / "out.pb")
    ops = {"x": "Placeholder", "v": "Placeholder", "add": "AddV2", "y": "Neg", "v/new_value": "Identity"}
    assert ops_of(tmp_path / "out.pb") == ops


def test_a_badly_frozen_file_is_repaired_or_else_warned_of(tmp_path):
    nodes = [placeholder("x", []), const("v", 1.0), f"y AssignSub v x | {T}"]
    cut = ["cut", written(tmp_path / "model.pb", sketch(*nodes)), "--output", "y", "-o", tmp_path / "out.pb"]
    assert "--repair" in run(*cut).stderr
    assert not run(*cut, "--repair").stderr
    assert ops_of(tmp_path / "out.pb")["y"] == "Sub"


def test_write_model_takes_one_name_for_its_outputs(tmp_path):
    done = graphcore.write_model(graphcore.load(EXAMPLES / "classifier"), tmp_path / "a.pb", "scores")
    assert done.outputs == ("StatefulPartitionedCall_1:1",)
