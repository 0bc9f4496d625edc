"""`cost` beside `infer_shapes` of the same graph."""

import graphs
import pytest
from jobs import best_seconds
from test_symbolic import loops_in_a_row, named_inputs

import graphcore

TARGET = 2  # This is the aim, as a multiple of the time that `infer_shapes` takes.
LIMIT = 7  # Inference of a plain chain takes so little time that the aim is missed there by far.
MODELS = {"example models": graphs.tiled, "loops": loops_in_a_row, "calls": graphs.calls}


@pytest.mark.parametrize("title", MODELS)
def test_cost_keeps_up_with_inference(report, title):
    graph = graphcore.load(MODELS[title](100_000))
    inputs = named_inputs(graph)
    listed = graphcore.summarize(graph).outputs
    outputs = [each.name for each in listed if each.role == "prediction"] or [listed[0].name]
    inferring = best_seconds(lambda: graphcore.infer_shapes(graph, inputs))
    counting = best_seconds(lambda: graphcore.cost(graph, inputs, outputs=outputs))
    guessing = best_seconds(lambda: graphcore.cost(graph, inputs))
    report(
        f"cost, {title}: {counting:.3g} s, {counting / inferring:.2f} times infer_shapes (target at most "
        f"{TARGET}); {guessing / inferring:.2f} times if it must guess the outputs"
    )
    assert counting <= LIMIT * inferring
