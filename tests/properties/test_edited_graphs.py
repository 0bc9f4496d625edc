"""An edited graph has removed rows, rows out of order and old flags. None of that may show in a result."""

import pickle
import re
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from builders import T, loaded, placeholder
from edited import LOOP, wiring
from test_kept_state import EDITS, Undone, apply, model, random_edit, state_of, variable

import graphcore as gc
from graphcore import raw_ops, transforms
from graphcore.patterns import op


def without_negation(graph):
    return transforms.rewrite(graph, op.Neg("x"), lambda match: raw_ops.Abs(x=match["x"]))


def exported(graph, folder):
    graph.export_saved_model(folder)
    return gc.load(folder)


def exported_for_training(graph, folder):
    folder.mkdir()
    graph.export_meta_graph(folder / "model")
    return gc.load(folder / "model.meta")


CONSUMERS = [
    *(transforms.freeze, transforms.optimize, transforms.inline_functions, transforms.expose_state),
    *(without_negation, gc.summarize, gc.check, gc.training_leftovers, gc.list_tensors, gc.draw),
]


def outcome(consumer, graph, *arguments):
    try:
        result = consumer(graph, *arguments)
    except ValueError as error:
        return str(error)
    if isinstance(result, gc.Graph):
        return list(wiring(result).items()), list(result.variables), result.signatures
    return result


@pytest.mark.parametrize("seed", range(20))
def test_transforms_and_reports_make_the_same_of_an_edited_graph_and_a_loaded_one(seed):
    graph, random = model(has_loops=True), Random(seed)
    for _ in range(12):
        apply(graph, random_edit(random, sorted(EDITS.keys() - {"add_control"})))
    fresh = pickle.loads(pickle.dumps(graph))
    for consumer in CONSUMERS:
        assert outcome(consumer, graph) == outcome(consumer, fresh), consumer


def replace_input(graph):
    graph["x:0"].replace_uses(np.ones([2, 4], "f"))
    graph["x"].remove()


def open_batch(graph):
    graph["x"].set_attr("shape", [None, 4])


@pytest.mark.parametrize(("edit", "inputs"), [(replace_input, {}), (open_batch, {"x": [-1, 4]})])
@pytest.mark.parametrize(
    "consumer",
    [transforms.freeze, transforms.optimize, transforms.expose_state, exported, exported_for_training],
)
def test_within_a_block_the_signature_follows_the_edits_so_far(edit, inputs, consumer, tmp_path):
    graph = model(has_loops=False)
    before = state_of(graph)
    with suppress(Undone), graph.edit():
        edit(graph)
        is_export = consumer in (exported, exported_for_training)
        result = consumer(graph, tmp_path / "model") if is_export else consumer(graph)
        raise Undone
    infos = result.signatures["serve"].inputs
    assert {key: [dim.size for dim in info.tensor_shape.dim] for key, info in infos.items()} == inputs
    assert state_of(graph) == before


def test_variables_come_in_the_order_of_the_graph():
    read = "ReadVariableOp {} | dtype=type: DT_FLOAT"
    graph = loaded(variable("a", ""), f"first {read.format('a')}", variable("b", ""))
    with graph.edit():
        graph["first"].set_input(0, raw_ops.VarHandleOp(dtype=gc.float32, shape=[2, 4], name="c"))
    assert list(graph.variables) == [one.name for one in graph.find(type="VarHandleOp")] == ["a", "c", "b"]


def test_a_rewrite_leaves_alone_the_nodes_that_were_built_before_it():
    graph = loaded(placeholder("x", []), *LOOP)
    with graph.as_default():
        raw_ops.Neg(x=raw_ops.AddV2(x=graph["body:0"], y=graph["x:0"], name="sum"))
    assert wiring(without_negation(graph))["sum"] == "AddV2 body x"


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_recorded_shapes_do_not_rest_on_floats_of_an_open_shape(is_asked_for):
    graph = loaded(placeholder("x", [None, 4]), placeholder("z", [None, 4]), f"y Neg x | {T}")
    graph["y:0"].set_shape([2, 4])
    if is_asked_for:
        with suppress(Undone), graph.edit():
            raw_ops.Reshape(tensor=graph["z:0"], shape=raw_ops.Shape(input=graph["x:0"]))
            raise Undone
    graph["y"].set_input(0, graph["z:0"])
    assert graph["y:0"].shape == [2, 4]


def test_a_switch_that_was_replaced_is_forgotten_in_the_loops_within_its_own():
    names = "|".join(row.split()[0] for row in LOOP)
    inner = [re.sub(rf"\b({names})\b", r"\1_1", row) for row in LOOP]
    inner[0] = inner[0].replace("Enter x", "Enter before").replace('"loop"', '"inner"')
    outer = [row.replace("NextIteration body", "NextIteration after") for row in LOOP]
    graph = loaded(placeholder("x", []), *outer, f"before Neg body | {T}", *inner, f"after Neg exit_1 | {T}")
    with graph.edit():
        new = raw_ops.Switch(data=graph["merge:0"], pred=graph["cond:0"], name="new")
        for port in range(2):
            graph[f"switch:{port}"].replace_uses(new[port])
        graph["switch"].remove()
        graph["exit_1:0"].replace_uses(graph["x:0"])
    assert graph["after"].inputs[0].op.control_inputs[0].inputs[0].name == "new:1"
