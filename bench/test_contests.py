"""graphcore beside TensorFlow on a 100,000-node graph, each job in a fresh process."""

import functools
import importlib.util

import graphs
import jobs
import pytest
from jobs import OURS, THEIRS

import graphcore

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
measured = functools.cache(jobs.measured)


@pytest.mark.parametrize(
    ("title", "our_job", "their_job", "target"),
    [
        ("load, against tf.import_graph_def", jobs.load, jobs.import_graph_def, 50),
        ("load, against the C API", jobs.load, jobs.c_api, 15),
        ("load, against protobuf's bare parse", jobs.load, jobs.parse, 1),
        ("the same import_graph_def script", jobs.import_graph_def, jobs.import_graph_def, 20),
        ("walking every op from Python", jobs.walk, jobs.walk, 5),
        ("pruning with graph_util", jobs.prune, jobs.prune, 8),
        ("building 15,000 nodes one by one", jobs.build, jobs.build, 10),
    ],
)
def test_time(contest, tiled_file, title, our_job, their_job, target):
    ours, theirs = measured(OURS, our_job, tiled_file), measured(THEIRS, their_job, tiled_file)
    contest(title, ours["seconds"], theirs["seconds"], target)


def test_memory(contest, tiled_file):
    ours, theirs = measured(OURS, jobs.load, tiled_file), measured(THEIRS, jobs.import_graph_def, tiled_file)
    contest("memory of the loaded graph", ours["grown"] / 1e6, theirs["grown"] / 1e6, 10, "MB")


def test_cold_start(contest):
    path = str(graphs.MODELS[0])
    ours = f"import graphcore; graphcore.load({path!r})"
    theirs = f"""import {THEIRS} as tf
with tf.Graph().as_default(): tf.import_graph_def(tf.GraphDef.FromString(open({path!r}, "rb").read()))"""
    contest(
        "a new process opens a model",
        jobs.process_seconds("-c", ours),
        jobs.process_seconds("-c", theirs),
        40,
    )


def test_text(contest, tmp_path):
    path = tmp_path / "tiled.pbtxt"
    graphcore.load(graphs.tiled(10_000)).save(path)
    ours, theirs = measured(OURS, jobs.load, path), measured(THEIRS, jobs.import_text, path)
    contest("load, of a 10,000-node text file", ours["seconds"], theirs["seconds"], 30)
