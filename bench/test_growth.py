"""Puts each awkward family of models through each job, at two sizes that are ten times apart."""

import contextlib
import gc
import resource
import shutil

import awkward_models
import pytest
from growth_jobs import JOBS, Subject

import graphcore as tf

LEAST_SECONDS = 0.005  # A shorter time says too little.
EDITS_IN_TURN = ["each_bypass", "each_replace_uses"]
# These are quadratic, for the reason given.
KNOWN = {
    "each edit checks a node with very many inputs": (
        ["inputs_of_a_node", "outputs_of_a_node", "control_edges", "arguments_of_a_function"],
        EDITS_IN_TURN,
    ),
    "each bypass passes on all the control edges so far": (
        ["checks_in_a_row"],
        ["each_bypass", "block_of_removals"],
    ),
    "each bypass moves all the readers so far": (
        ["writes_of_one_variable", "written_variables"],
        ["block_of_removals"],
    ),
    "a shape rests on each value": (["computed_shapes"], EDITS_IN_TURN),
    "each edit infers all the functions that lead to it": (
        ["deep_calls", "nested_functional_branches"],
        ["edit_functions_in_turn"],
    ),
    "each look-up reads all the signatures": (["signatures_that_feed_inner_tensors"], ["each_key"]),
}


@pytest.fixture(scope="module", params=awkward_models.FAMILIES)
def models(request, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("growth")
    sizes = [scale * awkward_models.FAMILIES[name][1] for scale in (1, 10)]
    for size in sizes:
        awkward_models.write(name, size, folder / str(size))
    yield name, [folder / str(size) for size in sizes]
    shutil.rmtree(folder)


def seconds(job, path):
    """Gives the time in user mode, since page faults vary far more. A refusal must be quick too."""
    subject = Subject(path)
    gc.collect()
    start = resource.getrusage(resource.RUSAGE_SELF).ru_utime
    with contextlib.suppress(ValueError, tf.OpError):
        JOBS[job](subject)
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime - start


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("job", JOBS)
def test_growth(report, models, job):
    name, paths = models
    for reason, (families, jobs) in KNOWN.items():
        if name in families and job in jobs:
            pytest.skip(reason)
    small, large = (seconds(job, path) for path in paths)
    if large > 20 * max(small, LEAST_SECONDS):
        report(f"{job} on {name}: {1e3 * small:.3g} ms, and {1e3 * large:.3g} ms for ten times the size")
    assert large <= 40 * max(small, LEAST_SECONDS)  # A quadratic job would take 100 times as long.
