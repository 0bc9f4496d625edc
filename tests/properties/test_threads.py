"""One graph shared between threads never crashes, and never shows a half-finished import."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import T, const, loaded, placeholder, sketch
from capped import capped

import graphcore
from graphcore.errors import InvalidArgumentError

PART = [
    placeholder("n0", [None, 2]),
    *(f"n{i + 1} AddV2 n{i} n0 | {T}" for i in range(98)),
    const("c", [1.0] * 5000),
]
ROUNDS = 25


@capped
def test_readers_and_writers():
    sys.setswitchinterval(1e-5)
    graph = loaded(*PART)
    good, bad = sketch(*PART), sketch(*PART, f"misfit AddV2 n0 c | {T}")
    options = graphcore.ImportGraphDefOptions(prefix="p", uniquify_prefix=True)

    def merge():
        graph.import_graph_def(good, options)

    def fail_to_merge():
        with pytest.raises(InvalidArgumentError, match="misfit"):
            graph.import_graph_def(bad, options)

    def walk():
        operations = graph.get_operations()
        assert len(operations) % len(PART) == 0
        for op in operations[-len(PART) : -1]:
            assert op.outputs[0].shape[1] == 2
            assert op.node_def.name == op.name
            assert all(op in tensor.consumers() for tensor in op.inputs)
        assert len(graphcore.make_ndarray(operations[-1].get_attr("value"))) == 5000

    def change():
        graph.get_operations()[-2].outputs[0].set_shape([7, 2])

    def export():
        for copy in (pickle.loads(pickle.dumps(graph)), graphcore.transforms.inline_functions(graph)):
            assert copy.version % len(PART) == 0
        assert len(graph.as_graph_def(add_shapes=True).node) % len(PART) == 0

    def infer():
        shapes = graphcore.infer_shapes(graph, {"n0": ["batch", 2]})
        assert len(list(shapes)) % len(PART) == 0
        assert str(shapes["n98:0"][0]) == "batch"

    tasks = [merge, merge, fail_to_merge, walk, walk, change, export, infer]
    with ThreadPoolExecutor(len(tasks)) as pool:
        list(pool.map(lambda task: [task() for _ in range(ROUNDS)], tasks))
    assert graph.version == len(PART) * (1 + 2 * ROUNDS)


@capped
def test_ops_are_registered_while_graphs_load():
    content = sketch(*PART, *(f"own{i} Own{i}" for i in range(300))).SerializeToString()

    def register(i):
        definition = f'name: "Own{i}" output_arg {{ name: "y" type: DT_FLOAT }}'
        graphcore.register_op(definition, lambda c: c.set_output(0, c.create_shape([i])))
        return graphcore.load(content).get_tensor_by_name(f"own{i}:0").shape.as_list()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(register, range(300))) == [[i] for i in range(300)]


def test_tensors_are_listed_while_another_thread_adds_nodes():
    with graphcore.Graph().as_default() as graph:
        graphcore.placeholder(graphcore.float32, [None], "x")

    def add_a_node():
        with graph.as_default():
            graphcore.constant(1.0)

    def patterns():
        (other := threading.Thread(target=add_a_node)).start()
        other.join()
        yield "*"

    rows = graphcore.list_tensors(graph, patterns(), {"x": ["batch"]})
    assert [str(row.shape) for row in rows] == ["(batch,)", "()"]
