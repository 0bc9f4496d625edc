"""Editing a graph while other threads use it, or after a fork, neither crashes nor hangs."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
from capped import capped
from command_line import EXAMPLES

import graphcore
from fuzz.verifying import require_sound
from graphcore import transforms
from graphcore.patterns import op

ROUNDS = 40
PATIENCE = 100  # After this many seconds a test counts as hung.


class Abandoned(Exception):
    pass


def model():
    """Has variables, functions, signatures, and a chain of nodes."""
    graph = graphcore.load(EXAMPLES / "classifier")
    with graph.edit():
        x = graphcore.placeholder(graphcore.float32, [None, 2], "x")
        for index in range(20):
            x = graphcore.multiply(x, graphcore.constant([1.0, 2.0], name=f"w{index}"), f"n{index}")
    return graph


def edit(graph, random):
    """Leaves as many nodes as there were. In between there are many more, so the rows move."""
    body = graph.functions[next(name for name in graph.functions if "dense" in name)]
    part, tensor = random.choice([(graph, graph["n9:0"]), (body, body["MatMul:0"])])
    with suppress(Abandoned), part.edit():
        added = [tensor]
        for _ in range(30):
            added.append(graphcore.identity(added[-1]))
        tensor.replace_uses(added[-1])
        time.sleep(0)
        for each in added[1:]:
            each.op.bypass()
        if random.random() < 0.3:
            raise Abandoned
    graph["w3"].set_value(np.float32([random.random(), 1]))
    graph["x"].set_attr("shape", [random.choice([None, 3]), 2])
    graph["n5"].set_device(random.choice(["", "/cpu:0"]))


def readers(graph, folder):
    size = len(graph.get_operations())

    def walk():
        operations = graph.get_operations()
        assert len(operations) == size
        for one in operations:
            repr((one.inputs, one.node_def.name, [each.consumers() for each in one.outputs]))

    def walk_bodies():
        repr([[one.outputs for one in body.get_operations()] for body in graph.functions.values()])

    def copy():
        for each in (graph.clone(), pickle.loads(pickle.dumps(graph)), transforms.clear_devices(graph)):
            assert len(each.get_operations()) == size
        assert len(graph.as_graph_def(add_shapes=True).node) == size

    def infer():
        assert dict(graphcore.infer_shapes(graph, nested=True))["n19:0"][1] == 2

    def report():
        assert graphcore.summarize(graph).nodes == size
        assert graphcore.cost(graph).nodes and graphcore.draw(graph) and not graphcore.check(graph)
        repr((graphcore.list_tensors(graph), graphcore.diff(graph, graph)))

    def transform():
        assert not transforms.freeze(graph).variables
        assert len(graph.match(op.Mul(None, None))) == 20
        transforms.rewrite(graph, op.Mul("a", "b"), lambda match: match["a"])
        transforms.compress_weights(transforms.cut(graph, outputs=["n19"]), "int8")

    def write():
        graph.save(Path(folder, "model.pb"))
        graph.export_meta_graph(Path(folder, "model"))
        assert graph.variables["bias"].value.shape == (2,)

    return [walk, walk_bodies, copy, infer, report, transform, write]


@capped
def test_threads_read_a_graph_that_others_edit(tmp_path):
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    sys.setswitchinterval(1e-5)
    graph, is_done = model(), threading.Event()

    def keep_editing(seed):
        random = Random(seed)
        while not is_done.wait(0.001):
            edit(graph, random)

    with ThreadPoolExecutor(10) as pool:
        editors = [pool.submit(keep_editing, seed) for seed in range(2)]
        try:
            list(pool.map(lambda read: [read() for _ in range(ROUNDS)], readers(graph, tmp_path)))
        finally:
            is_done.set()
    for editor in editors:
        editor.result()
    require_sound(graph)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@capped
def test_a_child_edits_graphs_whatever_other_threads_were_doing(tmp_path):
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    busy, idle, is_done = model(), model(), threading.Event()
    before, tasks = idle.as_graph_def(), [lambda: edit(busy, Random()), *readers(busy, tmp_path)]
    for task in tasks:  # Python cannot finish an import that a fork has interrupted.
        task()

    def keep_working(seed):
        random = Random(seed)
        while not is_done.wait(0.001):
            random.choice(tasks)()

    def use_in_child():
        signal.alarm(PATIENCE // 2)
        edit(idle, Random(0))
        require_sound(idle)
        try:
            edit(busy, Random(0))
            require_sound(busy)
        except RuntimeError as error:
            assert "forked" in str(error)

    with ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(keep_working, seed) for seed in range(2)]
        try:
            for _ in range(ROUNDS):
                if not (child := os.fork()):
                    try:
                        use_in_child()
                        os._exit(0)
                    finally:
                        sys.excepthook(*sys.exc_info())
                        os._exit(1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            is_done.set()
    for worker in workers:
        worker.result()
    assert idle.as_graph_def() == before


def together(task, *arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        return [future.result() for future in [pool.submit(task, *each) for each in arguments]]


@capped
def test_two_threads_import_their_graphs_into_each_other():
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    sys.setswitchinterval(1e-5)
    start = threading.Barrier(2)

    def merge(target, source):
        start.wait()
        graphcore.copy_graph(source, target, prefix="other")
        return target.variables["other/bias"].value.shape

    for _ in range(ROUNDS):
        first, second = model(), model()
        assert together(merge, (first, second), (second, first)) == [(2,), (2,)]


@capped
def test_of_two_blocks_that_need_each_other_s_graph_one_is_refused():
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    first, second, both_hold_a_lock = model(), model(), threading.Barrier(2)

    def look(own, other):
        try:
            with own.edit():
                both_hold_a_lock.wait()
                return other["x"].type
        except RuntimeError as error:
            return "refused" if "two threads" in str(error) else error

    assert sorted(together(look, (first, second), (second, first))) == ["Placeholder", "refused"]
