"""The parts of the core, on pytest-benchmark, each beside TensorFlow when that is installed."""

import graphs
import pytest
from jobs import OURS, THEIRS

NODES = 10_000


@pytest.fixture(params=[OURS, THEIRS])
def tf(request):
    return pytest.importorskip(request.param)


def imported(tf, graph_def, **options):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="", **options)
    return graph


@pytest.mark.benchmark(group="load")
def test_load(benchmark, tf):
    content = graphs.tiled(NODES)
    load = tf.load if tf.__name__ == OURS else lambda data: imported(tf, tf.GraphDef.FromString(data))
    assert len(benchmark(load, content).get_operations()) >= NODES


@pytest.mark.benchmark(group="name map")
def test_name_map(benchmark, tf):
    graph = imported(tf, tf.GraphDef.FromString(graphs.tiled(NODES)))
    names = [op.name for op in graph.get_operations()]
    assert benchmark(lambda: [graph.get_operation_by_name(name) for name in names]) == graph.get_operations()


@pytest.mark.benchmark(group="remapping")
def test_remapping(benchmark, tf):
    graph_def = tf.GraphDef.FromString(graphs.many_inputs(NODES))

    def remap():
        with tf.Graph().as_default():
            feed = tf.placeholder(tf.float32, [8, 4])
            return tf.import_graph_def(graph_def, {f"x{i}:0": feed for i in range(NODES)}, ["sum:0"])

    assert benchmark(remap)[0].shape == [8, 4]


@pytest.mark.benchmark(group="dimension arithmetic")
def test_dimension_arithmetic(benchmark, tf):
    """A chain in which every node adds to a size."""
    with tf.Graph().as_default() as source:
        row = grown = tf.placeholder(tf.float32, [None, 1])
        axis = tf.constant(1)
        for _ in range(NODES):
            grown = tf.raw_ops.ConcatV2(values=[grown, row], axis=axis)
    graph = benchmark(imported, tf, source.as_graph_def())
    assert graph.get_tensor_by_name(grown.name).shape.as_list() == [None, NODES + 1]
