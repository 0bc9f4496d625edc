"""`graphcore summary` of a 100,000-node graph, start to finish, beside a bare `import tensorflow`."""

import importlib.util

import graphs
import jobs
import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")


def test_summary(contest, tiled_file):
    ours = jobs.process_seconds("-m", "graphcore", "summary", str(tiled_file))
    theirs = jobs.process_seconds("-c", "import tensorflow")
    contest("graphcore summary, against import tensorflow", ours, theirs, 10)


def test_summary_of_a_graph_that_is_all_outputs(report, tmp_path):
    path = tmp_path / "wide.pb"
    path.write_bytes(graphs.many_readers(100_000))
    seconds = jobs.process_seconds("-m", "graphcore", "summary", str(path))
    report(f"graphcore summary of 100,000 outputs: {seconds:.3g} s")
