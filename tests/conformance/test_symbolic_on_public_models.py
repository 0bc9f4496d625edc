"""Public models, run by TensorFlow on made-up inputs at several sizes."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
from real_runs import is_open, mistakes, outside_control_flow, probe_shapes, session, tf

import graphcore

GRAPHS = Path(__file__).resolve().parents[3] / "shared/graphs"
SIZES = [
    dict(zip(["n0", "n1", "n2", "n3", "n4", "height", "width"], numbers, strict=True))
    for numbers in ([1, 1, 1, 1, 1, 64, 64], [2, 5, 3, 4, 1, 40, 56], [3, 4, 7, 2, 2, 67, 33])
]
VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
MOST_WEIGHTS = 30_000_000  # larger models take minutes to run
# These read files, wait for other threads or need what is not here, and so does all that follows them.
SOURCES = re.compile("Restore|Save|Iterator|Dataset|Queue|Reader|File|Table|PyFunc|Summary|Recv|Rpc|TPU")


def public_models():
    if not GRAPHS.is_dir():
        return []
    expected = json.loads(gzip.decompress((GRAPHS / "expected.json.gz").read_bytes()))
    return [name for name, facts in expected.items() if "outputs" in facts]


def is_fed(op):
    shape = op.outputs[0].shape if op.type == "Placeholder" else None
    return (
        shape is not None
        and shape.rank is not None
        and op.outputs[0].dtype.name not in ("string", "resource")
    )


def named(shape):
    names = (
        ["n0", "height", "width", "n3"] if len(shape) == 4 else [f"n{min(i, 4)}" for i in range(len(shape))]
    )
    return [name if size is None else size for name, size in zip(names, shape, strict=True)]


def count_weights(graph):
    variables = (op for op in graph.get_operations() if op.type in VARIABLES)
    return sum(graphcore.TensorShape(op.get_attr("shape")).num_elements() or 0 for op in variables)


def runnable(graph):
    """The operations that need only the placeholders that are fed, and variables."""
    blocked = set()
    for _ in range(2):  # again for back edges
        for op in graph.get_operations():
            sources = [*(tensor.op for tensor in op.inputs), *op.control_inputs]
            is_source = SOURCES.search(op.type) or (op.type == "Placeholder" and not is_fed(op))
            if is_source or any(source in blocked for source in sources):
                blocked.add(op)
    return [op for op in outside_control_flow(graph) if op not in blocked]


def zeroing(graph):
    """An op that fills every variable with zeros."""
    assignments = []
    for op in graph.get_operations():
        if op.type in VARIABLES:
            shape = tf.TensorShape(op.get_attr("shape"))
            zeros = tf.zeros([size or 0 for size in shape] if shape else [], op.get_attr("dtype"))
            if op.type == "VarHandleOp":
                assignments.append(tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=zeros))
            else:
                assignments.append(tf.raw_ops.Assign(ref=op.outputs[0], value=zeros, validate_shape=False))
    return tf.group(assignments)


@pytest.mark.parametrize("name", public_models())
def test_no_shape_is_wrong(name):
    ours = graphcore.load(GRAPHS / name)
    fed = [op.outputs[0] for op in ours.get_operations() if is_fed(op)]
    inputs = {tensor.name: named(tensor.shape.as_list()) for tensor in fed}
    shapes = graphcore.infer_shapes(ours, inputs)
    wanted = [op for op in runnable(ours) if not all(t.shape.is_fully_defined() for t in op.outputs)]
    if not wanted:
        pytest.skip("no tensor that can be computed here has an open shape")
    if count_weights(ours) > MOST_WEIGHTS:
        pytest.skip("too large to run")
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString(ours.as_graph_def().SerializeToString()), name="")
        start, probes = zeroing(graph), probe_shapes(wanted)
    checked = set()
    with session(graph) as running:
        try:
            running.run(start)
        except tf.errors.InvalidArgumentError as error:
            pytest.skip(f"TensorFlow cannot run it: {error.message[:200]}")
        for sizes in SIZES:
            feeds = {
                t.name: np.ones([sizes.get(s, s) for s in inputs[t.name]], t.dtype.as_numpy_dtype)
                for t in fed
            }
            true = longest_run(running, probes, feeds)
            assert not mistakes(shapes, sizes, true)
            checked |= set(true)
    if not checked:
        pytest.skip("TensorFlow runs none of it on these inputs")
    print(f"{name}: {len(checked)} of {len(probes)} checked, {sum(is_open(shapes[n]) for n in checked)} open")


def longest_run(running, probes, feeds):
    """All the probes, or as many of the first as the made-up inputs suit."""
    names = list(probes)
    while names:
        try:
            return running.run({name: probes[name] for name in names}, feeds)
        except tf.errors.OpError:
            names = names[: len(names) * 2 // 3]
    return {}
